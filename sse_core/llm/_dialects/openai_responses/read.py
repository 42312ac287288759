"""Reading Responses events.

Any text may come in deltas, in its part's `done`, in its item's `done` and in the final response.
Servers leave out any of the four (Wei-Shaw/sub2api#6629, bubbuild/republic#37), so each restatement
is checked for what has not been given yet.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from ..._model.finish import is_failure, neutral_reason
from ..._model.items import Error, Usage
from ..._model.json import (
    REFUSED,
    JsonObject,
    as_arguments,
    as_object,
    as_objects,
    as_text,
    count,
    has_content,
    without,
)
from ..._read.dialect import Dialect, Outcome, Payload
from ..._read.parts.draft import Call, Draft
from ..._read.parts.parts import Parts
from ..._read.parts.usage import with_reasoning
from ..._read.provider_errors import provider_error
from .items import (
    BY_PART,
    CALLS,
    CHANNELS,
    OUTPUT_TEXT,
    Channel,
    Item,
    Items,
    Text,
    ids_of,
    kind_of,
    native_of,
)
from .texts import Texts
from .turn import turn_of

_DELTAS = {f"response.{name}.delta": channel for name, channel in CHANNELS.items()}
_DONES = {f"response.{name}.done": channel for name, channel in CHANNELS.items()}
_CALL_EVENTS = {f"response.{kind}_{key}": kind for kind, key in CALLS.items()}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")


class Response(Payload, gc=False):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    incomplete_details: JsonObject | None = None
    moderation: Any = None
    output: Any = None
    usage: JsonObject | None = None


class Event(Response, gc=False):
    """Some servers put a response's fields in the event itself (7836246/cursor2api#116)."""

    agent: Any = None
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
    agent: dict[str, str] | None = None
    logprobs: tuple[()] | None = None
    error: None = None


_decode_token = msgspec.json.Decoder(Token).decode


