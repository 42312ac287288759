"""The filter: it passes prose on as text, and tells the parts of each call."""

import secrets
import string
from collections.abc import Callable
from typing import Any, Generic, Protocol

from ...._model.items import PartKind
from ...._model.json import encodable
from ...._model.judge import Correction
from .. import P, Say
from .reading import Found, Reading
from .schemas import schemas_of


class CallSink(Protocol):
    """What the filter needs of the parts."""

    def open_call(self, choice: int) -> Any: ...
    def name(self, call: Any, id: str, name: str, *, now: bool) -> None: ...
    def arguments(self, call: Any, text: str) -> None: ...
    def correct(self, call: Any, reason: Correction) -> None: ...
    def check_limit(self) -> None: ...


class _Markup:
    def __init__(self, part: Any, reading: Reading) -> None:
        self.part = part  # in which its last text came
        self.reading = reading
        self.calls: dict[Found, Any] = {}
        self.ours: set[Any] = set()
        self.given: set[str] = set()  # the tools that it has given arguments
        self.ids: set[str] = set()
        self.cost = self.unread_line = 0
        self.shortcut: Callable[[Any], None] | None = None


class TextTools(Generic[P]):
    def __init__(
        self, say: Say[P], out: CallSink, tools: object, spend: Callable[[int], None], keep: bool
    ) -> None:
        self._say, self._out, self._spend, self._keep = say, out, spend, keep
        self._schemas = schemas_of(tools)
        self._choices: dict[int, _Markup] = {}

    def say(self, part: P, kind: PartKind, text: str) -> None:
        if kind != "text":
            self._say(part, kind, text)
            return
        if not (state := self._choices.get(part.choice)):
            state = self._choices[part.choice] = _Markup(part, Reading(self._schemas, self._keep))
            self._spend(4096)
        state.part = part
        state.reading.feed(text)
        self._pass_on(state)
        self._count(state)

    def flush(self) -> None:
        for state in self._choices.values():
            state.reading.end()
            self._pass_on(state)

    def judge_calls(self, choice: int, may_run: bool, calls: list[Any]) -> None:
        """At the end of the reply. `calls` are all that the choice lists."""
        if not (state := self._choices.get(choice)):
            return
        last, has_native = set(state.reading.last_calls), not state.ours.issuperset(calls)
        for found, call in state.calls.items():
            is_complete = (
                may_run and found.is_sound and found in last and found.name in self._schemas
            )
            if has_native:
                self._out.correct(call, "withdrawn")
            elif not is_complete:
                self._doubt(call)
            self._out.arguments(call, found.closing)

    def has_arguments_for(self, call: Any) -> bool:
        """Say whether markup has given arguments to the tool of this call, which is not markup."""
        state = self._choices.get(call.choice)
        return state is not None and call.name in state.given and call not in state.ours

    @property
    def has_calls(self) -> bool:
        """In choice 0."""
        return 0 in self._choices and bool(self._choices[0].calls)

    def without_markup(self, texts: list[str]) -> list[str]:
        """The texts of choice 0 as they came, for the turn. Their end is what was read here."""
        state, texts = self._choices[0], list(map(encodable, texts))
        size = state.reading.markup_size or 0
        for number in reversed(range(len(texts))):
            cut = min(size, len(texts[number]))
            texts[number], size = texts[number][: len(texts[number]) - cut], size - cut
            if not size:
                texts[number] += "".join(state.reading.later_prose)
                break
        return [text if text.strip() else "" for text in texts]  # a blank text is refused

    def _pass_on(self, state: _Markup) -> None:
        steps = state.reading.steps
        while steps:
            found, text = steps.popleft()
            if found is None:
                self._show(state, text)
            elif found not in state.calls:
                self._start(state, found)
            elif found.was_prose:
                self._out.correct(state.calls[found], "withdrawn")
            else:
                if text.strip("{ \t\r\n"):
                    state.given.add(found.name)
                if found.has_left_grammar:  # said first, since this text may close the arguments
                    self._doubt(state.calls[found])
                self._out.arguments(state.calls[found], text)

    def _doubt(self, call: Any) -> None:
        if not call.judge.is_doubted:
            self._out.correct(call, "unfinished")

    def _start(self, state: _Markup, found: Found) -> None:
        # Kimi's template writes its own id back. Mistral's takes only nine letters or digits.
        id = found.id if found.id and found.id not in state.ids else _new_id()
        state.ids.add(id)
        state.part.shown = True  # or a text that was all markup would come as an empty block
        state.calls[found] = self._out.open_call(state.part.choice)
        state.ours.add(state.calls[found])
        self._out.name(state.calls[found], id, found.name, now=True)

    def _show(self, state: _Markup, text: str) -> None:
        part = state.part
        self._say(part, "text", text)
        if part.sink and part.sink is not state.shortcut:
            part.sink = state.shortcut = self._shortcut(state, part, part.sink)

    def _shortcut(
        self, state: _Markup, part: P, sink: Callable[[Any], None]
    ) -> Callable[[Any], None]:
        """Stands in for the part's own, so that a plain token skips the reader."""
        reading, quoting = state.reading, state.reading.quoting
        note = quoting.unread.append

        def take(delta: Any) -> None:
            text = delta.text
            if reading.is_idle and quoting.room > 0 and "<" not in text and "[" not in text:
                quoting.room -= len(text)
                note(text)
                sink(delta)
            else:
                self.say(part, "text", text)

        return take

    def _count(self, state: _Markup) -> None:
        if state.reading.quoting.room <= 0:
            state.unread_line = state.reading.quoting.catch_up()
        cost = state.reading.held + state.unread_line
        self._spend(cost - state.cost)
        state.cost = cost
        self._out.check_limit()


def _new_id() -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(9))
