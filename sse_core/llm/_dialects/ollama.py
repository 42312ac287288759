"""Ollama's own chat and generate. A whole reply is just its last payload, with all the content."""

from typing import Any

import msgspec

from .._events import ContentDelta, ReasoningDelta, TextDelta
from .._json import REFUSED, JsonObject, as_arguments, as_object, as_objects, as_text, extend_text
from .._sequence.call import Call
from .._sequence.sequence import Sequence
from .._sequence.usage import Counts, count
from .base import Dialect, Outcome, Payload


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

    def __init__(self, out: Sequence) -> None:
        super().__init__(out)
        self._message: JsonObject = {"role": "assistant", "content": ""}
        self._calls: list[tuple[Call, JsonObject]] = []

    def read_token(self, data: str) -> bool:
        """Avoids looking in turn for each other kind of content."""
        try:
            token = _decode_token(data)
        except REFUSED:
            return False
        if token.done or self.keep_output or self.out.state != "content":
            return False
        if token.message.thinking:
            self.out.emit(ReasoningDelta(token.message.thinking))
        if token.message.content:
            self.out.emit(ContentDelta(token.message.content))
        return True

    def read(self, chunk: Chunk, event: str | None) -> Outcome:
        if chunk.done is None and chunk.message is None and chunk.response is None:
            return Outcome.UNKNOWN
        self.out.identify(None, chunk.model)
        self.out.start()
        message = chunk.message or Message(chunk.response, chunk.thinking)
        self._read_text(ReasoningDelta, "thinking", message.thinking)
        self._read_text(ContentDelta, "content", message.content)
        for wire_call in as_objects(message.tool_calls):
            self._read_call(wire_call)
        self.out.extra("images", message.images)
        for kind in ("logprobs", "image", "context"):
            self.out.extra(kind, getattr(chunk, kind))
        if not chunk.done:
            return Outcome.READ
        usage = {name: value for name in _USAGE if (value := getattr(chunk, name)) is not None}
        self.out.usage.add(usage, _count_tokens)
        self.out.finish_choice(chunk.done_reason)
        return Outcome.READ if chunk.error else Outcome.END

    def _read_text(self, kind: TextDelta, field: str, text: str | None) -> None:
        if text:
            self.out.emit(kind(text))
            if self.keep_output:
                extend_text(self._message, field, text)

    def _read_call(self, wire_call: JsonObject) -> None:
        function, calls = as_object(wire_call.get("function")), self.out.calls()
        call = calls.open(as_text(wire_call.get("id")), as_text(function.get("name")))
        calls.add_arguments(call, as_arguments(function.get("arguments")))
        calls.end(call)
        if self.keep_output:
            self._calls.append((call, wire_call))

    def turn(self) -> list[JsonObject]:
        calls = [
            wire | {"function": wire["function"] | {"arguments": call.object_for_turn()}}
            for call, wire in self._calls
            if call.listed
        ]
        return [self._message | {"tool_calls": calls} if calls else self._message]


def _count_tokens(usage: JsonObject) -> Counts:
    return count(usage, "prompt_eval_count"), count(usage, "eval_count"), None, None
