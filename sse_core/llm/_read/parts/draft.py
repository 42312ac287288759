"""One part of the turn, while it is read."""

from collections.abc import Callable
from typing import Any, Literal

from ..._model.budget import RECORD, Budget, size_of
from ..._model.items import Part, PartKind, StreamItem
from ..._model.json import JsonObject, clean_copy, encodable, merge
from ..._model.judge import Judge, Life
from ..._model.nesting import Nesting
from ..._model.tool_call import ToolCall, object_for_turn

# What ends a call: its format's own "mark", or the brace that closes its arguments.
Ending = Literal["mark", "brace", "brace, unless {}"]


class Draft:
    """All that it is given counts towards the limit until its last border has gone out.

    A `loose` part has no borders of its own in its format, so a neighbour may continue it.
    """

    def __init__(
        self, kind: PartKind, choice: int, origin: str | None, budget: Budget, keep: bool
    ) -> None:
        self.kind, self.choice, self.origin = kind, choice, origin
        self.loose = False
        self.label: JsonObject = {}  # native fields that tell it apart; every start repeats them
        self.native: JsonObject = {}
        self.held: list[Any] = []
        self.noted = False  # so it is a part even if no text comes
        self.shown = False
        # Takes its next delta, while that can go straight out. A shortcut needs no other check.
        self.sink: Callable[[StreamItem], None] | None = None
        # For the turn alone: its text before any filter, and its block as the wire stated it.
        self.pieces: list[str] = []
        self.stated: JsonObject = {}
        self._budget, self._keep, self._cost, self._held_cost = budget, keep, 0, 0
        self._changed: set[str] = set()
        self._told: dict[str, int] = {}  # the hash of each field's value, as a border last had it
        self.charge(RECORD)

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def is_plain(self) -> bool:
        return self.loose and not self.native

    def as_part(self) -> Part:
        """For the turn, so its text is as it was before any filter."""
        return Part(
            self.kind, encodable(self.text), None, self.origin, clean_copy(self.label | self.native)
        )

    def note(self, fields: JsonObject) -> None:
        """Set native fields."""
        self.noted = True
        for key, value in fields.items():
            old = size_of(self.native[key]) if key in self.native else -size_of(key)
            self.charge(size_of(value) - old)
            self.native[key] = value[:] if type(value) is list else value  # since it may grow
        self._changed.update(fields)

    def grow(self, fields: JsonObject) -> None:
        """Add to native texts and lists."""
        self.charge(size_of(fields))
        merge(self.native, fields)
        self._changed.update(fields.keys() & self.native.keys())

    def hold(self, value: Any) -> None:
        """Put in `held` what the dialect can read only at the part's end."""
        self.held.append(value)
        self._held_cost += (size := 50 + len(value) if type(value) is str else size_of(value))
        self._budget.spend(size)
        self._budget.check()

    def take_held(self) -> list[Any]:
        self._budget.spend(-self._held_cost)
        held, self.held, self._held_cost = self.held, [], 0
        return held

    def take_news(self) -> JsonObject:
        """A copy of the native fields that no border has had with their present value."""
        news = {}
        for key in filter(self._changed.__contains__, self.native):
            value = clean_copy(self.native[key])
            digest = 0 if self.kind == "other" else hash(repr(value))  # a block is stated once
            if not digest or self._told.get(key) != digest:
                news[clean_copy(key)], self._told[key] = value, digest
        self._changed.clear()
        return news

    def charge(self, size: int) -> None:
        self._cost += size
        self._budget.spend(size)

    def release(self) -> None:
        """A part with borders of its own may be restated, so a record of it stays."""
        record = 0 if self.loose else RECORD + size_of([self.label, *self._told])
        self.charge(record - self._cost)
        self.take_held()
        if not self._keep:
            self.native, self.stated = {}, {}


class Call(Draft):
    """`Calls` moves it through its life."""

    id: str | None = None
    name = ""
    namespace: str | None = None
    index = -1
    life: Life = "unnamed"
    judge: Judge
    ending: Ending
    faults_before: int  # how many payloads and fragments had been lost when it began
    nesting: Nesting | None = None  # while its text is watched for a closing brace
    orphan = False  # the format spoke of it, though it never started
    fingerprint = 0  # of its arguments, from its end on
    late: Judge | None = None  # text after its end, which may turn out to restate them

    @property
    def started(self) -> bool:
        return self.index >= 0

    @property
    def listed(self) -> bool:
        """It is in `reply.tool_calls`, and so belongs in the turn."""
        return self.started and self.judge.standing != "withdrawn"

    def as_call(self) -> ToolCall:
        judge = self.judge
        return ToolCall(
            self.id, self.name, judge.text, judge.complete, self.namespace, judge.custom
        )

    def as_part(self) -> Part:
        return Part("call", "", self.as_call(), self.origin, clean_copy(self.native))

    @property
    def input(self) -> JsonObject:
        return object_for_turn(self.as_call())
