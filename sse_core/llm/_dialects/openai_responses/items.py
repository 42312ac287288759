"""Output items: where each holds its text, and which one an event means."""

import copy
import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._model.items import DELTAS, PartKind
from ..._model.json import JsonObject, as_objects, as_text, without
from ..._read.parts.draft import Draft
from ..._read.parts.parts import Parts
from .digest import Digest


class Channel(NamedTuple):
    """One kind of streamed text, and where an item holds it."""

    item: str  # the item's type
    parts: str  # the item's list of parts
    part: str  # the part's type
    key: str  # the field with the text
    kind: PartKind


SUMMARY = Channel("reasoning", "summary", "summary_text", "text", "reasoning")
OUTPUT_TEXT = Channel("message", "content", "output_text", "text", "text")
_REASONING_TEXT = Channel("reasoning", "content", "reasoning_text", "text", "reasoning")
CHANNELS = {
    "reasoning_summary_text": SUMMARY,
    "reasoning_text": _REASONING_TEXT,
    "reasoning": _REASONING_TEXT,
    "output_text": OUTPUT_TEXT,
    "refusal": Channel("message", "content", "refusal", "refusal", "refusal"),
}
BY_PART = {channel.part: channel for channel in CHANNELS.values()}
# For each kind of call, the field with its text. Its events are named after the two.
CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
RESTATED = "restated"  # a native field: reasoning as its item has it, where the deltas differed
# The native fields that are not the item's.
OF_THE_PART = (
    "output_index",
    "content_index",
    "summary_index",
    "annotations",
    "logprobs",
    RESTATED,
)
_KINDS: dict[str, PartKind] = {"message": "text", "reasoning": "reasoning"}
_RECENT_PARTS = 16
_BATCH = 200  # characters, since counting each token alone would be slow
_TAIL = 64  # characters kept of a text, to tell a restatement of it from another text


@dataclass
class Given:
    """Enough about a text that was given to recognise its restatement, without keeping it."""

    size: int = 0
    last: str = ""
    digest: Digest = field(default_factory=Digest)

    def rest_of(self, restated: str) -> str | None:
        """What a restatement adds to the text, or None if it is another text."""
        starts_alike = len(restated) >= self.size and restated.endswith(self.last, 0, self.size)
        return restated[self.size :] if starts_alike else None


class Text(Given):
    """One numbered part of a channel's text, which adds to that channel's `total` too."""

    def __init__(self, out: Parts, part: Draft, total: Given) -> None:
        super().__init__()
        self._say, self.part, self.total = out.text, part, total
        self._delta, self._uncounted = DELTAS[part.kind], ""
        # An item's only text shares its digest with the total.
        total.digest = copy.copy(total.digest) if total.size else self.digest
        # Reasoning is never checked, since servers do restate it differently.
        self._digests = () if part.kind == "reasoning" else tuple({self.digest, total.digest})

    def add(self, text: str) -> None:
        """The text is shown at once, and counted with the next batch."""
        if sink := self.part.sink:
            sink(self._delta(text))
        else:
            self._say(self.part, text)
        self._uncounted += text
        if len(self._uncounted) > _BATCH:
            self.count()

    def count(self) -> None:
        text, self._uncounted = self._uncounted, ""
        if text:
            self.size += len(text)
            self.total.size += len(text)
            self.last = self.total.last = text[-_TAIL:]
            for digest in self._digests:
                digest.add(text)


@dataclass(slots=True, eq=False)
class Item:
    kind: str
    index: int | None
    part: Draft  # of a message or reasoning, it is shown only if there is no text
    fields: JsonObject = field(default_factory=dict)  # as it was last stated
    texts: dict[tuple[Channel, int], Text] = field(default_factory=dict)
    totals: dict[Channel, Given] = field(default_factory=dict)
    annotations: int = 0
    phase: str = ""
    signed: bool = False
    closed: bool = False
    agent: str = ""
    has_call_id: bool = False
    # Whether the deltas add up to its answer, as restated part by part, and all at once.
    parts_agree: bool = True
    agrees: bool | None = None

    def has_given(self, restated: str) -> bool:
        """Servers restate a text under another number, or reasoning as its own summary."""
        recent = itertools.islice(reversed(self.texts.values()), _RECENT_PARTS)
        return any(given.rest_of(restated) == "" for given in (*recent, *self.totals.values()))


