"""The order of the items: one start, parts between their borders, and one end.

In each choice at most one part other than a call is *shown*: it has had its `PartStart` and not
yet its `PartEnd`. A part is shown from its first text, so an empty reply stays empty, and until it
closes or another part's text comes. A part that closes with something still to say, such as an
opaque block or a late signature, waits for the shown one rather than cut it in two.
"""

from collections import defaultdict, deque
from typing import Literal

from ..._model.items import (
    DELTAS,
    THINK_TAGS,
    PartEnd,
    PartKind,
    PartStart,
    StreamItem,
    StreamStart,
    mended,
)
from ..._model.json import JsonObject, clean_copy
from .draft import Call, Draft

# "ended" has had its terminal event. For "stopped", a failure around the bytes stands in for one.
State = Literal["waiting", "started", "content", "ended", "stopped"]
OVER = frozenset({"ended", "stopped"})


class Output:
    """Appends to the caller's `queue`. If `direct`, a shown part's deltas may bypass this class."""

    def __init__(self, queue: deque[StreamItem], direct: bool) -> None:
        self.state: State = "waiting"
        self.opening = StreamStart()
        self.think_tags = ("", "")
        self._append = queue.append
        self._direct = direct
        self._shown: dict[int, tuple[Draft, PartKind]] = {}
        self._waiting: defaultdict[int, list[tuple[Draft, JsonObject]]] = defaultdict(list)

    def start(self) -> None:
        if self.state == "waiting":
            self.state = "started"
            self._append(mended(self.opening))

    def note_content(self) -> None:
        """The reply is not empty, even if no event shows it."""
        self.start()
        if self.state == "started":
            self.state = "content"

    def emit(self, item: StreamItem) -> None:
        if self.state != "content":
            self.note_content()
        self._append(item)

    def end_bypass(self) -> None:
        self._direct = False
        for part, _ in self._shown.values():
            part.sink = None

    def text(self, part: Draft, kind: PartKind, text: str) -> None:
        """`kind` is not the part's own where a filter has found, say, a thought inside a text."""
        if self._shown.get(part.choice) != (part, kind):
            self._show(part, kind)
        self._append(DELTAS[kind](text, part.choice))

    def close(self, part: Draft, late: bool = False) -> None:
        """A `late` part belongs to an earlier one, so it does not end even a loose text."""
        shown, _ = self._shown.get(part.choice, (None, None))
        if shown is part and not part.is_plain:
            self._end_shown(part.choice)
            shown = None
        if (news := part.take_news()) or (part.noted and not part.shown):
            part.shown = True
            self._waiting[part.choice].append((part, clean_copy(part.label) | news))
            if shown is None or (shown.loose and not late):
                self._end_shown(part.choice)
        else:
            part.release()

    def start_call(self, call: Call) -> None:
        self.note_content()
        shown, _ = self._shown.get(call.choice, (None, None))
        if shown is None or shown.loose:
            self._end_shown(call.choice)
        self._append(PartStart("call", call.origin, call.take_news(), call.choice, call.index))

    def end_call(self, call: Call) -> None:
        self._append(PartEnd("call", call.origin, call.take_news(), call.choice, call.index))
        call.release()

    def finish(self, last: StreamItem | None) -> None:
        """End the open parts, and then the reply, with a terminal event or with none."""
        for choice in {**self._shown, **self._waiting}:
            self._end_shown(choice)
        if last:
            self._append(last)
        self.state = "ended" if last else "stopped"

    def _show(self, part: Draft, kind: PartKind) -> None:
        shown, shown_kind = self._shown.get(part.choice, (None, None))
        if shown and shown_kind == kind and shown.is_plain and part.is_plain:
            shown.sink = None
        else:
            self._end_shown(part.choice)
            native: JsonObject = {THINK_TAGS: list(self.think_tags)} if part.loose else {}
            if kind == part.kind:
                native = clean_copy(part.label) | part.take_news()
            self._append(PartStart(kind, part.origin, native, part.choice))
        self._shown[part.choice], part.shown = (part, kind), True
        part.sink = self._append if self._direct else None

    def _end_shown(self, choice: int) -> None:
        if choice in self._shown:
            part, kind = self._shown.pop(choice)
            part.sink = None
            native = part.take_news() if kind == part.kind else {}
            self._append(PartEnd(kind, part.origin, native, choice))
        for part, native in self._waiting.pop(choice, ()) if self.state != "waiting" else ():
            self._append(PartStart(part.kind, part.origin, native, choice))
            self._append(PartEnd(part.kind, part.origin, {}, choice))
            part.release()
