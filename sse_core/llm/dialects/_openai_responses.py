"""OpenAI's Responses format: output items, each streamed in deltas and then restated whole.

Any text may come in deltas, in its part's `done`, in its item's `done` and in the final response.
Servers leave out any of the four, so each restatement is checked for what has not been given yet.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import msgspec

from .._builder import EventBuilder, TextDelta
from .._dialect import Counts, Dialect, Payload, count, with_reasoning
from .._events import ContentDelta, ReasoningDelta, RefusalDelta
from .._json import REFUSED, JsonObject, as_arguments, as_objects, as_text, has_content
from .._provider_errors import provider_error
from .._tool_calls import Call


class _Channel(NamedTuple):
    """One kind of streamed text, and where an item holds it."""

    item: str  # the item's type
    parts: str | None  # the item's list of parts, or None for a field of the item itself
    part: str | None  # the part's type
    key: str  # the field with the text
    event: TextDelta | None  # None for a call's arguments


_OUTPUT_TEXT = _Channel("message", "content", "output_text", "text", ContentDelta)
_REASONING_TEXT = _Channel("reasoning", "content", "reasoning_text", "text", ReasoningDelta)
_CHANNELS = {
    "reasoning_summary_text": _Channel(
        "reasoning", "summary", "summary_text", "text", ReasoningDelta
    ),
    "reasoning_text": _REASONING_TEXT,
    "reasoning": _REASONING_TEXT,
    "output_text": _OUTPUT_TEXT,
    "refusal": _Channel("message", "content", "refusal", "refusal", RefusalDelta),
    "function_call_arguments": _Channel("function_call", None, None, "arguments", None),
    "custom_tool_call_input": _Channel("custom_tool_call", None, None, "input", None),
}
_DELTAS = {f"response.{name}.delta": channel for name, channel in _CHANNELS.items()}
_DONES = {f"response.{name}.done": channel for name, channel in _CHANNELS.items()}
_BY_PART = {channel.part: channel for channel in _CHANNELS.values() if channel.part}
_TAIL = 64  # characters kept of a text, to tell a restatement of it from another text
_CALLS = ("function_call", "custom_tool_call")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")


class Response(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    incomplete_details: JsonObject | None = None
    error: Any = None
    output: Any = None
    usage: JsonObject | None = None


class Event(Payload, gc=False):
    type: str | None = None
    delta: Any = None
    item_id: str | None = None
    output_index: int | None = None
    content_index: int | None = None
    summary_index: int | None = None
    logprobs: Any = None
    response: Response | None = None
    item: JsonObject | None = None
    part: JsonObject | None = None
    annotation: Any = None
    text: Any = None
    refusal: Any = None
    arguments: Any = None
    input: Any = None
    partial_image_b64: Any = None


class Token(msgspec.Struct, gc=False):
    """An `Event` with nothing in it but a delta."""

    type: str
    delta: str
    item_id: str | None = None
    output_index: int | None = None
    content_index: int | None = None
    summary_index: int | None = None
    logprobs: tuple[()] | None = None
    error: None = None


_decode_token = msgspec.json.Decoder(Token).decode


@dataclass(slots=True)
class _Given:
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
class _Item:
    kind: str
    index: int | None
    fields: JsonObject = field(default_factory=dict)  # as it was last stated
    given: dict[tuple[str | None, int], _Given] = field(default_factory=dict)  # by part
    call: Call | None = None
    annotations: int = 0
    signed: bool = False
    closed: bool = False

    def given_in(self, channel: _Channel) -> _Given:
        parts = [given for (part, _), given in self.given.items() if part == channel.part]
        return _Given(sum(given.size for given in parts), parts[-1].last if parts else "")

    def has_given(self, whole: str) -> bool:
        """Servers restate a text under another number, or reasoning as its own summary."""
        texts = (*self.given.values(), *map(self.given_in, _BY_PART.values()))
        return any(given.rest_of(whole) == "" for given in texts)


class _Items:
    """Finds the item that an event means, though servers omit indexes and rotate ids."""

    def __init__(self) -> None:
        self.all: list[_Item] = []
        self._by_index: dict[int | None, _Item] = {}
        self._by_id: dict[str, _Item] = {}

    def add(self, kind: str, index: int | None, ids: Iterable[str | None]) -> _Item:
        item = _Item(kind, index)
        self.all.append(item)
        if index is not None:
            self._by_index[index] = item
        self._by_id.update((id, item) for id in ids if id)
        return item

    def named(self, kind: str, ids: Iterable[str | None]) -> _Item | None:
        found = (self._by_id.get(id) for id in ids if id)
        return next((item for item in found if item and item.kind == kind), None)

    def find(self, kind: str, index: int | None, *ids: str | None, oldest: bool = False) -> _Item:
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

    def match(self, output: list[JsonObject]) -> list[_Item]:
        """Pair the final response's items with the streamed ones: by id, else by type in order."""
        unmatched = dict.fromkeys(self.all)
        matches: list[_Item | None] = []
        for fields in output:
            item = self.named(_kind(fields), _ids(fields))
            matches.append(item if item in unmatched else None)
            if item:
                unmatched.pop(item, None)
        items = []
        for fields, item in zip(output, matches, strict=True):
            item = item or next((other for other in unmatched if other.kind == _kind(fields)), None)
            items.append(item or self.add(_kind(fields), None, ()))
            unmatched.pop(items[-1], None)
        if not unmatched:  # the final response is whole, so its order stands
            self.all = items
        return items


