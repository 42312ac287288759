"""Folding events into a reply."""

import copy
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ._events import (
    ContentDelta,
    Done,
    Error,
    Extra,
    ReasoningDelta,
    RefusalDelta,
    StreamItem,
    StreamStart,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    Usage,
)
from ._tool_call import CORRECTION, ToolCall, corrected, is_clean, is_complete, looks_whole


@dataclass(slots=True)
class _Call:
    start: ToolCallStart | None = None
    pieces: list[str] = field(default_factory=list)
    standing: str | None = None


class Reply:
    """One choice of a reply, folded from its events. Can be read at any moment."""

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
    error: Error | None
    """The `Error` event, if the stream ended in one."""

    def __init__(self, choice: int = 0) -> None:
        self.id = None
        self.model = None
        self.extras = []
        self.finish_reason = None
        self.usage = None
        self.error = None
        self.skipped_payloads = 0
        self._choice = choice
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self._calls: defaultdict[int, _Call] = defaultdict(_Call)
        self._done: Done | None = None

    @classmethod
    def from_events(cls, events: Iterable[StreamItem], choice: int = 0) -> "Reply":
        """Fold all of `events`."""
        reply = cls(choice)
        for event in events:
            reply.add(event)
        return reply

    def add(self, event: StreamItem) -> None:
        """Fold in the next event or item. Content of other choices is ignored."""
        if type(event) is ContentDelta:
            if event.choice == self._choice:
                self._text.append(event.text)
        elif isinstance(event, (StreamStart, Done, Error)):
            self._add_lifecycle(event)
        elif event.choice == self._choice:
            self._add_content(event)

    def _add_content(self, event: StreamItem) -> None:
        match event:
            case ReasoningDelta():
                self._reasoning.append(event.text)
            case ToolCallDelta():
                self._calls[event.index].pieces.append(event.arguments)
            case RefusalDelta():
                self._refusal.append(event.text)
            case ToolCallStart():
                call = self._calls[event.index]
                call.start = call.start or event
            case ToolCallEnd():
                self._correct(event.index, "complete" if event.call.complete else "unfinished")
            case Extra():
                self.extras.append(event)
                self._follow(event)

    def _follow(self, extra: Extra) -> None:
        """Two kinds of `Extra` change what earlier events said."""
        match extra.data:
            case {"index": int(index), "reason": str(reason)} if extra.kind == CORRECTION:
                self._correct(index, reason)
                if reason == "replaced":
                    self._calls[index].pieces = [extra.data.get("arguments", "")]
            case {"to": {"model": str(model)}} if extra.kind == "fallback":
                self.model = model

    def _correct(self, index: int, reason: str) -> None:
        call = self._calls[index]
        call.standing = corrected(call.standing, reason)

    def _add_lifecycle(self, event: StreamStart | Done | Error) -> None:
        match event:
            case StreamStart():
                self.id, self.model = event.id, event.model
            case Done():
                self._done, self.usage = event, event.usage
                self.skipped_payloads = event.skipped_payloads
                reasons = {0: event.finish_reason, **(event.other_finish_reasons or {})}
                self.finish_reason = reasons.get(self._choice)
            case Error():
                self.error, self.usage = event, event.usage

    @property
    def text(self) -> str:
        """The answer so far."""
        return _join(self._text)

    @property
    def reasoning(self) -> str:
        """The reasoning so far."""
        return _join(self._reasoning)

    @property
    def refusal(self) -> str:
        """The refusal so far."""
        return _join(self._refusal)

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls so far, in order, without those that were withdrawn. Check `complete`."""
        clean_end = self._done is not None and is_clean(self.finish_reason)
        calls = []
        for call in self._calls.values():
            if (start := call.start) and call.standing != "withdrawn":
                text = _join(call.pieces)
                complete = is_complete(looks_whole(text, start.custom), call.standing, clean_end)
                calls.append(
                    ToolCall(start.id, start.name, text, complete, start.namespace, start.custom)
                )
        return calls

    def to_messages(self) -> list[dict[str, Any]]:
        """The assistant's turn, to append to the next request's `messages`, `input` or `contents`.

        Raises `ValueError` before `Done`, without `keep_output=True`, or for a choice other than 0.
        """
        if self._done is None:
            raise ValueError("the reply is not complete: to_messages() needs its Done event")
        if self._done.output is None:
            raise ValueError("to_messages() needs keep_output=True, and a format that has a turn")
        if self._choice:
            raise ValueError(f"only the turn of choice 0 is kept, not that of {self._choice}")
        return copy.deepcopy(self._done.output)

    def __repr__(self) -> str:
        names = ("text", "reasoning", "refusal", "tool_calls", "finish_reason", "error")
        shown = (f"{name}={value!r}" for name in names if (value := getattr(self, name)))
        return f"Reply({', '.join(shown)})"


def _join(pieces: list[str]) -> str:
    """Join in place, so that the next read has only the new pieces to go through."""
    pieces[:] = ["".join(pieces)]
    return pieces[0]
