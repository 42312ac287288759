"""Reading Responses events.

Any text may come in deltas, in its part's `done`, in its item's `done` and in the final response.
Servers leave out any of the four, so each restatement is checked for what has not been given yet.
"""

from typing import Any

import msgspec

from ..._events import Error, Extra, TextDelta
from ..._json import REFUSED, JsonObject, as_arguments, as_objects, as_text, has_content
from ..._provider_errors import provider_error
from ..._sequence.budget import RECORD, size_of
from ..._sequence.call import Call
from ..._sequence.sequence import Sequence
from ..._sequence.usage import Counts, count, with_reasoning
from ..base import Dialect, Outcome, Payload
from .items import (
    BY_PART,
    CHANNELS,
    OUTPUT_TEXT,
    SUMMARY,
    Channel,
    Given,
    Item,
    Items,
    Part,
    channels_of,
    ids_of,
    kind_of,
    part_type,
    parts_of,
)
from .turn import output_of

_DELTAS = {f"response.{name}.delta": channel for name, channel in CHANNELS.items()}
_DONES = {f"response.{name}.done": channel for name, channel in CHANNELS.items()}
# For each kind of call, the field with its text. Its events are named after the two.
_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
_CALL_EVENTS = {f"response.{kind}_{key}": kind for kind, key in _CALLS.items()}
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

    def __init__(self, out: Sequence) -> None:
        super().__init__(out)
        self._items = Items(out.budget)
        self._last: tuple[object, TextDelta, Part] | None = None  # where the last delta went

    def as_stream(self, payload: JsonObject) -> list[JsonObject]:
        if payload.get("object") != "response" or "type" in payload:
            return [payload]
        step = "created" if payload.get("status") in ("queued", "in_progress") else "completed"
        return [{"type": f"response.{step}", "response": payload}]

    def read_token(self, data: str) -> bool:
        """Avoids searching again for the item and the part that the last delta went to."""
        if self._last is None:
            return False
        try:
            token = _decode_token(data)
        except REFUSED:
            return False
        address, event, part = self._last
        text = token.delta
        if not text or address != _address(token):
            return False
        part.add(text)
        self.out.emit(event(text))
        return True

    def read(self, payload: Event, event: str | None) -> Outcome | Error:
        kind = payload.type or event or ""
        self._last = None
        if channel := _DELTAS.get(kind):
            self._read_delta(payload, channel)
        elif channel := _DONES.get(kind):
            self._read_whole(payload, channel, getattr(payload, channel.key))
        elif call_kind := _CALL_EVENTS.get(kind.rpartition(".")[0]):
            self._read_arguments(payload, call_kind, whole=kind.endswith(".done"))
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
        self._give(item, channel, number, as_text(payload.delta))
        if payload.logprobs:
            self.out.extra("logprobs", payload.logprobs)
        if payload.type and (part := item.parts.get((channel, number))):
            self._last = (_address(payload), channel.event, part)

    def _read_arguments(self, payload: Event, kind: str, whole: bool) -> None:
        call = self._call_of(self._items.find(kind, payload.output_index, payload.item_id))
        if whole:
            self.out.calls().restate(call, as_arguments(getattr(payload, _CALLS[kind])))
        else:
            self.out.calls().add_arguments(call, as_arguments(payload.delta))

    def _read_item_event(self, kind: str, payload: Event) -> None:
        if kind == "response.output_item.added" and payload.item:
            self._open_item(payload.output_index, payload.item)
        elif kind == "response.output_item.done" and (fields := payload.item):
            item = self._items.find(
                kind_of(fields), payload.output_index, *ids_of(fields), oldest=True
            )
            self._close_item(item, fields, "completed")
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
        if kind == "response.created" and (error := self.out.begin(response.id, response.model)):
            return error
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
        self.out.finish_choice(reason or response.status or kind.removeprefix("response."))
        return Outcome.END

    def _open_item(self, index: int | None, fields: JsonObject) -> None:
        item = self._items.named(kind_of(fields), ids_of(fields)[:1])
        if item is None or item.closed or item.index != index:
            item = self._items.add(kind_of(fields), index, ids_of(fields))
        self._hold(item, fields, size_of(fields))  # in case nothing more is said of it
        self._label(item, fields)

    def _hold(self, item: Item, fields: JsonObject, cost: int) -> None:
        self.out.budget.spend(cost - item.cost)
        item.fields, item.cost = fields, cost

    def _close_item(self, item: Item, fields: JsonObject, status: str | None = None) -> None:
        """`status` is what the item's is, unless it says otherwise."""
        self._label(item, fields)
        if item.call:
            self.out.calls().restate(item.call, as_arguments(fields.get(_CALLS[item.kind])))
            self.out.calls().end(item.call, (fields.get("status") or status) == "completed")
        elif channels := channels_of(item):
            for channel in channels:
                self._catch_up(item, channel, fields)
            self._read_extras(item, fields)
        elif not item.closed:
            self.out.extra(item.kind, fields)
        # A restatement may leave out what an earlier one had, such as encrypted reasoning.
        lost = {k: v for k, v in item.fields.items() if item.closed and v and not fields.get(k)}
        self._hold(item, fields | lost if self.keep_output else {}, 0)
        self._items.close(item)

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

    def _label(self, item: Item, fields: JsonObject) -> None:
        """Read what must come before an item's text: a message's phase, or a call's name."""
        if (phase := as_text(fields.get("phase"))[:100]) and phase != item.phase:
            item.phase = phase
            self.out.extra("phase", phase)
        if item.kind in _CALLS and not (call := self._call_of(item)).started:
            call_id, item_id = ids_of(fields)
            call.id = call_id or call.id or item_id or None
            call.namespace = as_text(fields.get("namespace")) or call.namespace
            self.out.budget.spend(size_of([call.id, call.namespace]))
            if call.state == "unnamed":
                self.out.calls().add_name(call, as_text(fields.get("name")))

    def _call_of(self, item: Item) -> Call:
        custom = item.kind == "custom_tool_call"
        item.call = item.call or self.out.calls().open(None, "", custom=custom)
        return item.call

    def _give(self, item: Item, channel: Channel, number: int, text: str | None) -> None:
        if not text:
            return
        if (part := item.parts.get((channel, number))) is None:
            if channel is SUMMARY and channel in item.totals:
                self.out.emit(Extra("summary_part", {"summary_index": number}))
            self.out.budget.spend(RECORD)
            total = item.totals.setdefault(channel, Given())
            part = Part(total=total, pieces=[] if self.keep_output else None)
            item.parts[channel, number] = part
        part.add(text)
        self.out.emit(channel.event(text))

    def _read_whole(self, payload: Event, channel: Channel, value: Any) -> None:
        """One part's text, restated."""
        item, whole = self._item_of(payload, channel), as_text(value)
        if not item.has_given(whole):
            given = item.parts.get((channel, _number(payload)), Given())
            self._give(item, channel, _number(payload), given.rest_of(whole))

    def _catch_up(self, item: Item, channel: Channel, fields: JsonObject) -> None:
        """All of an item's text in one channel, restated."""
        texts = [as_text(part.get(channel.key)) for part in parts_of(channel, fields)]
        whole, given = "".join(texts), item.totals.get(channel, Given())
        if item.has_given(whole) or (item.closed and given.size) or not given.rest_of(whole):
            return
        start = -given.size
        for number, text in enumerate(texts):
            self._give(item, channel, number, text[max(-start, 0) :])
            start += len(text)

    def flush(self) -> None:
        for item in self._items.all:
            if item.closed:
                continue
            if item.call:
                self._flush_call(item.call, as_arguments(item.fields.get(_CALLS[item.kind])))
            else:
                self._close_item(item, item.fields or {"type": item.kind})

    def _flush_call(self, call: Call, first_stated: str) -> None:
        """What an item was added with counts only if no delta came, and {} is a placeholder."""
        if not call.held and first_stated.strip() != "{}":
            self.out.calls().restate(call, first_stated)

    def turn(self) -> list[JsonObject]:
        return output_of(self._items.all)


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
