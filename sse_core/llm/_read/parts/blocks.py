"""Which part a delta means, in formats whose numbered blocks start, grow by deltas and stop.

A delta whose block never started opens one, and input may come after its block's stop
(headroomlabs-ai/headroom#2890). An opaque block, which has no neutral events, is held in its
pieces and handed over at its stop.
"""

from collections.abc import Hashable
from typing import Any

from ..._model.items import PartKind
from ..._model.json import (
    JsonObject,
    as_arguments,
    as_objects,
    as_text,
    clean_copy,
    load_object,
    merge,
    sent,
    without,
)
from .draft import Call, Draft
from .parts import Parts


class Blocks:
    """`input_field` is where a block has a tool's input.

    With `keyed`, a block's kind is its one key, and its texts and thoughts have no start.
    """

    def __init__(self, out: Parts, input_field: str = "input", keyed: bool = False) -> None:
        self.open: dict[Hashable, Draft] = {}
        self._out = out
        self._input_field = input_field
        self._keyed = keyed
        self._stopped_tools: dict[Hashable, Call | None] = {}  # whose input may come late
        self._starts: dict[Hashable, int] = {}  # the hash of each call's start
        # A call's start that came again. It begins a second call only if input follows it.
        self._repeats: dict[Hashable, tuple[JsonObject, tuple[str, ...]]] = {}
        self._highest = -1  # of the indexes that had a start or a delta
        self._has_stray_stop = False

    def start(self, index: Hashable, kind: PartKind) -> Draft:
        self.stop(index)
        loose = self._keyed and kind != "other"
        return self._place(index, self._out.open(kind, None if loose else {}))

    def start_opaque(self, index: Hashable, name: str, block: JsonObject) -> None:
        if not (self.is_opaque(index) and self.open[index].held == [[name, block]]):
            self.start(index, "other").hold([name, block])

    def start_call(self, index: Hashable, block: JsonObject, *fields: str) -> Call:
        """`fields` are where the block has the id, the name and any namespace."""
        known, digest = self.open.get(index) or self._stopped_tools.get(index), hash(repr(block))
        if isinstance(known, Call) and index is not None and self._starts.get(index) == digest:
            if index in self.open and not known.started:
                return known
            if known.id and not block.get(self._input_field):
                self._repeats[index] = ({key: block[key] for key in fields if key in block}, fields)
                return known
        self.stop(index)
        self._place(index, call := self._out.open_call())
        id, name, namespace, *_ = *(as_text(block.get(field)) for field in fields), "", "", ""
        call.stated, self._starts[index] = block, digest
        call.note(without(block, "type", self._input_field, *fields))
        if given := block.get(self._input_field):
            call.hold(given)  # it counts only if no delta comes
        self._out.name(call, id, name, namespace)
        return call

    def find(self, index: Hashable, kind: PartKind) -> Draft:
        """The open block, or one of this kind if its start never came."""
        return self.open.get(index) or self.start(index, kind)

    def text(self, index: Hashable, kind: PartKind, value: Any) -> None:
        """Some servers put a thought and the answer under one index."""
        part, text = self.find(index, kind), as_text(value)
        if text and part.kind != kind:
            is_text = part.kind in ("text", "reasoning")
            part = self.start(index, kind) if is_text else self._out.run(kind)
        self._out.text(part, text)

    def grow(self, index: Hashable, kind: PartKind, delta: JsonObject) -> None:
        """Add to a block's native fields."""
        part = self.find(index, kind)
        (part.hold if part.kind == "other" else part.grow)(delta)

    def restate(self, index: Hashable, fields: JsonObject) -> None:
        """Set fields of an opaque block."""
        part = self.open[index]
        (name, block), *deltas = part.take_held()
        for held in [name, block | sent(**without(fields, "type"))], *deltas:
            part.hold(held)

    def is_opaque(self, index: Hashable) -> bool:
        return index in self.open and self.open[index].kind == "other"

    def add_input(self, index: Hashable, text: str) -> None:
        if text and index in self._repeats:
            block, fields = self._repeats.pop(index)
            del self._starts[index]
            self.start_call(index, block, *fields)
        part = self.open.get(index) or self._stopped_tools.get(index)
        if not text and self.has_seen(index):
            return
        if isinstance(part, Call):
            if part.held:
                part.take_held()
            self._out.arguments(part, text)
        elif part and part.kind == "other":
            part.hold(text)
        elif index in self._stopped_tools:  # a server's own, which has been handed over
            self._out.extra("input_json_delta", {"index": index, "partial_json": text})
        else:
            self._out.arguments(self._out.only_open_call() or self.start_orphan(index), text)

    def start_orphan(self, index: Hashable) -> Call:
        """The format speaks of a call whose start never came."""
        call = self.start_call(index, {})
        call.orphan = True
        return call

    def note_start(self, index: Hashable) -> None:
        self._highest = max(self._highest, index) if isinstance(index, int) else self._highest

    def has_seen(self, index: Hashable) -> bool:
        return index in self.open or index in self._stopped_tools

    def read_stop(self, index: int | None) -> None:
        """A stop on the wire. For a call with no input, it is all that a lost start leaves."""
        self._has_stray_stop |= index is not None and 0 <= self._highest < index
        self.stop(index)

    def stop(self, index: Hashable, incomplete: bool = False) -> None:
        if (part := self.open.pop(index, None)) is None:
            return
        if isinstance(part, Call):
            self._stopped_tools[index] = part
            if part.held:
                self._out.arguments(part, as_arguments(part.take_held()[0]))
            if incomplete:
                self._out.correct(part, "withdrawn")
        elif part.kind == "other":
            self._stopped_tools[index] = None
            self._hand_over(part)
        if incomplete:
            part.note({"incomplete": True})
        self._out.close(part)

    def flush(self) -> None:
        # Only in a reply that stopped for calls, since an empty text may leave the same trace.
        if self._has_stray_stop and self._out.reasons.neutral[0] == "tool_calls":
            self._out.lost.show("a block stopped that never started")
        for index in list(self.open):
            self.stop(index)

    def _place(self, index: Hashable, part: Draft) -> Draft:
        self._stopped_tools.pop(index, None)
        self._repeats.pop(index, None)
        self.note_start(index)
        self.open[index] = part
        return part

    def _hand_over(self, part: Draft) -> None:
        (name, block), *deltas = part.take_held()
        block = dict(block)
        if text := "".join(delta for delta in deltas if type(delta) is str):
            block["partial_json"] = text
        for delta in as_objects(deltas):
            merge(block, without(delta, "type"))
        block = clean_copy(block) if deltas else block
        if (parsed := load_object(as_text(block.get("partial_json")))) is not None:
            block = without(block, "partial_json") | {self._input_field: clean_copy(parsed)}
        self._out.extra(name, block)
        block = without(block, "partial_json")  # input that is no object would be refused
        part.note({name: block} if self._keyed else block)