class OpenAiResponses(Dialect):
    payload_type = Event
    finish_reasons: ClassVar = {
        "completed": "stop",
        "max_output_tokens": "length",
        "max_tokens": "length",
    }

    def __init__(self, out: EventBuilder, keep_output: bool) -> None:
        super().__init__(out, keep_output)
        self._items = _Items()
        self._last: tuple[object, TextDelta, _Given] | None = None  # where the last delta went

    @staticmethod
    def recognises(payload: JsonObject, kind: str) -> bool:
        return kind.startswith("response.")

    def read_token(self, data: str) -> bool:
        """Avoids searching again for the item and the part that the last delta went to."""
        if self._last is None:
            return False
        try:
            token = _decode_token(data)
        except REFUSED:
            return False
        address, event, given = self._last
        text = token.delta
        if not text or address != _address(token):
            return False
        given.add(text, self.keep_output)
        self.out.emit(event(text))
        return True

    def read(self, payload: Event, event: str | None) -> bool:
        kind = payload.type or event or ""
        self._last = None
        if channel := _DELTAS.get(kind):
            self._read_delta(payload, channel)
        elif channel := _DONES.get(kind):
            self._read_whole(payload, channel, getattr(payload, channel.key))
        elif not kind.startswith("response.") or kind == "response.error":
            return False
        elif payload.response or kind in _ENDINGS:
            self._read_response(kind, payload.response or Response(error=payload.error))
        else:
            self._read_item_event(kind, payload)
            payload.error = None  # a built-in tool's failure is not the reply's
        return True

    def _item_of(self, payload: Event, channel: _Channel) -> _Item:
        return self._items.find(channel.item, payload.output_index, payload.item_id)

    def _read_delta(self, payload: Event, channel: _Channel) -> None:
        item, number = self._item_of(payload, channel), _number(payload)
        self._give(item, channel, number, payload.delta)
        if payload.logprobs:
            self.out.extra("logprobs", payload.logprobs)
        if payload.type and channel.event and (given := item.given.get((channel.part, number))):
            self._last = (_address(payload), channel.event, given)

    def _read_item_event(self, kind: str, payload: Event) -> None:
        if kind == "response.output_item.added" and payload.item:
            self._open_item(payload.output_index, payload.item)
        elif kind == "response.output_item.done" and (fields := payload.item):
            item = self._items.find(_kind(fields), payload.output_index, *_ids(fields), oldest=True)
            self._close_item(item, fields)
        elif kind.endswith("_part.done") and (part := payload.part):
            if channel := _BY_PART.get(as_text(part.get("type"))):
                self._read_whole(payload, channel, part.get(channel.key))
        elif kind == "response.output_text.annotation.added":
            self._item_of(payload, _OUTPUT_TEXT).annotations += 1
            self.out.extra("annotation", payload.annotation)
        elif kind.startswith("response.audio."):
            self.out.extra("audio_transcript" if "transcript" in kind else "audio", payload.delta)
        else:
            self.out.extra("partial_image", payload.partial_image_b64)

    def _read_response(self, kind: str, response: Response) -> None:
        self.out.identify(response.id, response.model)
        self.add_usage(response.usage)
        if kind not in _ENDINGS:
            self.out.start()
            return
        output = as_objects(response.output)
        for item, fields in zip(self._items.match(output), output, strict=True):
            self._close_item(item, fields)
        if kind == "response.failed" or response.status == "failed" or has_content(response.error):
            self.fail(provider_error(response.error))
            return
        reason = as_text((response.incomplete_details or {}).get("reason"))
        self.finish_choice(reason or response.status or kind.removeprefix("response."))
        self.done()

    def _open_item(self, index: int | None, fields: JsonObject) -> None:
        item = self._items.named(_kind(fields), _ids(fields)[:1])
        if item is None or item.closed or item.index != index:
            item = self._items.add(_kind(fields), index, _ids(fields))
        if self.keep_output or item.kind != "message" or fields.get("content"):
            item.fields = fields  # in case nothing more is said of it
        self._name_call(item, fields)

    def _close_item(self, item: _Item, fields: JsonObject) -> None:
        self._name_call(item, fields)
        channels = _channels_of(item)
        for channel in channels:
            self._catch_up(item, channel, fields)
        if item.call:
            self.out.calls().start_named(item.call)
        if channels:
            self._read_extras(item, fields)
        elif not item.closed:
            self.out.extra(item.kind, fields)
        if self.keep_output:
            # A restatement may leave out what an earlier one had, such as encrypted reasoning.
            lost = {k: v for k, v in item.fields.items() if item.closed and v and not fields.get(k)}
            item.fields = fields | lost
        else:
            item.fields = {}
        item.closed = True

    def _read_extras(self, item: _Item, fields: JsonObject) -> None:
        parts = as_objects(fields.get("content"))
        annotations = [note for part in parts for note in as_objects(part.get("annotations"))]
        for annotation in annotations[item.annotations :]:
            item.annotations += 1
            self.out.extra("annotation", annotation)
        for part in () if item.closed else parts:
            if _part_type(part, item.kind) not in _BY_PART:
                self.out.extra(as_text(part.get("type")), part)
        if fields.get("encrypted_content") and not item.signed:
            item.signed = True
            self.out.extra("encrypted_content", fields["encrypted_content"])

    def _name_call(self, item: _Item, fields: JsonObject) -> None:
        if item.kind in _CALLS:
            call = self._call_of(item)
            call_id, item_id = _ids(fields)
            call.id = call_id or call.id or item_id or None
            if not call.name:
                self.out.calls().add_name(call, as_text(fields.get("name")))

    def _call_of(self, item: _Item) -> Call:
        item.call = item.call or self.out.calls().open(None, "")
        return item.call

    def _give(self, item: _Item, channel: _Channel, number: int, value: Any) -> None:
        if not (text := _text(channel, value)):
            return
        if (given := item.given.get((channel.part, number))) is None:
            given = item.given[channel.part, number] = _Given()
        given.add(text, self.keep_output)
        if channel.event:
            self.out.emit(channel.event(text))
        else:
            self.out.calls().add_arguments(self._call_of(item), text)

    def _read_whole(self, payload: Event, channel: _Channel, value: Any) -> None:
        """One part's text, restated."""
        item, whole = self._item_of(payload, channel), _text(channel, value)
        if not item.has_given(whole):
            given = item.given.get((channel.part, _number(payload)), _Given())
            self._give(item, channel, _number(payload), given.rest_of(whole))

    def _catch_up(self, item: _Item, channel: _Channel, fields: JsonObject) -> None:
        """All of an item's text in one channel, restated."""
        whole = "".join(_text(channel, part.get(channel.key)) for part in _parts(channel, fields))
        given = item.given_in(channel)
        if not item.has_given(whole) and not (item.closed and given.size):
            last = max((n for part, n in item.given if part == channel.part), default=0)
            self._give(item, channel, last, given.rest_of(whole))

    def flush(self) -> None:
        for item in self._items.all:
            if not item.closed:
                self._close_item(item, item.fields or {"type": item.kind})

    def count_tokens(self, usage: JsonObject) -> Counts:
        inputs = count(usage, "input_tokens", "prompt_tokens")
        outputs = count(usage, "output_tokens", "completion_tokens")
        reasoning = count(usage, "output_tokens_details.reasoning_tokens")
        outputs = with_reasoning(inputs, outputs, reasoning, count(usage, "total_tokens"))
        return inputs, outputs, count(usage, "input_tokens_details.cached_tokens"), reasoning

    def output(self) -> list[JsonObject]:
        return [_with_streamed_text(item) for item in self._items.all]


