"""Folding items into a reply.

Borders say where a part begins and ends. Plain events have none, so there each run of one kind is a
part. What a reader is given is kept until the part changes, so that polling stays cheap.
"""

import copy
from collections.abc import Iterable
from typing import Any

import msgspec

from .finish import is_clean
from .items import (
    DELTAS,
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
    ToolCallEnd,
    ToolCallStart,
    Usage,
)
from .judge import Judge, correction_in, late_id_in
from .tool_call import ToolCall


class Part(msgspec.Struct, frozen=True):
    """One piece of the turn. `call` is set for the kind "call", and `text` may be empty.

    `kind`, `origin` and `native` are as in `PartStart`, with the native fields of both borders.
    """

    kind: PartKind
    text: str = ""
    call: ToolCall | None = None
    origin: str | None = None
    native: dict[str, Any] = {}


class _Fold:
    """A part so far. `part` is what a reader was last given, or None if it has changed since."""

    __slots__ = ("border", "judge", "part", "pieces", "start")

    def __init__(self, border: PartStart) -> None:
        self.border = border
        self.pieces: list[str] = []
        self.start: ToolCallStart | None = None
        self.judge = Judge(custom=False)
        self.part: Part | None = None

    def read(self) -> Part:
        judge, call = self.judge, None
        if (s := self.start) and judge.standing != "withdrawn":
            call = ToolCall(s.id, s.name, judge.text, judge.complete, s.namespace, s.custom)
        border = self.border
        self.part = Part(border.kind, _join(self.pieces), call, border.origin, border.native)
        return self.part


