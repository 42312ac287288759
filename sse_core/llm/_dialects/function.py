"""A format of the user's own: a function gives events, and the sequence holds them to its rules."""

from collections.abc import Iterable

from .._events import (
    ContentDelta,
    Done,
    Error,
    Extra,
    ReasoningDelta,
    RefusalDelta,
    StreamEvent,
    StreamStart,
    ToolCallDelta,
    ToolCallStart,
)
from .._json import JsonObject
from .._provider_errors import find_error
from .._sequence.call import Call, Ending
from .._sequence.finish import neutral_reason
from .._sequence.sequence import Sequence
from . import DialectFunction
from .base import Dialect, Outcome


class EventDialect(Dialect):
    """The base of a dialect that already has events, and tells them to the sequence."""

    payload_type = None
    call_ending: Ending

    def __init__(self, out: Sequence) -> None:
        super().__init__(out)
        self.calls: dict[tuple[int, int], Call] = {}  # by choice and index
        self._output: list[JsonObject] | None = None

    def tell(self, event: StreamEvent) -> Outcome | Error:
        if isinstance(event, (Done, Error)):
            self.out.usage.settle(event.usage)
            return self._tell_done(event) if isinstance(event, Done) else event
        if isinstance(event, StreamStart):
            self.out.identify(event.id, event.model)
            self.out.start()
            return Outcome.ASIDE
        if not isinstance(event, StreamEvent):
            raise TypeError(f"a dialect must give events, not a {type(event).__name__}")
        match event:
            case ContentDelta() | ReasoningDelta() | RefusalDelta():
                self.out.text(type(event), event.text, event.choice)
            case ToolCallStart():
                self._start_call(event)
            case ToolCallDelta():
                self._add_arguments(event)
            case Extra():
                self.tell_extra(event)
        return Outcome.ASIDE

    def tell_extra(self, extra: Extra) -> None:
        self.out.extra(extra.kind, extra.data, extra.choice)

    def _start_call(self, start: ToolCallStart) -> None:
        calls, known = self.out.calls(start.choice), self.calls.get((start.choice, start.index))
        if known and known.state == "open" and (known.id, known.name) == (start.id, start.name):
            return  # a function keeps no state, so it may say this with every fragment
        call = calls.open(start.id, start.name, start.namespace, start.custom, self.call_ending)
        self.calls[start.choice, start.index] = call
        calls.start_named(call)

    def _add_arguments(self, delta: ToolCallDelta) -> None:
        calls, key = self.out.calls(delta.choice), (delta.choice, delta.index)
        if not (call := self.calls.get(key) or calls.only_open()):
            call = self.calls[key] = calls.open(None, "")
        calls.add_arguments(call, delta.arguments)

    def _tell_done(self, done: Done) -> Outcome:
        reason = done.finish_reason and neutral_reason(done.finish_reason)
        self.out.finish_choice(done.raw_finish_reason, neutral=reason)
        for choice, other in (done.other_finish_reasons or {}).items():
            self.out.open_choice(choice)
            self.out.finish_choice(other, choice)
        self.out.skipped_upstream = done.skipped_payloads
        self._output = done.output
        return Outcome.DONE

    def output(self) -> list[JsonObject] | None:
        return self._output


class FunctionDialect(EventDialect):
    call_ending = "brace, unless {}"

    def __init__(self, out: Sequence, function: DialectFunction) -> None:
        super().__init__(out)
        self._function = function
        out.mend_surrogates()

    def read(self, payload: JsonObject, event: str | None) -> Outcome | Error:
        if error := find_error(payload, event):
            return error
        try:
            return self._tell_all(self._function(payload, event))
        except BaseException:
            self.out.stop()  # or the reply could go on without this payload's content
            raise

    def _tell_all(self, events: Iterable[StreamEvent] | None) -> Outcome | Error:
        for event in events or ():
            if (outcome := self.tell(event)) is not Outcome.ASIDE:
                return outcome
        return Outcome.ASIDE
