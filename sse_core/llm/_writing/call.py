"""A call on its way out, judged as `Reply` would judge it, but without keeping its text."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from .._partial_json import JsonCheck
from .._tool_call import is_complete, looks_whole, unwrapped


@dataclass(slots=True, eq=False)
class OutgoingCall:
    id: str
    name: str
    namespace: str | None
    custom: bool
    state: Literal["waiting", "open", "closed"] = "waiting"  # in the output
    ended: bool = False  # it is complete, and no more text is to come
    standing: str | None = None
    unsent: list[str] = field(default_factory=list)
    first: str = ""  # the first character that is not white space
    check: JsonCheck = field(default_factory=JsonCheck)

    @property
    def can_stream(self) -> bool:
        """Arguments that are no object wait for their end, since they may be encoded twice."""
        return self.custom or self.first == "{"

    def add(self, text: str) -> None:
        self.unsent.append(text)
        self.first = self.first or text.lstrip()[:1]
        if self.first == "{" and not self.custom:
            with suppress(ValueError):
                self.check.feed(text)

    def replace(self, text: str) -> None:
        self.unsent, self.first, self.check, self.ended = [], "", JsonCheck(), False
        self.add(text)

    def is_complete(self, clean_end: bool) -> bool:
        if self.ended:
            return True
        if self.first == "{" and not self.custom:
            return is_complete(self.check.complete, self.standing, clean_end)
        return is_complete(looks_whole("".join(self.unsent), self.custom), self.standing, clean_end)

    def end(self) -> None:
        """Call once it is complete. No arguments become {}, and those encoded twice an object."""
        if not self.can_stream:
            text = unwrapped("".join(self.unsent))
            self.replace("{}" if text.strip() in ("", "null") else text)
        self.ended = True

    def take_unsent(self) -> str:
        text = "".join(self.unsent)
        self.unsent.clear()
        return text
