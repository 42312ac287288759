"""Reading chat payloads as a stream."""

from typing import Annotated, Literal

import msgspec

from ..._model.items import (
    KINDS,
    ContentDelta,
    Error,
    Extra,
    ReasoningDelta,
    RefusalDelta,
    StreamEvent,
)
from ..._model.json import REFUSED, JsonObject
from ..._read.dialect import Dialect, Outcome
from ..._read.parts.draft import Call, Draft
from ..._read.parts.fragments import Fragment
from ..._read.parts.parts import Parts
from ..._read.provider_errors import status_error
from .content import REASONING_LISTS, ChatContent, Choice, Chunk, count_tokens, error_in, usages_in
from .natives import add_thoughts, attach, attach_signature, places_of_thought, thought_in
from .turn import LEGACY, turn_of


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
    tool_calls: Annotated[list[TokenCall], msgspec.Meta(max_length=16)] | None = None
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
    always_has_reason = False

    def __init__(self, out: Parts) -> None:
        super().__init__(out)
        self._content = ChatContent()
        self._has_empty_thought = self._has_named_thought = False  # in reasoning_content
        self._is_streaming = False  # deltas have brought content, so a token can say nothing new
        self._text: Draft | None = None  # where the shortcut's last token of each kind went
        self._thought: Draft | None = None

    def read_token(self, data: str) -> bool:
        """Avoids looking in turn for each kind of content that a delta might have."""
        try:
            token = _decode_token(data)
        except REFUSED:
            return False
        if not self._is_streaming:
            return False
        delta = token.choices[0].delta
        reasoning = delta.reasoning_content or delta.reasoning
        if delta.tool_calls:
            if reasoning or delta.content:
                return False
            for piece in delta.tool_calls:
                if piece.function.arguments:
                    self.out.fragment(Fragment(piece.index, "", "", piece.function.arguments))
        elif not reasoning and delta.content:
            if (run := self._text) and run.sink:
                run.sink(ContentDelta(delta.content))
            else:
                self.out.text(run := self.out.run("text"), delta.content)
                self._text = run
        elif reasoning and not delta.content and self._content.has_reasoning_field:
            if (run := self._thought) and run.sink:
                run.sink(ReasoningDelta(reasoning))
            else:
                self._thought = self._thought_in(msgspec.structs.asdict(delta), 0)
                self.out.text(self._thought, reasoning)
        else:
            return False
        if delta.reasoning_content == "":
            self._has_empty_thought = True
        if token.usage:
            self.out.usage.add(token.usage, count_tokens)
        return True

    def read(self, chunk: Chunk, event: str | None) -> Outcome | Error:
        self.out.identify(chunk.id, chunk.model)
        for choice in chunk.choices or ():
            self._read_choice(choice, choice.index or 0)
        if chunk.citations or chunk.search_results:
            for extra in self._content.beside_choices(chunk):
                self._say(extra)
        self.out.extra("moderation", chunk.moderation)
        for usage in usages_in(chunk):
            self.out.usage.add(usage, count_tokens)
        self._is_streaming = self._content.has_deltas and self.out.output.state == "content"
        self._text = self._thought = None
        error = error_in(chunk) or status_error(chunk.base_resp)
        return error or (Outcome.READ if chunk.choices else Outcome.UNKNOWN)

    def _read_choice(self, choice: Choice, index: int) -> None:
        out, delta = self.out, self._content.delta_of(choice)
        if not index:
            self._has_empty_thought |= delta.get("reasoning_content") == ""
            self._has_named_thought |= bool(delta.get("reasoning_content"))
        if delta.get("role"):
            out.identify(None, None, start=True)
        found = list(self._content.in_delta(delta, index))
        if field := next(filter(delta.get, REASONING_LISTS), None):
            thought = found.pop(0) if found and type(found[0]) is ReasoningDelta else None
            text = getattr(thought, "text", "")
            add_thoughts(out, delta, field, text, index)
        named = None
        for piece in found:
            if isinstance(piece, Fragment):
                call = out.fragment(piece, index, beside=named)
                named = call if piece.name else None
                if piece.name and delta.get(LEGACY):
                    call.note({LEGACY: True})
            elif isinstance(piece, ReasoningDelta):
                out.text(self._thought_in(delta, index), piece.text)
            else:
                self._say(piece)
        attach_signature(out, delta.get("extra_content"), index)
        out.extra("logprobs", choice.logprobs, index)
        out.usage.add(choice.usage, count_tokens)
        out.finish(choice.finish_reason, index)

    def _say(self, event: StreamEvent) -> None:
        match event:
            case Extra(kind, data, choice):
                self.out.extra(kind, data, choice)
                attach(self.out, kind, data, choice)
            case ContentDelta(text, choice) | RefusalDelta(text, choice):
                self.out.text(self.out.run(KINDS[type(event)], choice), text)

    def _thought_in(self, delta: JsonObject, choice: int) -> Draft:
        self._has_named_thought |= not choice and bool(delta.get("reasoning_content"))
        return thought_in(self.out, places_of_thought(delta), choice)

    def flush(self) -> None:
        # DeepSeek refuses the next request without its reasoning_content, even an empty one
        # (craft-ai-agents/craft-agents-oss#703).
        if self._has_empty_thought and not self._has_named_thought and self.out.has_content:
            self.out.add_late_thought({"reasoning_content": ""})

    def turn(self, parts: list[Draft]) -> list[JsonObject]:
        in_order = sorted(parts, key=lambda part: part.index if isinstance(part, Call) else -1)
        return turn_of([part.as_part() for part in in_order])
