"""Reading chat payloads as a stream."""

from typing import Literal

import msgspec

from ..._events import ContentDelta, Error, Extra, ReasoningDelta, StreamEvent
from ..._json import REFUSED, JsonObject
from ..._provider_errors import status_error
from ..._sequence.call import Call
from ..._sequence.fragments import Fragment, Fragments
from ..._sequence.sequence import Sequence
from ..base import Dialect, Outcome
from .content import Choice, Chunk, Content, count_tokens, error_in, usages_in
from .turn import Turn


class TokenFunction(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    arguments: str
    name: Literal[""] | None = None


class TokenCall(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    index: int
    function: TokenFunction
    id: Literal[""] | None = None
    type: str | None = None


class TokenDelta(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """Many servers repeat the role, and send the other fields empty."""

    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    role: str | None = None
    refusal: None = None
    function_call: None = None
    tool_calls: list[TokenCall] | None = None
    reasoning_details: tuple[()] | None = None


class TokenChoice(msgspec.Struct, gc=False):
    delta: TokenDelta
    index: Literal[0] = 0
    finish_reason: None = None
    logprobs: None = None
    usage: None = None
    error: None = None


class Token(msgspec.Struct, gc=False):
    """A `Chunk` with nothing in it but one piece of text, reasoning or arguments, and counts."""

    choices: tuple[TokenChoice]
    usage: dict[str, int | dict[str, int | None] | None] | None = None  # flat, so never too deep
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
            token = _decode_token(data)
        except REFUSED:
            return False
        if not self._content.has_deltas or self.out.state != "content":
            return False
        delta = token.choices[0].delta
        reasoning = delta.reasoning_content or delta.reasoning
        if delta.tool_calls:
            if reasoning or delta.content:
                return False
            self._read_arguments(delta.tool_calls)
        elif not reasoning and delta.content:
            self.out.emit(ContentDelta(delta.content))
        elif reasoning and not delta.content and self._content.has_reasoning_field:
            self.out.emit(ReasoningDelta(reasoning))
        else:
            return False
        if self._turn:
            self._turn.add_delta(msgspec.structs.asdict(delta))
        if token.usage:
            self.out.usage.add(token.usage, count_tokens)
            self.out.budget.check()
        return True

    def _read_arguments(self, pieces: list[TokenCall]) -> None:
        for piece in pieces:
            if piece.function.arguments:
                self._add_fragment(Fragment(piece.index, "", "", piece.function.arguments), 0)
        self.out.budget.check()

    def read(self, chunk: Chunk, event: str | None) -> Outcome | Error:
        self.out.identify(chunk.id, chunk.model)
        for choice in chunk.choices or ():
            self._read_choice(choice, choice.index or 0)
        if chunk.citations or chunk.search_results:
            for extra in self._content.beside_choices(chunk):
                self._emit(extra)
        self.out.extra("moderation", chunk.moderation)
        for usage in usages_in(chunk):
            self.out.usage.add(usage, count_tokens)
        error = error_in(chunk) or status_error(chunk.base_resp)
        return error or (Outcome.READ if chunk.choices else Outcome.UNKNOWN)

    def _read_choice(self, choice: Choice, index: int) -> None:
        out = self.out
        out.open_choice(index)
        delta = self._content.delta_of(choice)
        if self._turn and not index:
            self._turn.add_delta(delta)
        if delta.get("role"):
            out.start()
        named = None
        for found in self._content.in_delta(delta, index):
            if isinstance(found, Fragment):
                call = self._add_fragment(found, index, beside=named)
                named = call if found.name else None
            else:
                self._emit(found)
        out.extra("logprobs", choice.logprobs, index)
        out.usage.add(choice.usage, count_tokens)
        out.finish_choice(choice.finish_reason, index)

    def _add_fragment(self, fragment: Fragment, choice: int, beside: Call | None = None) -> Call:
        if choice not in self._fragments:
            self._fragments[choice] = Fragments(self.out.calls(choice), self.out.budget)
        call = self._fragments[choice].add(fragment, beside)
        if self._turn and not choice:
            self._turn.add_call(call, fragment)
        return call

    def _emit(self, event: StreamEvent) -> None:
        if isinstance(event, Extra):
            self.out.extra(event.kind, event.data, event.choice)
        else:
            self.out.emit(event)

    def turn(self) -> list[JsonObject]:
        return [self._turn.message()] if self._turn else []
