"""Writing stored events."""

import msgspec
from msgspec.structs import replace

from ...._encode import encode_message
from ..._model.items import (
    Error,
    Extra,
    PartEnd,
    PartStart,
    StreamEvent,
    StreamItem,
    StreamStart,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    event_to_json,
    mended,
)
from ..._model.json import JsonObject
from ..._model.judge import CORRECTION


class EventsWriter:
    def __init__(self, model: str | None) -> None:
        self._model = model  # until it is written
        self._borders: list[JsonObject] = []
        self._bare_calls: set[tuple[int, int]] = set()  # that have had a start, and no delta
        self.error: Error | None = None

    def encode(self, item: StreamItem) -> bytes:
        match item:
            case PartStart() | PartEnd():
                self._borders.append({"start" if type(item) is PartStart else "end": mended(item)})
                return b""
            case ToolCallEnd():
                return self._supply(item)
            case ToolCallStart():
                self._bare_calls.add((item.choice, item.index))
            case ToolCallDelta():
                self._bare_calls.discard((item.choice, item.index))
            case Error():
                self.error = item
        model, self._model = self._model, None
        if model and isinstance(item, StreamStart):
            return self._frame(replace(item, model=model))
        is_first = model and not isinstance(item, Error)
        opening = encode_message(_line(StreamStart(None, model))) if is_first else b""
        return opening + self._frame(item)

    def error_body(self, error: Error) -> bytes:
        return _line(error).encode()

    def _supply(self, end: ToolCallEnd) -> bytes:
        """The plain events say all that a call's end does, unless they had no arguments."""
        if not end.call.arguments or (end.choice, end.index) not in self._bare_calls:
            return b""
        doubt = Extra(CORRECTION, {"index": end.index, "reason": "unfinished"}, end.choice)
        delta = self.encode(ToolCallDelta(end.index, end.call.arguments, end.choice))
        return delta if end.call.complete else delta + self.encode(doubt)

    def _frame(self, event: StreamEvent) -> bytes:
        line = _line(event)
        if self._borders:
            line = f'{line[:-1]},"borders":{msgspec.json.encode(self._borders).decode()}}}'
            self._borders.clear()
        return encode_message(line)


def _line(event: StreamEvent) -> str:
    try:
        return event_to_json(event)
    except UnicodeError:  # half a character, in an event made by hand
        return event_to_json(mended(event))
