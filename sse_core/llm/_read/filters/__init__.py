"""Stage 4: text filters, a chain between a dialect's text and the parts that show it.

A filter takes each piece of text with the part that it came in. It passes on what is decided, under
the same kind or another, and holds the rest until more text or `flush` decides that too. The turn
keeps the text as it came, except for markup that has become a call.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

from ..._model.items import PartKind

ThinkTags = bool | tuple[str, str]


class InChoice(Protocol):
    choice: int


P = TypeVar("P", bound=InChoice, contravariant=True)
Say = Callable[[P, PartKind, str], None]


class TextFilter(Protocol[P]):
    def say(self, part: P, kind: PartKind, text: str) -> None: ...

    def flush(self) -> None: ...
