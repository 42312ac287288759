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
    extend_text,
    joined,
    load_object,
    settled,
)
from ..._sequence.budget import RECORD, size_of
from ..._sequence.sequence import Sequence
from ..._sequence.usage import Counts, count, total
from ..base import Dialect, Outcome, Payload
from .turn import Block, message_of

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
        self._open: dict[int | None, Block] = {}
        self._stopped: dict[int | None, Block] = {}  # those that take input, which may come late
        self._kept: list[Block] = []
        self._first_standing = 0  # the calls before it were withdrawn by a fallback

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
            self._read_input(token.index, delta.partial_json)
            self.out.budget.check()
        elif block.keeps_text:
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

    def _start_block(self, index: int | None, fields: JsonObject) -> Block:
        self._stop_block(index)
        self._stopped.pop(index, None)
        kind = as_text(fields.get("type")) or "text"
        keeps_text = kind not in _NEUTRAL or (self.keep_output and kind != "tool_use")
        block = self._open[index] = Block(kind, {**fields, "type": kind}, keeps_text)
        self._charge(block, RECORD + size_of(fields))
        if self.keep_output:
            self._kept.append(block)
        if kind == "tool_use":
            id, name, toolset = (as_text(fields.get(key)) for key in ("id", "name", "toolset_name"))
            block.call = self.out.calls().open(id, name, toolset)
        elif kind == "thinking":
            self.out.text(ReasoningDelta, as_text(fields.get("thinking")))
            self.out.extra("signature", fields.get("signature"))
        elif kind == "text":
            self.out.text(ContentDelta, as_text(fields.get("text")))
            for citation in as_objects(fields.get("citations")):
                self.out.extra("citation", citation)
        elif kind == "fallback":
            self._withdraw_calls()
        return block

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
            self._read_input(index, as_arguments(delta.get("partial_json")))
        elif kind == "signature_delta":
            self.out.extra("signature", self._grow(index, "thinking", delta, "signature"))
        elif kind == "citations_delta":
            self._read_citation(self._block(index, "text"), delta.get("citation"))
        elif (block := self._open.get(index)) and block.kind not in _NEUTRAL:
            self._charge(block, size_of(delta))
            _merge(block.fields, delta)
        elif kind:
            self.out.extra(as_text(kind), delta)

    def _show(self, kind: TextDelta, text: str, replayed: bool) -> None:
        if replayed:  # the reply that this one resumes has shown it, so it is only for the turn
            self.out.note_content()
        else:
            self.out.text(kind, text)

    def _block(self, index: int | None, kind: str) -> Block:
        """The open block, or one of this kind if its start never came."""
        return self._open.get(index) or self._start_block(index, {"type": kind})

    def _grow(self, index: int | None, kind: str, delta: JsonObject, field: str) -> str:
        text = as_text(delta.get(field))
        self._keep_text(self._block(index, kind), field, text)
        return text

    def _keep_text(self, block: Block, field: str, text: str) -> None:
        if block.kind not in _NEUTRAL:
            self._charge(block, size_of(text))
        if block.keeps_text:
            extend_text(block.fields, field, text)

    def _read_input(self, index: int | None, text: str) -> None:
        if not text:
            return
        block = self._open.get(index) or self._stopped.get(index)
        if block and block.call:
            block.has_input = True
            self.out.calls().add_arguments(block.call, text)
        elif block and index in self._open and block.kind not in _NEUTRAL:
            self._keep_text(block, "partial_json", text)
        elif index in self._stopped:  # a server's own tool, which has been handed over
            self.out.extra("input_json_delta", {"index": index, "partial_json": text})
        elif call := self.out.calls().only_open():
            self.out.calls().add_arguments(call, text)
        else:
            self._start_block(index, {"type": "tool_use"})
            self._read_input(index, text)

    def _read_citation(self, block: Block, citation: Any) -> None:
        self.out.extra("citation", citation)
        if self.keep_output and citation:
            block.citations.append(citation)

    def _stop_block(self, index: int | None, incomplete: bool = False) -> None:
        block = self._open.pop(index, None)
        if block is None:
            return
        fields = block.fields = joined(block.fields)
        block.incomplete = incomplete
        if call := block.call:
            calls = self.out.calls()
            if not block.has_input and fields.get("input"):
                calls.add_arguments(call, as_arguments(fields["input"]))
            (calls.withdraw if incomplete else calls.end)(call)
        elif block.kind not in _NEUTRAL:
            if (parsed := load_object(as_text(fields.get("partial_json")))) is not None:
                fields["input"] = settled(parsed)
                del fields["partial_json"]
            self.out.extra(block.kind, fields)
        if incomplete:
            self.out.extra("incomplete_block", {"type": block.kind, "id": fields.get("id")})
        self._charge(block, -block.cost)
        if block.kind.endswith("tool_use"):
            self.out.budget.spend(0 if call else RECORD)
            self._stopped[index] = Block("tool_use", {}, False, call)

    def _charge(self, block: Block, size: int) -> None:
        block.cost += size
        self.out.budget.spend(size)

    def flush(self) -> None:
        for index in list(self._open):
            self._stop_block(index)

    def turn(self) -> list[JsonObject]:
        return [message_of(self._kept)]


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
