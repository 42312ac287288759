"""All that a dialect may say, and the events that it makes: one start, content, one end."""

from collections import deque
from collections.abc import Callable
from typing import Any, Literal

from msgspec.structs import replace

from .._events import Done, Error, Extra, StreamItem, StreamStart, TextDelta
from .._json import JsonObject, has_content, sendable, settled
from .._tool_call import CORRECTION, is_clean
from .budget import RECORD, Budget
from .calls import ToolCalls
from .finish import is_failure, neutral_reason
from .surrogates import SurrogateMender
from .think_tags import ThinkTags, ThinkTagSplitter
from .usage import UsageLedger

# "ended" has had its terminal event. For "stopped", a failure around the bytes stands in for one.
State = Literal["waiting", "started", "content", "ended", "stopped"]
OVER = frozenset({"ended", "stopped"})


class Sequence:
    """Appends the events, and the ends of calls, to the caller's `queue`."""

    def __init__(
        self, queue: deque[StreamItem], budget: Budget, think_tags: ThinkTags, keep_output: bool
    ) -> None:
        self.state: State = "waiting"
        self.budget = budget
        self.keep_output = keep_output
        self.usage = UsageLedger(budget)
        self.skipped = 0  # damaged payloads
        self.skipped_upstream = 0  # by whoever made the events that are being read
        # Rebound as the stream goes on, so that a token pays for no check of the state.
        self.emit: Callable[[StreamItem], None] = self._emit_first
        self._send: Callable[[StreamItem], None] = queue.append
        self._filters: list[SurrogateMender | ThinkTagSplitter] = []  # in the order of the flow
        if think_tags:
            self._add_filter(ThinkTagSplitter(self._send, think_tags, budget))
        self._id: str | None = None
        self._model: str | None = None
        self._calls: dict[int, ToolCalls] = {}
        self._reasons: dict[int, tuple[str, str | None] | None] = {0: None}
        self._failure: Error | None = None

    # For a dialect.

    def identify(self, id: str | None, model: str | None) -> None:
        if self.state == "waiting":
            self._id = id or self._id
            self._model = model or self._model

    def start(self) -> None:
        if self.state == "waiting":
            self.state = "started"
            self._send(StreamStart(self._id, self._model))

    def begin(self, id: str | None, model: str | None) -> Error | None:
        """The format's opening payload. After content, a new id is a second reply."""
        if self.has_content and id and self._id and id != self._id:
            return Error("malformed", "a second reply began inside this one")
        self._id = id or self._id
        self.identify(id, model)
        self.start()
        return None

    def note_content(self) -> None:
        """The reply is not empty, even if no event shows it."""
        self.start()
        if self.state == "started":
            self.state = "content"
            self.emit = self._send

    def text(self, kind: TextDelta, text: str | None, choice: int = 0) -> None:
        if text:
            self.emit(kind(text, choice))

    def extra(self, kind: str, data: Any, choice: int = 0) -> None:
        if data and has_content(data):
            if kind == CORRECTION:  # a field of the provider's must not pass for our own word
                kind = f"provider_{kind}"
            # A copy if the turn may share it, since the user may change what they are handed.
            self.emit(Extra(kind, settled(data) if self.keep_output else data, choice))

    def calls(self, choice: int = 0) -> ToolCalls:
        if choice not in self._calls:
            self.budget.spend(4 * RECORD)
            self._calls[choice] = ToolCalls(
                self._emit_current, choice, self.budget, lambda: self.skipped, self.keep_output
            )
        return self._calls[choice]

    def open_choice(self, choice: int) -> None:
        if choice not in self._reasons:
            self.budget.spend(RECORD)
            self._reasons[choice] = None

    def finish_choice(
        self, word: str | None, choice: int = 0, detail: str = "", neutral: str | None = None
    ) -> None:
        """Note a finish reason. It ends nothing yet: usage and even content may follow.

        So may the provider's own message, after a reason that reports a failure. `neutral` is for
        a word that means something else in this format than in the common table.
        """
        if not (reason := neutral or (word and neutral_reason(word))):
            return
        self.budget.spend(len(reason) - len((self._reasons.get(choice) or ("",))[0]))
        self._reasons[choice] = (reason, word)
        if choice in self._calls:
            self._calls[choice].start_named()
        if is_failure(reason):
            message = f'the provider ended the reply with the reason "{word or reason}"'
            message += f": {detail}" if detail else ""
            self._failure = Error("provider", message, word or reason)

    # For the payload stage.

    @property
    def has_content(self) -> bool:
        return self.state == "content" or bool(self._calls)

    @property
    def has_begun(self) -> bool:
        """Something other than usage has come."""
        return self.state != "waiting" or self.has_content or any(self._reasons.values())

    @property
    def failed(self) -> bool:
        return self._failure is not None

    @property
    def all_choices_finished(self) -> bool:
        return all(self._reasons.values())

    @property
    def only_other_choices_finished(self) -> bool:
        return not self._reasons[0] and any(self._reasons.values())

    def mend_surrogates(self) -> None:
        """Check all text from now on. Streams that msgspec accepts throughout never pay for it."""
        if not (self._filters and isinstance(self._filters[0], SurrogateMender)):
            self._add_filter(SurrogateMender(self._send))

    def done(self, output: Callable[[], list[JsonObject] | None]) -> None:
        if self._failure:
            self.fail(self._failure)
            return
        self.start()
        self._flush(done=True)
        others = {choice: self._reason_of(choice)[0] for choice in self._reasons if choice}
        usage, skipped = self.usage.so_far(), self.skipped + self.skipped_upstream
        self._send(Done(*self._reason_of(0), usage, sendable(output()), others or None, skipped))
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

    def _emit_first(self, item: StreamItem) -> None:
        self.note_content()
        self.emit(item)

    def _emit_current(self, item: StreamItem) -> None:
        self.emit(item)

    def _add_filter(self, stage: SurrogateMender | ThinkTagSplitter) -> None:
        self._filters.insert(0, stage)
        self._send = stage.send
        if self.state == "content":
            self.emit = self._send

    def _reason_of(self, choice: int) -> tuple[str | None, str | None]:
        reason, raw_reason = self._reasons.get(choice) or (None, None)
        calls = self._calls[choice].all if choice in self._calls else ()
        if reason == "stop" and any(call.listed for call in calls):
            reason = "tool_calls"
        return reason, raw_reason

    def _flush(self, done: bool = False) -> None:
        for choice, calls in self._calls.items():
            calls.flush(clean_end=done and is_clean(self._reason_of(choice)[0]))
        for stage in self._filters:
            stage.flush()

    def _close(self, state: State) -> None:
        self.state = state
        self.emit = _discard


def _discard(item: StreamItem) -> None:
    """Nothing follows the end."""
