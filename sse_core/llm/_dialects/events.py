"""Our own tagged JSON, as `event_to_json` writes it. It carries everything.

The borders of parts ride on the next event's line, under the key "borders". An older reader ignores
that key and so gets just the events, and a provider's field, which lands in "data", cannot set it.
"""

from typing import Literal

import msgspec
from msgspec.structs import asdict, replace

from ..._encode import encode_message
from .._events import (
    EVENT_TAGS,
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
from .._json import JsonObject, as_text
from .._judge import CORRECTION
from .base import Outcome
from .function import EventDialect

_Borders = list[dict[Literal["start", "end"], PartStart]]


class Events(EventDialect):
    call_ending = "brace"  # a placeholder has been dealt with before the events were written

    def read(self, payload: JsonObject, event: str | None) -> Outcome | Error:
        tag = as_text(payload.get("type"))
        if tag not in EVENT_TAGS or (tag == "error" and "kind" not in payload):
            return Outcome.UNKNOWN
        try:
            found: StreamEvent = msgspec.convert(payload, StreamEvent, str_keys=True)
            borders = msgspec.convert(payload["borders"], _Borders) if "borders" in payload else ()
        except (msgspec.ValidationError, UnicodeError) as exc:
            return Error("malformed", f"a payload is not a stream event: {exc}")
        for side, border in (pair for entry in borders for pair in entry.items()):
            self.tell(border if side == "start" else PartEnd(**asdict(border)))
        if isinstance(found, StreamStart):
            return self.out.begin(found.id, found.model) or Outcome.ASIDE
        return self.tell(found)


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
