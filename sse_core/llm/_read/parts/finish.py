"""How the choices finish.

A finish reason ends nothing yet: usage and even content may follow it. So may the provider's own
message, after a reason that reports a failure.
"""

from ..._model.budget import RECORD, Budget
from ..._model.finish import failure_for, is_failure
from ..._model.items import Error


class Reasons:
    """How each choice has finished so far."""

    def __init__(self, budget: Budget) -> None:
        self.neutral: dict[int, str | None] = {0: None}
        self.word: str | None = None  # the provider's own, for choice 0
        self.failure: Error | None = None
        self._budget = budget

    def add(self, choice: int, reason: str | None, word: str | None, detail: str) -> None:
        """With no reason, only note that the choice exists."""
        if choice not in self.neutral:
            self._budget.spend(RECORD)
            self.neutral[choice] = None
        if not reason:
            return
        self._budget.spend(len(reason) - len(self.neutral[choice] or ""))
        self.neutral[choice] = reason
        self.word = self.word if choice else word
        if is_failure(reason):
            self.failure = failure_for(word or reason, detail)
