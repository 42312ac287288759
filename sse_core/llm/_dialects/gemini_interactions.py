"""Gemini's Interactions: numbered steps that start, grow by deltas, and stop."""

from typing import Any

import msgspec

from .._events import ContentDelta, Error, ReasoningDelta
from .._json import JsonObject, as_arguments, as_object, as_objects, as_text, has_content
from .._provider_errors import provider_error
from .._sequence.finish import is_failure
from .._sequence.sequence import Sequence
from .._sequence.usage import Counts, count, total
from .base import Dialect, Outcome, Payload
from .blocks import Block, Blocks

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
    metadata: Metadata | None = None
    usage: JsonObject | None = None


class GeminiInteractions(Dialect):
    payload_type = Event

    def __init__(self, out: Sequence) -> None:
        super().__init__(out)
        self._steps = Blocks(out, input_field="arguments")

    def as_stream(self, payload: JsonObject) -> list[JsonObject]:
        if payload.get("object") != "interaction":
            return [payload]
        return [{"event_type": "interaction.completed", "interaction": payload}]

    def read(self, payload: Event, event: str | None) -> Outcome | Error:
        interaction = payload.interaction or Interaction(status=payload.status)
        metadata = payload.metadata or Metadata()
        for usage in (metadata.usage, metadata.total_usage, payload.usage, interaction.usage):
            self.out.usage.add(usage, _count_tokens)
        match payload.event_type or event:
            case "step.delta":
                self._read_delta(payload.index, payload.delta or {})
            case "step.start":
                step = payload.step or {}
                self._start_step(payload.index, step)
                if step.get("type") == "model_output" and has_content(step.get("error")):
                    return provider_error(step["error"])
            case "step.stop":
                self._steps.stop(payload.index)
            case "interaction.created":
                return self.out.begin(interaction.id, interaction.model) or Outcome.READ
            case "interaction.completed":
                return self._read_ending(interaction)
            case "interaction.status_update" if is_failure(payload.status or ""):
                self.out.finish_choice(payload.status)
            case _:
                return Outcome.UNKNOWN
        return Outcome.READ

    def _read_ending(self, interaction: Interaction) -> Outcome | Error:
        self.out.identify(interaction.id, interaction.model)
        if not self.out.has_content:
            for step in as_objects(interaction.steps):
                self._start_step(None, step)
        status = interaction.status
        if status in _UNFINISHED:
            return Outcome.READ
        if is_failure(status or "") and has_content(interaction.errors):
            return provider_error(interaction.errors)
        self.out.extra("continuation_token", interaction.continuation_token)
        self.out.finish_choice(status, neutral="length" if status in _CUT_SHORT else None)
        return Outcome.END

    def _start_step(self, index: int | None, step: JsonObject) -> None:
        kind = as_text(step.get("type")) or "model_output"
        if kind == "function_call":
            self._steps.start_call(index, Block(kind, step), step.get("id"), step.get("name"))
            self.out.extra("signature", step.get("signature"))
        elif kind in ("model_output", "thought", "user_input"):
            self._steps.stop(index)  # the step begins with its first content
            for content in as_objects(step.get("content")) if kind == "model_output" else ():
                self._read_content(index, "model_output", content)
            for content in as_objects(step.get("summary")):
                self._read_content(index, "thought", content)
            self._read_signature(index, step.get("signature"))
        else:
            self._steps.start(index, Block(kind, step, opaque=True))

    def _read_delta(self, index: int | None, delta: JsonObject) -> None:
        kind, step = delta.get("type"), self._steps.open.get(index)
        if kind == "arguments_delta":
            self._steps.add_input(index, as_arguments(delta.get("arguments")))
        elif step and step.opaque:
            self._steps.merge(step, delta)
        elif kind == "thought_summary":
            self._read_content(index, "thought", as_object(delta.get("content")))
        elif kind == "thought_signature":
            self._read_signature(index, delta.get("signature"))
        else:
            self._read_content(index, "model_output", delta)

    def _read_content(self, index: int | None, kind: str, content: JsonObject) -> None:
        step = self._steps.find(index, kind)
        if "text" in content:
            event = ReasoningDelta if kind == "thought" else ContentDelta
            self.out.text(event, self._steps.grow(step, "text", content["text"]))
        elif "annotations" not in content:
            self._steps.note(step, as_text(content.get("type")) or "content", content)
        for annotation in as_objects(content.get("annotations")):
            self._steps.note(step, "annotation", annotation)

    def _read_signature(self, index: int | None, signature: Any) -> None:
        if signature:
            step = self._steps.find(index, "thought")
            self.out.extra("signature", self._steps.grow(step, "signature", signature))
            if step.kind == "thought":  # a step holds one signature, and a thought may have several
                self._steps.stop(index)

    def flush(self) -> None:
        self._steps.flush()

    def turn(self) -> list[JsonObject]:
        return [_step_of(block) for block in self._steps.for_turn()]


def _step_of(block: Block) -> JsonObject:
    if block.call or block.opaque:
        return block.fields
    step = {key: value for key, value in block.fields.items() if key != "text"}
    media = [note for note in block.notes if note.get("type") in _MEDIA]
    annotations = [note for note in block.notes if note.get("type") not in _MEDIA]
    text = {"type": "text", "text": block.fields.get("text")}
    texts = [text | {"annotations": annotations} if annotations else text] if text["text"] else []
    if content := texts + media:
        step["summary" if block.kind == "thought" else "content"] = content
    return step


def _count_tokens(usage: JsonObject) -> Counts:
    thoughts = count(usage, "total_thought_tokens")
    inputs = total(count(usage, "total_input_tokens"), count(usage, "total_tool_use_tokens"))
    outputs = total(count(usage, "total_output_tokens"), thoughts)
    return inputs, outputs, count(usage, "total_cached_tokens"), thoughts
