"""A body that is no feed, such as JSON lines, a page or gzip, must not read as an empty one.

The standard tells a client to ignore lines that it does not know. So such lines count against a
body only while it has had no message, no id and no retry.
"""

import re

from .... import Comment, NotEventStreamError, UnknownLine
from ...._text import excerpt, without_secrets
from .reader import MOST_LEFTOVER_BYTES

_MOST_LINES = 100  # a watch that sends JSON lines never ends
_is_field = re.compile(r"[\w-]+(:|$)", re.ASCII).match


def not_a_feed(problem: str, body: bytes) -> NotEventStreamError:
    failure = NotEventStreamError(problem)
    failure.body = body
    return failure


class NoFeed:
    """If the body is `declared` to be a feed, a field that is unknown to us is one of its own."""

    def __init__(self, declared: bool) -> None:
        self._declared = declared
        self._start = bytearray()
        self._lines = 0

    def keep(self, chunk: bytes) -> None:
        self._start += chunk[: MOST_LEFTOVER_BYTES - len(self._start)]

    def see(self, line: Comment | UnknownLine) -> None:
        text = line.text.strip() if isinstance(line, UnknownLine) else ""
        is_cut = any(name.startswith(text) for name in ("data", "event", "id", "retry", "\ufffd"))
        self._lines += not (is_cut or (self._declared and _is_field(text)))
        if self._lines > _MOST_LINES:
            self.end()

    def end(self) -> None:
        if self._lines:
            start = excerpt(without_secrets(self._start[:2000].decode("utf-8", "replace")))
            problem = f"the body is not an event stream; it starts: {start}"
            raise not_a_feed(problem, bytes(self._start))
