"""Output items: where each holds its text, and which one an event means."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._events import ContentDelta, ReasoningDelta, RefusalDelta, TextDelta
from ..._json import JsonObject, as_objects, as_text
from ..._sequence.calls import Call


class Channel(NamedTuple):
    """One kind of streamed text, and where an item holds it."""

    item: str  # the item's type
    parts: str | None  # the item's list of parts, or None for a field of the item itself
    part: str | None  # the part's type
    key: str  # the field with the text
    event: TextDelta | None  # None for a call's arguments


OUTPUT_TEXT = Channel("message", "content", "output_text", "text", ContentDelta)
_REASONING_TEXT = Channel("reasoning", "content", "reasoning_text", "text", ReasoningDelta)
CHANNELS = {
    "reasoning_summary_text": Channel(
        "reasoning", "summary", "summary_text", "text", ReasoningDelta
    ),
    "reasoning_text": _REASONING_TEXT,
    "reasoning": _REASONING_TEXT,
    "output_text": OUTPUT_TEXT,
    "refusal": Channel("message", "content", "refusal", "refusal", RefusalDelta),
    "function_call_arguments": Channel("function_call", None, None, "arguments", None),
    "custom_tool_call_input": Channel("custom_tool_call", None, None, "input", None),
}
BY_PART = {channel.part: channel for channel in CHANNELS.values() if channel.part}
_TAIL = 64  # characters kept of a text, to tell a restatement of it from another text


@dataclass(slots=True)
class Given:
    """Enough about a text that was given to recognise its restatement, without keeping it."""

    size: int = 0
    last: str = ""
    pieces: list[str] = field(default_factory=list)  # only with keep_output

    def add(self, text: str, keep: bool) -> None:
        self.size += len(text)
        self.last = text[-_TAIL:]
        if keep:
            self.pieces.append(text)

    def rest_of(self, whole: str) -> str | None:
        """What `whole` adds to the text, or None if it is another text."""
        starts_alike = len(whole) >= self.size and whole.endswith(self.last, 0, self.size)
        return whole[self.size :] if starts_alike else None


@dataclass(slots=True, eq=False)
class Item:
    kind: str
    index: int | None
    fields: JsonObject = field(default_factory=dict)  # as it was last stated
    given: dict[tuple[str | None, int], Given] = field(default_factory=dict)  # by part
    call: Call | None = None
    annotations: int = 0
    signed: bool = False
    closed: bool = False

    def given_in(self, channel: Channel) -> Given:
        parts = [given for (part, _), given in self.given.items() if part == channel.part]
        return Given(sum(given.size for given in parts), parts[-1].last if parts else "")

    def has_given(self, whole: str) -> bool:
        """Servers restate a text under another number, or reasoning as its own summary."""
        texts = (*self.given.values(), *map(self.given_in, BY_PART.values()))
        return any(given.rest_of(whole) == "" for given in texts)


class Items:
    """Finds the item that an event means, though servers omit indexes and rotate ids."""

    def __init__(self) -> None:
        self.all: list[Item] = []
        self._by_index: dict[int | None, Item] = {}
        self._by_id: dict[str, Item] = {}

    def add(self, kind: str, index: int | None, ids: Iterable[str | None]) -> Item:
        item = Item(kind, index)
        self.all.append(item)
        if index is not None:
            self._by_index[index] = item
        self._by_id.update((id, item) for id in ids if id)
        return item

    def named(self, kind: str, ids: Iterable[str | None]) -> Item | None:
        found = (self._by_id.get(id) for id in ids if id)
        return next((item for item in found if item and item.kind == kind), None)

    def find(self, kind: str, index: int | None, *ids: str | None, oldest: bool = False) -> Item:
        named, numbered = self.named(kind, ids), self._by_index.get(index)
        if named and named.index == index:
            return named
        if numbered and numbered.kind == kind:
            return numbered
        if named and None in (index, named.index):
            return named
        for item in self.all if oldest else reversed(self.all):
            if item.kind == kind and not item.closed and (numbered or None in (index, item.index)):
                return item
        return self.add(kind, index, ids)

    def match(self, output: list[JsonObject]) -> list[Item]:
        """Pair the final response's items with the streamed ones: by id, else by type in order."""
        unmatched = dict.fromkeys(self.all)
        matches: list[Item | None] = []
        for fields in output:
            item = self.named(kind_of(fields), ids_of(fields))
            matches.append(item if item in unmatched else None)
            if item:
                unmatched.pop(item, None)
        items = []
        for fields, item in zip(output, matches, strict=True):
            item = item or next(
                (other for other in unmatched if other.kind == kind_of(fields)), None
            )
            items.append(item or self.add(kind_of(fields), None, ()))
            unmatched.pop(items[-1], None)
        if not unmatched:  # the final response is whole, so its order stands
            self.all = items
        return items


def channels_of(item: Item) -> list[Channel]:
    """Each once, although one channel goes by two names."""
    return [channel for channel in dict.fromkeys(CHANNELS.values()) if channel.item == item.kind]


def parts_of(channel: Channel, fields: JsonObject) -> list[JsonObject]:
    """The objects in an item that hold the channel's text."""
    if channel.parts is None:
        return [fields]
    parts = fields.get(channel.parts)
    parts = [{"text": parts}] if isinstance(parts, str) else as_objects(parts)
    if channel.parts == "summary":
        return list(parts)
    return [part for part in parts if part_type(part, channel.item) == channel.part]


def part_type(part: JsonObject, item_kind: str) -> str:
    kind = as_text(part.get("type"))
    if kind in ("", "text", "output_text"):
        return "reasoning_text" if item_kind == "reasoning" else "output_text"
    return kind


def kind_of(fields: JsonObject) -> str:
    return as_text(fields.get("type")) or "message"


def ids_of(fields: JsonObject) -> tuple[str, str]:
    return as_text(fields.get("call_id")), as_text(fields.get("id"))
