"""A format of the user's own: a function gives events, which are held to the rules of parts."""

from collections.abc import Iterable

from .._model.finish import neutral_reason
from .._model.items import (
    KINDS,
    ContentDelta,
    Done,
    Error,
    Extra,
    PartEnd,
    PartKind,
    PartStart,
    ReasoningDelta,
    RefusalDelta,
    StreamItem,
    StreamStart,
    ToolCallDelta,
    ToolCallStart,
)
from .._model.json import JsonObject
from .._model.judge import CORRECTION, correction_in, late_id_in
from .._read.dialect import Dialect, DialectFunction, Outcome
from .._read.parts.draft import Call, Draft, Ending
from .._read.parts.parts import Parts
from .._read.provider_errors import ERROR_EVENT, find_error


class EventDialect(Dialect):
    """The base of a dialect that already has events. Text outside any borders is a run."""

    payload_type = None
    always_has_reason = False
    call_ending: Ending

    def __init__(self, out: Parts) -> None:
        super().__init__(out)
        self._calls: dict[tuple[int, int | None], Call] = {}  # by choice and index
        self._open: dict[int, Draft] = {}  # by choice
        self._output: list[JsonObject] | None = None

    def tell(self, item: StreamItem) -> Outcome | Error:
        match item:
            case Done() | Error():
                self.out.usage.set_final(item.usage)
                return self._tell_done(item) if isinstance(item, Done) else item
            case StreamStart():
                self.out.identify(item.id, item.model, start=True)
            case PartStart():
                self._start_part(item)
            case PartEnd():
                self._end_part(item)
            case ToolCallStart():
                self._start_call(item)
            case ToolCallDelta():
                self._add_arguments(item)
            case Extra():
                self._tell_extra(item)
            case ContentDelta() | ReasoningDelta() | RefusalDelta():
                self._add_text(KINDS[type(item)], item.text, item.choice)
            case _:
                raise TypeError(f"a dialect must give events, not a {type(item).__name__}")
        return Outcome.ASIDE

    def _add_text(self, kind: PartKind, text: str, choice: int) -> None:
        if text:
            part = self._open.get(choice)
            self.out.text(part if part and part.kind == kind else self.out.run(kind, choice), text)

    def _start_part(self, start: PartStart) -> None:
        part: Draft
        if start.kind == "call":
            part = self._calls[start.choice, start.index] = self._open_call(start.choice)
        else:
            if last := self._open.get(start.choice):
                self.out.close(last)
            part = self._open[start.choice] = self.out.open(start.kind, {}, start.choice)
        part.origin = start.origin
        part.note(start.native)

    def _end_part(self, end: PartEnd) -> None:
        is_call = end.kind == "call"
        part = (
            self._calls.get((end.choice, end.index))
            if is_call
            else self._open.pop(end.choice, None)
        )
        if part:
            part.note(end.native)
            self.out.close(part)

    def _open_call(self, choice: int) -> Call:
        return self.out.open_call(choice, ending=self.call_ending)

    def _start_call(self, start: ToolCallStart) -> None:
        call = self._calls.get((start.choice, start.index))
        if call and call.life == "open" and call.name == start.name and call.id in (start.id, None):
            # A function keeps no state, so it may say this with every fragment.
            self.out.name(call, "" if call.id else start.id or "", "")
            return
        if not call or call.started or call.id or call.judge.data:  # else its border opened it
            call = self._calls[start.choice, start.index] = self._open_call(start.choice)
        call.judge.custom = start.custom
        self.out.name(call, start.id or "", start.name, start.namespace or "", now=True)

    def _add_arguments(self, delta: ToolCallDelta) -> None:
        key = (delta.choice, delta.index)
        if not (call := self._calls.get(key) or self.out.only_open_call(delta.choice)):
            call = self._calls[key] = self._open_call(delta.choice)
        self.out.arguments(call, delta.arguments)

    def _tell_extra(self, extra: Extra) -> None:
        if correction := correction_in(extra):
            index, reason, arguments = correction
            if call := self._calls.get((extra.choice, index)):
                self.out.correct(call, reason, arguments)
        elif (late := late_id_in(extra)) and (call := self._calls.get((extra.choice, late[0]))):
            self.out.name(call, late[1], "")
        elif extra.kind != CORRECTION:
            self.out.pass_on(extra)

    def _tell_done(self, done: Done) -> Outcome:
        reason = done.finish_reason and neutral_reason(done.finish_reason)
        self.out.finish(done.raw_finish_reason, neutral=reason)
        for choice, other in (done.other_finish_reasons or {}).items():
            self.out.finish(other, choice)
        self.out.lost.upstream = done.skipped_payloads
        self._output = done.output
        return Outcome.JUDGED

    def flush(self) -> None:
        while self._open:
            self.out.close(self._open.popitem()[1])

    def output(self, parts: list[Draft]) -> list[JsonObject] | None:
        return None if self.out.has_markup else self._output  # which would still have that markup


class FunctionDialect(EventDialect):
    call_ending = "brace, unless {}"

    def __init__(self, out: Parts, function: DialectFunction) -> None:
        super().__init__(out)
        self._function = function
        self._ordinary_codes: tuple[object, ...] = ()  # of payloads that only looked like errors
        out.mend_surrogates()

    def read(self, payload: JsonObject, event: str | None) -> Outcome | Error:
        if event == ERROR_EVENT or find_error(payload, guess=False):
            return Outcome.UNKNOWN
        guess = find_error(payload)
        try:
            if guess is None or guess.code in self._ordinary_codes:
                return self._tell_all(self._function(payload, event))
            if items := self._content_in(payload, event):
                self._ordinary_codes = (guess.code,)
                return self._tell_all(items)
        except BaseException:
            self.flush()
            self.out.end_in(None)  # or the reply could go on without this payload's content
            raise
        return guess

    def _content_in(self, payload: JsonObject, event: str | None) -> list[StreamItem]:
        """A payload that only looks like an error is none if the function finds content in it."""
        try:
            items: list[StreamItem] = list(self._function(payload, event) or ())
        except Exception:  # it was written for the payloads of a reply, and this is none
            return []
        fields = ("text", "name", "arguments")
        return items if any(getattr(item, f, None) for item in items for f in fields) else []

    def _tell_all(self, items: Iterable[StreamItem] | None) -> Outcome | Error:
        for item in items or ():
            if (outcome := self.tell(item)) is not Outcome.ASIDE:
                return outcome
        return Outcome.ASIDE
