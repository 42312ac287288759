"""A call on its way out. Its text is held until its end, for the judge."""

from typing import Literal

from .._judge import Judge
from .._nesting import Nesting
from .._parts.budget import Budget
from .._tool_call import unwrapped


class OutgoingCall:
    def __init__(
        self, id: str, name: str, namespace: str | None, custom: bool, budget: Budget
    ) -> None:
        self.id, self.name, self.namespace, self.custom = id, name, namespace, custom
        self.state: Literal["waiting", "open", "closed"] = "waiting"  # in the output
        self.ended = False  # it is complete, and no more text is to come
        self.first = ""  # the first character that is not white space
        self.judge = Judge(custom)
        self._budget = budget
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

    def take_unsent(self) -> str:
        data, self._sent = self.judge.data[self._sent :], len(self.judge.data)
        return data.decode("utf-8", "surrogatepass")

    def close(self) -> None:
        self.state = "closed"
        self._budget.spend(-len(self.judge.data))
        self.judge.forget_text()
