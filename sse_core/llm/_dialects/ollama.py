"""Ollama's own chat and generate. A whole reply is just its last payload, with all the content."""

from typing import Any

import msgspec

from .._model.items import ContentDelta, PartKind, ReasoningDelta, Usage
from .._model.json import (
    REFUSED,
    JsonObject,
    as_arguments,
    as_object,
    as_objects,
    as_text,
    count,
    sent,
)
from .._read.dialect import Dialect, Outcome, Payload
from .._read.parts.draft import Call, Draft


class Message(msgspec.Struct, gc=False):
    content: str | None = None
    thinking: str | None = None
    tool_calls: Any = None
    images: Any = None


class Chunk(Payload, gc=False):
    model: str | None = None
    message: Message | None = None
    response: str | None = None
    thinking: str | None = None
    logprobs: Any = None
    image: Any = None
    context: Any = None
    done: bool | None = None
    done_reason: str | None = None
    prompt_eval_count: Any = None
    eval_count: Any = None
    total_duration: Any = None
    load_duration: Any = None
    prompt_eval_duration: Any = None
    eval_duration: Any = None


class TokenMessage(msgspec.Struct, gc=False):
    content: str = ""
    thinking: str = ""
    tool_calls: None = None
    images: None = None


class Token(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """A chat `Chunk` with nothing in it but text or thinking."""

    message: TokenMessage
    done: bool
    model: str = ""
    created_at: str = ""


_decode_token = msgspec.json.Decoder(Token).decode
_USAGE = [name for name in Chunk.__struct_fields__ if name.endswith(("_count", "_duration"))]


class Ollama(Dialect):
    payload_type = Chunk
    _run: Draft | None = None  # where the last text went

    def read_token(self, data: str) -> bool:
        """Avoids looking in turn for each other kind of content."""
        try:
            token = _decode_token(data)
        except REFUSED:
            return False
        run, message = self._run, token.message
        if token.done or not run:
            return False
        if run.sink and run.kind == "text" and message.content and not message.thinking:
            run.sink(ContentDelta(message.content))
        elif run.sink and run.kind == "reasoning" and message.thinking and not message.content:
            run.sink(ReasoningDelta(message.thinking))
        else:
            self._read_text("reasoning", message.thinking)
            self._read_text("text", message.content)
        return True

    def read(self, chunk: Chunk, event: str | None) -> Outcome:
        # Some servers leave out `done` beside the reason (ollama/ollama-vscode#61).
        done = bool(chunk.done_reason) if chunk.done is None else chunk.done
        if chunk.done is None and not done and chunk.message is None and chunk.response is None:
            return Outcome.UNKNOWN
        self.out.identify(None, chunk.model, start=True)
        message = chunk.message or Message(chunk.response, chunk.thinking)
        self._read_text("reasoning", message.thinking)
        self._read_text("text", message.content)
        for wire_call in as_objects(message.tool_calls):
            self._read_call(wire_call)
        self.out.extra("images", message.images)
        for kind in ("logprobs", "image", "context"):
            self.out.extra(kind, getattr(chunk, kind))
        if media := sent(images=message.images or None, image=chunk.image or None):
            self.out.add_part("other", media)
        if not done:
            return Outcome.READ
        usage = {name: value for name in _USAGE if (value := getattr(chunk, name)) is not None}
        self.out.usage.add(usage, _count_tokens)
        self.out.finish(chunk.done_reason)
        return Outcome.READ if chunk.error else Outcome.MARKER

    def _read_text(self, kind: PartKind, text: str | None) -> None:
        if text:
            self._run = self.out.run(kind)
            self.out.text(self._run, text)

    def _read_call(self, wire_call: JsonObject) -> None:
        function, call = as_object(wire_call.get("function")), self.out.open_call()
        call.stated = wire_call
        self.out.name(call, as_text(wire_call.get("id")), as_text(function.get("name")))
        self.out.arguments(call, as_arguments(function.get("arguments")))
        self.out.close(call)

    def turn(self, parts: list[Draft]) -> list[JsonObject]:
        text, thinking = (
            "".join(p.text for p in parts if p.kind == k) for k in ("text", "reasoning")
        )
        calls = [_wire_call(part) for part in parts if isinstance(part, Call)]
        return [
            sent(
                role="assistant", content=text, thinking=thinking or None, tool_calls=calls or None
            )
        ]


def _wire_call(call: Call) -> JsonObject:
    stated: JsonObject = call.stated or {"id": call.id, "function": {"name": call.name}}
    return stated | {"function": stated["function"] | {"arguments": call.input}}


def _count_tokens(usage: JsonObject) -> Usage:
    return Usage(count(usage, "prompt_eval_count"), count(usage, "eval_count"))
