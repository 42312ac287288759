"""Reading Messages events."""

from typing import Any, Literal

import msgspec

from ..._events import ContentDelta, Error, ReasoningDelta, TextDelta
from ..._json import (
    REFUSED,
    JsonObject,
    as_arguments,
    as_objects,
    as_text,
)
from ..._sequence.sequence import Sequence
from ..._sequence.usage import Counts, count, total
from ..base import Dialect, Outcome, Payload
from ..blocks import Block, Blocks
from .turn import message_of

# The blocks that have neutral events. Any other is handed over whole, as an Extra.
_NEUTRAL = ("text", "thinking", "tool_use")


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
    replayed: bool | None = None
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
    replayed: None = None
    error: None = None


_decode_token = msgspec.json.Decoder(Token).decode


class Anthropic(Dialect):
    payload_type = Event

    def __init__(self, out: Sequence) -> None:
        super().__init__(out)
        self._blocks = Blocks(out)
        self._first_standing = 0  # the calls before it were withdrawn by a fallback

    def as_stream(self, payload: JsonObject) -> list[JsonObject]:
        if payload.get("type") != "message":
            return [payload]
        return [
            {"type": "message_start", "message": payload | {"container": None}},
            payload | {"type": "message_delta", "delta": payload},
            {"type": "message_stop"},
        ]

    def read_token(self, data: str) -> bool:
        """Avoids a dict, and five calls on the way from the payload to its event."""
        try:
            token = _decode_token(data)
        except REFUSED:
            return False
        block, delta = self._blocks.open.get(token.index), token.delta
        if block is None:
            return False
        if delta.type == "input_json_delta":
            self._blocks.add_input(token.index, delta.partial_json)
            self.out.budget.check()
        elif block.opaque or self.keep_output:
            return False
        elif delta.type == "text_delta":
            self.out.text(ContentDelta, delta.text)
        else:
            self.out.text(ReasoningDelta, delta.thinking)
        return True

    def read(self, payload: Event, event: str | None) -> Outcome | Error:
        # Proxies drop the event lines, so the payload's own type comes first.
        match payload.type or event:
            case "content_block_delta":
                self._read_delta(payload.index, payload.delta or {}, bool(payload.replayed))
            case "content_block_start":
                self._start_block(payload.index, payload.content_block or {})
            case "content_block_stop":
                self._stop_block(payload.index, bool(payload.incomplete))
            case "message_start":
                return self._start_message(payload.message or Message()) or Outcome.READ
            case "message_delta":
                self._read_ending(payload)
            case "message_stop":
                self.out.usage.add(payload.usage, _count_tokens)
                return Outcome.END
            case other if other != "ping":
                return Outcome.UNKNOWN
        return Outcome.READ

    def _start_message(self, message: Message) -> Error | None:
        if error := self.out.begin(message.id, message.model):
            return error
        self.out.usage.add(message.usage, _count_tokens)
        # A call made from running code arrives whole, inside this event.
        for block in as_objects(message.content):
            self._start_block(None, block)
            self._stop_block(None)
        self.out.extra("container", message.container)
        self.out.finish_choice(message.stop_reason)
        return None

    def _read_ending(self, payload: Event) -> None:
        delta = payload.delta or {}
        self.out.usage.add(payload.usage, _count_tokens)
        self.out.finish_choice(as_text(delta.get("stop_reason")))
        for kind in ("stop_sequence", "stop_details", "container"):
            self.out.extra(kind, delta.get(kind))
        self.out.extra("context_management", payload.context_management)

    def _start_block(self, index: int | None, fields: JsonObject) -> None:
        kind = as_text(fields.get("type")) or "text"
        block = Block(kind, {**fields, "type": kind}, opaque=kind not in _NEUTRAL)
        if kind == "tool_use":
            self._blocks.start_call(index, block, *map(fields.get, ("id", "name", "toolset_name")))
            return
        self._blocks.start(index, block)
        if kind == "thinking":
            self.out.text(ReasoningDelta, as_text(fields.get("thinking")))
            self.out.extra("signature", fields.get("signature"))
        elif kind == "text":
            self.out.text(ContentDelta, as_text(fields.get("text")))
            for citation in as_objects(fields.get("citations")):
                self.out.extra("citation", citation)
        elif kind == "fallback":
            self._withdraw_calls()

    def _withdraw_calls(self) -> None:
        """Another model takes over, and the calls of the one that declined are void."""
        calls = self.out.calls()
        for call in calls.all[self._first_standing :]:
            calls.withdraw(call)
        self._first_standing = len(calls.all)

    def _read_delta(self, index: int | None, delta: JsonObject, replayed: bool) -> None:
        kind = delta.get("type")
        if kind == "text_delta" or (kind is None and "text" in delta):
            self._show(ContentDelta, self._grow(index, "text", delta, "text"), replayed)
        elif kind == "thinking_delta":
            self._show(ReasoningDelta, self._grow(index, "thinking", delta, "thinking"), replayed)
        elif kind == "input_json_delta":
            self._blocks.add_input(index, as_arguments(delta.get("partial_json")))
        elif kind == "signature_delta":
            self.out.extra("signature", self._grow(index, "thinking", delta, "signature"))
        elif kind == "citations_delta":
            self._blocks.note(self._blocks.find(index, "text"), "citation", delta.get("citation"))
        elif (block := self._blocks.open.get(index)) and block.opaque:
            self._blocks.merge(block, delta)
        elif kind:
            self.out.extra(as_text(kind), delta)

    def _show(self, kind: TextDelta, text: str, replayed: bool) -> None:
        if replayed:  # the reply that this one resumes has shown it, so it is only for the turn
            self.out.note_content()
        else:
            self.out.text(kind, text)

    def _grow(self, index: int | None, kind: str, delta: JsonObject, field: str) -> str:
        return self._blocks.grow(self._blocks.find(index, kind), field, delta.get(field))

    def _stop_block(self, index: int | None, incomplete: bool = False) -> None:
        block = self._blocks.stop(index, incomplete)
        if block and incomplete:
            self.out.extra("incomplete_block", {"type": block.kind, "id": block.fields.get("id")})

    def flush(self) -> None:
        self._blocks.flush()

    def turn(self) -> list[JsonObject]:
        return [message_of(self._blocks.for_turn())]


def _count_tokens(usage: JsonObject) -> Counts:
    cached = count(usage, "cache_read_input_tokens")
    fresh = total(count(usage, "input_tokens"), count(usage, "cache_creation_input_tokens"))
    reasoning = count(usage, "output_tokens_details.thinking_tokens")
    return total(fresh, cached), count(usage, "output_tokens"), cached, reasoning
