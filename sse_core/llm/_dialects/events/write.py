"""Writing stored events."""

from collections.abc import Callable

import msgspec

from ..._model.items import (
    AnyText,
    Error,
    PartEnd,
    PartStart,
    StreamEvent,
    StreamItem,
    ToolCallDelta,
    ToolCallEnd,
    event_to_json,
    mended,
)
from ..._model.json import JsonObject
from ..._write.writer import OutgoingCall, OutgoingPart, Writer


class EventsWriter(Writer):
    is_lossless = True

    def __init__(self) -> None:
        super().__init__()
        self._borders: list[JsonObject] = []

    def shortcut(self) -> Callable[[AnyText], bytes]:
        return self._frame

    def error_body(self, error: Error) -> bytes:
        return _line(error).encode()

    def write(self, item: StreamItem, part: OutgoingPart | None) -> None:
        if isinstance(item, (PartStart, PartEnd)):
            self._borders.append({"start" if type(item) is PartStart else "end": mended(item)})
        elif not isinstance(item, ToolCallEnd):  # the events before it have said all that it does
            self.frames.append(self._frame(item))

    def write_call(self, item: StreamItem, call: OutgoingCall) -> None:
        if type(item) is ToolCallEnd:
            call.forget_text()
        if type(item) is ToolCallDelta:
            self.frames.append(self._frame(item))
        else:
            self.write(item, None)

    def _frame(self, event: StreamEvent) -> bytes:
        line = _line(event)
        if self._borders:
            line = f'{line[:-1]},"borders":{msgspec.json.encode(self._borders).decode()}}}'
            self._borders.clear()
        return f"data: {line}\n\n".encode()


def _line(event: StreamEvent) -> str:
    try:
        return event_to_json(event)
    except UnicodeError:  # half a character, in an event made by hand
        return event_to_json(mended(event))
