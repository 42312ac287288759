"""JSON values one after another, as lines or not, or as the elements of one streamed array."""

import io
import re
from collections.abc import Iterator
from typing import Literal

from ...._chunks import as_bytes, too_large
from ...._text import excerpt
from ..._model.items import Error
from ..._model.json import DONE_MARKER
from ..._model.nesting import Nesting
from ..payloads.reader import PayloadReader
from .sse import SseFraming
from .stray import is_cut_field

_first_item = re.compile(rb"\S").search
_next_item = re.compile(rb"[^\s,]").search
_lone_brace = re.compile(rb"\{[ \t\r]{0,80}\n").fullmatch
_FIELD_STARTS = b"deir"  # of SSE's fields; no line of JSON starts with one

# A "value" has closed, or is a line that never will. All else between values is "junk".
Piece = tuple[Literal["value", "junk"], str]
# "line" is a value that is still on its first line, and "lines" one that went on after "{" alone.
State = Literal["start", "between", "line", "lines", "junk"]


class JsonSplitter:
    """Cuts bytes into pieces, without parsing them."""

    def __init__(self, max_size: int) -> None:
        self.in_array = False
        self._max_size = max_size
        self.state: State = "start"
        self._held = bytearray()
        self._nesting = Nesting()

    @property
    def in_value(self) -> bool:
        return self.state in ("line", "lines")

    def split(self, chunk: bytes) -> Iterator[Piece]:
        for line in io.BytesIO(chunk):
            if self._held.endswith(b"\n") and self._breaks_value(line[0]):
                yield "value", self._take()
            position = 0
            while position < len(line):
                if self.state in ("start", "between"):
                    position = self._find_piece(line, position)
                    continue
                end = self._find_end(line, position)
                self._hold(line[position:end])
                if end is None:
                    break
                yield "value" if self.in_value else "junk", self._take()
                position = end

    def finish(self) -> Iterator[Piece]:
        if self.state == "junk":
            yield "junk", self._take()

    def _breaks_value(self, first_byte: int) -> bool:
        """A damaged line must not swallow those after it."""
        if self.state == "line" and (self.in_array or _lone_brace(self._held)):
            self.state = "lines"
        return first_byte in _FIELD_STARTS or (self.state == "line" and first_byte in b"{")

    def _find_piece(self, line: bytes, position: int) -> int:
        find = _first_item if self.state == "start" else _next_item
        if not (found := find(line, position)):
            return len(line)
        if found[0] == (b"[" if self.state == "start" else b"]" if self.in_array else None):
            self.state, self.in_array = "between", not self.in_array
            return found.end()
        self.state = "line" if found[0] == b"{" else "junk"
        return found.start()

    def _find_end(self, line: bytes, position: int) -> int | None:
        if self.in_value:
            return self._nesting.find_end(line, position)
        return len(line) if line.endswith(b"\n") else None

    def _hold(self, data: bytes) -> None:
        if len(self._held) + len(data) > self._max_size:
            self._held.clear()
            raise too_large(self._max_size)
        self._held += data

    def _take(self) -> str:
        text = self._held.decode("utf-8", "replace")
        self._held.clear()
        self.state, self._nesting = "between", Nesting()
        return text


class JsonFraming:
    """Some servers go on in SSE after a bare payload, if only for the marker: `sse` reads that."""

    def __init__(self, payloads: PayloadReader, max_size: int, sse: SseFraming) -> None:
        self._payloads = payloads
        self._splitter = JsonSplitter(max_size)
        self._max_size = max_size
        self._sse = sse
        self._in_sse = False

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        payloads, splitter = self._payloads, self._splitter
        for line in io.BytesIO(chunk if type(chunk) is bytes else as_bytes(chunk)):
            if self._in_sse:
                self._sse.feed(line)
                continue
            # Most values are one line, which a parser checks many times faster than we can scan it.
            if splitter.state == "between" and len(line) <= self._max_size:
                text = line.decode("utf-8", "replace")
                if payloads.read_token(text) or self._read_line(text):
                    continue
            for piece in splitter.split(line):
                self._read(piece)

    def flush(self) -> None:
        for piece in self._splitter.finish():
            self._read(piece)
        self._sse.flush()

    def close(self) -> None:
        self.flush()
        if self._in_sse:
            self._sse.close()
        else:
            self._payloads.close(cut=self._splitter.in_value or self._splitter.in_array)

    def _read_line(self, line: str) -> bool:
        return line.rstrip().endswith("}") and self._payloads.read(line, None) is None

    def _read(self, piece: Piece) -> None:
        kind, text = piece
        if kind == "value":
            self._payloads.read_one(text, None)
        elif self._splitter.in_array:
            problem = f"the JSON array holds something that is no object: {excerpt(text)}"
            self._payloads.fail(Error("malformed", problem))
        elif text.startswith(("data:", "event:", "error:")) or is_cut_field(text):
            self._in_sse = True
            self._sse.feed(text.encode())
        elif text.strip() == DONE_MARKER:
            self._payloads.read_marker()
        else:
            self._payloads.skip(text, "is not a JSON object")
