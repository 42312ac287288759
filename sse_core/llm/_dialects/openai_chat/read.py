"""Reading chat payloads as a stream."""

from typing import Literal

import msgspec

from ..._events import ContentDelta, Error, Extra, ReasoningDelta, StreamEvent
from ..._json import REFUSED, JsonObject
from ..._provider_errors import status_error
from ..._sequence.fragments import Fragment, Fragments
from ..._sequence.sequence import Sequence
from ..base import Dialect, Outcome
from .content import Choice, Chunk, Content, count_tokens, error_in, usages_in
from .turn import Turn


class TokenDelta(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """Many servers repeat the role, and send the other fields empty."""

    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    role: str | None = None
    refusal: None = None
    function_call: None = None
    tool_calls: tuple[()] | None = None
    reasoning_details: tuple[()] | None = None


class TokenChoice(msgspec.Struct, gc=False):
    delta: TokenDelta
    index: Literal[0] = 0
    finish_reason: None = None
    logprobs: None = None
    usage: None = None
    error: None = None


class Token(msgspec.Struct, gc=False):
    """A `Chunk` with nothing in it but one piece of text or reasoning."""

    choices: tuple[TokenChoice]
    usage: None = None
    error: None = None
    x_groq: None = None
    citations: None = None
    search_results: None = None
    moderation: None = None
    base_resp: None = None


_decode_token = msgspec.json.Decoder(Token).decode


class OpenAiChat(Dialect):
    payload_type = Chunk

    def __init__(self, out: Sequence) -> None:
        super().__init__(out)
        self._content = Content()
        self._turn = Turn() if self.keep_output else None
        self._fragments: dict[int, Fragments] = {}

    def read_token(self, data: str) -> bool:
        """Avoids looking in turn for each kind of content that a delta might have."""
        try:
            delta = _decode_token(data).choices[0].delta
        except REFUSED:
            return False
        if reasoning := delta.reasoning_content or delta.reasoning:
            if delta.content or not self._content.has_reasoning_field:
                return False
            event: StreamEvent = ReasoningDelta(reasoning)
        elif delta.content:
            event = ContentDelta(delta.content)
        else:
            return False
        if not self._content.has_deltas or self.out.state != "content":
            return False
        self.out.emit(event)
        if self._turn:
            self._turn.add_delta(msgspec.structs.asdict(delta))
        return True

    def read(self, chunk: Chunk, event: str | None) -> Outcome | Error:
        self.out.identify(chunk.id, chunk.model)
        for choice in chunk.choices or ():
            self._read_choice(choice, choice.index or 0)
        for extra in self._content.beside_choices(chunk):
            self._emit(extra)
        self.out.extra("moderation", chunk.moderation)
        for usage in usages_in(chunk):
            self.out.usage.add(usage, count_tokens)
        error = error_in(chunk) or status_error(chunk.base_resp)
        return error or (Outcome.READ if chunk.choices else Outcome.UNKNOWN)

    def _read_choice(self, choice: Choice, index: int) -> None:
        out, turn = self.out, None if index else self._turn
        out.open_choice(index)
        delta = self._content.delta_of(choice)
        if turn:
            turn.add_delta(delta)
        if delta.get("role"):
            out.start()
        named = None
        for found in self._content.in_delta(delta, index):
            if isinstance(found, Fragment):
                call = self._fragments_of(index).add(found, beside=named)
                named = call if found.name else None
                if turn:
                    turn.add_call(call, found)
            else:
                self._emit(found)
        out.extra("logprobs", choice.logprobs, index)
        out.usage.add(choice.usage, count_tokens)
        out.finish_choice(choice.finish_reason, index)

    def _fragments_of(self, choice: int) -> Fragments:
        if choice not in self._fragments:
            self._fragments[choice] = Fragments(self.out.calls(choice), self.out.budget)
        return self._fragments[choice]

    def _emit(self, event: StreamEvent) -> None:
        if isinstance(event, Extra):
            self.out.extra(event.kind, event.data, event.choice)
        else:
            self.out.emit(event)

    def turn(self) -> list[JsonObject]:
        return [self._turn.message()] if self._turn else []