class Items:
    """Finds the item that an event means, though servers omit indexes and rotate ids.

    Copilot gives a new id with every event (vercel/ai#18548).
    """

    def __init__(self, out: Parts) -> None:
        self.all: list[Item] = []
        self._out = out
        self._by_index: dict[int | None, Item] = {}
        self._by_id: defaultdict[int, list[Item]] = defaultdict(list)  # by hash: ids can be long
        # By kind: all the open items, and those of them that have no index.
        self._open: defaultdict[str, OrderedDict[Item, None]] = defaultdict(OrderedDict)
        self._unnumbered: defaultdict[str, OrderedDict[Item, None]] = defaultdict(OrderedDict)

    def add(self, kind: str, index: int | None, ids: Iterable[str | None]) -> Item:
        item = Item(kind, index, self._open_part(kind))
        self.all.append(item)
        self._open[kind][item] = None
        if index is None:
            self._unnumbered[kind][item] = None
        else:
            self._by_index[index] = item
        for id in filter(None, ids):
            self._by_id[hash(id)].append(item)
        return item

    def _open_part(self, kind: str) -> Draft:
        if kind in CALLS:
            return self._out.open_call(custom=kind == "custom_tool_call")
        if kind in _KINDS:  # by this index a writer puts the parts of one item together again
            return self._out.open(_KINDS[kind], {"output_index": len(self.all)})
        return self._out.open("other", {"type": kind})

    def close(self, item: Item) -> None:
        item.closed = True
        self._open[item.kind].pop(item, None)
        self._unnumbered[item.kind].pop(item, None)

    def named(self, kind: str, ids: Iterable[str | None]) -> Item | None:
        found = (self._by_id[hash(id)][-1] for id in ids if id and hash(id) in self._by_id)
        return next((item for item in found if item.kind == kind), None)

    def added(self, index: int | None, fields: JsonObject) -> Item:
        """The item that an `added` event means: a new one, unless the event is repeated or late."""
        kind, (id, call_id) = kind_of(fields), ids_of(fields)
        if (item := self.named(kind, [id])) and item.index == index and index is not None:
            return item
        item = self.named(kind, [call_id])
        is_same = item and not item.closed and item.index == index
        if item and is_same and (index is not None or not id or self.named(kind, [id]) is item):
            return item
        return self.add(kind, index, (id, call_id))

    def find(self, kind: str, index: int | None, *ids: str | None, oldest: bool = False) -> Item:
        named, numbered = self.named(kind, ids), self._by_index.get(index)
        if named and named.index == index:
            return named
        if numbered and numbered.kind == kind:
            return numbered
        if named and None in (index, named.index):
            return named
        candidates = (self._open if numbered or index is None else self._unnumbered)[kind]
        if candidates:
            return next(iter(candidates) if oldest else reversed(candidates))
        return self.add(kind, index, ids)

    def match(self, output: list[JsonObject]) -> list[Item]:
        """Pair the final response's items with the streamed ones: by id, else by type in order."""
        unmatched = dict.fromkeys(self.all)
        matches: list[Item | None] = []
        sharing = {key: iter(items) for key, items in self._by_id.items()}  # calls may share an id
        for fields in output:
            found = (item for id in ids_of(fields) for item in sharing.get(hash(id), ()))
            item = next((i for i in found if i in unmatched and i.kind == kind_of(fields)), None)
            matches.append(item)
            if item:
                del unmatched[item]
        left: defaultdict[str, list[Item]] = defaultdict(list)
        for item in reversed(unmatched):
            left[item.kind].append(item)
        items = []
        for kind, item in zip(map(kind_of, output), matches, strict=True):
            items.append(item or (left[kind].pop() if left[kind] else self.add(kind, None, ())))
        if not any(left.values()):  # the final response has them all, so its order stands
            self.all = items
        return items


def channels_of(item: Item) -> list[Channel]:
    return [channel for channel in BY_PART.values() if channel.item == item.kind]


def parts_of(channel: Channel, fields: JsonObject) -> list[JsonObject]:
    """The objects in an item that hold the channel's text."""
    parts = fields.get(channel.parts)
    parts = [{"text": parts}] if isinstance(parts, str) else as_objects(parts)
    if channel.parts == "summary":
        return list(parts)
    return [part for part in parts if part_type(part, channel.item) == channel.part]


def native_of(item: Item, fields: JsonObject) -> JsonObject:
    """An item's fields, without what the events carry."""
    if item.kind in CALLS:
        return without(fields, "type", "call_id", "name", "namespace", CALLS[item.kind])
    if item.kind not in _KINDS:
        return fields
    native = without(fields, "type", "output_index")
    for name in native.keys() & {"content", "summary"}:
        if native[name]:
            parts = as_objects(native[name])
            native[name] = [p for p in parts if not (p.get("text") or p.get("refusal"))]
    return native


def part_type(part: JsonObject, item_kind: str) -> str:
    kind = as_text(part.get("type"))
    if kind in ("", "text", "output_text"):
        return "reasoning_text" if item_kind == "reasoning" else "output_text"
    return kind


def kind_of(fields: JsonObject) -> str:
    return as_text(fields.get("type")) or "message"


def ids_of(fields: JsonObject) -> tuple[str, str]:
    return as_text(fields.get("id")), as_text(fields.get("call_id"))
