"""Bytes to blocks: what stands between two blank lines, before the standard dispatches it."""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ._chunks import MAX_MESSAGE_SIZE, as_bytes, checked_limit, too_large
from ._scanner import retry_in, with_lf


class Block(NamedTuple):
    """A field that the block lacks is None. `data` is joined by newlines; else the last line wins.

    `lines` are as they were sent, and `line_number` is that of the first, from 1.
    """

    event: str | None
    data: str | None
    id: str | None
    retry: int | None
    comments: tuple[str, ...]
    lines: tuple[str, ...]
    line_number: int


class SseBlockParser:
    """Turns bytes, cut anywhere, into `Block`s: call `feed`, then iterate.

    It is for those who need what `SseParser` hides, such as an event with no data.
    `max_message_size` bounds all the lines of one block, and otherwise works as it does there.
    """

    unfinished: Block | None
    """After `close`, the block that no blank line ended."""

    def __init__(self, max_message_size: int = MAX_MESSAGE_SIZE) -> None:
        self.unfinished = None
        self._limit = checked_limit(max_message_size)
        self._blocks: deque[Block] = deque()
        self._held = bytearray()  # with LF for each line end
        self._line_number = 1  # of what is held
        self._after_cr = self._has_begun = self._is_closed = self._is_too_large = False

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        """Take the next bytes. An empty chunk means nothing; the end of the stream is `close`."""
        if type(chunk) is not bytes:
            chunk = as_bytes(chunk)
        if self._is_closed and chunk:
            raise ValueError("cannot feed a parser after close()")
        if self._is_too_large or not chunk:
            return
        if self._after_cr or 13 in chunk:
            chunk, self._after_cr = with_lf(chunk, self._after_cr)
        held, searched = self._held, len(self._held) - 1
        held += chunk
        if not self._has_begun and (len(held) > 2 or not BOM_UTF8.startswith(held)):
            self._has_begun, held[:], searched = True, held.removeprefix(BOM_UTF8), 0
        if (end := held.rfind(b"\n\n", max(searched, 0))) >= 0:
            for text in held[:end].split(b"\n\n"):
                if block := self._block_in(text):
                    self._blocks.append(block)
            del held[: end + 2]
        if len(held) > self._limit:
            self._is_too_large |= len(held.strip(b"\n")) > self._limit

    def close(self) -> None:
        """Mark the end of the stream, and set `unfinished`. May be called twice."""
        if not self._is_closed:
            self._is_closed, self.unfinished = True, self._block_in(self._held.removesuffix(b"\n"))

    def __iter__(self) -> Iterator[Block]:
        """Take the blocks that are complete."""
        while self._blocks:
            yield self._blocks.popleft()
        if self._is_too_large:
            raise too_large(self._limit)

    def _block_in(self, text: bytearray) -> Block | None:
        """The text was followed by a blank line, and may have further ones at either end."""
        lines = text.decode("utf-8", "replace").split("\n")
        number = self._line_number
        self._line_number += len(lines) + 1
        if not (lines[0] and lines[-1]):
            number, lines, text = number + (not lines[0]), [*filter(None, lines)], text.strip(b"\n")
        self._is_too_large |= len(text) > self._limit
        if self._is_too_large or not lines:
            return None
        event = id = retry = None
        data, comments = [], []
        for line in lines:
            name, _, value = line.partition(":")
            value = value.removeprefix(" ")
            if name == "data":
                data.append(value)
            elif name == "event":
                event = value
            elif name == "id" and "\0" not in value:
                id = value
            elif name == "retry" and (milliseconds := retry_in(value.encode())) is not None:
                retry = milliseconds
            elif not name:
                comments.append(value)
        fields = (
            event,
            "\n".join(data) if data else None,
            id,
            retry,
            tuple(comments),
            tuple(lines),
            number,
        )
        return tuple.__new__(Block, fields)  # without the call of its own __new__
