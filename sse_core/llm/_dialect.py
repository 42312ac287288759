"""What a wire format implements. Private: it will change as formats are added."""

from typing import Any, ClassVar

import msgspec

from ._builder import EventBuilder
from ._events import Error, Usage
from ._json import JsonObject, settled

Counts = tuple[int | None, int | None, int | None, int | None]


class Payload(msgspec.Struct, gc=False):
    """The base of a format's top-level struct. `conform` needs a default for every field in it."""

    error: Any = None


class Dialect:
    """Tells an `EventBuilder` what the payloads of one wire format say.

    The base class itself stands in until a payload has shown the format.
    """

    payload_type: ClassVar[type[Payload]] = Payload
    finish_reasons: ClassVar[dict[str, str]] = {}  # the format's words that have a neutral one

    def __init__(self, out: EventBuilder, keep_output: bool) -> None:
        self.out = out
        self.keep_output = keep_output
        self.raw_usage: JsonObject = {}

    @staticmethod
    def recognises(payload: JsonObject, kind: str) -> bool:
        """Say whether the payload is of this format. `kind` is its "type", else the event name."""
        return False

    @staticmethod
    def advice(start: str) -> str | None:
        """What to tell a user whose body is no event stream and starts like this."""
        return None

    def read(self, payload: Any, event: str | None) -> bool:
        """Read a `payload_type`. False if it is nothing known, and so might be an error."""
        return False

    def read_token(self, data: str) -> bool:
        """An optional shortcut for a payload that is one piece of text and nothing else.

        It does just what `read` would, or does nothing and returns False. A struct that fits only
        such payloads lets msgspec do the checking, several times faster than Python.
        """
        return False

    def count_tokens(self, usage: JsonObject) -> Counts:
        """Input, output, cached and reasoning tokens, as `Usage` defines them."""
        return None, None, None, None

    def flush(self) -> None:
        """The stream is ending: emit any content that is held back."""

    def output(self) -> list[JsonObject]:
        """The assistant's turn, for the next request. Called only with `keep_output`."""
        return []

    def add_usage(self, usage: JsonObject | None) -> None:
        if usage:
            _update(self.raw_usage, usage)

    def finish_choice(self, word: str | None, choice: int = 0) -> None:
        if word:
            self.out.finish_choice(choice, self.finish_reasons.get(word, word), word)

    def done(self) -> None:
        self.flush()
        self.out.done(self._usage(), settled(self.output()) if self.keep_output else None)

    def fail(self, error: Error) -> None:
        self.flush()
        self.out.fail(Error(error.kind, error.message, error.code, self._usage()))

    def _usage(self) -> Usage | None:
        counts = self.count_tokens(self.raw_usage)
        if all(number is None for number in counts):
            return None
        return Usage(*counts, settled(self.raw_usage))


def count(usage: JsonObject, *paths: str) -> int | None:
    """The first count that was sent at one of these dotted paths."""
    for path in paths:
        value: Any = usage
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        try:
            return msgspec.convert(value, int, strict=False)
        except (msgspec.ValidationError, UnicodeError):
            continue
    return None


def total(*counts: int | None) -> int | None:
    """The sum of the counts that were sent."""
    sent = [number for number in counts if number is not None]
    return sum(sent) if sent else None


def with_reasoning(
    inputs: int | None, outputs: int | None, reasoning: int | None, all_tokens: int | None
) -> int | None:
    """Output tokens, adding the reasoning where the total shows that it was counted apart."""
    apart = outputs is not None and all_tokens == total(inputs, outputs, reasoning)
    return total(outputs, reasoning) if apart else outputs


def _update(latest: JsonObject, usage: JsonObject) -> None:
    """The latest value of each field wins, and null erases nothing."""
    for key, value in usage.items():
        if isinstance(value, dict) and isinstance(latest.get(key), dict):
            _update(latest[key], value)
        elif value is not None or key not in latest:
            latest[key] = value
