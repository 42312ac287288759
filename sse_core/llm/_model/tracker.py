"""What the items about a call add up to. `Reply` and every writer follow a call through this.

A decoder's items need none of these rules, but people drop, edit and make items by hand:

- A call exists from its start. Whatever else speaks of one that never starts means nothing.
- An end supplies what did not come before it: the start, and the arguments.
- An end cannot lift a doubt, but it can raise one: by its verdict, or by having other arguments.
- Text after the end spoils the call.

What the tracker concludes, it says in plain events. So a verdict survives being written, though no
format has a place for a `ToolCallEnd`.
"""

from collections.abc import Callable
from typing import Generic, TypeVar

from .items import (
    Extra,
    PartEnd,
    PartKind,
    PartStart,
    StreamItem,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
)
from .json import JsonObject
from .judge import Correction, Judge, correction, correction_in, late_id_in
from .tool_call import ToolCall


class TrackedCall:
    kind: PartKind = "call"
    id: str | None = None
    name = ""
    namespace: str | None = None
    origin: str | None = None
    has_started = has_text = has_ended = False
    _border: PartStart | None = None
    _end_verdict: bool | None = None  # which counts where the text itself is undecided

    def __init__(self, index: int, choice: int) -> None:
        self.index, self.choice = index, choice
        self.native: JsonObject = {}
        self.judge = Judge(custom=False)

    @property
    def is_listed(self) -> bool:
        return self.has_started and self.judge.standing != "withdrawn"

    @property
    def complete(self) -> bool:
        if self._end_verdict is None or self.judge.shape != "undecided":
            return self.judge.complete
        return self._end_verdict and not self.judge.is_doubted

    def as_call(self) -> ToolCall:
        judge = self.judge
        return ToolCall(self.id, self.name, judge.text, self.complete, self.namespace, judge.custom)

    def add(self, item: StreamItem) -> list[StreamItem]:
        """Take an item about this call, and return the items to write in its place."""
        implied: list[StreamItem] = []
        if type(item) is ToolCallDelta:
            if not item.arguments:
                return []
            if self.has_ended and (self.judge.custom or item.arguments.strip()):
                implied = self._doubt("extended")
            self._append(item.arguments)
        elif type(item) is ToolCallStart:
            return [] if self.has_started else self._start(item)
        elif type(item) is PartStart:
            self._border, self.origin, self.native = item, item.origin, dict(item.native)
            return []
        elif type(item) is PartEnd:
            self.native, self.has_ended = self.native | item.native, self.has_started
        elif type(item) is ToolCallEnd:
            implied = self._end(item.call)
        elif type(item) is Extra:
            self._follow(item)
        return [*implied, item] if self.has_started else []

    def end_reply(self, is_clean: bool) -> list[StreamItem]:
        """Return the correction that is needed if the reply's end and the call's disagree."""
        self.judge.clean_end = is_clean
        if not self.is_listed or self.complete == self.judge.complete:
            return []
        return self._correct("complete" if self.complete else "unfinished")

    def _start(self, start: ToolCallStart) -> list[StreamItem]:
        """What was said before the start follows it, where a reader can place it."""
        self.id, self.name, self.namespace = start.id, start.name, start.namespace
        self.has_started, self.judge.custom = True, start.custom
        items: list[StreamItem] = [self._border, start] if self._border else [start]
        if self.judge.standing not in ("sound", "replaced"):
            items.append(correction(self.index, self.judge.standing, self.choice))
        return items + self._text_as_delta()

    def _end(self, end: ToolCall) -> list[StreamItem]:
        start = ToolCallStart(self.index, end.id, end.name, self.choice, end.namespace, end.custom)
        started, supplied = self.add(start), []
        if end.arguments and not self.has_text:
            self._append(end.arguments)
            supplied = self._text_as_delta()
        doubt = self._doubt_from(end, is_late=bool(supplied) and self.has_ended)
        self.has_ended, self._end_verdict = True, end.complete and self._end_verdict is not False
        return started + doubt + supplied  # so that no reader sees whole arguments before the doubt

    def _doubt_from(self, end: ToolCall, is_late: bool) -> list[StreamItem]:
        if is_late:
            return self._doubt("extended")
        if not end.complete:
            return self._doubt("unfinished") if self.judge.shape == "valid" else []
        if end.arguments in ("", self.judge.text):
            return []
        agrees = self.judge.fingerprint() == Judge(self.judge.custom, end.arguments).fingerprint()
        return [] if agrees else self._doubt("contradicted")

    def _follow(self, extra: Extra) -> None:
        if found := correction_in(extra):
            _, reason, arguments = found
            self.judge.correct(reason)
            if reason == "replaced":
                self._end_verdict = None
                self._replace(arguments)
        elif late := late_id_in(extra):
            self.id = late[1]

    def _append(self, text: str) -> None:
        self.has_text = True
        self.judge.add(text)

    def _replace(self, text: str) -> None:
        self.judge.replace("")
        self._append(text)

    def _text_as_delta(self) -> list[StreamItem]:
        return [ToolCallDelta(self.index, self.judge.text, self.choice)] if self.judge.data else []

    def _doubt(self, reason: Correction) -> list[StreamItem]:
        return [] if self.judge.is_doubted else self._correct(reason)

    def _correct(self, reason: Correction) -> list[StreamItem]:
        self.judge.correct(reason)
        return [correction(self.index, reason, self.choice)]


_Call = TypeVar("_Call", bound=TrackedCall)


class CallTracker(Generic[_Call]):
    def __init__(self, new_call: Callable[[int, int], _Call]) -> None:
        self.calls: dict[tuple[int, int], _Call] = {}  # by index and choice
        self._new_call = new_call

    def call_of(self, item: StreamItem) -> _Call | None:
        """The call that the item is about, if it is about one."""
        if isinstance(item, (ToolCallDelta, ToolCallStart, ToolCallEnd)):
            key = item.index, item.choice
        elif isinstance(item, (PartStart, PartEnd)) and item.kind == "call":
            key = -1 if item.index is None else item.index, item.choice
        elif isinstance(item, Extra) and (found := correction_in(item) or late_id_in(item)):
            key = found[0], item.choice
        else:
            return None
        return self.calls.get(key) or self.calls.setdefault(key, self._new_call(*key))
