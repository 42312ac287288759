"""Amazon Bedrock's Converse. An event is named beside its payload, or by the payload's one key."""

from collections.abc import Iterator
from typing import Any

import msgspec

from .._events import ContentDelta, ReasoningDelta
from .._json import REFUSED, JsonObject, as_arguments, as_object, as_objects, extend_text
from .._sequence.sequence import Sequence
from .._sequence.usage import Counts, count, total
from .base import Dialect, Outcome, Payload
from .blocks import Block, Blocks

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

    def __init__(self, out: Sequence) -> None:
        super().__init__(out)
        self._blocks = Blocks(out)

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
        block, delta = self._blocks.open.get(token.contentBlockIndex), token.delta
        if block is None or block.opaque or self.keep_output:
            return False
        if delta.reasoningContent is None:
            self.out.text(ContentDelta, delta.text)
        elif not delta.text:
            self.out.text(ReasoningDelta, delta.reasoningContent.text)
        else:
            return False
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
                self.out.start()
            case "messageStop":
                self.out.extra("additionalModelResponseFields", body.additionalModelResponseFields)
                self.out.finish_choice(body.stopReason)
            case "metadata":
                self.out.usage.add(body.usage, _count_tokens)
                self.out.extra("trace", body.trace)
                if self.out.all_choices_finished:
                    return Outcome.END
        return Outcome.READ

    def _start_block(self, index: int | None, kind: str, fields: JsonObject) -> None:
        if kind == "toolUse" and fields.get("type") != "server_tool_use":
            block = Block(kind, fields)
            self._blocks.start_call(index, block, fields.get("toolUseId"), fields.get("name"))
        elif fields:
            self._blocks.start(index, Block(kind, fields, opaque=True))

    def _read_delta(self, index: int | None, kind: str, value: Any) -> None:
        blocks = self._blocks
        if kind == "text":
            self.out.text(ContentDelta, blocks.grow(blocks.find(index, kind), "text", value))
        elif kind == "reasoningContent":
            self._read_reasoning(blocks.find(index, kind), as_object(value))
        elif kind == "toolUse":
            blocks.add_input(index, as_arguments(as_object(value).get("input")))
        elif kind == "citation":
            blocks.note(blocks.find(index, "text"), "citation", value)
        elif (block := blocks.open.get(index)) and block.opaque:
            delta = value if isinstance(value, dict) else {"content": value}
            if "source" in delta and "source" in block.fields:  # a further piece of an image
                self._start_block(index, kind, {"format": block.fields.get("format")})
            blocks.merge(blocks.open[index], delta)
        else:
            self.out.extra(kind, value)

    def _read_reasoning(self, block: Block, delta: JsonObject) -> None:
        self.out.text(ReasoningDelta, self._blocks.grow(block, "reasoning", delta.get("text")))
        for field in ("signature", "redactedContent"):
            if field in delta:
                self.out.extra(field, self._blocks.grow(block, field, delta[field]))

    def flush(self) -> None:
        self._blocks.flush()

    def turn(self) -> list[JsonObject]:
        content: list[JsonObject] = []
        for block in self._blocks.for_turn():
            for item in _content_of(block):
                # Nova has a block for each token.
                if "text" in item and content and "text" in content[-1]:
                    extend_text(content[-1], "text", item["text"])
                else:
                    content.append(item)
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


def _content_of(block: Block) -> Iterator[JsonObject]:
    fields = block.fields
    if block.call or block.opaque:
        yield {block.kind: fields}
        return
    if redacted := fields.get("redactedContent"):
        yield {"reasoningContent": {"redactedContent": redacted}}
    if fields.get("reasoning") or fields.get("signature"):
        signed = {"signature": fields["signature"]} if fields.get("signature") else {}
        yield {"reasoningContent": {"reasoningText": {"text": fields["reasoning"], **signed}}}
    texts = [{"text": fields["text"]}] if fields.get("text") else []  # an empty one is refused
    if block.notes:
        content = {"content": texts} if texts else {}
        yield {"citationsContent": content | {"citations": block.notes}}
    else:
        yield from texts


def _count_tokens(usage: JsonObject) -> Counts:
    cached = count(usage, "cacheReadInputTokens", "cacheReadInputTokenCount")
    written = count(usage, "cacheWriteInputTokens", "cacheWriteInputTokenCount")
    inputs = total(count(usage, "inputTokens"), cached, written)
    return inputs, count(usage, "outputTokens"), cached, None
