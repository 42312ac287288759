"""Server-sent events, with the repairs that servers of replies need."""

import re

from ...._chunks import too_large
from ...._messages import Comment, UnknownLine
from ...._twins import Scanner, twin
from ..._model.json import DONE_MARKER
from ..payloads.reader import PayloadReader
from ..provider_errors import ERROR_EVENT
from .stray import StrayLines, is_cut_field

_holds_payload = re.compile(r'data: ?\{"').search
_scan = twin.scan


class SseFraming:
    def __init__(self, payloads: PayloadReader, max_size: int, per_line: bool) -> None:
        self._payloads = payloads
        self._max_size = max_size
        self._scanner = Scanner(max_size, "", per_line)
        self._stray = StrayLines()
        self._is_blank = True  # so far
        self._cut = False  # the stream ended inside a payload

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        if self._is_blank:  # OpenRouter pads a slow reply's start, even before its first "data:"
            chunk = bytes(chunk).lstrip()
            self._is_blank = not chunk
        for item in _scan(self._scanner, chunk):
            if type(item) is tuple:
                data, event, _ = item
                # As feed_message, without the calls.
                if event == ERROR_EVENT or not self._payloads.read_token(data):
                    self._read_message(data, event)
            elif isinstance(item, (Comment, UnknownLine)):
                self._read_ignored(item)
            elif isinstance(item, str):
                self._look_for_payload(item)
            else:
                raise too_large(self._max_size)

    def feed_message(self, data: str, event: str) -> None:
        if not self._payloads.takes_token(data, event):
            self._read_message(data, event)

    def flush(self) -> None:
        """No more bytes will come: read a last message that lacks its blank line."""
        if unfinished := twin.finish(self._scanner):
            data, event, _ = unfinished
            if data:
                self._read_message(data, event, last=True)
            self._cut |= not data or data.endswith("\n")  # another payload was about to come
        if isinstance(line := twin.take(self._scanner), (Comment, UnknownLine)):
            self._cut |= isinstance(line, UnknownLine) and is_cut_field(line.text)
            self._read_ignored(line)

    def close(self) -> None:
        self.flush()
        self._payloads.close(self._cut or self._stray.inside_json, self._stray.start)

    def _read_ignored(self, line: Comment | UnknownLine) -> None:
        if isinstance(line, UnknownLine) and (error := self._stray.add(line.text)):
            self._payloads.fail(error)
        else:
            self._look_for_payload(line.text)

    def _look_for_payload(self, ignored: str) -> None:
        if _holds_payload(ignored):
            self._payloads.skip(ignored, "has junk before its field name")

    def _read_message(self, data: str, event: str, last: bool = False) -> None:
        self._stray.end_run()
        if self._payloads.read(data, event) is None:
            return
        # It may be several payloads, from a server that leaves out blank lines
        # (rexxars/eventsource-parser#31).
        *lines, final = data.strip().split("\n")
        for line in lines:
            self._read_line(line.strip(), None)
        self._read_line(final.strip(), event, last)

    def _read_line(self, line: str, event: str | None, last: bool = False) -> None:
        if line == DONE_MARKER:
            self._payloads.read_marker()
        elif line in ("", "null") or (last and DONE_MARKER.startswith(line)):
            return
        elif problem := self._payloads.read(line, event):
            if last and line.startswith("{"):
                self._cut = True
            else:
                self._payloads.skip(line, problem)
