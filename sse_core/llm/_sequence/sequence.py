"""All that a dialect may say, and the events that it makes: one start, content, one end."""

from collections import deque
from collections.abc import Callable
from typing import Any, Literal

from msgspec.structs import replace

from .._events import Done, Error, Extra, StreamEvent, StreamStart, TextDelta
from .._json import JsonObject, has_content, settled
from .calls import ToolCalls
from .surrogates import SurrogateMender
from .think_tags import ThinkTagSplitter
from .usage import UsageLedger

# "ended" has had its terminal event. For "stopped", a failure around the bytes stands in for one.
State = Literal["waiting", "started", "ended", "stopped"]
OVER = frozenset({"ended", "stopped"})


class Sequence:
    """Appends the events to the caller's `queue`."""

    def __init__(self, queue: deque[StreamEvent], think_tags: bool) -> None:
        self.state: State = "waiting"
        self.usage = UsageLedger()
        # Rebound as the stream goes on, so that a token pays for no check of the state.
        self.emit: Callable[[StreamEvent], None] = self._start_with
        self._send: Callable[[StreamEvent], None] = queue.append
        self._filters: list[SurrogateMender | ThinkTagSplitter] = []  # in the order of the flow
        if think_tags:
            self._add_filter(ThinkTagSplitter(self._send))
        self._id: str | None = None
        self._model: str | None = None
        self._calls: dict[int, ToolCalls] = {}
        self._reasons: dict[int, tuple[str, str] | None] = {0: None}
        self._failure: Error | None = None

    # For a dialect.

    def identify(self, id: str | None, model: str | None) -> None:
        self._id = id or self._id
        self._model = model or self._model

    def start(self) -> None:
        if self.state == "waiting":
            self.state = "started"
            self.emit = self._send
            self.emit(StreamStart(self._id, self._model))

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

    def open_choice(self, choice: int) -> None:
        self._reasons.setdefault(choice, None)

    def finish_choice(self, word: str | None, neutral: dict[str, str], choice: int = 0) -> None:
        """Note a finish reason. It ends nothing yet: usage and even content may follow."""
        if word:
            self._reasons[choice] = (neutral.get(word, word), word)
            if choice in self._calls:
                self._calls[choice].start_named()

    def fail_at_end(self, error: Error) -> None:
        """Replace `Done`. Not at once, since the provider's own message may still follow."""
        self._failure = error

    # For the payload stage.

    @property
    def all_choices_finished(self) -> bool:
        return all(self._reasons.values())

    def mend_surrogates(self) -> None:
        """Check all text from now on. Streams that msgspec accepts throughout never pay for it."""
        if not (self._filters and isinstance(self._filters[0], SurrogateMender)):
            self._add_filter(SurrogateMender(self._send))

    def done(self, turn: Callable[[], list[JsonObject]] | None) -> None:
        if self._failure:
            self.fail(self._failure)
            return
        self.start()
        self._flush()
        others = {choice: self._reason_of(choice)[0] for choice in self._reasons if choice}
        output = settled(turn()) if turn else None
        self._send(Done(*self._reason_of(0), self.usage.so_far(), output, others or None))
        self._close("ended")

    def fail(self, error: Error) -> None:
        self.mend_surrogates()
        self._flush()
        self._send(replace(error, usage=self.usage.so_far()))
        self._close("ended")

    def stop(self) -> None:
        """Give up all that is held, with no terminal event."""
        self._flush()
        self._close("stopped")

    def _start_with(self, event: StreamEvent) -> None:
        self.start()
        self.emit(event)

    def _add_filter(self, stage: SurrogateMender | ThinkTagSplitter) -> None:
        self._filters.insert(0, stage)
        self._send = stage.send
        if self.state == "started":
            self.emit = self._send

    def _reason_of(self, choice: int) -> tuple[str | None, str | None]:
        reason, raw_reason = self._reasons[choice] or (None, None)
        if reason == "stop" and choice in self._calls and self._calls[choice].started:
            reason = "tool_calls"
        return reason, raw_reason

    def _flush(self) -> None:
        for calls in self._calls.values():
            calls.flush()
        for stage in self._filters:
            stage.flush()

    def _close(self, state: State) -> None:
        self.state = state
        self.emit = _discard


def _discard(event: StreamEvent) -> None:
    """Nothing follows the end."""