def _with_streamed_text(item: _Item) -> JsonObject:
    """The item as last stated, or if that has none of its text, with the text of its deltas."""
    fields = {"type": item.kind, **item.fields}
    if item.kind == "message":
        fields.setdefault("role", "assistant")
    channels = _channels_of(item)
    if any(part.get(c.key) for c in channels for part in _parts(c, fields)):
        return fields
    for (part, _), given in item.given.items():
        channel = next(channel for channel in channels if channel.part == part)
        text = "".join(given.pieces)
        if channel.parts:
            earlier = [p for p in as_objects(fields.get(channel.parts)) if p.get(channel.key) != ""]
            fields[channel.parts] = [*earlier, {"type": part, channel.key: text}]
        else:
            fields[channel.key] = text
    if item.kind == "function_call" and not fields.get("arguments"):
        fields["arguments"] = "{}"  # as in the chat dialect, an empty string would be refused
    return fields


def _channels_of(item: _Item) -> list[_Channel]:
    """Each once, although one channel goes by two names."""
    return [channel for channel in dict.fromkeys(_CHANNELS.values()) if channel.item == item.kind]


def _parts(channel: _Channel, fields: JsonObject) -> list[JsonObject]:
    """The objects in an item that hold the channel's text."""
    if channel.parts is None:
        return [fields]
    parts = fields.get(channel.parts)
    parts = [{"text": parts}] if isinstance(parts, str) else as_objects(parts)
    if channel.parts == "summary":
        return list(parts)
    return [part for part in parts if _part_type(part, channel.item) == channel.part]


def _part_type(part: JsonObject, item_kind: str) -> str:
    kind = as_text(part.get("type"))
    if kind in ("", "text", "output_text"):
        return "reasoning_text" if item_kind == "reasoning" else "output_text"
    return kind


def _text(channel: _Channel, value: Any) -> str:
    return as_text(value) if channel.event else as_arguments(value)


def _number(payload: Event) -> int:
    return payload.content_index or payload.summary_index or 0


def _address(payload: Event | Token) -> object:
    part = payload.content_index or payload.summary_index
    return payload.type, payload.output_index, payload.item_id, part


def _kind(fields: JsonObject) -> str:
    return as_text(fields.get("type")) or "message"


def _ids(fields: JsonObject) -> tuple[str, str]:
    return as_text(fields.get("call_id")), as_text(fields.get("id"))
