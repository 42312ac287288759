"""Token counts: the ledger of a reply, and the arithmetic that dialects share."""

from collections.abc import Callable
from typing import Any

import msgspec

from .._events import Usage
from .._json import JsonObject, settled

# Input, output, cached and reasoning tokens, as `Usage` defines them.
Counts = tuple[int | None, int | None, int | None, int | None]
Counter = Callable[[JsonObject], Counts]


class UsageLedger:
    """The provider's usage objects, merged as they come and counted only when asked."""

    def __init__(self) -> None:
        self.raw: JsonObject = {}
        self._counter: Counter | None = None

    def add(self, usage: JsonObject | None, counter: Counter, whole: bool = False) -> None:
        """Take a usage object. `whole` says that the fields which it lacks no longer count."""
        if usage:
            self._counter = counter
            if whole:
                self.raw = {}
            _update(self.raw, usage)

    def so_far(self) -> Usage | None:
        if self._counter is None:
            return None
        counts = self._counter(self.raw)
        if all(number is None for number in counts):
            return None
        return Usage(*counts, settled(self.raw))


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
