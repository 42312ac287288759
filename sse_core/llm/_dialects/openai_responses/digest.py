"""Telling whether deltas add up to a restated text, without keeping them."""

import zlib


class Digest:
    """Ignores white space at either end, which a server may strip when it restates a text."""

    def __init__(self) -> None:
        self._size = self._checksum = 0  # up to the last character that is no white space
        self._space = self._with_space = 0  # the size of what follows, and the checksum with it

    def matches(self, restated: str, only_its_end: bool) -> bool:
        data = _units(restated.strip())
        return zlib.crc32(data[-self._size :] if only_its_end else data) == self._checksum

    def add(self, text: str) -> None:
        text = text if self._size else text.lstrip()
        if body := text.rstrip():
            data = _units(body)
            self._checksum = self._with_space = zlib.crc32(data, self._with_space)
            self._size, self._space = self._size + self._space + len(data), 0
        space = _units(text[len(body) :])  # which counts only once more text follows
        self._with_space = zlib.crc32(space, self._with_space)
        self._space += len(space)


def _units(text: str) -> bytes:
    """In UTF-16, a character that was cut between two deltas is the same as a whole one."""
    return text.encode("utf-16-le", "surrogatepass")
