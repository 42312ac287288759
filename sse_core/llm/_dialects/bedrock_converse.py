"""Amazon Bedrock's Converse. An event is named beside its payload, or by the payload's one key."""

from collections.abc import Iterator
from typing import Any

import msgspec

from .._model.items import ContentDelta, ReasoningDelta, Usage
from .._model.json import (
    REFUSED,
    JsonObject,
    as_arguments,
    as_object,
    as_objects,
    as_text,
    count,
    extend_text,
    sent,
)
from .._read.dialect import Dialect, Outcome, Payload
from .._read.parts.blocks import Blocks
from .._read.parts.draft import Call, Draft
from .._read.parts.parts import Parts
from .._read.parts.usage import total

_EVENTS = (
    "contentBlockDelta",
    "contentBlockStart",
    "contentBlockStop",
    "messageStart",
    "messageStop",
    "metadata",
)


class Body(Payload, gc=False):
    contentBlockIndex: int | None = None
    delta: JsonObject | None = None
    start: JsonObject | None = None
    stopReason: str | None = None
    additionalModelResponseFields: Any = None
    usage: JsonObject | None = None
    trace: Any = None


class Event(Body, gc=False):
    contentBlockDelta: Body | None = None
    contentBlockStart: Body | None = None
    contentBlockStop: Body | None = None
    messageStart: Body | None = None
    messageStop: Body | None = None
    metadata: Body | None = None
    guardrail: Any = msgspec.field(default=None, name="amazon-bedrock-guardrailAction")


