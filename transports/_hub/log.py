"""A log's entries in this process, packed so that they take little more than their text."""

import re
import secrets
import struct
from collections.abc import Callable
from functools import cached_property
from typing import Literal

from .._runtime.base import Wakeup
from .._server.output import BrokenOff

Id = tuple[int, int]  # an entry's number and its tag
State = Literal["open", "finished", "broken"]  # a feed is open until its hub loses it

_ID = re.compile(r"([1-9][0-9]{0,14})-([1-9][0-9]{0,14})")
_ENTRY = struct.Struct("QQ")  # its tag, and how much text the log has had up to its end
ENTRY_SIZE = _ENTRY.size
CHUNK_SIZE = 2**16
_CHUNK_ENTRIES = 128  # since each goes out with an id, which for several keys is long


def new_tag() -> int:
    return 1 + secrets.randbits(48)


def parse_id(text: object) -> Id | None:
    match = isinstance(text, str) and _ID.fullmatch(text)
    return (int(match[1]), int(match[2])) if match else None


def id_text(id: Id) -> bytes:
    return b"%d-%d" % id


class Chunk:
    """The next entries after some id, each as its id's text and its message."""

    def __init__(self, entries: list[tuple[bytes, bytes]], last: Id) -> None:
        self.entries, self.last = entries, last

    @cached_property
    def frames(self) -> bytes:
        return b"".join([b"id: %b\n%b" % entry for entry in self.entries])


class Log:
    """Entries with no gap. The first is only a position: its message is not kept."""

    def __init__(self, first: Id) -> None:
        self.first_number, self.last = first[0], first
        self.state: State = "open"
        self.readers: set[Callable[[], None]] = set()  # each is called when the log changes
        # Both are bytearrays, which drop their start without moving the rest.
        self._index, self._text = bytearray(_ENTRY.pack(first[1], 0)), bytearray()
        self._dropped = 0  # bytes of text
        self._shared: dict[Id, Chunk] = {}  # the last chunk, since most readers ask for the same

    @property
    def size(self) -> int:
        return len(self._index) + len(self._text)

    def has(self, id: Id) -> bool:
        return self.first_number <= id[0] <= self.last[0] and self._entry(id[0])[0] == id[1]

    def add(self, tag: int, message: bytes) -> None:
        self._text += message
        self._index += _ENTRY.pack(tag, self._dropped + len(self._text))
        self.last = self.last[0] + 1, tag

    def drop_before(self, number: int) -> None:
        if number > self.first_number:
            end = self._entry(number)[1]
            del self._text[: end - self._dropped]
            del self._index[: (number - self.first_number) * ENTRY_SIZE]
            self.first_number, self._dropped = number, end

    def shrink_to(self, size: int) -> None:
        while self.size > size and self.first_number < self.last[0]:
            self.drop_before(self.first_number + 1)

    def wake_readers(self) -> None:
        self._shared.clear()
        for wake in self.readers:
            wake()

    def leave(self, reader: Callable[[], None]) -> None:
        self.readers.discard(reader)
        self._shared.clear()

    def break_off(self) -> None:
        if self.state == "open":
            self.state = "broken"
            self.wake_readers()

    async def wait_for_end(self, changed: Wakeup) -> None:
        self.readers.add(changed.wake)
        try:
            while self.state == "open":
                await changed.wait()
        finally:
            self.leave(changed.wake)

    def chunk_after(self, id: Id) -> Chunk | None:
        """None if that entry is not here."""
        if id in self._shared or not self.has(id):
            return self._shared.get(id)
        (number, tag), entries = id, []
        start = first_byte = self._entry(number)[1]
        last_number = min(self.last[0], number + _CHUNK_ENTRIES)
        while number < last_number and start - first_byte < CHUNK_SIZE:
            tag, end = self._entry(number := number + 1)
            message = bytes(self._text[start - self._dropped : end - self._dropped])
            entries.append((b"%d-%d" % (number, tag), message))
            start = end
        chunk = Chunk(entries, (number, tag))
        self._shared = {id: chunk} if len(self.readers) > 1 else {}
        return chunk

    async def page_after(self, id: Id) -> "Log":
        """For a reader that is behind what is here: the store's entries from its id on."""
        raise BrokenOff("the reader has fallen behind what is kept")

    def _entry(self, number: int) -> tuple[int, int]:
        return _ENTRY.unpack_from(self._index, (number - self.first_number) * ENTRY_SIZE)
