"""`think_tags=True`: reasoning that a server leaves inline, as a leading <think> block."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from .._events import ContentDelta, ReasoningDelta, StreamEvent

_OPEN, _CLOSE = "<think>", "</think>"
_MOST_LEADING_SPACE = 64  # so that a reply of nothing but spaces is not held back for ever


@dataclass(slots=True)
class _Choice:
    awaited: str | None = _OPEN  # the tag that may come next
    held: str = ""  # text that could still be that tag


class ThinkTagSplitter:
    """A stage that turns the content between the tags into reasoning, wherever they are cut."""

    def __init__(self, send: Callable[[StreamEvent], None]) -> None:
        self._send = send
        self._choices: defaultdict[int, _Choice] = defaultdict(_Choice)

    def send(self, event: StreamEvent) -> None:
        if isinstance(event, ContentDelta):
            state = self._choices[event.choice]
            text, state.held = state.held + event.text, ""
            if state.awaited == _OPEN:
                text = self._before_block(state, text)
            if state.awaited == _CLOSE:
                text = self._inside_block(state, text, event.choice)
            if text:
                self._send(ContentDelta(text, event.choice))
            return
        self._send(event)

    def _before_block(self, state: _Choice, text: str) -> str:
        """Look for the opening tag, and return the text that is left to handle."""
        start = text.lstrip()
        if len(text) - len(start) <= _MOST_LEADING_SPACE:
            if start.startswith(_OPEN):
                state.awaited = _CLOSE
                return start.removeprefix(_OPEN)
            if _OPEN.startswith(start):
                state.held = text
                return ""
        state.awaited = None
        return text

    def _inside_block(self, state: _Choice, text: str, choice: int) -> str:
        """Send the reasoning in `text`, and return any answer after it."""
        reasoning, closed, answer = text.partition(_CLOSE)
        if closed:
            state.awaited = None
        elif (cut := text.rfind("<")) >= 0 and _CLOSE.startswith(text[cut:]):
            reasoning, state.held = text[:cut], text[cut:]
        if reasoning:
            self._send(ReasoningDelta(reasoning, choice))
        return answer

    def flush(self) -> None:
        for choice, state in self._choices.items():
            if state.held:
                kind = ContentDelta if state.awaited == _OPEN else ReasoningDelta
                self._send(kind(state.held, choice))
