"""Reading stored events."""

from typing import Literal

import msgspec
from msgspec.structs import asdict

from ..._model.items import (
    EVENT_TAGS,
    Error,
    PartEnd,
    PartStart,
    StreamEvent,
    StreamStart,
)
from ..._model.json import JsonObject, as_text
from ..._read.dialect import Outcome
from ..function import EventDialect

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
