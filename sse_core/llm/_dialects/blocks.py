"""Numbered blocks of content that start, grow by deltas and stop, as several formats have them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from .._json import JsonObject, as_arguments, as_text, extend_text, joined, load_object, settled
from .._sequence.budget import RECORD, size_of
from .._sequence.call import Call
from .._sequence.sequence import Sequence


@dataclass(slots=True, eq=False)
class Block:
    kind: str
    fields: JsonObject
    opaque: bool = False  # it has no neutral events, so it is handed over whole, as an Extra
    call: Call | None = None
    has_input: bool = False  # some came in deltas, in place of the input that it started with
    incomplete: bool = False
    notes: list[Any] = field(default_factory=list)  # such as citations, for the turn
    cost: int = 0  # to the budget, while it is open


class Blocks:
    """`input_field` is where a block has a tool's input."""

    def __init__(self, out: Sequence, input_field: str = "input") -> None:
        self.open: dict[Hashable, Block] = {}
        self._out = out
        self._input_field = input_field
        self._stopped_tools: dict[Hashable, Call | None] = {}  # whose input may come late
        self._kept: list[Block] = []
        self._unmeasured: tuple[Block, JsonObject] | None = None

    def start(self, index: Hashable, block: Block) -> Block:
        self.stop(index)
        self._stopped_tools.pop(index, None)
        self.open[index] = block
        # Measuring is slow, and one block is no larger than its message, so it waits for a second.
        if self._unmeasured:
            self._charge(self._unmeasured[0], size_of(self._unmeasured[1]))
        self._unmeasured = (block, dict(block.fields))
        self._charge(block, RECORD)
        if self._out.keep_output:
            self._kept.append(block)
        return block

    def start_call(
        self, index: Hashable, block: Block, id: Any, name: Any, namespace: Any = None
    ) -> None:
        self.start(index, block)
        block.call = self._out.calls().open(as_text(id), as_text(name), as_text(namespace))

    def find(self, index: Hashable, kind: str) -> Block:
        """The open block, or one of this kind if its start never came."""
        return self.open.get(index) or self.start(index, Block(kind, {"type": kind}))

    def grow(self, block: Block, field: str, value: Any) -> str:
        """Add to one of the block's texts, and return what was added."""
        text = as_text(value)
        if block.opaque:
            self._charge(block, size_of(text))
        if block.opaque or self._out.keep_output:
            extend_text(block.fields, field, text)
        return text

    def merge(self, block: Block, delta: JsonObject) -> None:
        """Apply a delta to an opaque block: texts and lists grow, and other values replace."""
        self._charge(block, size_of(delta))
        _merge(block.fields, delta)

    def note(self, block: Block, kind: str, data: Any) -> None:
        """Hand over something that belongs to the block, such as a citation."""
        self._out.extra(kind, data)
        if data and self._out.keep_output:
            block.notes.append(data)

    def add_input(self, index: Hashable, text: str) -> None:
        if not text:
            return
        block = self.open.get(index)
        if call := block.call if block else self._stopped_tools.get(index):
            if block:
                block.has_input = True
            self._out.calls().add_arguments(call, text)
        elif block and block.opaque:
            self.grow(block, "partial_json", text)
        elif index in self._stopped_tools:  # a server's own, which has been handed over
            self._out.extra("input_json_delta", {"index": index, "partial_json": text})
        elif call := self._out.calls().only_open():
            self._out.calls().add_arguments(call, text)
        else:
            self.start_call(index, Block("tool_use", {}), None, None)
            self.add_input(index, text)

    def stop(self, index: Hashable, incomplete: bool = False) -> Block | None:
        block = self.open.pop(index, None)
        if block is None:
            return None
        block.fields, block.incomplete = joined(block.fields), incomplete
        self._charge(block, -block.cost)
        if self._unmeasured and self._unmeasured[0] is block:
            self._unmeasured = None
        if block.call:
            self._stopped_tools[index] = block.call
            self._end_call(block, block.call)
        elif block.opaque:
            self._out.budget.spend(RECORD // 4)
            self._stopped_tools[index] = None
            self._hand_over(block)
        return block

    def flush(self) -> None:
        for index in list(self.open):
            self.stop(index)

    def for_turn(self) -> list[Block]:
        """The blocks that go back, with each call's input in place."""
        blocks = [b for b in self._kept if (b.call.listed if b.call else not b.incomplete)]
        for block in blocks:
            block.fields.pop("partial_json", None)  # input that is no object would be refused
            if block.call:
                block.fields[self._input_field] = block.call.object_for_turn()
        return blocks

    def _end_call(self, block: Block, call: Call) -> None:
        calls = self._out.calls()
        if not block.has_input and (whole := block.fields.get(self._input_field)):
            calls.add_arguments(call, as_arguments(whole))
        (calls.withdraw if block.incomplete else calls.end)(call)

    def _hand_over(self, block: Block) -> None:
        if (parsed := load_object(as_text(block.fields.get("partial_json")))) is not None:
            block.fields[self._input_field] = settled(parsed)
            del block.fields["partial_json"]
        self._out.extra(block.kind, block.fields)

    def _charge(self, block: Block, size: int) -> None:
        block.cost += size
        self._out.budget.spend(size)


def _merge(fields: JsonObject, delta: JsonObject) -> None:
    for key, value in delta.items():
        if key == "type" or value is None:
            continue
        if isinstance(value, str):
            extend_text(fields, key, value)
        elif isinstance(value, list) and type(fields.get(key)) is list:
            fields[key] += value
        else:
            fields[key] = value