class OpenAiResponses(Dialect):
    payload_type = Event

    def __init__(self, out: Parts) -> None:
        super().__init__(out)
        self._items, self._texts = Items(out), Texts(out)
        self._last: tuple[object, Callable[[str], None]] | None = None  # where the last delta went
        self._running: Text | None = None  # that, if it is a text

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
        address, add = self._last
        if not token.delta or address != _address(token):
            return False
        add(token.delta)
        return True

    def read(self, payload: Event, event: str | None) -> Outcome | Error:
        kind = payload.type or event or ""
        self._leave_shortcut()
        if channel := _DELTAS.get(kind):
            self._read_delta(payload, channel)
        elif channel := _DONES.get(kind):
            self._read_restated(payload, channel, getattr(payload, channel.key))
        elif call_kind := _CALL_EVENTS.get(kind.rpartition(".")[0]):
            self._read_arguments(payload, call_kind, restates=kind.endswith(".done"))
        elif not kind.startswith("response.") or kind == "response.error":
            return Outcome.UNKNOWN
        elif payload.response or kind in _ENDINGS or kind == "response.created":
            return self._read_response(kind, payload.response or payload)
        else:
            self._read_item_event(kind, payload)
            return Outcome.ASIDE
        return Outcome.READ

    def _leave_shortcut(self) -> None:
        if self._running:
            self._running.count()
        self._last = self._running = None

    def _item_of(self, payload: Event, channel: Channel) -> Item:
        item = self._items.find(channel.item, payload.output_index, payload.item_id)
        item.agent = _agent_in(payload.agent) or item.agent
        return item

    def _read_delta(self, payload: Event, channel: Channel) -> None:
        item, number = self._item_of(payload, channel), _number(payload)
        text = self._texts.give(item, channel, number, as_text(payload.delta))
        self.out.extra("logprobs", payload.logprobs)
        if payload.type and text:
            self._last, self._running = (_address(payload), text.add), text

    def _read_restated(self, payload: Event, channel: Channel, value: Any) -> None:
        item = self._item_of(payload, channel)
        self._texts.restate_part(item, channel, _number(payload), as_text(value))

    def _read_arguments(self, payload: Event, kind: str, restates: bool) -> None:
        call = self._items.find(kind, payload.output_index, payload.item_id).part
        assert isinstance(call, Call)
        if restates:
            self.out.correct(call, "replaced", as_arguments(getattr(payload, CALLS[kind])))
            return
        self.out.arguments(call, as_arguments(payload.delta))
        if payload.type and payload.type.endswith(".delta"):
            self._last = (_address(payload), partial(self.out.arguments, call))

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
                self._read_restated(payload, channel, part.get(channel.key))
        elif kind == "response.output_text.annotation.added":
            item = self._item_of(payload, OUTPUT_TEXT)
            self._texts.annotate(item, _number(payload), payload.annotation)
        elif kind.startswith("response.audio."):
            self.out.extra("audio_transcript" if "transcript" in kind else "audio", payload.delta)
        else:
            self.out.extra("partial_image", payload.partial_image_b64)

    def _read_response(self, kind: str, response: Response) -> Outcome | Error:
        self._texts.saw_the_start |= kind == "response.created"
        if kind == "response.created" and (error := self.out.begin(response.id, response.model)):
            return error
        self.out.identify(response.id, response.model, start=kind not in _ENDINGS)
        self.out.usage.add(response.usage, _count_tokens)
        if kind not in _ENDINGS:
            return Outcome.READ
        output = as_objects(response.output)
        for item, fields in zip(self._items.match(output), output, strict=True):
            self._close_item(item, fields)
        self.out.extra("moderation", response.moderation)
        if kind == "response.failed" or response.status == "failed" or has_content(response.error):
            return provider_error(response.error)
        reason = as_text((response.incomplete_details or {}).get("reason"))
        word = reason or response.status or kind.removeprefix("response.")
        # Whatever its reason, what is marked as incomplete must not pass for a normal stop.
        is_cut = kind == "response.incomplete" or response.status == "incomplete"
        says_so = neutral_reason(word) in ("length", "content_filter") or is_failure(word)
        self.out.finish(word, neutral="incomplete" if is_cut and not says_so else None)
        return Outcome.MARKER

    def _open_item(self, index: int | None, fields: JsonObject) -> None:
        if (item := self._items.added(index, fields)).closed:
            return
        item.part.take_held()
        item.part.hold(fields)  # in case nothing more is said of it
        self._label(item, fields)

    def _close_item(self, item: Item, fields: JsonObject, status: str | None = None) -> None:
        """`status` is what the item's is, unless it says otherwise."""
        name = as_text(fields.get("name"))
        if isinstance(item.part, Call) and item.part.started and name not in ("", item.part.name):
            item = self._items.add(item.kind, None, ())  # one call must not get another's arguments
        self._label(item, fields)
        if isinstance(call := item.part, Call):
            if not item.closed:
                call.note(native_of(item, fields))
            self.out.correct(call, "replaced", as_arguments(fields.get(CALLS[item.kind])))
            status = fields.get("status") or status
            # Only free text needs the word. Empty arguments may yet be stated in full.
            if status == "completed" and call.judge.custom and not call.judge.is_doubted:
                self.out.correct(call, "complete")
            elif status == "incomplete" and call.judge.may_be_complete:
                self.out.correct(call, "unfinished")
            self.out.close(call)
        elif item.part.kind != "other":
            self._texts.restate_item(item, fields)
        elif not item.closed:
            self.out.extra(item.kind, fields)
            item.part.note(fields)
            self.out.close(item.part)
        item.fields = {}
        self._items.close(item)

    def _label(self, item: Item, fields: JsonObject) -> None:
        """Read what must come before an item's text: a message's phase, or a call's name."""
        item.fields = fields
        if (phase := as_text(fields.get("phase"))[:100]) and phase != item.phase:
            item.phase = phase
            self.out.extra("phase", phase)
        item.agent = _agent_in(fields.get("agent")) or item.agent
        if item.part.kind in ("call", "other") and not item.closed:
            self._texts.name_agent(item)
        if isinstance(call := item.part, Call):
            self._name_call(item, call, fields)

    def _name_call(self, item: Item, call: Call, fields: JsonObject) -> None:
        """The item's own id stands in until there is a `call_id`."""
        item_id, call_id = ids_of(fields)
        if not call.started:
            call.note(without(native_of(item, fields), "status"))
            name = as_text(fields.get("name")) if call.life == "unnamed" else ""
            id = call_id or ("" if call.id else item_id)
            self.out.name(call, id, name, as_text(fields.get("namespace")))
        elif not item.has_call_id and call_id != call.id:
            self.out.name(call, call_id, "")
        item.has_call_id |= bool(call_id)

    def flush(self) -> None:
        self._leave_shortcut()
        for item in self._items.all:
            if item.closed:
                continue
            if not isinstance(call := item.part, Call):
                self._close_item(item, item.fields or {"type": item.kind})
            # What a call was added with counts only if no delta came, and {} is a placeholder.
            elif (first := as_arguments(item.fields.get(CALLS[item.kind]))).strip() != "{}":
                self.out.correct(call, "replaced", "" if call.judge.data else first)
        self._texts.count_losses(self._items.all)

    def turn(self, parts: list[Draft]) -> list[JsonObject]:
        """In the final response's order. Calls that were markup come last."""
        places = {
            part: number
            for number, item in enumerate(self._items.all)
            for part in (item.part, *(text.part for text in item.texts.values()))
        }
        ordered = sorted(parts, key=lambda part: places.get(part, len(places)))
        output = turn_of([part.as_part() for part in ordered])
        was_markup = [
            item for item in output if item["type"] == "message" and not item.get("content")
        ]
        return [item for item in output if not (self.out.has_markup and item in was_markup)]


def _agent_in(agent: Any) -> str:
    return as_text(as_object(agent).get("agent_name"))[:200]


def _number(payload: Event) -> int:
    return payload.content_index or payload.summary_index or 0


def _address(payload: Event | Token) -> object:
    part = payload.content_index or payload.summary_index
    return payload.type, payload.output_index, payload.item_id, part, payload.agent


def _count_tokens(usage: JsonObject) -> Usage:
    inputs = count(usage, "input_tokens", "prompt_tokens")
    outputs = count(usage, "output_tokens", "completion_tokens")
    reasoning = count(usage, "output_tokens_details.reasoning_tokens")
    outputs = with_reasoning(inputs, outputs, reasoning, count(usage, "total_tokens"))
    cached = count(usage, "input_tokens_details.cached_tokens")
    written = count(usage, "input_tokens_details.cache_write_tokens")
    return Usage(inputs, outputs, cached, reasoning, cache_write_tokens=written)
