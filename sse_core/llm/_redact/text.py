"""One choice's text, as `re.sub` would give it however it was cut.

A match that fits in `max_length` is decided once that much has come after its start. So all before
the last `max_length` characters can go out. Other items wait at their place in the text.
"""

import re
from collections import deque
from collections.abc import Callable
from typing import Any

from .._model.items import PartStart, ReasoningDelta, StreamItem, TextDelta


class Thought:
    has_text = is_changed = is_signed = False

    def __init__(self, earlier: "Thought | None") -> None:
        # One with no text may only bring the late signature of the one before.
        self._awaiting = earlier if earlier and not earlier.is_signed else None

    @property
    def loses_signature(self) -> bool:
        return (
            self.is_changed if self.has_text else bool(self._awaiting and self._awaiting.is_changed)
        )


Released = list[tuple[StreamItem, Thought | None]]  # each with the thought that it is part of


class HeldText:
    def __init__(
        self, pattern: re.Pattern[str], replace: Callable[[Any], str], max_length: int, choice: int
    ) -> None:
        self.kind: TextDelta | None = None
        self.size = 0  # of what is held
        self.thought: Thought | None = None  # the latest
        self._pattern, self._replace, self._choice = pattern, replace, choice
        self._reach = max_length + 1  # so that no match takes the end of what has come for the end
        self._before, self._pieces = "", list[str]()  # what a lookbehind may need, and what is held
        self._waiting: deque[tuple[int, StreamItem, Thought | None]] = deque()
        self._position = 0  # in the choice's text, of what is held
        self._releasing: Thought | None = None  # the one at that position

    def begin(self, kind: TextDelta) -> Released:
        """End the text so far. The start of the new one's part waits for what becomes of it."""
        start = (
            self._waiting.pop()
            if self._waiting and type(self._waiting[-1][1]) is PartStart
            else None
        )
        released, self.kind = self.release(is_last=True), kind
        if start:
            self._waiting.append(start)
        elif kind is ReasoningDelta and not (self.thought and not self.thought.has_text):
            self.thought = self._releasing = Thought(self.thought)  # plain events have no starts
        return released

    def add(self, text: str) -> bool:
        """Say whether enough has come for `release`. Scanning at each delta would be quadratic."""
        self._pieces.append(text)
        self.size += len(text)
        return self.size > self._reach * 1.25

    def put(self, item: StreamItem) -> None:
        self._waiting.append((self._position + self.size, item, self.thought))

    def release(self, is_last: bool) -> Released:
        text, released = self._before + "".join(self._pieces), Released()
        done = passed = len(self._before)
        decided = len(text) + 1 if is_last else len(text) - self._reach
        for match in self._pattern.finditer(text, done) if self.kind else ():
            if match.start() >= decided:
                break
            if (replacement := self._replace(match)) != match[0]:
                self._pass(text[done : match.start()], None, released)
                self._pass(match[0], replacement, released)
                done = match.end()
            passed = match.end()
        self._pass(text[done : (end := max(passed, decided))], None, released)
        done = end
        self._before, self._pieces = text[max(0, done - self._reach) : done], [text[done:]]
        self.size = len(self._pieces[0])
        if not self.size:
            self._release_waiting(released)
        if is_last:
            self.kind, self._before = None, ""
        return released

    def _pass(self, text: str, replacement: str | None, released: Released) -> None:
        """A replacement goes to the part in which its match began."""
        start = 0
        while start < len(text) or replacement:
            if text:
                self._release_waiting(released)
            size = len(text) - start
            if self._waiting:
                size = min(size, self._waiting[0][0] - self._position)
            shown = text[start : start + size] if replacement is None else replacement
            if shown and self.kind:
                released.append((self.kind(shown, self._choice), None))
            if replacement is not None:
                replacement = ""
                if self._releasing and self.kind is ReasoningDelta:
                    self._releasing.is_changed = True
            start, self._position = start + size, self._position + size

    def _release_waiting(self, released: Released) -> None:
        while self._waiting and self._waiting[0][0] <= self._position:
            _, item, self._releasing = self._waiting.popleft()
            released.append((item, self._releasing))
