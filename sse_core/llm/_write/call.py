"""A call on its way out. Its text is held until its end, for the judge."""

import os
from typing import Literal

from .._model.budget import Budget
from .._model.items import PartStart, ToolCallStart
from .._model.judge import Judge
from .._model.nesting import Nesting
from .._model.tool_call import unwrapped
from .part import OutgoingPart


class OutgoingCall(OutgoingPart):
    def __init__(self, start: ToolCallStart, border: PartStart, budget: Budget) -> None:
        super().__init__("call", border.origin, border.native)
        self.id, self.name = start.id or "call_" + os.urandom(12).hex(), start.name
        self.has_id = bool(start.id)  # else that one is made up
        self.namespace, self.custom = start.namespace, start.custom
        self.state: Literal["waiting", "open", "closed"] = "waiting"  # in the output
        self.ended = False  # it is complete, and no more text is to come
        self.first = ""  # the first character that is not white space
        self.judge = Judge(start.custom)
        self._budget = budget
        self._fingerprint: int | None = None  # once its text is forgotten
        self._sent = 0  # bytes of the judge's
        self._nesting: Nesting | None = Nesting()  # until its object has closed

    @property
    def can_stream(self) -> bool:
        """Arguments that are no object wait for their end, since they may be encoded twice."""
        return self.custom or self.first == "{"

    @property
    def has_closed(self) -> bool:
        return not self._nesting and self.judge.shape == "valid"

    def add(self, text: str) -> None:
        self._budget.spend(len(data := self.judge.add(text)))
        self.first = self.first or text.lstrip()[:1]
        if self.first == "{" and self._nesting and self._nesting.find_end(data) is not None:
            self._nesting = None

    def replace(self, text: str) -> None:
        self._budget.spend(-len(self.judge.data))
        self.judge.replace("")
        self.first, self.ended, self._sent, self._nesting = "", False, 0, Nesting()
        self.add(text)

    def end(self) -> None:
        """Call once it is complete. No arguments become {}, and those encoded twice an object."""
        if not self.can_stream:
            text = unwrapped(self.judge.text)
            self.replace("{}" if text.strip() in ("", "null") else text)
        self.ended = True

    def differs_from(self, arguments: str) -> bool:
        ours = self.judge.fingerprint() if self._fingerprint is None else self._fingerprint
        return ours != Judge(self.custom, arguments).fingerprint()

    def take_unsent(self) -> str:
        data, self._sent = self.judge.data[self._sent :], len(self.judge.data)
        return data.decode("utf-8", "surrogatepass")

    def close(self) -> None:
        self.state, self._fingerprint = "closed", self.judge.fingerprint()
        self._budget.spend(-len(self.judge.data))
        self.judge.forget_text()
