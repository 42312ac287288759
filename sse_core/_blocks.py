"""Bytes to blocks: what stands between two blank lines, before the standard dispatches it."""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ._chunks import MAX_MESSAGE_SIZE, as_bytes, checked_limit, too_large
from ._scanner import retry_in, with_lf

_new = tuple.__new__  # without the call of a NamedTuple's own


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
        self._is_between_blocks = False  # and open, so that whole blocks need not be held

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        """Take the next bytes. An empty chunk means nothing; the end of the stream is `close`."""
        if type(chunk) is not bytes:
            chunk = as_bytes(chunk)
        if self._after_cr or 13 in chunk:
            chunk, self._after_cr = with_lf(chunk, self._after_cr)
        if self._is_between_blocks and chunk[-2:] == b"\n\n" and len(chunk) <= self._limit:
            self._read(chunk)
        elif chunk:
            self._hold(chunk)

    def close(self) -> None:
        """Mark the end of the stream, and set `unfinished`. May be called twice."""
        if not (self._is_closed or self._is_too_large):
            count = len(self._blocks)
            self._read(self._held + b"\n\n")
            self.unfinished = self._blocks.pop() if len(self._blocks) > count else None
        self._is_closed, self._is_between_blocks = True, False

    def __iter__(self) -> Iterator[Block]:
        """Take the blocks that are complete."""
        blocks = self._blocks
        while blocks:
            yield blocks.popleft()
        if self._is_too_large:
            raise too_large(self._limit)

    def _hold(self, chunk: bytes) -> None:
        if self._is_closed:
            raise ValueError("cannot feed a parser after close()")
        if self._is_too_large:
            return
        held, searched = self._held, max(len(self._held) - 1, 0)
        held += chunk
        if not self._has_begun and (len(held) > 2 or not BOM_UTF8.startswith(held)):
            self._has_begun, held[:], searched = True, held.removeprefix(BOM_UTF8), 0
        if len(held) > self._limit and (start := self._start_of_too_large()) is not None:
            self._is_too_large, searched = True, 0
            del held[start:]
        if (end := held.rfind(b"\n\n", searched)) >= 0:
            self._read(held[: end + 2])
            del held[: end + 2]
        self._is_between_blocks = self._has_begun and not (held or self._is_too_large)

    def _start_of_too_large(self) -> int | None:
        start = 0
        for text in self._held.split(b"\n\n"):
            if len(text.strip(b"\n")) > self._limit:
                return start
            start += len(text) + 2
        return None

    def _read(self, data: bytes | bytearray) -> None:
        """The data ends in a blank line. One loop with no calls, since this runs for each line."""
        lines, number, start = data.decode("utf-8", "replace").split("\n"), self._line_number, 0
        del lines[-1]
        self._line_number += (count := len(lines))
        # The shortcut: one line of data, perhaps after its event's name.
        if (count == 2 or (count == 3 and lines[0][:7] == "event: ")) and lines[-2][:6] == "data: ":
            del lines[-1]
            named = lines[0][7:] if count == 3 else None
            usual = named, lines[-1][6:], None, None, (), tuple(lines), number
            self._blocks.append(_new(Block, usual))
            return
        event = text = id = retry = None
        comments: list[str] = []
        for end, line in enumerate(lines):
            if line:
                name, _, value = line.partition(":")
                if value[:1] == " ":
                    value = value[1:]
                if name == "data":
                    if text is None:
                        text = value
                    else:
                        text += f"\n{value}"  # in place
                elif name == "event":
                    event = value
                elif name == "id" and "\0" not in value:
                    id = value
                elif name == "retry" and (milliseconds := retry_in(value.encode())) is not None:
                    retry = milliseconds
                elif not name:
                    comments.append(value)
                continue
            if start < end:
                sent = tuple(lines[start:end])
                fields = event, text, id, retry, tuple(comments), sent, number + start
                self._blocks.append(_new(Block, fields))
                event = text = id = retry = None
                comments = []
            start = end + 1
