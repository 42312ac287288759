"""What the normaliser hands on, and what takes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from ..._text import excerpt
from .._model.budget import RECORD, Budget
from .._model.items import THINK_TAGS, AnyText, Part, PartKind, StreamItem
from .._model.json import JsonObject, without
from .._model.judge import Judge
from .._model.nesting import Nesting
from .._model.signatures import LateSignatures, Signature
from .._model.tool_call import usual_form
from .._model.tracker import TrackedCall


class Unwritable(Exception):
    """The output must end in an error, or a client would take it for something that it is not."""


class OutgoingPart:
    """From its end on, it has the native fields of both borders, and its `signature`."""

    has_text = False
    signature: Signature | None = None
    signs_last_thought = False  # it is only that thought's late signature

    def __init__(self, kind: PartKind, origin: str | None, native: JsonObject) -> None:
        self.kind, self.origin, self.native = kind, origin, without(native, THINK_TAGS)

    def as_part(self) -> Part:
        return Part(self.kind, origin=self.origin, native=self.native)


class OutgoingCall(TrackedCall):
    """Its text counts towards the limit until a writer has had all that it needs of it."""

    first = ""  # of its characters, white space aside
    _is_forgotten = False
    _sent = _scanned = 0  # bytes of its text

    def __init__(self, budget: Budget, index: int, choice: int) -> None:
        super().__init__(index, choice)
        self._budget = budget
        self._nesting: Nesting | None = Nesting()  # until its object has closed
        budget.spend(RECORD)

    def as_part(self) -> Part:
        return Part("call", origin=self.origin, native=self.native)

    def has_just_closed(self) -> bool:
        """Say whether its text has become a whole object since this was last asked."""
        start, self._scanned = self._scanned, len(self.judge.data)
        nesting = self._nesting if self.first == "{" else None
        if not nesting or nesting.find_end(self.judge.data, start) is None:
            return False
        self._nesting = None
        return self.judge.shape == "valid"

    def take_unsent(self, is_last: bool) -> str:
        """The text that can go out now. After a doubt, none that would complete the call."""
        judge = self.judge
        can_stream = judge.custom or self.first == "{"  # else it may be encoded twice
        if (judge.is_doubted and judge.shape != "invalid") or not (can_stream or is_last):
            return ""
        text = judge.data[self._sent :].decode("utf-8", "surrogatepass")
        self._sent = len(judge.data)
        return usual_form(text) if not can_stream and self.complete else text

    def looks_whole(self) -> bool:
        """To a client that has what was sent."""
        sent = self.judge.data[: self._sent].decode("utf-8", "surrogatepass")
        return Judge(self.judge.custom, sent).shape == "valid"

    def forget_text(self) -> None:
        self._budget.spend(-len(self.judge.data))
        self.judge.forget_text()
        self._is_forgotten = True

    def unwritable(self, problem: str) -> Unwritable:
        return Unwritable(f"the call of {excerpt(self.name)} {problem}")

    def _append(self, text: str) -> None:
        self.has_text = True
        if not self._is_forgotten:
            self._budget.spend(len(self.judge.add(text)))
            self.first = self.first or text.lstrip()[:1]

    def _replace(self, text: str) -> None:
        self._budget.spend(-len(self.judge.data))
        self.first, self._is_forgotten, self._scanned, self._nesting = "", False, 0, Nesting()
        super()._replace(text)


class Writer(ABC):
    """Takes one reply's items from the normaliser, and appends their bytes to `frames`.

    The items are sound: each part has both borders, each call a start, and a `Done` is a success.
    """

    is_lossless: ClassVar[bool] = False  # it takes every choice, and a count of lost payloads

    def __init__(self) -> None:
        self.frames: list[bytes] = []
        self.budget = Budget()  # for all that the encoder holds
        self.signatures = LateSignatures()

    @abstractmethod
    def write(self, item: StreamItem, part: OutgoingPart | None) -> None:
        """`part` is the one that is open, or that the item ends. Plain events have none."""

    @abstractmethod
    def write_call(self, item: StreamItem, call: OutgoingCall) -> None:
        """An item about a call, which has already taken it into account."""

    @abstractmethod
    def shortcut(self) -> Callable[[AnyText], bytes] | None:
        """Asked after a text delta: what gives the bytes for more of its kind, if they can go."""

    def carries(self, block: OutgoingPart) -> bool:
        """Say whether a part of the kind "other" would be written."""
        return self.is_lossless
