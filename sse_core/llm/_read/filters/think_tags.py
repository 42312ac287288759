"""`think_tags`: reasoning that a server leaves inline, as a leading block between two tags.

Some servers also send the same reasoning in its own field. The source that comes second is then a
mirror, which is known by its start and left out.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Literal

from ..._model.items import PartKind
from . import P, Say, ThinkTags

_MOST_LEADING_SPACE = 64  # so that a reply of nothing but spaces is not held back for ever
_START_SIZE = 64  # characters that tell a mirror of the reasoning from another text

_Source = Literal["field", "tags"]


@dataclass(slots=True)
class _Choice(Generic[P]):
    part: P  # in which its last content came
    # "unsure": there is no opening tag, and reasoning has come in its own field. The content is
    # then the answer, unless it repeats that reasoning and closes the block.
    place: Literal["before", "unsure", "inside", "after"] = "before"
    held: str = ""  # text that could still be the next tag
    unsure: list[str] = field(default_factory=list)
    starts: dict[_Source, str] = field(default_factory=dict)  # how each source's text begins
    mirror: _Source | None = None  # the source that only repeats the other

    def note(self, source: _Source, text: str) -> None:
        start = self.starts.get(source, "")
        if len(start) < _START_SIZE and (more := "".join(text.split())):
            self.starts[source] = (start + more)[:_START_SIZE]
            if not start and len(self.starts) == 2 and self.sources_agree():
                self.mirror = source

    def sources_agree(self) -> bool:
        one, other = self.starts.get("field", ""), self.starts.get("tags", "")
        return one.startswith(other) or other.startswith(one)


class ThinkTagSplitter(Generic[P]):
    """Turns the content between the tags into reasoning, wherever they are cut."""

    def __init__(self, say: Say[P], tags: ThinkTags, spend: Callable[[int], None]) -> None:
        self._say = say
        self.tags = self._open, self._close = _pair(tags)
        self._spend = spend
        self._choices: dict[int, _Choice[P]] = {}

    def say(self, part: P, kind: PartKind, text: str) -> None:
        state = self._choices.get(part.choice) or self._choices.setdefault(
            part.choice, _Choice(part)
        )
        if kind == "text":
            state.part = part
            self._split(state, text)
        elif kind == "reasoning":
            if state.place == "unsure" and "tags" in state.starts:
                state.place = "inside"  # the two grow side by side, so this is no answer
                self._take_unsure(state)
            self._reason(state, "field", text, part)
        else:
            self._say(part, kind, text)

    def _split(self, state: _Choice[P], text: str) -> None:
        text, state.held = state.held + text, ""
        if state.place == "before":
            text = self._before_block(state, text)
        if state.place in ("inside", "unsure"):
            text = self._inside_block(state, text)
        if text:
            self._say(state.part, "text", text)

    def _before_block(self, state: _Choice[P], text: str) -> str:
        """Look for the opening tag, and return the text that is left to handle."""
        if not self._open:
            state.place = "unsure" if state.starts else "inside"
            return text
        start = text.lstrip()
        if len(text) - len(start) <= _MOST_LEADING_SPACE:
            if start.startswith(self._open):
                state.place = "inside"
                return start.removeprefix(self._open)
            if self._open.startswith(start):
                state.held = text
                return ""
        state.place = "after"
        return text

    def _inside_block(self, state: _Choice[P], text: str) -> str:
        """Send the reasoning in `text`, and return any answer after it."""
        reasoning, closed, answer = text.partition(self._close)
        if not closed:
            cuts = range(max(len(text) - len(self._close) + 1, 0), len(text) + 1)
            cut = next(cut for cut in cuts if self._close.startswith(text[cut:]))
            reasoning, state.held = text[:cut], text[cut:]
        if state.place == "unsure" and not closed:
            return self._hold_unsure(state, reasoning)
        self._take_unsure(state)
        self._reason(state, "tags", reasoning, state.part)
        if closed:
            state.place = "after"
        return answer

    def _hold_unsure(self, state: _Choice[P], text: str) -> str:
        """Hold text while it repeats the reasoning. Once it differs, return it all as answer."""
        state.note("tags", text)
        state.unsure.append(text)
        self._spend(len(text) + 60)
        if state.sources_agree():
            return ""
        answer = self._take_unsure(state) + state.held
        state.place, state.held = "after", ""
        return answer

    def _take_unsure(self, state: _Choice[P]) -> str:
        text = "".join(state.unsure)
        self._spend(-len(text) - 60 * len(state.unsure))
        state.unsure.clear()
        return text

    def _reason(self, state: _Choice[P], source: _Source, text: str, part: P) -> None:
        state.note(source, text)
        leading_space = source not in state.starts and bool(state.starts)
        if text and source != state.mirror and not leading_space:
            self._say(part, "reasoning", text)

    def flush(self) -> None:
        for state in self._choices.values():
            if state.place == "inside":
                self._reason(state, "tags", state.held, state.part)
            elif text := self._take_unsure(state) + state.held:
                self._say(state.part, "text", text)


def _pair(tags: object) -> tuple[str, str]:
    match tags:
        case [str() as opening, str() as closing] if closing:
            return opening.lstrip(), closing
        case list() | tuple():
            raise ValueError(f"think_tags must be an opening and a closing tag, not {tags!r}")
    return "<think>", "</think>"
