"""Cohere's chat, version 2. Content blocks and calls are numbered apart."""

from typing import Any

import msgspec

from .._model.items import Error, Usage
from .._model.json import (
    JsonObject,
    as_arguments,
    as_object,
    as_objects,
    as_text,
    count,
    has_content,
    sent,
)
from .._read.dialect import Dialect, Outcome, Payload
from .._read.parts.blocks import Blocks
from .._read.parts.draft import Call, Draft
from .._read.parts.parts import Parts
from .._read.provider_errors import provider_error
from .anthropic.turn import TEXT_FIELDS
from .openai_chat.turn import wire_call


class Message(msgspec.Struct, gc=False):
    content: Any = None
    tool_plan: str | None = None
    tool_calls: Any = None
    citations: Any = None


class Delta(msgspec.Struct, gc=False):
    message: Message | None = None
    finish_reason: str | None = None
    usage: JsonObject | None = None
    error: Any = None


class Event(Payload, gc=False):
    type: str | None = None
    id: str | None = None
    index: int | None = None
    delta: Delta | None = None
    logprobs: Any = None


class Cohere(Dialect):
    payload_type = Event

    def __init__(self, out: Parts) -> None:
        super().__init__(out)
        self._blocks = Blocks(out)
        self._content: tuple[str, int | None] = ("content", None)  # the latest block

    def read(self, payload: Event, event: str | None) -> Outcome | Error:
        delta = payload.delta or Delta()
        message, index = delta.message or Message(), payload.index
        match payload.type or event:
            case "content-delta" | "content-start":
                self._read_content(("content", index), as_object(message.content))
                self.out.extra("logprobs", payload.logprobs)
            case "content-end":
                self._blocks.stop(("content", index))
            case "tool-plan-delta":
                self.out.text(plan := self.out.run("reasoning"), message.tool_plan or "")
                plan.stated = {"type": "tool_plan"}
            case "tool-call-start" | "tool-call-delta":
                for call in as_objects(message.tool_calls):
                    self._read_call(index, call, (payload.type or event) == "tool-call-start")
            case "tool-call-end":
                if index is not None and not self._blocks.has_seen(index):
                    self._blocks.start_orphan(index)
                self._blocks.stop(index)
            case "citation-start":
                self._read_citations(as_objects(message.citations))
            case "message-start":
                return self.out.begin(payload.id, None) or Outcome.READ
            case "message-end":
                return self._read_ending(delta)
            case _:
                return Outcome.UNKNOWN
        return Outcome.READ

    def _read_content(self, index: tuple[str, int | None], content: JsonObject) -> None:
        self._content = index
        for kind in ("reasoning", "text"):
            if text := content.get(TEXT_FIELDS[kind]):
                self._blocks.text(index, kind, text)
        if content.get("type") not in (None, "text", "thinking"):
            self.out.extra("content", content)

    def _read_call(self, index: int | None, call: JsonObject, starts: bool) -> None:
        function = as_object(call.get("function"))
        if starts:
            block = {"id": call.get("id"), "name": function.get("name")}
            self._blocks.start_call(index, block, "id", "name")
        elif isinstance(known := self._blocks.open.get(index), Call) and not known.id:
            self.out.name(known, as_text(call.get("id")), "")
        self._blocks.add_input(index, as_arguments(function.get("arguments")))

    def _read_citations(self, citations: list[JsonObject]) -> None:
        for citation in citations:
            self.out.extra("citation", citation)
            self._blocks.grow(self._content, "text", {"citations": [citation]})

    def _read_ending(self, delta: Delta) -> Outcome | Error:
        self.out.usage.add(delta.usage, _count_tokens)
        self.out.finish(delta.finish_reason)
        if has_content(delta.error):
            return Error("provider", provider_error(delta.error).message, delta.finish_reason)
        return Outcome.MARKER

    def flush(self) -> None:
        self._blocks.flush()

    def turn(self, parts: list[Draft]) -> list[JsonObject]:
        texts = [(TEXT_FIELDS[p.kind], p.text) for p in parts if p.pieces and not p.stated]
        message = sent(
            role="assistant",
            tool_plan="".join(p.text for p in parts if p.pieces and p.stated) or None,
            citations=[note for p in parts for note in p.native.get("citations", ())] or None,
            content=[{"type": field, field: text} for field, text in texts] or None,
            tool_calls=[wire_call(p.as_call(), p.native) for p in parts if isinstance(p, Call)]
            or None,
        )
        return [message]


def _count_tokens(usage: JsonObject) -> Usage:
    """Not `billed_units`, which leave out the tokens of Cohere's own template."""
    inputs, outputs = count(usage, "tokens.input_tokens"), count(usage, "tokens.output_tokens")
    return Usage(
        inputs, outputs, count(usage, "cached_tokens"), count(usage, "tokens.reasoning_tokens")
    )
