"""Folding items into a reply.

Borders say where a part begins and ends. Plain events have none, so there each run of one kind is a
part. What a reader is given is kept until the part changes, so that polling stays cheap.
"""

import copy
from collections.abc import Iterable
from typing import Any

from .finish import CUT, begins_another, failure_in, is_clean, reason_of
from .items import (
    DELTAS,
    KINDS,
    ContentDelta,
    Done,
    Error,
    Extra,
    Part,
    PartEnd,
    PartKind,
    PartStart,
    ReasoningDelta,
    RefusalDelta,
    StreamItem,
    StreamStart,
    Usage,
)
from .tool_call import ToolCall
from .tracker import CallTracker, TrackedCall
from .turn import trimmed


class _TextSoFar:
    """A part so far that is no call. `part` is what a reader was last given, until it changes."""

    __slots__ = ("kind", "native", "origin", "part", "pieces")

    def __init__(self, start: PartStart) -> None:
        self.kind, self.origin, self.native = start.kind, start.origin, start.native
        self.pieces: list[str] = []
        self.part: Part | None = None

    def read(self) -> Part:
        self.part = Part(self.kind, _join(self.pieces), None, self.origin, self.native)
        return self.part


class _Call(TrackedCall):
    part: Part | None = None

    def read(self) -> Part:
        call = self.as_call() if self.is_listed else None
        self.part = Part("call", "", call, self.origin, self.native)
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
    """The `Error` event, if the stream ended in one, or the failure that hand-made items show."""

    def __init__(self, choice: int = 0) -> None:
        self.id = self.model = self.finish_reason = self.usage = self.done = self.error = None
        self.extras = []
        self.skipped_payloads = 0
        self._choice = choice
        self._parts: list[_TextSoFar | _Call] = []
        self._tracker = CallTracker(_Call)
        self._bordered: _TextSoFar | None = None  # the open part that has had a PartStart
        self._running: type | None = None  # the deltas that go to `_run`
        self._run = _TextSoFar(PartStart("text"))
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
        if type(event) is Extra:
            self._add_extra(event)
        if call := self._tracker.call_of(event):
            self._add_to_call(call, event)
            return
        match event:
            case ContentDelta() | ReasoningDelta() | RefusalDelta() if event.text:
                self._begin(_TextSoFar(PartStart(KINDS[type(event)])))
                self._run.pieces.append(event.text)
            case PartStart():
                self._bordered = _TextSoFar(event)
                self._begin(self._bordered)
            case PartEnd():
                self._end_part(event)

    def _add_to_call(self, call: _Call, item: StreamItem) -> None:
        had_started, call.part = call.has_started, None
        call.add(item)
        if call.has_started and not had_started:
            self._parts.append(call)
            if self._run is not self._bordered:
                self._end_run()

    def _begin(self, text: _TextSoFar) -> None:
        self._end_run()
        self._parts.append(text)
        self._run, self._running = text, DELTAS.get(text.kind)

    def _end_run(self) -> None:
        if self._running:
            self._earlier[self._run.kind].append(self._run.read().text)
            self._running = None

    def _end_part(self, end: PartEnd) -> None:
        if text := self._bordered:
            text.native, text.part = text.native | end.native, None
        self._bordered = None
        self._end_run()

    def _add_extra(self, extra: Extra) -> None:
        self.extras.append(extra)
        match extra.data:
            case {"to": {"model": str(model)}} if extra.kind == "fallback":
                self.model = model
            case {"interaction_id": str(id)} if extra.kind == "continuation":
                self.id = id

    def _add_lifecycle(self, event: StreamStart | Done | Error) -> None:
        match event:
            case StreamStart():
                if begins_another(event, self.id) and self._is_under_way():
                    self.error = CUT
                self.id, self.model = event.id, event.model
            case Done():
                self.done, self.usage = event, event.usage
                self.error = self.error or failure_in(event)
                self.skipped_payloads = event.skipped_payloads
                self.finish_reason = reason_of(event, self._choice)
                for call in self._tracker.calls.values():
                    call.part = None
                    call.end_reply(is_clean(self.finish_reason) and not self.error)
            case Error():
                self.error, self.usage = event, event.usage

    def _is_under_way(self) -> bool:
        has_content = any(isinstance(each, _Call) or any(each.pieces) for each in self._parts)
        return has_content and not (self.done or self.error)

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
        parts = (each.part or each.read() for each in self._tracker.calls.values())
        return [call for part in parts if (call := part.call)]

    @property
    def parts(self) -> list[Part]:
        """The parts so far, in the turn's order, without calls that were withdrawn."""
        self._run.part = None
        parts = (each.part or each.read() for each in self._parts)
        return [part for part in parts if part.call or part.kind != "call"]

    def to_messages(self) -> list[dict[str, Any]]:
        """The assistant's turn, to append to the next request's `messages`, `input` or `contents`.

        It is `[]` if the reply has no answer. Raises `ValueError` before `Done`, without
        `keep_output=True`, or for a choice other than 0. A `History` takes any reply.
        """
        if self.done is None:
            raise ValueError("the reply is not complete: to_messages() needs its Done event")
        if self.done.output is None:
            raise ValueError("to_messages() needs keep_output=True, and a format that has a turn")
        if self._choice:
            raise ValueError(f"only the turn of choice 0 is kept, not that of {self._choice}")
        return copy.deepcopy(trimmed(self.done.output))

    def __repr__(self) -> str:
        names = ("text", "reasoning", "refusal", "tool_calls", "finish_reason", "error")
        shown = (f"{name}={value!r}" for name in names if (value := getattr(self, name)))
        return f"Reply({', '.join(shown)})"


def _join(pieces: list[str]) -> str:
    """Join in place, so that the next read has only the new pieces to go through."""
    pieces[:] = ["".join(pieces)]
    return pieces[0]
