"""Gemini's Interactions: numbered steps that start, grow by deltas, and stop."""

from typing import Any

import msgspec

from .._model.finish import is_failure
from .._model.items import Error, PartKind, Usage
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
from .._read.parts.usage import total
from .._read.provider_errors import provider_error

_MEDIA = ("image", "audio", "video", "document")
_UNFINISHED = ("in_progress", "queued")
_CUT_SHORT = ("incomplete", "budget_exceeded", "requires_continuation")


class Interaction(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    usage: JsonObject | None = None
    steps: Any = None
    errors: Any = None
    continuation_token: Any = None


class Metadata(msgspec.Struct, gc=False):
    usage: JsonObject | None = None
    total_usage: JsonObject | None = None


class Event(Payload, gc=False):
    event_type: str | None = None
    index: int | None = None
    step: JsonObject | None = None
    delta: JsonObject | None = None
    interaction: Interaction | None = None
    status: str | None = None
    continuation_token: Any = None
    metadata: Metadata | None = None
    usage: JsonObject | None = None


class GeminiInteractions(Dialect):
    payload_type = Event

    def __init__(self, out: Parts) -> None:
        super().__init__(out)
        self._steps = Blocks(out, input_field="arguments")
        self._echo: tuple[int | None, ...] = ()  # the index of a step that repeats the user
        self._may_go_on = False  # in a further request, from a continuation token

    def as_stream(self, payload: JsonObject) -> list[JsonObject]:
        if payload.get("object") != "interaction":
            return [payload]
        return [{"event_type": "interaction.completed", "interaction": payload}]

    def read(self, payload: Event, event: str | None) -> Outcome | Error:
        interaction = payload.interaction or Interaction(status=payload.status)
        metadata = payload.metadata or Metadata()
        kind = payload.event_type or event
        if kind == "interaction.created" and self._may_go_on:
            self._go_on(interaction)
            kind = "interaction.continued"
        elif kind != "interaction.created":
            self._may_go_on |= bool(payload.continuation_token or interaction.continuation_token)
        for usage in (metadata.usage, metadata.total_usage, payload.usage, interaction.usage):
            self.out.usage.add(usage, _count_tokens)
        match kind:
            case "step.delta":
                self._read_delta(payload.index, payload.delta or {})
            case "step.start":
                return self._start_step(payload.index, payload.step or {}) or Outcome.READ
            case "step.stop":
                self._steps.read_stop(payload.index)
            case "interaction.created":
                return self.out.begin(interaction.id, interaction.model) or Outcome.READ
            case "interaction.completed":
                return self._read_ending(interaction)
            case "interaction.status_update":
                self.out.extra("continuation_token", payload.continuation_token)
                if not is_failure(payload.status or ""):
                    return Outcome.UNKNOWN
                self.out.finish(payload.status)
            case _:
                return Outcome.UNKNOWN
        return Outcome.READ

    def _read_ending(self, interaction: Interaction) -> Outcome | Error:
        self.out.identify(interaction.id, interaction.model)
        if not self.out.has_content:
            for step in as_objects(interaction.steps):
                if error := self._start_step(None, step):
                    return error
        status = interaction.status
        if status in _UNFINISHED:
            return Outcome.READ
        if is_failure(status or "") and has_content(interaction.errors):
            return provider_error(interaction.errors)
        self.out.extra("continuation_token", interaction.continuation_token)
        self.out.finish(status, neutral="length" if status in _CUT_SHORT else None)
        return Outcome.READ if status == "requires_continuation" else Outcome.MARKER

    def _go_on(self, interaction: Interaction) -> None:
        """google-genai asks for the rest by itself, and gives the replies as one stream."""
        self._may_go_on = False
        self.out.usage.next_request()
        self.out.reasons.neutral[0] = self.out.reasons.word = None
        self.out.extra("continuation", {"interaction_id": interaction.id})

    def _start_step(self, index: int | None, step: JsonObject) -> Error | None:
        kind = as_text(step.get("type")) or "model_output"
        self._echo = (index,) if kind == "user_input" else ()
        self._steps.note_start(index)
        if kind == "function_call":
            self._steps.start_call(index, step, "id", "name")
            self.out.extra("signature", step.get("signature"))
        elif kind in ("model_output", "thought", "user_input"):
            self._steps.stop(index)  # the step begins with its first content
            for content in as_objects(step.get("content")) if kind == "model_output" else ():
                self._read_content(index, "text", content)
            for content in as_objects(step.get("summary")):
                self._read_content(index, "reasoning", content)
            self._read_signature(index, step.get("signature"))
        else:
            self._steps.start_opaque(index, kind, step)
        failed = kind == "model_output" and has_content(step.get("error"))
        return provider_error(step["error"]) if failed else None

    def _read_delta(self, index: int | None, delta: JsonObject) -> None:
        kind = delta.get("type")
        if index in self._echo:
            self.out.extra("user_input", delta)
        elif kind == "arguments_delta":
            self._steps.add_input(index, as_arguments(delta.get("arguments")))
        elif self._steps.is_opaque(index):
            self._steps.grow(index, "other", delta)
        elif kind == "thought_summary":
            self._read_content(index, "reasoning", as_object(delta.get("content")))
        elif kind == "thought_signature":
            self._read_signature(index, delta.get("signature"))
        else:
            self._read_content(index, "text", delta)

    def _read_content(self, index: int | None, kind: PartKind, content: JsonObject) -> None:
        step = self._steps.find(index, kind)
        if content.get("text") is not None:
            self._steps.text(index, kind, content["text"])
        elif "annotations" not in content or content.get("type") in _MEDIA:
            self.out.extra(as_text(content.get("type")) or "content", content)
            if content.get("type") in _MEDIA:
                self.out.add_part("other", content)
                if self.out.keep_output:
                    step.stated.setdefault("media", []).append(content)
        for annotation in as_objects(content.get("annotations")):
            self.out.extra("annotation", annotation)
            self._steps.grow(index, kind, {"annotations": [annotation]})

    def _read_signature(self, index: int | None, signature: Any) -> None:
        if signature:
            self._steps.grow(index, "reasoning", {"signature": as_text(signature)})
            self.out.extra("signature", as_text(signature))
            # A step holds one signature, and a thought may have several.
            if self._steps.open[index].kind == "reasoning":
                self._steps.stop(index)

    def flush(self) -> None:
        self._steps.flush()

    def turn(self, parts: list[Draft]) -> list[JsonObject]:
        steps = [_step_of(part) for part in parts if not (part.loose and part.kind == "other")]
        return [step for step in steps if len(step) > 1 or not self.out.has_markup]


def _step_of(part: Draft) -> JsonObject:
    if isinstance(part, Call):
        stated = part.stated or {"type": "function_call", "id": part.id, "name": part.name}
        return stated | part.native | {"arguments": part.input}
    if part.kind == "other":
        return part.native
    kind, field = (
        ("thought", "summary") if part.kind == "reasoning" else ("model_output", "content")
    )
    text = sent(type="text", text=part.text, annotations=part.native.get("annotations"))
    content = ([text] if text["text"] else []) + part.stated.get("media", [])
    return sent(type=kind, signature=part.native.get("signature"), **{field: content or None})


def _count_tokens(usage: JsonObject) -> Usage:
    thoughts = count(usage, "total_thought_tokens")
    inputs = total(count(usage, "total_input_tokens"), count(usage, "total_tool_use_tokens"))
    outputs = total(count(usage, "total_output_tokens"), thoughts)
    return Usage(inputs, outputs, count(usage, "total_cached_tokens"), thoughts)
