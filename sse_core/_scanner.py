"""Bytes to frames: WHATWG HTML, section 9.2.6, "Interpreting an event stream".

`_read_line` is the standard, line by line, and `feed` puts one shortcut before it. `_speedups.c` is
this file's native twin: change the two together.

`SseParser` inherits `Scanner`, so that a message costs no Python call. What users are not to see
there is in functions.
"""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from ._chunks import as_bytes, too_large
from ._messages import DEFAULT_EVENT, Comment, Scanned, SseMessage, UnknownLine

_SLICE_SIZE = 2**16
_CR, _LF = b"\r\n"
_MOST_RETRY_DIGITS = 640  # int() may be set to refuse anything longer
_new = object.__new__

# Past the limit, the failure waits as TOO_LARGE until the messages before it have been read.
FIRST_LINE, OPEN, CLOSED, TOO_LARGE, FAILED = range(5)


class Scanner:
    __slots__ = (
        *("_after_cr", "_data", "_event", "_id", "_line", "_max_size", "_per_line", "_queue"),
        *("_size", "_state", "last_event_id", "retry"),
    )

    last_event_id: str
    """The id to resume from: as of the last blank line that was fed."""
    retry: int | None
    """The reconnection time that the server asked for, in milliseconds."""

    def __init__(self, max_size: int, last_event_id: str, per_line: bool, /) -> None:
        self.last_event_id = last_event_id
        self.retry = None
        self._queue: deque[Scanned] = deque()
        self._max_size = max_size
        self._per_line = per_line
        self._state = FIRST_LINE
        self._after_cr = False

        # Bytearrays, since a list of small pieces would take many times the limit.
        self._line = bytearray()
        self._data = bytearray()
        self._event = ""
        self._id = last_event_id
        self._size = 0

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        """Take the next bytes. An empty chunk means nothing; the end of the stream is `close`."""
        if type(chunk) is not bytes:
            chunk = as_bytes(chunk)
        if self._state > OPEN or len(chunk) > _SLICE_SIZE:
            self._feed_slices(chunk)
            return
        if _CR in chunk or self._after_cr:
            chunk, self._after_cr = with_lf(chunk, self._after_cr)
        may_cut_short = len(chunk) <= self._max_size and not self._per_line
        lines = BytesIO(chunk)  # which finds line ends several times faster than split does
        for line in lines:
            # The shortcut: a whole message of one data line, perhaps after its event's name.
            if may_cut_short and self._state == OPEN and not (self._size or self._line):
                event, first, start = "", line, lines.tell()
                if line[:7] == b"event: ":
                    event, first = line[7:-1].decode("utf-8", "replace"), lines.readline()
                if first[:6] == b"data: " and lines.read(1) == b"\n":
                    self._queue.append((first[6:-1].decode("utf-8", "replace"), event, self._id))
                    self.last_event_id = self._id
                    continue
                lines.seek(start)
            if not self._read_piece(line):
                return

    def __iter__(self) -> Iterator[SseMessage]:
        """Drain the complete messages."""
        queue = self._queue
        while queue:
            item = queue.popleft()
            if type(item) is tuple:
                message = _new(SseMessage)  # without the call of __init__
                message.data, event, message.id = item
                message.event = event or DEFAULT_EVENT
                yield message
        if self._state >= TOO_LARGE:
            raise self._fail()

    def _feed_slices(self, chunk: bytes) -> None:
        """Refuse bytes after the end, and keep the copies that `feed` makes of a chunk small."""
        if self._state == FAILED:
            raise self._fail()
        if self._state == CLOSED and chunk:
            raise ValueError("cannot feed a parser after close()")
        for start in range(0, len(chunk), _SLICE_SIZE):
            if self._state <= OPEN:
                Scanner.feed(self, chunk[start : start + _SLICE_SIZE])

    def _read_piece(self, piece: bytes) -> bool:
        """Take a line's next bytes, and its end if that has come. False past the limit."""
        text = piece.removesuffix(b"\n")
        if self._size + len(self._line) + len(text) > self._max_size:
            self._state = TOO_LARGE
            self._line.clear()
            self._data.clear()
            return False
        if len(text) == len(piece):
            self._line += text
        elif self._line:
            self._line += text
            self._read_held_line()
        else:
            self._read_line(text)
        return True

    def _read_held_line(self) -> None:
        line = bytes(self._line)
        self._line.clear()
        self._read_line(line)

    def _read_line(self, line: bytes) -> None:
        if self._state == FIRST_LINE:
            self._state = OPEN
            line = line.removeprefix(BOM_UTF8)
        if not line:
            self._dispatch()
            return
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._size += len(line) + 1
            self._data += value
            self._data.append(_LF)
            if self._per_line:
                self._dispatch()
        elif name == b"event":
            self._size += len(line) + 1
            self._event = _decode(value)
        elif name == b"id":
            self._size += len(line) + 1
            if 0 not in value:
                self._id = _decode(value)
        elif name == b"retry":
            if (retry := retry_in(value)) is not None:
                self.retry = retry
        else:
            self._queue.append(UnknownLine(_decode(line)) if name else Comment(_decode(value)))

    def _dispatch(self) -> None:
        self.last_event_id = self._id
        if self._data:
            self._queue.append((self._take_data(), self._event, self._id))
        elif self._size:
            self._queue.extend(filter(None, (self._event, self._id)))
        self._event = ""
        self._size = 0

    def _take_data(self) -> str:
        del self._data[-1]
        data = _decode(self._data)
        self._data.clear()
        return data

    def _fail(self) -> Exception:
        self._state = FAILED
        return too_large(self._max_size)


