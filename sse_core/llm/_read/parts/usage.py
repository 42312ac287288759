"""Token counts: the ledger of a reply, and the arithmetic that dialects share."""

from collections.abc import Callable

import msgspec

from ..._model.budget import Budget, size_of
from ..._model.items import Usage
from ..._model.json import JsonObject, clean_copy

Counter = Callable[[JsonObject], Usage]
_COUNTS = [name for name in Usage.__struct_fields__ if name != "raw"]


class UsageLedger:
    """The provider's usage objects, merged as they come and counted only when asked."""

    def __init__(self, budget: Budget) -> None:
        self._raw: JsonObject = {}
        self._budget = budget
        self._counter: Counter | None = None
        self._last_counted: Usage | None = None
        self._earlier = Usage()  # of the requests before this one

    def add(
        self,
        usage: JsonObject | None,
        counter: Counter,
        stands_alone: Callable[[JsonObject], bool] | None = None,
    ) -> None:
        """Take a usage object. If it `stands_alone`, the fields that it lacks no longer count."""
        if not usage:
            return
        self._counter = counter
        blank_zeros = 0 in usage.values() and self._only_erases_input(counter(usage))
        lacks_fields = stands_alone and not self._raw.keys() <= usage.keys()
        if stands_alone and lacks_fields and not blank_zeros and stands_alone(usage):
            self._forget()
        self._update(self._raw, usage, (None, 0) if blank_zeros else (None,))
        self._budget.check()

    def _only_erases_input(self, counts: Usage) -> bool:
        """No request has zero new input, so zeros that would lower it stand for "not counted".

        Gateways send them in a last usage (envoyproxy/ai-gateway#1631).
        """
        inputs, cached = counts.input_tokens or 0, counts.cached_tokens or 0
        earlier = self._counter(self._raw).input_tokens if self._counter else None
        return inputs == cached and inputs < (earlier or 0)

    def _update(self, latest: JsonObject, usage: JsonObject, blanks: tuple[object, ...]) -> None:
        """The latest value of each field wins, and a blank erases nothing."""
        for key, value in usage.items():
            if key not in latest:
                self._budget.spend(size_of(key) + size_of(value))
                latest[key] = value
            elif (old := latest[key]) == value or value in blanks:
                continue
            elif isinstance(value, dict) and isinstance(old, dict):
                self._update(old, value, blanks)
            else:
                if type(value) is not int:
                    self._budget.spend(size_of(value) - size_of(old))
                latest[key] = value

    def set_final(self, usage: Usage | None) -> None:
        """Take usage that is already counted."""
        self._last_counted = usage

    def so_far(self) -> Usage | None:
        if self._counter is None:
            return self._last_counted
        now = self._counter(self._raw)
        counts = {name: total(getattr(now, name), getattr(self._earlier, name)) for name in _COUNTS}
        if all(number is None for number in counts.values()):
            return None
        return msgspec.structs.replace(now, **counts, raw=clean_copy(self._raw))

    def next_request(self) -> None:
        """The reply goes on in a further request, which is counted and billed on its own."""
        self._earlier = self.so_far() or Usage()
        self._forget()

    def _forget(self) -> None:
        self._budget.spend(size_of({}) - size_of(self._raw))
        self._raw = {}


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
