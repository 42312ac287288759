"""Reading Messages events."""

from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from ..._events import ContentDelta, ReasoningDelta
from ..._json import (
    REFUSED,
    JsonObject,
    as_arguments,
    as_objects,
    as_text,
    extend_text,
    joined,
    load_object,
    settled,
)
from ..._sequence.calls import Call
from ..._sequence.sequence import Sequence
from ..._sequence.usage import Counts, count, total
from ..base import Dialect, Outcome, Payload

_EVENTS = (
    "message_start",
    "content_block_start",
    "content_block_delta",
    "content_block_stop",
    "message_delta",
    "message_stop",
)
# The blocks that have neutral events. Any other is handed over whole, as an Extra.
_NEUTRAL = ("text", "thinking", "tool_use")
_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}


class Message(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: Any = None
    stop_reason: str | None = None
    usage: JsonObject | None = None
    container: Any = None


class Event(Payload, gc=False):
    type: str | None = None
    index: int | None = None
    delta: JsonObject | None = None
    content_block: JsonObject | None = None
    incomplete: bool | None = None
    message: Message | None = None
    usage: JsonObject | None = None
    context_management: Any = None


class TokenDelta(msgspec.Struct, gc=False):
    type: Literal["text_delta", "thinking_delta", "input_json_delta"]
    text: str = ""
    thinking: str = ""
    partial_json: str = ""


class Token(msgspec.Struct, gc=False):
    """An `Event` with nothing in it but a piece of text, thinking or input."""

    type: Literal["content_block_delta"]
    index: int
    delta: TokenDelta
    error: None = None


_decode_token = msgspec.json.Decoder(Token).decode


@dataclass(slots=True, eq=False)
class _Block:
    kind: str
    fields: JsonObject
    keeps_text: bool
    call: Call | None = None
    has_input: bool = False  # some came in deltas, in place of the "input" it started with


class Anthropic(Dialect):
    payload_type = Event

    def __init__(self, out: Sequence, keep_output: bool) -> None:
        super().__init__(out, keep_output)
        self._open: dict[int | None, _Block] = {}
        self._kept: list[_Block] = []

    @staticmethod
    def recognises(payload: JsonObject, kind: str) -> bool:
        return kind in _EVENTS

    def read_token(self, data: str) -> bool:
        """Avoids a dict, and five calls on the way from the payload to its event."""
        try:
            token = _decode_token(data)
        except REFUSED:
            return False
        block, delta = self._open.get(token.index), token.delta
        if block is None:
            return False
        if delta.type == "input_json_delta":
            self._read_input(block, delta.partial_json)
        elif block.keeps_text:
            return False
        elif delta.type == "text_delta":
            self.out.text(ContentDelta, delta.text)
        else:
            self.out.text(ReasoningDelta, delta.thinking)
        return True

    def read(self, payload: Event, event: str | None) -> Outcome:
        # Proxies drop the event lines, so the payload's own type comes first.
        match payload.type or event:
            case "content_block_delta":
                self._read_delta(payload.index, payload.delta or {})
            case "content_block_start":
                self._start_block(payload.index, payload.content_block or {})
            case "content_block_stop":
                self._stop_block(payload.index, bool(payload.incomplete))
            case "message_start":
                self._start_message(payload.message or Message())
            case "message_delta":
                self._read_ending(payload)
            case "message_stop":
                self.out.usage.add(payload.usage, _count_tokens)
                return Outcome.END
            case other if other != "ping":
                return Outcome.UNKNOWN
        return Outcome.READ

    def _start_message(self, message: Message) -> None:
        self.out.identify(message.id, message.model)
        self.out.start()
        self.out.usage.add(message.usage, _count_tokens)
        # A call made from running code arrives whole, inside this event.
        for block in as_objects(message.content):
            self._start_block(None, block)
            self._stop_block(None)
        self.out.extra("container", message.container)
        self.out.finish_choice(message.stop_reason, _REASONS)

    def _read_ending(self, payload: Event) -> None:
        delta = payload.delta or {}
        self.out.usage.add(payload.usage, _count_tokens)
        self.out.finish_choice(as_text(delta.get("stop_reason")), _REASONS)
        for kind in ("stop_sequence", "stop_details", "container"):
            self.out.extra(kind, delta.get(kind))
        self.out.extra("context_management", payload.context_management)

    def _start_block(self, index: int | None, fields: JsonObject) -> _Block:
        self._stop_block(index)
        kind = as_text(fields.get("type")) or "text"
        block = _Block(kind, {**fields, "type": kind}, self.keep_output or kind not in _NEUTRAL)
        self._open[index] = block
        if self.keep_output:
            self._kept.append(block)
        if kind == "tool_use":
            block.call = self.out.calls().open(
                as_text(fields.get("id")), as_text(fields.get("name"))
            )
        elif kind == "thinking":
            self.out.text(ReasoningDelta, as_text(fields.get("thinking")))
            self.out.extra("signature", fields.get("signature"))
        elif kind == "text":
            self.out.text(ContentDelta, as_text(fields.get("text")))
            for citation in as_objects(fields.get("citations")):
                self.out.extra("citation", citation)
        return block

    def _read_delta(self, index: int | None, delta: JsonObject) -> None:
        kind = delta.get("type")
        if kind == "text_delta" or (kind is None and "text" in delta):
            self.out.text(ContentDelta, self._grow(index, "text", delta, "text"))
        elif kind == "thinking_delta":
            self.out.text(ReasoningDelta, self._grow(index, "thinking", delta, "thinking"))
        elif kind == "input_json_delta":
            self._read_input(
                self._block(index, "tool_use"), as_arguments(delta.get("partial_json"))
            )
        elif kind == "signature_delta":
            self.out.extra("signature", self._grow(index, "thinking", delta, "signature"))
        elif kind == "citations_delta":
            self._read_citation(self._block(index, "text"), delta.get("citation"))
        elif (block := self._open.get(index)) and block.kind not in _NEUTRAL:
            _merge(block.fields, delta)
        elif kind:
            self.out.extra(as_text(kind), delta)

    def _block(self, index: int | None, kind: str) -> _Block:
        """The open block, or one of this kind if its start never came."""
        return self._open.get(index) or self._start_block(index, {"type": kind})

    def _grow(self, index: int | None, kind: str, delta: JsonObject, field: str) -> str:
        text = as_text(delta.get(field))
        block = self._block(index, kind)
        if block.keeps_text:
            extend_text(block.fields, field, text)
        return text

    def _read_input(self, block: _Block, text: str) -> None:
        if text:
            block.has_input = True
            if block.keeps_text:
                extend_text(block.fields, "partial_json", text)
            if block.call:
                self.out.calls().add_arguments(block.call, text)

    def _read_citation(self, block: _Block, citation: Any) -> None:
        self.out.extra("citation", citation)
        if block.keeps_text and citation:
            block.fields["citations"] = [*as_objects(block.fields.get("citations")), citation]

    def _stop_block(self, index: int | None, incomplete: bool = False) -> None:
        block = self._open.pop(index, None)
        if block is None:
            return
        fields = block.fields = joined(block.fields)
        if (
            block.has_input
            and (parsed := load_object(as_text(fields.get("partial_json")))) is not None
        ):
            fields["input"] = parsed
            del fields["partial_json"]
        if block.call:
            if not block.has_input and fields.get("input"):
                self.out.calls().add_arguments(block.call, as_arguments(fields["input"]))
            self.out.calls().end(block.call)
        elif block.kind not in _NEUTRAL:
            # A copy if the block is kept, since the user may change what they are handed.
            self.out.extra(block.kind, settled(fields) if self.keep_output else fields)
        if incomplete:
            self.out.extra("incomplete_block", {"type": block.kind, "id": fields.get("id")})
            self._kept = [kept for kept in self._kept if kept is not block]

    def flush(self) -> None:
        for index in list(self._open):
            self._stop_block(index)

    def turn(self) -> list[JsonObject]:
        # A request may hold neither an empty text block nor input that is not an object.
        content = [
            {key: value for key, value in block.fields.items() if key != "partial_json"}
            for block in self._kept
            if block.kind != "text" or block.fields.get("text")
        ]
        return [{"role": "assistant", "content": content}]


def _merge(fields: JsonObject, delta: JsonObject) -> None:
    """Apply a delta of a kind without a neutral event, such as a compaction's."""
    for key, value in delta.items():
        if key == "type":
            continue
        if isinstance(value, str):
            extend_text(fields, key, value)
        elif value is not None:
            fields[key] = value


def _count_tokens(usage: JsonObject) -> Counts:
    cached = count(usage, "cache_read_input_tokens")
    fresh = total(count(usage, "input_tokens"), count(usage, "cache_creation_input_tokens"))
    reasoning = count(usage, "output_tokens_details.thinking_tokens")
    return total(fresh, cached), count(usage, "output_tokens"), cached, reasoning
