"""Reading Messages events."""

from typing import Any, Literal

import msgspec

from ..._model.items import ContentDelta, Error, PartKind, ReasoningDelta, Usage
from ..._model.json import REFUSED, JsonObject, as_arguments, as_objects, as_text, count, without
from ..._read.dialect import Dialect, Outcome, Payload
from ..._read.parts.blocks import Blocks
from ..._read.parts.draft import Call, Draft
from ..._read.parts.parts import Parts
from ..._read.parts.usage import total
from .turn import REPLAYED, block_of, turn_of

_KINDS: dict[str, PartKind] = {"text": "text", "thinking": "reasoning"}


class Message(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: Any = None
    stop_reason: str | None = None
    usage: JsonObject | None = None
    container: Any = None
    incomplete_content: Any = None
    input_transformations: Any = None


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
    input_transformations: Any = None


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

    def __init__(self, out: Parts) -> None:
        super().__init__(out)
        self._blocks = Blocks(out)
        self._calls: list[Call] = []  # since the last fallback
        self._unsigned: tuple[int | None, Draft] | None = None  # the last thought that stopped so

    def as_stream(self, payload: JsonObject) -> list[JsonObject]:
        if payload.get("type") != "message":
            return [payload]
        at_the_end = ("container", "input_transformations")
        return [
            {"type": "message_start", "message": without(payload, *at_the_end)},
            payload | {"type": "message_delta", "delta": payload},
            {"type": "message_stop"},
        ]

    def read_token(self, data: str) -> bool:
        """Avoids a dict, and five calls on the way from the payload to its event."""
        try:
            token = _decode_token(data)
        except REFUSED:
            return False
        part, delta = self._blocks.open.get(token.index), token.delta
        if part is None:
            return False
        if delta.type == "input_json_delta":
            self._blocks.add_input(token.index, delta.partial_json)
        elif delta.type == "thinking_delta":
            if part.sink and part.kind == "reasoning" and delta.thinking:
                part.sink(ReasoningDelta(delta.thinking))
            else:
                self._blocks.text(token.index, "reasoning", delta.thinking)
        elif part.sink and part.kind == "text" and delta.text:
            part.sink(ContentDelta(delta.text))
        elif self.out.has_content:
            self._blocks.text(token.index, "text", delta.text)
        else:
            return False
        return True

    def read(self, payload: Event, event: str | None) -> Outcome | Error:
        # Proxies drop the event lines (earendil-works/pi#1983), so the payload's type comes first.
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
                return Outcome.MARKER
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
        for block in as_objects(message.incomplete_content):
            kind = as_text(block.get("type")).removeprefix("incomplete_")
            self._start_block(None, block | {"type": kind})
            self._stop_block(None, incomplete=True)
        self.out.extra("container", message.container)
        self.out.extra("input_transformations", message.input_transformations)
        self.out.finish(message.stop_reason)
        return None

    def _read_ending(self, payload: Event) -> None:
        delta = payload.delta or {}
        self.out.usage.add(payload.usage, _count_tokens)
        self.out.finish(as_text(delta.get("stop_reason")))
        for kind in ("stop_sequence", "stop_details", "container"):
            self.out.extra(kind, delta.get(kind))
        self.out.extra("context_management", payload.context_management)
        self.out.extra("input_transformations", payload.input_transformations)

    def _start_block(self, index: int | None, block: JsonObject) -> None:
        kind = as_text(block.get("type")) or "text"
        if kind == "tool_use":
            self._calls.append(self._blocks.start_call(index, block, "id", "name", "toolset_name"))
        elif kind in _KINDS:
            part = self._blocks.start(index, _KINDS[kind])
            part.note(without(block, "type", kind))
            self.out.text(part, as_text(block.get(kind)))
            self.out.extra("signature", block.get("signature"))
            for citation in as_objects(block.get("citations")):
                self.out.extra("citation", citation)
        else:
            self._blocks.start_opaque(index, kind, block | {"type": kind})
        if kind == "fallback":  # another model takes over, and the calls of the first are void
            for call in self._calls:
                self.out.correct(call, "withdrawn")
            self._calls.clear()

    def _read_delta(self, index: int | None, delta: JsonObject, replayed: bool) -> None:
        kind, blocks = delta.get("type"), self._blocks
        if kind == "text_delta" or (kind is None and "text" in delta):
            self._read_text(index, "text", delta.get("text"), replayed)
        elif kind == "thinking_delta":
            self._read_text(index, "reasoning", delta.get("thinking"), replayed)
        elif kind == "input_json_delta":
            blocks.add_input(index, as_arguments(delta.get("partial_json")))
        elif kind == "signature_delta":
            self._read_signature(index, as_text(delta.get("signature")))
        elif kind == "citations_delta":
            if citation := delta.get("citation"):
                blocks.grow(index, "text", {"citations": [citation]})
                self.out.extra("citation", citation)
        elif kind == "compaction_delta" and blocks.is_opaque(index):
            blocks.restate(index, delta)
        elif blocks.is_opaque(index):
            blocks.grow(index, "other", delta)
        elif kind:
            self.out.extra(as_text(kind), delta)

    def _read_text(self, index: int | None, kind: PartKind, text: Any, replayed: bool) -> None:
        if replayed:
            self.out.output.note_content()
            self._blocks.grow(index, kind, {REPLAYED: as_text(text)})
        else:
            self._blocks.text(index, kind, text)

    def _read_signature(self, index: int | None, signature: str) -> None:
        """A gateway can send it only after the stop, if that is when its upstream did."""
        self.out.extra("signature", signature)
        if self._unsigned and self._unsigned[0] == index and index not in self._blocks.open:
            self._unsigned[1].grow({"signature": signature})
            self.out.close(self._unsigned[1])
        else:
            self._blocks.grow(index, "reasoning", {"signature": signature})

    def _stop_block(self, index: int | None, incomplete: bool = False) -> None:
        part = self._blocks.open.get(index)
        if part and part.kind == "reasoning":
            self._unsigned = None if part.native.get("signature") else (index, part)
        if incomplete and part:
            block = part.held[0][1] if part.kind == "other" else block_of(part.as_part())
            self._blocks.stop(index, incomplete)
            self.out.extra("incomplete_block", {"type": block["type"], "id": block.get("id")})
        self._blocks.read_stop(index)

    def flush(self) -> None:
        self._blocks.flush()

    def turn(self, parts: list[Draft]) -> list[JsonObject]:
        return turn_of([part.as_part() for part in parts])


def _count_tokens(usage: JsonObject) -> Usage:
    """Compaction and advisors are billed, but are not in the top-level counts."""
    steps = as_objects(usage.get("iterations"))
    billed = [usage, *(s for s in steps if s.get("type") in ("compaction", "advisor_message"))]
    fresh, outputs, cached, written = (
        total(*(count(step, f"{name}_tokens") for step in billed))
        for name in ("input", "output", "cache_read_input", "cache_creation_input")
    )
    reasoning = count(usage, "output_tokens_details.thinking_tokens")
    inputs = total(fresh, cached, written)
    return Usage(inputs, outputs, cached, reasoning, cache_write_tokens=written)
