"""The framing state machine: WHATWG HTML, section 9.2.6, "Interpreting an event stream".

`_read_line` is the standard, line by line. `feed` and `_read_run` put shortcuts before it for whole
messages, and the property tests hold them to a naive parser.
"""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Iterator

from ._errors import MessageTooLargeError
from ._messages import DEFAULT_EVENT, Comment, SseMessage, UnknownLine

# Room for a few base64 images in one message, yet far below a small server's memory.
MAX_MESSAGE_SIZE = 64 * 2**20

_SLICE_SIZE = 2**16
_CR, _LF = b"\r\n"
_new = object.__new__
_MOST_RETRY_DIGITS = 640  # int() may be set to refuse anything longer

# A queued message: data, event name or "", and id. The LLM layer reads these as they are, so a
# token never pays for an SseMessage.
Frame = tuple[str, str, str]


class SseParser:
    """Turns bytes, cut anywhere, into `SseMessage`s: call `feed`, then iterate.

    Iteration, `next_event`, `next_typed_event` and `items` take from one queue.

    `max_message_size` bounds the bytes of one message's lines, and of any other line. Past it,
    reading gives the earlier messages and then raises `MessageTooLargeError`, for good.
    `last_event_id` is the id to start from. `per_line=True` ends a message at each `data:` line,
    for servers that send no blank lines.
    """

    last_event_id: str
    """The id to resume from: as of the last blank line that was fed."""
    retry: int | None
    """The reconnection time that the server asked for, in milliseconds."""
    unfinished: SseMessage | None
    """After `close`, the message that was dropped because no blank line ended it."""

    def __init__(
        self,
        max_message_size: int = MAX_MESSAGE_SIZE,
        last_event_id: str = "",
        per_line: bool = False,
    ) -> None:
        if max_message_size < 1:
            raise ValueError(f"max_message_size must be at least 1, not {max_message_size!r}")
        self.last_event_id = last_event_id
        self.retry = None
        self.unfinished = None
        self._max_size = max_message_size
        self._per_line = per_line
        self._queue: deque[Frame | Comment | UnknownLine] = deque()
        # Nothing inside one slice can pass the limit, so the shortcuts need not measure.
        self._slice_size = min(_SLICE_SIZE, max_message_size)

        # Bytearrays, since a list of small pieces would take many times the limit.
        self._line = bytearray()
        self._data = bytearray()
        self._event = ""
        self._id = last_event_id
        self._size = 0

        self._first_line = True
        self._after_cr = False
        self._between_messages = False  # nothing is buffered or pending: shortcuts may apply
        self._closed = False
        self._too_large = False
        self._failure_reported = False

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        """Take the next bytes. An empty chunk means nothing; the end of the stream is `close`."""
        if self._between_messages and type(chunk) is bytes and len(chunk) <= self._slice_size:
            # A token usually arrives as one whole message: avoid the slicing and any loop.
            if _CR not in chunk:
                line, _, rest = chunk.decode("utf-8", "replace").partition("\n")
                name, _, value = line.partition(": ")
                if name == "data" and rest == "\n":
                    self._queue.append((value, "", self._id))
                    return
                if name == "event":
                    line, _, rest = rest.partition("\n")
                    if rest == "\n" and line[:6] == "data: ":
                        self._queue.append((line[6:], value, self._id))
                        return
            if chunk.endswith((b"\n\n", b"\n\r\n")) and self._read_run(chunk):
                return
        self._read_chunk(chunk)

    def close(self) -> None:
        """Mark the end of the stream, and set `unfinished`. May be called twice."""
        if self._closed:
            return
        self._closed = True
        self._between_messages = self._per_line = False
        if self._line:
            retry = self.retry
            self._read_line(bytes(self._line))
            self.retry = retry  # a number that was cut short is another number
        if frame := self._take_frame():
            self.unfinished = _message(frame)
        self._line.clear()

    def __iter__(self) -> Iterator[SseMessage]:
        """Drain the complete messages."""
        queue = self._queue
        while queue:
            item = queue.popleft()
            if type(item) is tuple:
                # As _message(item), without its two calls.
                message = _new(SseMessage)
                message.data, event, message.id = item
                message.event = event or DEFAULT_EVENT
                yield message
        if self._too_large:
            raise self._failure()

    def items(self) -> Iterator[SseMessage | Comment | UnknownLine]:
        """Drain the messages together with the lines that a client ignores, in stream order."""
        queue = self._queue
        while queue:
            item = queue.popleft()
            yield _message(item) if isinstance(item, tuple) else item
        if self._too_large:
            raise self._failure()

    def next_event(self) -> str | None:
        """Return the next message's data, or None if no message is complete."""
        typed = self.next_typed_event()
        return None if typed is None else typed[1]

    def next_typed_event(self) -> tuple[str | None, str] | None:
        """Return the next (event type, data), or None. The type is None if the frame named none."""
        while self._queue:
            item = self._queue.popleft()
            if isinstance(item, tuple):
                return item[1] or None, item[0]
        if self._too_large:
            raise self._failure()
        return None

    def _read_chunk(self, chunk: bytes | bytearray | memoryview) -> None:
        if type(chunk) is not bytes:
            chunk = as_bytes(chunk)
        if self._failure_reported:
            raise self._failure()
        if self._closed and chunk:
            raise ValueError("cannot feed a parser after close()")
        for start in range(0, len(chunk), self._slice_size):
            if self._too_large:
                return
            self._read_slice(self._to_lf(chunk[start : start + self._slice_size]))

    def _to_lf(self, chunk: bytes) -> bytes:
        """Spell every line end as LF. A CR ends its line at once, so an LF may still follow."""
        if self._after_cr and chunk[0] == _LF:
            chunk = chunk[1:]
        self._after_cr = chunk.endswith(b"\r")
        if _CR not in chunk:
            return chunk
        lines = chunk.splitlines()  # for bytes, at exactly the standard's three line ends
        if chunk[-1] in (_CR, _LF):
            lines.append(b"")
        return b"\n".join(lines)

    def _read_slice(self, chunk: bytes) -> None:
        # Each search for a blank line starts from a single LF, which is found many times faster.
        if not self._between_messages:
            end = chunk.find(b"\n\n", chunk.find(b"\n"))
            if end < 0:
                self._read_lines(chunk)
                return
            self._read_lines(chunk[: end + 2])
            chunk = chunk[end + 2 :]
        if self._between_messages:
            end = chunk.rfind(b"\n\n", 0, chunk.rfind(b"\n") + 1)
            if end >= 0 and self._read_run(chunk[: end + 2]):
                chunk = chunk[end + 2 :]
        if chunk and not self._too_large:
            self._read_lines(chunk)

    def _read_run(self, run: bytes) -> bool:
        """Read whole messages with one split, and no buffers, measuring or call per line.

        If any line is of a rare kind, do nothing and return False.
        """
        if self._per_line:
            return False
        items: list[Frame | Comment] = []
        data, event, id = None, "", self._id
        for line in run.splitlines():
            if not line:
                if data is not None:
                    items.append((data, event, id))
                    data = None
                event = ""
                continue
            name, _, raw = line.partition(b":")
            value = raw.decode("utf-8", "replace").removeprefix(" ")
            if name == b"data":
                if data is None:
                    data = value
                else:
                    data += "\n" + value
            elif name == b"event":
                event = value
            elif name == b"id" and "\0" not in value:
                id = value
            elif not name:
                items.append(Comment(value))
            else:
                return False
        self._queue += items
        self.last_event_id = self._id = id
        return True

    def _read_lines(self, chunk: bytes) -> None:
        *lines, rest = chunk.split(b"\n") if _LF in chunk else (chunk,)
        for line in lines:
            if self._line:
                line = b"".join((self._line, line))
                self._line.clear()
            if not self._fits(len(line)):
                return
            self._read_line(line)
        if self._fits(len(self._line) + len(rest)):
            self._line += rest
            self._between_messages = not (self._line or self._size or self._first_line)

    def _read_line(self, line: bytes) -> None:
        if self._first_line:
            self._first_line = False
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
            digits = value.lstrip(b"0")
            if value.isdigit() and len(digits) <= _MOST_RETRY_DIGITS:
                self.retry = int(digits or b"0")
        else:
            self._queue.append(UnknownLine(_decode(line)) if name else Comment(_decode(value)))

    def _dispatch(self) -> None:
        self.last_event_id = self._id
        if frame := self._take_frame():
            self._queue.append(frame)

    def _take_frame(self) -> Frame | None:
        frame = None
        if self._data:
            del self._data[-1]
            frame = (_decode(self._data), self._event, self._id)
            self._data.clear()
        self._event = ""
        self._size = 0
        return frame

    def _fits(self, line_size: int) -> bool:
        """Say whether the message can take such a line. If not, the parser has failed."""
        if self._size + line_size > self._max_size:
            self._too_large = True
            self._between_messages = False
            self._line.clear()
            self._data.clear()
        return not self._too_large

    def _failure(self) -> MessageTooLargeError:
        self._failure_reported = True
        return MessageTooLargeError(
            f"a message is longer than max_message_size ({self._max_size} bytes)"
        )


def _message(frame: Frame) -> SseMessage:
    data, event, id = frame
    return SseMessage(data, event or DEFAULT_EVENT, id)


def as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(
            f"a chunk must be bytes, not {type(chunk).__name__}: read the body without decoding it"
        )
    return bytes(chunk)


def _decode(raw: bytes | bytearray) -> str:
    # A line end is never part of a character, so lines decode just as the whole stream would.
    return raw.decode("utf-8", "replace")
