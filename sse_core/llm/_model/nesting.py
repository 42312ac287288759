"""Finding where a JSON object or array ends, in bytes that come in pieces."""

import re

_next_mark = re.compile(rb'[{}\[\]"]').search
_next_in_string = re.compile(rb'["\\]').search


class Nesting:
    """Looks at each byte once, so that a value need be parsed only when it has closed."""

    __slots__ = ("_depth", "_escaped", "_in_string")

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = False
        self._escaped = False  # the last piece ended in a backslash

    def find_end(self, data: bytes | bytearray, position: int = 0) -> int | None:
        """Take `data[position:]`, and return the offset after the closing bracket, if it came."""
        if self._escaped and position < len(data):
            self._escaped = False
            position += 1
        while found := (_next_in_string if self._in_string else _next_mark)(data, position):
            mark, position = found[0], found.end()
            if mark == b'"':
                self._in_string = not self._in_string
            elif mark == b"\\":
                self._escaped = position == len(data)
                position += 1
            elif mark in b"{[":
                self._depth += 1
            elif self._depth > 1:
                self._depth -= 1
            else:
                self._depth = 0
                return position
        return None
