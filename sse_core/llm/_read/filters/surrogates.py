"""Whole characters, for servers that cut an emoji between its two UTF-16 halves.

Each half is valid JSON as an escape, but no text (elie222/rakazo#416).
"""

import re
from typing import Generic

from ..._model.items import PartKind
from ..._model.json import encodable
from . import P, Say

may_hold_surrogates = re.compile(r"\\u[dD][89a-fA-F]|[\ud800-\udfff]").search


def split_half(text: str) -> tuple[str, str]:
    """The text, encodable, and apart from it any first half of a character that it ends in."""
    half = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
    return encodable(text.removesuffix(half)), half


class SurrogateMender(Generic[P]):
    """Holds a piece's last half character for the next piece of the same kind."""

    def __init__(self, say: Say[P]) -> None:
        self._say = say
        self._held: dict[tuple[PartKind, int], tuple[P, str]] = {}

    def say(self, part: P, kind: PartKind, text: str) -> None:
        _, half = self._held.pop((kind, part.choice), (part, ""))
        text, half = split_half(half + text)
        if half:
            self._held[kind, part.choice] = (part, half)
        if text:
            self._say(part, kind, text)

    def flush(self) -> None:
        for (kind, _), (part, _) in self._held.items():
            self._say(part, kind, "\ufffd")
        self._held.clear()