class TokenReasoning(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    text: str


class TokenDelta(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    text: str = ""
    reasoningContent: TokenReasoning | None = None


class Token(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """A `Body` with nothing in it but a piece of text or reasoning, and padding."""

    contentBlockIndex: int
    delta: TokenDelta
    p: str = ""


_decode_token = msgspec.json.Decoder(Token).decode


class BedrockConverse(Dialect):
    payload_type = Event

    def __init__(self, out: Parts) -> None:
        super().__init__(out)
        self._blocks = Blocks(out, keyed=True)

    def as_stream(self, payload: JsonObject) -> list[JsonObject]:
        if "output" not in payload:
            return [payload]
        content = as_objects(as_object(as_object(payload["output"]).get("message")).get("content"))
        events = (event for block in content for event in _events_of(block))
        return [{"messageStart": {}}, *events, {"messageStop": payload}, {"metadata": payload}]

    def read_token(self, data: str) -> bool:
        """Avoids dicts, and five calls on the way from the payload to its event."""
        try:
            token = _decode_token(data)
        except REFUSED:
            return False
        index, delta = token.contentBlockIndex, token.delta
        if (part := self._blocks.open.get(index)) is None:
            return False
        if delta.reasoningContent is None:
            if part.sink and part.kind == "text" and delta.text:
                part.sink(ContentDelta(delta.text))
            else:
                self._blocks.text(index, "text", delta.text)
        elif delta.text:
            return False
        elif part.sink and part.kind == "reasoning" and (thought := delta.reasoningContent.text):
            part.sink(ReasoningDelta(thought))
        else:
            self._blocks.text(index, "reasoning", delta.reasoningContent.text)
        return True

    def read(self, payload: Event, event: str | None) -> Outcome:
        if payload.delta is not None:
            return self._read_event("contentBlockDelta", payload)
        if event in _EVENTS and getattr(payload, event) is None:
            return self._read_event(event, payload)
        for name in _EVENTS:
            if body := getattr(payload, name):
                if name == "metadata":  # it is restated there, after every chunk that it applied to
                    self.out.extra("guardrailAction", payload.guardrail)
                return self._read_event(name, body)
        return Outcome.UNKNOWN

    def _read_event(self, name: str, body: Body) -> Outcome:
        index = body.contentBlockIndex
        match name:
            case "contentBlockDelta":
                for kind, value in (body.delta or {}).items():
                    self._read_delta(index, kind, value)
            case "contentBlockStart":
                for kind, fields in (body.start or {}).items():
                    self._start_block(index, kind, as_object(fields))
            case "contentBlockStop":
                self._blocks.stop(index)
            case "messageStart":
                self.out.identify(None, None, start=True)
            case "messageStop":
                self.out.extra("additionalModelResponseFields", body.additionalModelResponseFields)
                self.out.finish(body.stopReason)
            case "metadata":
                self.out.usage.add(body.usage, _count_tokens)
                self.out.extra("trace", body.trace)
                if self.out.reasons.neutral[0]:
                    return Outcome.MARKER
        return Outcome.READ

    def _start_block(self, index: int | None, kind: str, fields: JsonObject) -> None:
        if kind == "toolUse" and fields.get("type") != "server_tool_use":
            self._blocks.start_call(index, fields, "toolUseId", "name")
        elif fields:
            self._blocks.start_opaque(index, kind, fields)

    def _read_delta(self, index: int | None, kind: str, value: Any) -> None:
        blocks = self._blocks
        if kind == "text":
            blocks.text(index, "text", value)
        elif kind == "reasoningContent":
            self._read_reasoning(index, as_object(value))
        elif kind == "toolUse":
            blocks.add_input(index, as_arguments(as_object(value).get("input")))
        elif kind == "citation":
            self.out.extra(kind, value)
            if value:
                blocks.grow(index, "text", {"citations": [value]})
        elif blocks.is_opaque(index):
            delta = value if isinstance(value, dict) else {"content": value}
            (_, block), *earlier = blocks.open[index].held
            if "source" in delta and any("source" in piece for piece in (block, *earlier)):
                self._start_block(index, kind, {"format": block.get("format")})  # a further image
            blocks.grow(index, "other", delta)
        else:
            self.out.extra(kind, value)

    def _read_reasoning(self, index: int | None, delta: JsonObject) -> None:
        self._blocks.text(index, "reasoning", delta.get("text"))
        for field in ("signature", "redactedContent"):
            if value := as_text(delta.get(field)):
                self._blocks.grow(index, "reasoning", {field: value})
                self.out.extra(field, value)

    def flush(self) -> None:
        self._blocks.flush()

    def turn(self, parts: list[Draft]) -> list[JsonObject]:
        content: list[JsonObject] = []
        for block in (block for part in parts for block in _blocks_of(part)):
            # Nova has a block for each token.
            if "text" in block and content and "text" in content[-1]:
                extend_text(content[-1], "text", block["text"])
            else:
                content.append(block)
        return [{"role": "assistant", "content": content}] if content else []


def _events_of(block: JsonObject) -> Iterator[JsonObject]:
    """The events that would have brought one block of a whole reply."""
    for kind, value in block.items():
        fields, deltas = as_object(value), []
        if kind == "text":
            deltas = [block]
        elif kind == "reasoningContent":
            deltas = [{kind: fields.get("reasoningText") or fields}]
        elif kind == "citationsContent":
            citations = as_objects(fields.get("citations"))
            deltas = [
                *({"citation": note} for note in citations),
                *as_objects(fields.get("content")),
            ]
        else:
            yield {"contentBlockStart": {"start": {kind: value}}}
        yield from ({"contentBlockDelta": {"delta": delta}} for delta in deltas)
        yield {"contentBlockStop": {}}


def _blocks_of(part: Draft) -> Iterator[JsonObject]:
    native, text = part.native, part.text
    if isinstance(part, Call):
        stated = part.stated or {"toolUseId": part.id, "name": part.name}
        yield {"toolUse": stated | {"input": part.input}}
        return
    if part.kind == "other":
        yield native
        return
    if redacted := native.get("redactedContent"):
        yield {"reasoningContent": {"redactedContent": redacted}}
    thought, text = (text, "") if part.kind == "reasoning" else ("", text)
    if thought or "signature" in native:
        signed = sent(text=thought, signature=native.get("signature"))
        yield {"reasoningContent": {"reasoningText": signed}}
    texts = [{"text": text}] if text else []  # an empty one is refused
    if "citations" in native:
        yield {"citationsContent": sent(content=texts or None, citations=native["citations"])}
    else:
        yield from texts


def _count_tokens(usage: JsonObject) -> Usage:
    cached = count(usage, "cacheReadInputTokens", "cacheReadInputTokenCount")
    written = count(usage, "cacheWriteInputTokens", "cacheWriteInputTokenCount")
    inputs = total(count(usage, "inputTokens"), cached, written)
    return Usage(inputs, count(usage, "outputTokens"), cached, cache_write_tokens=written)
