"""Our own tagged JSON, as `event_to_json` writes it. It carries everything."""

import msgspec
from msgspec.structs import replace

from ..._encode import encode_message
from .._events import (
    EVENT_TAGS,
    Error,
    Extra,
    StreamEvent,
    StreamItem,
    StreamStart,
    ToolCallEnd,
    event_to_json,
)
from .._json import JsonObject, as_text, settled
from .._sequence.call import Call
from .._tool_call import CORRECTION
from .base import Outcome
from .function import EventDialect


class Events(EventDialect):
    call_ending = "brace"  # a placeholder has been dealt with before the events were written

    def read(self, payload: JsonObject, event: str | None) -> Outcome | Error:
        tag = as_text(payload.get("type"))
        if tag not in EVENT_TAGS or (tag == "error" and "kind" not in payload):
            return Outcome.UNKNOWN
        try:
            found: StreamEvent = msgspec.convert(payload, StreamEvent, str_keys=True)
        except (msgspec.ValidationError, UnicodeError) as exc:
            return Error("malformed", f"a payload is not a stream event: {exc}")
        if isinstance(found, StreamStart):
            return self.out.begin(found.id, found.model) or Outcome.ASIDE
        return self.tell(found)

    def tell_extra(self, extra: Extra) -> None:
        if extra.kind != CORRECTION:
            self.out.emit(extra)
            return
        match extra.data:
            case {"index": int(index), "reason": str(reason)}:
                if call := self.calls.get((extra.choice, index)):
                    self._correct(call, reason, extra)

    def _correct(self, call: Call, reason: str, extra: Extra) -> None:
        calls = self.out.calls(extra.choice)
        if reason == "replaced":
            calls.restate(call, as_text(extra.data.get("arguments")))
        elif reason == "withdrawn":
            calls.withdraw(call)
        elif reason == "complete":
            calls.end(call, vouched=True)
        else:
            calls.doubt(call, reason)


class EventsWriter:
    def __init__(self, model: str | None) -> None:
        self._model = model  # until it is written

    def encode(self, item: StreamItem) -> bytes:
        if isinstance(item, ToolCallEnd):
            return b""  # the plain events say all that it does
        model, self._model = self._model, None
        if model and isinstance(item, StreamStart):
            return _frame(replace(item, model=model))
        opening = _frame(StreamStart(None, model)) if model and not isinstance(item, Error) else b""
        return opening + _frame(item)


def _frame(event: StreamEvent) -> bytes:
    try:
        return encode_message(event_to_json(event))
    except UnicodeError:  # half a character, in an event made by hand
        return _frame(type(event)(*map(settled, msgspec.structs.astuple(event))))
