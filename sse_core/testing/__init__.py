"""Fake replies and a fake provider, for the tests of code that talks to a model."""

from ._script import CUT, fake_reply
from ._server import FakeServer

__all__ = ["CUT", "FakeServer", "fake_reply"]
