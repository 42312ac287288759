"""What a wire format implements. Private: it will change as formats are added."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Any, ClassVar, Protocol

import msgspec

from .._model.items import Error, PartEnd, PartStart, StreamEvent
from .._model.json import JsonObject, as_text
from .parts.draft import Draft
from .parts.parts import Parts


class DialectFunction(Protocol):
    """A format of your own: from one payload, and the name of its event or None, to events."""

    def __call__(
        self, payload: JsonObject, event: str | None, /
    ) -> Iterable[StreamEvent | PartStart | PartEnd]: ...


def kind_of(payload: JsonObject, event: str | None) -> str:
    return as_text(payload.get("type")) or event or ""


# Whether a payload is of a format, given its `kind_of`.
Recogniser = Callable[[JsonObject, str], bool]


class Payload(msgspec.Struct, gc=False):
    """The base of a format's top-level struct. `conform` needs a default for every field in it."""

    error: Any = None


class Outcome(Enum):
    """What a payload turned out to be."""

    READ = auto()  # a step of the reply; an `error` beside it fails the reply
    ASIDE = auto()  # about one item, such as a built-in tool, whose `error` is not the reply's
    UNKNOWN = auto()  # nothing that the format knows
    MARKER = auto()  # the format's terminal marker, which may have come too early
    JUDGED = auto()  # the end of a reply that whoever read it before us has found complete


class Dialect(ABC):
    """Tells `Parts` what the payloads of one wire format say."""

    payload_type: ClassVar[type[Payload] | None]  # None for a dict
    always_has_reason: ClassVar[bool] = True  # so a reply with no finish reason has lost it

    def __init__(self, out: Parts) -> None:
        self.out = out
        out.expects_reason = self.always_has_reason

    def as_stream(self, payload: JsonObject) -> list[JsonObject]:
        """The first payload, or for a whole reply, the payloads that would have brought it."""
        return [payload]

    @abstractmethod
    def read(self, payload: Any, event: str | None) -> Outcome | Error:
        """Read a `payload_type`. An `Error` is a failure in a shape of the format's own."""

    def read_token(self, data: str) -> bool:
        """An optional shortcut for a payload that is one piece of text and nothing else.

        It does just what `read` would, or does nothing and returns False. A struct that fits only
        such payloads lets msgspec do the checking, several times faster than Python.
        """
        return False

    def flush(self) -> None:
        """The stream is ending: close the parts that are open."""
        return

    def turn(self, parts: list[Draft]) -> list[JsonObject]:
        """The assistant's turn, for the next request. Called only with `keep_output`.

        A format that we also write renders it from public parts, so that a history can too.
        """
        raise NotImplementedError

    def output(self, parts: list[Draft]) -> list[JsonObject] | None:
        """For `Done`."""
        return self.turn(parts) if self.out.keep_output else None
