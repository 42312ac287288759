"""Bytes to frames: WHATWG HTML, section 9.2.6, "Interpreting an event stream".

`_read_line` is the standard, line by line. `feed` and `_read_run` put shortcuts before it for whole
messages, and the property tests hold them to a naive parser.
"""

from codecs import BOM_UTF8
from collections.abc import MutableSequence
from typing import Literal

from ._chunks import as_bytes, too_large
from ._messages import Comment, Frame, Scanned, UnknownLine

_SLICE_SIZE = 2**16
_CR, _LF = b"\r\n"
_MOST_RETRY_DIGITS = 640  # int() may be set to refuse anything longer

# "between" messages nothing is buffered or pending, so the shortcuts apply.
_State = Literal["first line", "between", "inside", "closed", "too large"]


class Scanner:
    """Appends each frame, comment and unknown line to the caller's `queue` as it completes."""

    def __init__(
        self, queue: MutableSequence[Scanned], max_size: int, last_event_id: str, per_line: bool
    ) -> None:
        self.last_event_id = last_event_id
        self.retry: int | None = None
        self._queue = queue
        self._max_size = max_size
        self._per_line = per_line
        # Nothing inside one slice can pass the limit, so the shortcuts need not measure.
        self._slice_size = min(_SLICE_SIZE, max_size)
        self._state: _State = "first line"
        self._after_cr = False

        # Bytearrays, since a list of small pieces would take many times the limit.
        self._line = bytearray()
        self._data = bytearray()
        self._event = ""
        self._id = last_event_id
        self._size = 0

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        """Past the limit, queue what came before and raise `MessageTooLargeError`, for good."""
        if self._state == "between" and type(chunk) is bytes and len(chunk) <= self._slice_size:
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

    def close(self) -> tuple[str | None, str, str] | None:
        """Mark the end, and return the frame that no blank line ended: it may have no data."""
        if self._state in ("closed", "too large"):
            return None
        self._per_line = False
        if self._line:
            retry = self.retry
            self._read_line(bytes(self._line))
            self.retry = retry  # a number that was cut short is another number
        self._line.clear()
        self._state = "closed"
        begun = (None, self._event, self._id) if self._size else None
        return self._take_frame() or begun

    def _read_chunk(self, chunk: bytes | bytearray | memoryview) -> None:
        if type(chunk) is not bytes:
            chunk = as_bytes(chunk)
        if self._state == "too large":
            raise too_large(self._max_size)
        if self._state == "closed" and chunk:
            raise ValueError("cannot feed a parser after close()")
        for start in range(0, len(chunk), self._slice_size):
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
        if self._state != "between":
            end = chunk.find(b"\n\n", chunk.find(b"\n"))
            if end < 0:
                self._read_lines(chunk)
                return
            self._read_lines(chunk[: end + 2])
            chunk = chunk[end + 2 :]
        if self._state == "between":
            end = chunk.rfind(b"\n\n", 0, chunk.rfind(b"\n") + 1)
            if end >= 0 and self._read_run(chunk[: end + 2]):
                chunk = chunk[end + 2 :]
        if chunk:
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
            self._check_size(len(line))
            self._read_line(line)
        self._check_size(len(self._line) + len(rest))
        self._line += rest
        if self._state != "first line":
            self._state = "inside" if self._line or self._size else "between"

    def _read_line(self, line: bytes) -> None:
        if self._state == "first line":
            self._state = "inside"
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

    def _check_size(self, line_size: int) -> None:
        if self._size + line_size > self._max_size:
            self._state = "too large"
            self._line.clear()
            self._data.clear()
            raise too_large(self._max_size)


def _decode(raw: bytes | bytearray) -> str:
    # A line end is never part of a character, so lines decode just as the whole stream would.
    return raw.decode("utf-8", "replace")