class Reply:
    """One choice of a reply, folded from its events or items. Can be read at any moment."""

    id: str | None
    """The provider's id for the reply."""
    model: str | None
    """The model that the provider named."""
    extras: list[Extra]
    """The content that has no neutral form, in order."""
    finish_reason: str | None
    """As in `Done`, for this choice. None until then."""
    usage: Usage | None
    """For all choices together. From the terminal event, but a stream's reply has it sooner."""
    skipped_payloads: int
    """As in `Done`. 0 until then."""
    done: Done | None
    """The `Done` event, if the stream ended in one."""
    error: Error | None
    """The `Error` event, if the stream ended in one."""

    def __init__(self, choice: int = 0) -> None:
        self.id = self.model = self.finish_reason = self.usage = self.done = self.error = None
        self.extras = []
        self.skipped_payloads = 0
        self._choice = choice
        self._folds: list[_Fold] = []
        self._calls: dict[int | None, _Fold] = {}
        self._bordered: _Fold | None = None  # the open part that has had a PartStart
        self._running: type | None = None  # the deltas that go to `_run`
        self._run = _Fold(PartStart("text"))
        self._earlier: dict[str, list[str]] = {kind: [] for kind in KINDS.values()}  # than `_run`

    @classmethod
    def from_events(cls, events: Iterable[StreamItem], choice: int = 0) -> "Reply":
        """Fold all of `events`."""
        reply = cls(choice)
        for event in events:
            reply.add(event)
        return reply

    def add(self, event: StreamItem) -> None:
        """Fold in the next event or item. Content of other choices is ignored."""
        if type(event) is self._running and event.choice == self._choice:  # type: ignore[union-attr]
            self._run.pieces.append(event.text)  # type: ignore[union-attr]
        elif isinstance(event, (StreamStart, Done, Error)):
            self._add_lifecycle(event)
        elif event.choice == self._choice:
            self._add_content(event)

    def _add_content(self, event: StreamItem) -> None:
        match event:
            case ToolCallDelta():
                self._call(event.index).judge.add(event.arguments)
            case ContentDelta() | ReasoningDelta() | RefusalDelta() if event.text:
                self._begin(_Fold(PartStart(KINDS[type(event)])))
                self._run.pieces.append(event.text)
            case ToolCallStart():
                self._start_call(event)
            case ToolCallEnd():
                self._end_call(event.index, event.call)
            case PartStart("call"):
                self._call(event.index).border = event
            case PartStart():
                self._bordered = _Fold(event)
                self._begin(self._bordered)
            case PartEnd():
                self._end_part(event)
            case Extra():
                self.extras.append(event)
                self._follow(event)

    def _begin(self, fold: _Fold) -> None:
        self._end_run()
        self._folds.append(fold)
        self._run, self._running = fold, DELTAS.get(fold.border.kind)

    def _end_run(self) -> None:
        if self._running:
            self._earlier[self._run.border.kind].append(self._run.read().text)
            self._running = None

    def _end_part(self, end: PartEnd) -> None:
        if fold := self._call(end.index) if end.kind == "call" else self._bordered:
            native = fold.border.native | end.native
            fold.border, fold.part = msgspec.structs.replace(fold.border, native=native), None
        if end.kind != "call":
            self._bordered = None
            self._end_run()

    def _call(self, index: int | None) -> _Fold:
        """The call, which is about to change."""
        fold = self._calls.get(index) or self._calls.setdefault(index, _Fold(PartStart("call")))
        fold.part = None
        return fold

    def _start_call(self, start: ToolCallStart) -> None:
        fold = self._call(start.index)
        if not fold.start:
            fold.start, fold.judge.custom = start, start.custom
            self._folds.append(fold)
            if self._run is not self._bordered:
                self._end_run()

    def _end_call(self, index: int, call: ToolCall) -> None:
        """An end supplies what did not come before it, which is how a test fakes a call."""
        self._start_call(ToolCallStart(index, call.id, call.name, 0, call.namespace, call.custom))
        self._calls[index].judge.end(call)

    def _follow(self, extra: Extra) -> None:
        """A few kinds of `Extra` change what earlier events said."""
        if correction := correction_in(extra):
            index, reason, arguments = correction
            self._call(index).judge.correct(reason)
            if reason == "replaced":
                self._calls[index].judge.replace(arguments)
        if (late := late_id_in(extra)) and (start := self._call(late[0]).start):
            self._calls[late[0]].start = msgspec.structs.replace(start, id=late[1])
        match extra.data:
            case {"to": {"model": str(model)}} if extra.kind == "fallback":
                self.model = model
            case {"interaction_id": str(id)} if extra.kind == "continuation":
                self.id = id

    def _add_lifecycle(self, event: StreamStart | Done | Error) -> None:
        match event:
            case StreamStart():
                self.id, self.model = event.id, event.model
            case Done():
                self.done, self.usage = event, event.usage
                self.skipped_payloads = event.skipped_payloads
                reasons = {0: event.finish_reason, **(event.other_finish_reasons or {})}
                self.finish_reason = reasons.get(self._choice)
                for index in self._calls:
                    self._call(index).judge.clean_end = is_clean(self.finish_reason)
            case Error():
                self.error, self.usage = event, event.usage

    def _text_of(self, kind: PartKind) -> str:
        running = _join(self._run.pieces) if self._running is DELTAS[kind] else ""
        return _join(self._earlier[kind]) + running

    @property
    def text(self) -> str:
        """The answer so far."""
        return self._text_of("text")

    @property
    def reasoning(self) -> str:
        """The reasoning so far."""
        return self._text_of("reasoning")

    @property
    def refusal(self) -> str:
        """The refusal so far."""
        return self._text_of("refusal")

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls so far, in order, without those that were withdrawn. Check `complete`."""
        return [call for fold in self._calls.values() if (call := (fold.part or fold.read()).call)]

    @property
    def parts(self) -> list[Part]:
        """The parts so far, in the turn's order, without calls that were withdrawn."""
        self._run.part = None
        parts = (fold.part or fold.read() for fold in self._folds)
        return [part for part in parts if part.call or part.kind != "call"]

    def to_messages(self) -> list[dict[str, Any]]:
        """The assistant's turn, to append to the next request's `messages`, `input` or `contents`.

        Raises `ValueError` before `Done`, without `keep_output=True`, or for a choice other than 0.
        """
        if self.done is None:
            raise ValueError("the reply is not complete: to_messages() needs its Done event")
        if self.done.output is None:
            raise ValueError("to_messages() needs keep_output=True, and a format that has a turn")
        if self._choice:
            raise ValueError(f"only the turn of choice 0 is kept, not that of {self._choice}")
        return copy.deepcopy(self.done.output)

    def __repr__(self) -> str:
        names = ("text", "reasoning", "refusal", "tool_calls", "finish_reason", "error")
        shown = (f"{name}={value!r}" for name in names if (value := getattr(self, name)))
        return f"Reply({', '.join(shown)})"


def _join(pieces: list[str]) -> str:
    """Join in place, so that the next read has only the new pieces to go through."""
    pieces[:] = ["".join(pieces)]
    return pieces[0]