def take(self: Scanner) -> Scanned | None:
    """The next item, if there is one."""
    if self._queue:
        return self._queue.popleft()
    if self._state >= TOO_LARGE:
        raise self._fail()
    return None


def scan(self: Scanner, chunk: bytes | bytearray | memoryview) -> list[Scanned | None]:
    """Feed, and take all that is queued, in one call. Past the limit, the last item is None."""
    self.feed(chunk)
    items: list[Scanned | None] = list(self._queue)
    self._queue.clear()
    return [*items, None] if self._state == TOO_LARGE else items


def finish(self: Scanner) -> tuple[str | None, str, str] | None:
    """Mark the end, and return the frame that no blank line ended: it may have no data."""
    if self._state >= CLOSED:
        return None
    self._per_line = False
    if self._line:
        retry = self.retry
        self._read_held_line()
        self.retry = retry  # a number that was cut short is another number
    self._state = CLOSED
    return (
        (self._take_data() if self._data else None, self._event, self._id) if self._size else None
    )


def dump(self: Scanner) -> tuple[Any, ...]:
    """The private state, in a form that either twin can `load`."""
    texts = (list(self._queue), bytes(self._line), bytes(self._data), self._event, self._id)
    return *texts, self._size, self._max_size, self._state, self._per_line, self._after_cr


def load(self: Scanner, state: tuple[Any, ...]) -> None:
    items, line, data, self._event, self._id, *numbers = state
    self._queue, self._line, self._data = deque(items), bytearray(line), bytearray(data)
    self._size, self._max_size, self._state, self._per_line, self._after_cr = numbers


def with_lf(chunk: bytes, after_cr: bool) -> tuple[bytes, bool]:
    """Spell every line end as LF. A CR ends its line at once, so say whether an LF may follow."""
    rest = chunk[after_cr and chunk[:1] == b"\n" :]
    ends_in_cr = chunk[-1] == _CR if chunk else after_cr
    return rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), ends_in_cr


def retry_in(value: bytes) -> int | None:
    digits = value.lstrip(b"0")
    return int(digits or b"0") if value.isdigit() and len(digits) <= _MOST_RETRY_DIGITS else None


def _decode(raw: bytes | bytearray) -> str:
    # A line end is never part of a character, so lines decode just as the whole stream would.
    return raw.decode("utf-8", "replace")
