"""Folding events into a reply."""

import copy
from collections.abc import Iterable
from typing import Any

import msgspec

from .._messages import parse_json
from ._events import (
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
    Usage,
)


class ToolCall(msgspec.Struct, frozen=True):
    """A call that the client must run. `arguments` is the text that has arrived."""

    id: str | None
    name: str
    arguments: str = ""

    def json(self) -> Any:
        """Parse the arguments: `{}` for none or null. Cut-off JSON is a `ValueError`."""
        try:
            value = parse_json(self.arguments.strip() or "null")
        except ValueError as exc:
            raise ValueError(f"the arguments of {self.name!r} are not valid JSON: {exc}") from exc
        return {} if value is None else value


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
    """From the terminal event, for all choices together."""
    error: Error | None
    """The `Error` event, if the stream ended in one."""

    def __init__(self, choice: int = 0) -> None:
        self.id = self.model = self.finish_reason = None
        self.extras = []
        self.usage = None
        self.error = None
        self._choice = choice
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self._starts: dict[int, ToolCallStart] = {}
        self._arguments: dict[int, list[str]] = {}
        self._done: Done | None = None

    @classmethod
    def from_events(cls, events: Iterable[StreamEvent], choice: int = 0) -> "Reply":
        """Fold all of `events`."""
        reply = cls(choice)
        for event in events:
            reply.add(event)
        return reply

    def add(self, event: StreamEvent) -> None:
        """Fold in the next event. Content of other choices is ignored."""
        if type(event) is ContentDelta:
            if event.choice == self._choice:
                self._text.append(event.text)
        elif isinstance(event, (StreamStart, Done, Error)):
            self._add_lifecycle(event)
        elif event.choice == self._choice:
            self._add_content(event)

    def _add_content(self, event: StreamEvent) -> None:
        match event:
            case ReasoningDelta():
                self._reasoning.append(event.text)
            case ToolCallDelta():
                self._arguments.setdefault(event.index, []).append(event.arguments)
            case RefusalDelta():
                self._refusal.append(event.text)
            case ToolCallStart():
                self._starts.setdefault(event.index, event)
            case Extra():
                self.extras.append(event)

    def _add_lifecycle(self, event: StreamStart | Done | Error) -> None:
        match event:
            case StreamStart():
                self.id, self.model = event.id, event.model
            case Done():
                self._done, self.usage = event, event.usage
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
        """The calls so far, in order. Until `Done`, their arguments may be incomplete."""
        return [
            ToolCall(start.id, start.name, _join(self._arguments.get(index, [])))
            for index, start in self._starts.items()
        ]

    def to_messages(self) -> list[dict[str, Any]]:
        """The assistant's turn, to append to the next request's `messages`, `input` or `contents`.

        Raises `ValueError` before `Done`, without `keep_output=True`, or for a choice other than 0.
        """
        if self._done is None:
            raise ValueError("the reply is not complete: to_messages() needs its Done event")
        if self._done.output is None:
            raise ValueError("to_messages() needs a stream that was read with keep_output=True")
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
