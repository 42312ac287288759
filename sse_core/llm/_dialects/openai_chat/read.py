"""Reading chat payloads as a stream."""

from typing import Literal

import msgspec

from ..._events import Error
from ..._json import REFUSED, JsonObject, as_text
from ..._sequence.sequence import Sequence
from ..._sequence.usage import count
from ..base import Dialect, Outcome
from .content import Choice, Chunk, Content, Fragment, count_tokens, error_in, usages_in
from .turn import Turn

_REASONS = {"function_call": "tool_calls"}


class TokenChoice(msgspec.Struct, gc=False):
    delta: dict[str, str | None]
    index: Literal[0] = 0
    finish_reason: None = None
    logprobs: None = None
    error: None = None


class Token(msgspec.Struct, gc=False):
    """A `Chunk` with nothing in it but one delta of plain strings."""

    choices: tuple[TokenChoice]
    usage: None = None
    error: None = None
    x_groq: None = None
    citations: None = None
    search_results: None = None


_decode_token = msgspec.json.Decoder(Token).decode


class OpenAiChat(Dialect):
    payload_type = Chunk

    def __init__(self, out: Sequence, keep_output: bool) -> None:
        super().__init__(out, keep_output)
        self._content = Content()
        self._turn = Turn() if keep_output else None

    @staticmethod
    def recognises(payload: JsonObject, kind: str) -> bool:
        return (
            "choices" in payload
            or as_text(payload.get("object")).startswith("chat.completion")
            or count(payload, "usage.prompt_tokens", "usage.completion_tokens") is not None
        )

    def read_token(self, data: str) -> bool:
        """Avoids looking in turn for each kind of content that a delta might have."""
        if (last := self._content.token) is None:
            return False
        try:
            delta = _decode_token(data).choices[0].delta
        except REFUSED:
            return False
        field, event = last
        text = delta.pop(field, None)
        if delta:  # many servers repeat the role, and send the other fields empty
            delta["role"] = None
            if any(delta.values()):
                return False
        if not text:
            return False
        self.out.emit(event(text))
        if self._turn:
            self._turn.add_delta({field: text})
        return True

    def read(self, chunk: Chunk, event: str | None) -> Outcome | Error:
        self.out.identify(chunk.id, chunk.model)
        for choice in chunk.choices or ():
            self._read_choice(choice, choice.index or 0)
        for extra in self._content.beside_choices(chunk):
            self.out.emit(extra)
        for usage in usages_in(chunk):
            self.out.usage.add(usage, count_tokens)
        return error_in(chunk) or (Outcome.READ if chunk.choices else Outcome.UNKNOWN)

    def _read_choice(self, choice: Choice, index: int) -> None:
        out, turn = self.out, None if index else self._turn
        out.open_choice(index)
        delta = self._content.delta_of(choice)
        if turn:
            turn.add_delta(delta)
        if delta.get("role"):
            out.start()
        for found in self._content.in_delta(delta, index):
            if isinstance(found, Fragment):
                call = out.calls(index).add_fragment(*found[:4])
                if turn:
                    turn.add_call(call, found)
            else:
                out.emit(found)
        out.extra("logprobs", choice.logprobs, index)
        out.finish_choice(choice.finish_reason, _REASONS, index)
        if choice.finish_reason == "error":
            out.fail_at_end(
                Error("provider", 'the provider ended the reply with the reason "error"')
            )

    def turn(self) -> list[JsonObject]:
        return [self._turn.message()] if self._turn else []
