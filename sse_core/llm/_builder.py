"""The rules of the event sequence, which hold whatever the dialect."""

from collections import deque
from collections.abc import Callable
from typing import Any

from ._events import (
    ContentDelta,
    Done,
    Error,
    Extra,
    ReasoningDelta,
    RefusalDelta,
    StreamEvent,
    StreamStart,
    Usage,
)
from ._json import JsonObject, has_content
from ._surrogates import SurrogateMender
from ._think_tags import ThinkTagSplitter
from ._tool_calls import ToolCalls

TextDelta = type[ContentDelta] | type[ReasoningDelta] | type[RefusalDelta]


class EventBuilder:
    """Takes what a dialect finds, and queues one start, then content, then one terminal event."""

    def __init__(self, think_tags: bool = False) -> None:
        self.events: deque[StreamEvent] = deque()
        self.started = False
        self.finished = False
        self._send: Callable[[StreamEvent], None] = self.events.append
        if think_tags:
            self._send = ThinkTagSplitter(self._send)
        # Rebound as the stream goes on, so that a token pays for no check of the state.
        self.emit: Callable[[StreamEvent], None] = self._start_with
        self._id: str | None = None
        self._model: str | None = None
        self._calls: dict[int, ToolCalls] = {}
        self._reasons: dict[int, tuple[str, str] | None] = {0: None}

    def identify(self, id: str | None, model: str | None) -> None:
        self._id = id or self._id
        self._model = model or self._model

    def start(self) -> None:
        if not self.started and not self.finished:
            self.started = True
            self.emit = self._send
            self.emit(StreamStart(self._id, self._model))

    def _start_with(self, event: StreamEvent) -> None:
        self.start()
        self.emit(event)

    def text(self, kind: TextDelta, text: str | None, choice: int = 0) -> None:
        if text:
            self.emit(kind(text, choice))

    def extra(self, kind: str, data: Any, choice: int = 0) -> None:
        if has_content(data):
            self.emit(Extra(kind, data, choice))

    def calls(self, choice: int = 0) -> ToolCalls:
        if choice not in self._calls:
            self._calls[choice] = ToolCalls(lambda event: self.emit(event), choice)
        return self._calls[choice]

    def mend_surrogates(self) -> None:
        """Check all text from now on. Streams that msgspec accepts throughout never pay for it."""
        if not isinstance(self._send, SurrogateMender):
            self._send = SurrogateMender(self._send)
            if self.started:
                self.emit = self._send

    def open_choice(self, choice: int) -> None:
        self._reasons.setdefault(choice, None)

    def finish_choice(self, choice: int, reason: str, raw_reason: str) -> None:
        """Note a finish reason. It ends nothing yet: usage and even content may follow."""
        self._reasons[choice] = (reason, raw_reason)
        if choice in self._calls:
            self._calls[choice].start_named()

    @property
    def all_choices_finished(self) -> bool:
        return all(self._reasons.values())

    def done(self, usage: Usage | None, output: list[JsonObject] | None) -> None:
        self.start()
        self._close_calls()
        others = {choice: self._reason_of(choice)[0] for choice in self._reasons if choice}
        self._end(Done(*self._reason_of(0), usage, output, others or None))

    def fail(self, error: Error) -> None:
        self._close_calls()
        self._end(error)

    def _reason_of(self, choice: int) -> tuple[str | None, str | None]:
        reason, raw_reason = self._reasons[choice] or (None, None)
        if reason == "stop" and choice in self._calls and self._calls[choice].started:
            reason = "tool_calls"
        return reason, raw_reason

    def _close_calls(self) -> None:
        for calls in self._calls.values():
            calls.close()

    def _end(self, event: Done | Error) -> None:
        self._send(event)
        self.finished = True
        self.emit = self._send = _discard


def _discard(event: StreamEvent) -> None:
    """Nothing follows the terminal event."""
