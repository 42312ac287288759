"""Reading Responses events.

Any text may come in deltas, in its part's `done`, in its item's `done` and in the final response.
Servers leave out any of the four, so each restatement is checked for what has not been given yet.
"""

from typing import Any

import msgspec

from ..._events import Error, TextDelta
from ..._json import REFUSED, JsonObject, as_arguments, as_objects, as_text, has_content
from ..._provider_errors import provider_error
from ..._sequence.calls import Call
from ..._sequence.sequence import Sequence
from ..._sequence.usage import Counts, count, with_reasoning
from ..base import Dialect, Outcome, Payload
from .items import (
    BY_PART,
    CHANNELS,
    OUTPUT_TEXT,
    Channel,
    Given,
    Item,
    Items,
    channels_of,
    ids_of,
    kind_of,
    part_type,
    parts_of,
)
from .turn import with_streamed_text

_REASONS = {
    "completed": "stop",
    "max_output_tokens": "length",
    "max_tokens": "length",
}


_DELTAS = {f"response.{name}.delta": channel for name, channel in CHANNELS.items()}
_DONES = {f"response.{name}.done": channel for name, channel in CHANNELS.items()}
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


class OpenAiResponses(Dialect):
    payload_type = Event

    def __init__(self, out: Sequence, keep_output: bool) -> None:
        super().__init__(out, keep_output)
        self._items = Items()
        self._last: tuple[object, TextDelta, Given] | None = None  # where the last delta went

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

    def read(self, payload: Event, event: str | None) -> Outcome | Error:
        kind = payload.type or event or ""
        self._last = None
        if channel := _DELTAS.get(kind):
            self._read_delta(payload, channel)
        elif channel := _DONES.get(kind):
            self._read_whole(payload, channel, getattr(payload, channel.key))
        elif not kind.startswith("response.") or kind == "response.error":
            return Outcome.UNKNOWN
        elif payload.response or kind in _ENDINGS:
            return self._read_response(kind, payload.response or Response(error=payload.error))
        else:
            self._read_item_event(kind, payload)
            return Outcome.ASIDE
        return Outcome.READ

    def _item_of(self, payload: Event, channel: Channel) -> Item:
        return self._items.find(channel.item, payload.output_index, payload.item_id)

    def _read_delta(self, payload: Event, channel: Channel) -> None:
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
            item = self._items.find(
                kind_of(fields), payload.output_index, *ids_of(fields), oldest=True
            )
            self._close_item(item, fields)
        elif kind.endswith("_part.done") and (part := payload.part):
            if channel := BY_PART.get(as_text(part.get("type"))):
                self._read_whole(payload, channel, part.get(channel.key))
        elif kind == "response.output_text.annotation.added":
            self._item_of(payload, OUTPUT_TEXT).annotations += 1
            self.out.extra("annotation", payload.annotation)
        elif kind.startswith("response.audio."):
            self.out.extra("audio_transcript" if "transcript" in kind else "audio", payload.delta)
        else:
            self.out.extra("partial_image", payload.partial_image_b64)

    def _read_response(self, kind: str, response: Response) -> Outcome | Error:
        self.out.identify(response.id, response.model)
        self.out.usage.add(response.usage, _count_tokens)
        if kind not in _ENDINGS:
            self.out.start()
            return Outcome.READ
        output = as_objects(response.output)
        for item, fields in zip(self._items.match(output), output, strict=True):
            self._close_item(item, fields)
        if kind == "response.failed" or response.status == "failed" or has_content(response.error):
            return provider_error(response.error)
        reason = as_text((response.incomplete_details or {}).get("reason"))
        self.out.finish_choice(
            reason or response.status or kind.removeprefix("response."), _REASONS
        )
        return Outcome.END

    def _open_item(self, index: int | None, fields: JsonObject) -> None:
        item = self._items.named(kind_of(fields), ids_of(fields)[:1])
        if item is None or item.closed or item.index != index:
            item = self._items.add(kind_of(fields), index, ids_of(fields))
        if self.keep_output or item.kind != "message" or fields.get("content"):
            item.fields = fields  # in case nothing more is said of it
        self._name_call(item, fields)

    def _close_item(self, item: Item, fields: JsonObject) -> None:
        self._name_call(item, fields)
        channels = channels_of(item)
        for channel in channels:
            self._catch_up(item, channel, fields)
        if item.call:
            self.out.calls().end(item.call)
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

    def _read_extras(self, item: Item, fields: JsonObject) -> None:
        parts = as_objects(fields.get("content"))
        annotations = [note for part in parts for note in as_objects(part.get("annotations"))]
        for annotation in annotations[item.annotations :]:
            item.annotations += 1
            self.out.extra("annotation", annotation)
        for part in () if item.closed else parts:
            if part_type(part, item.kind) not in BY_PART:
                self.out.extra(as_text(part.get("type")), part)
        if fields.get("encrypted_content") and not item.signed:
            item.signed = True
            self.out.extra("encrypted_content", fields["encrypted_content"])

    def _name_call(self, item: Item, fields: JsonObject) -> None:
        if item.kind in _CALLS:
            call = self._call_of(item)
            call_id, item_id = ids_of(fields)
            call.id = call_id or call.id or item_id or None
            if not call.name:
                self.out.calls().add_name(call, as_text(fields.get("name")))

    def _call_of(self, item: Item) -> Call:
        item.call = item.call or self.out.calls().open(None, "")
        return item.call

    def _give(self, item: Item, channel: Channel, number: int, value: Any) -> None:
        if not (text := _text(channel, value)):
            return
        if (given := item.given.get((channel.part, number))) is None:
            given = item.given[channel.part, number] = Given()
        given.add(text, self.keep_output)
        if channel.event:
            self.out.emit(channel.event(text))
        else:
            self.out.calls().add_arguments(self._call_of(item), text)

    def _read_whole(self, payload: Event, channel: Channel, value: Any) -> None:
        """One part's text, restated."""
        item, whole = self._item_of(payload, channel), _text(channel, value)
        if not item.has_given(whole):
            given = item.given.get((channel.part, _number(payload)), Given())
            self._give(item, channel, _number(payload), given.rest_of(whole))

    def _catch_up(self, item: Item, channel: Channel, fields: JsonObject) -> None:
        """All of an item's text in one channel, restated."""
        whole = "".join(_text(channel, part.get(channel.key)) for part in parts_of(channel, fields))
        given = item.given_in(channel)
        if not item.has_given(whole) and not (item.closed and given.size):
            last = max((n for part, n in item.given if part == channel.part), default=0)
            self._give(item, channel, last, given.rest_of(whole))

    def flush(self) -> None:
        for item in self._items.all:
            if not item.closed:
                self._close_item(item, item.fields or {"type": item.kind})

    def turn(self) -> list[JsonObject]:
        return [with_streamed_text(item) for item in self._items.all]


def _text(channel: Channel, value: Any) -> str:
    return as_text(value) if channel.event else as_arguments(value)


def _number(payload: Event) -> int:
    return payload.content_index or payload.summary_index or 0


def _address(payload: Event | Token) -> object:
    part = payload.content_index or payload.summary_index
    return payload.type, payload.output_index, payload.item_id, part


def _count_tokens(usage: JsonObject) -> Counts:
    inputs = count(usage, "input_tokens", "prompt_tokens")
    outputs = count(usage, "output_tokens", "completion_tokens")
    reasoning = count(usage, "output_tokens_details.reasoning_tokens")
    outputs = with_reasoning(inputs, outputs, reasoning, count(usage, "total_tokens"))
    return inputs, outputs, count(usage, "input_tokens_details.cached_tokens"), reasoning
