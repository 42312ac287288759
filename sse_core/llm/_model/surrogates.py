"""Whole characters, for whoever cuts an emoji between its two UTF-16 halves.

Each half is valid JSON as an escape, but no text (elie222/rakazo#416).
"""

import re
from typing import TypeVar

from .json import encodable

may_hold_surrogates = re.compile(r"\\u[dD][89a-fA-F]|[\ud800-\udfff]").search

_Key = TypeVar("_Key")


class SurrogateJoiner(dict[_Key, str]):
    """For each text, by a key of the caller's, the half character that its last piece ended in."""

    def join(self, key: _Key, piece: str) -> str:
        """The piece in whole characters, which may leave it empty."""
        text = self.pop(key, "") + piece
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self[key] = text[:-1], text[-1]
        return encodable(text)

    def end(self, key: _Key) -> str:
        """The text has ended. Return what stands for a half that is left over."""
        return encodable(self.pop(key, ""))
