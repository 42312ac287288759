"""OpenAI's chat completions, and the many servers that speak a variant of it."""

from typing import Any, ClassVar, Literal

import msgspec

from .._builder import EventBuilder, TextDelta
from .._dialect import Counts, Dialect, Payload, count, with_reasoning
from .._events import ContentDelta, Error, ReasoningDelta, RefusalDelta
from .._json import (
    REFUSED,
    JsonObject,
    as_arguments,
    as_objects,
    as_text,
    conform,
    extend_text,
    has_content,
)
from .._provider_errors import provider_error
from .._tool_calls import Call

# A server may mirror its reasoning in several of these, so the first one with text counts.
_REASONING = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_REASONING_LISTS = ("reasoning_details", "thinking_blocks")
_ANY_REASONING = frozenset(_REASONING + _REASONING_LISTS)
_SIGNATURES = ("reasoning_opaque", "thought_signature", "signature", "encrypted_content")
_PART_TEXT = ("text", "thinking", "summary")


class Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: Any = None
    input: Any = None  # a custom tool's free text


class CallFragment(msgspec.Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: Function | None = None
    custom: Function | None = None
    extra_content: Any = None  # carries Gemini's thought signature


class Choice(msgspec.Struct, gc=False):
    index: int | None = None
    # A dict, since every server adds fields of its own here and none of them may be dropped.
    delta: JsonObject | None = None
    finish_reason: str | None = None
    logprobs: Any = None
    error: Any = None
    text: str | None = None
    message: JsonObject | None = None


class Groq(msgspec.Struct, gc=False):
    usage: JsonObject | None = None
    error: Any = None


class Chunk(Payload, gc=False):
    id: str | None = None
    model: str | None = None
    choices: list[Choice] | None = None
    usage: JsonObject | None = None
    x_groq: Groq | None = None
    citations: Any = None
    search_results: Any = None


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
    finish_reasons: ClassVar = {"function_call": "tool_calls"}

    def __init__(self, out: EventBuilder, keep_output: bool) -> None:
        super().__init__(out, keep_output)
        self._turn = _Turn() if keep_output else None
        self._has_deltas = False
        self._token: tuple[str, TextDelta] | None = None  # the field that last brought text
        self._has_reasoning_field = False
        self._finished_in_error = False
        self._sources: JsonObject = {}

    @staticmethod
    def recognises(payload: JsonObject, kind: str) -> bool:
        return (
            "choices" in payload
            or as_text(payload.get("object")).startswith("chat.completion")
            or count(payload, "usage.prompt_tokens", "usage.completion_tokens") is not None
        )

    def read_token(self, data: str) -> bool:
        """Avoids looking in turn for each kind of content that a delta might have."""
        if self._token is None:
            return False
        try:
            delta = _decode_token(data).choices[0].delta
        except REFUSED:
            return False
        field, event = self._token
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

    def read(self, chunk: Chunk, event: str | None) -> bool:
        if not self.out.started:
            self.out.identify(chunk.id, chunk.model)
        error = None
        for choice in chunk.choices or ():
            self._read_choice(choice)
            error = error or choice.error
        if chunk.citations or chunk.search_results:
            self._read_sources(citations=chunk.citations, search_results=chunk.search_results)
        if chunk.x_groq:
            self.add_usage(chunk.x_groq.usage)
            error = error or chunk.x_groq.error
        if chunk.usage:
            self.add_usage(chunk.usage)
        if error and has_content(error):
            self.fail(provider_error(error))
        return bool(chunk.choices)

    def _read_choice(self, choice: Choice) -> None:
        index = choice.index or 0
        if index:
            self.out.open_choice(index)
        if choice.delta:
            self._has_deltas = True
            self._read_delta(choice.delta, index)
        elif choice.text and not self._has_deltas:
            self._read_delta({"content": choice.text}, index)
        elif choice.message and not self._has_deltas:
            # A whole reply in one frame. Beside deltas, `message` only restates them.
            self._read_delta(choice.message, index)
        if choice.logprobs:
            self.out.extra("logprobs", choice.logprobs, index)
        if choice.finish_reason:
            self._finished_in_error |= choice.finish_reason == "error"
            self.finish_choice(choice.finish_reason, index)

    def _read_delta(self, delta: JsonObject, choice: int) -> None:
        if self._turn and not choice:
            self._turn.add_delta(delta)
        if delta.get("role"):
            self.out.start()
        if not delta.keys().isdisjoint(_ANY_REASONING):
            self._read_reasoning(delta, choice)
        content = delta.get("content")
        if type(content) is str:
            self._read_text("content", ContentDelta, content, choice)
        elif content is not None:
            self._read_content(content, choice)
        for key, value in delta.items():
            if value and key != "content":
                self._read_field(key, value, choice)

    def _read_field(self, key: str, value: Any, choice: int) -> None:
        if key == "tool_calls":
            for fragment in as_objects(value):
                self._read_call(conform(CallFragment, fragment), choice)
        elif key == "function_call":
            for function in as_objects(value):
                self._read_call(CallFragment(function=conform(Function, function)), choice)
        elif key == "refusal":
            self.out.text(RefusalDelta, as_text(value), choice)
        elif isinstance(value, (dict, list)) or key in _SIGNATURES:
            # Other plain values are labels, such as a token's id or its channel.
            self.out.extra(key, value, choice)

    def _read_text(self, field: str, event: TextDelta, text: str, choice: int) -> None:
        if text:
            self.out.emit(event(text, choice))
            if self._has_deltas:
                self._token = (field, event)

    def _read_reasoning(self, delta: JsonObject, choice: int) -> None:
        for key in _REASONING:
            if text := _text_in(delta.get(key)):
                self._has_reasoning_field = True
                self._read_text(key, ReasoningDelta, text, choice)
                return
        if not self._has_reasoning_field:
            parts = next(filter(None, map(delta.get, _REASONING_LISTS)), None)
            self.out.text(ReasoningDelta, _text_in(parts), choice)

    def _read_content(self, content: Any, choice: int) -> None:
        out = self.out
        for part in content if isinstance(content, list) else (content,):
            if not isinstance(part, dict):
                out.text(ContentDelta, as_text(part), choice)
                continue
            kind = as_text(part.get("type")) or "text"
            if kind in ("text", "output_text"):
                out.text(ContentDelta, _text_in(part), choice)
            elif kind == "refusal":
                out.text(RefusalDelta, as_text(part.get("refusal")), choice)
            elif kind in ("thinking", "reasoning"):
                out.text(ReasoningDelta, _text_in(part), choice)
                if _is_signed(part):
                    out.extra(kind, part, choice)
            else:
                out.extra(kind, part, choice)

    def _read_call(self, fragment: CallFragment, choice: int) -> None:
        function = fragment.function or fragment.custom or Function()
        arguments = as_arguments(
            function.input if function.arguments is None else function.arguments
        )
        if not (fragment.id or function.name or arguments or fragment.extra_content):
            return
        call = self.out.calls(choice).add_fragment(
            fragment.index, fragment.id or "", function.name or "", arguments
        )
        if fragment.extra_content:
            self.out.extra("extra_content", fragment.extra_content, choice)
        if self._turn and not choice:
            self._turn.add_call(call, fragment, arguments)

    def _read_sources(self, **sources: Any) -> None:
        for kind, value in sources.items():
            if value and value != self._sources.get(kind):  # they are restated on every chunk
                self._sources[kind] = value
                self.out.extra(kind, value)

    def done(self) -> None:
        # Decided only now, since a chunk with the error's message may follow the reason.
        if self._finished_in_error:
            self.fail(Error("provider", 'the provider ended the reply with the reason "error"'))
        else:
            super().done()

    def count_tokens(self, usage: JsonObject) -> Counts:
        inputs = count(usage, "prompt_tokens", "input_tokens")
        outputs = count(usage, "completion_tokens", "output_tokens")
        reasoning = count(usage, "completion_tokens_details.reasoning_tokens", "reasoning_tokens")
        cached = count(
            usage,
            "prompt_tokens_details.cached_tokens",
            "prompt_cache_hit_tokens",
            "cache_read_input_tokens",
            "cached_tokens",
        )
        outputs = with_reasoning(inputs, outputs, reasoning, count(usage, "total_tokens"))
        return inputs, outputs, cached, reasoning

    def output(self) -> list[JsonObject]:
        return [self._turn.message()] if self._turn else []


def _text_in(value: Any) -> str:
    """The text of a field or a part, which may itself be a list of parts."""
    if isinstance(value, list):
        return "".join(map(_text_in, value))
    if isinstance(value, dict):
        return next(filter(None, (_text_in(value.get(key)) for key in _PART_TEXT)), "")
    return as_text(value)


def _is_signed(part: JsonObject) -> bool:
    inner = (item for key in _PART_TEXT for item in as_objects(part.get(key)))
    return bool(part.get("signature") or part.get("data")) or any(map(_is_signed, inner))


class _Turn:
    """The assistant message, with each field that a server wants back under its own name."""

    def __init__(self) -> None:
        self._fields: JsonObject = {}
        self._parts: list[JsonObject] = []
        self._calls: dict[Call, JsonObject] = {}
        self._legacy_call = False

    def add_delta(self, delta: JsonObject) -> None:
        content = delta.get("content")
        for part in content if isinstance(content, list) else (content,):
            if isinstance(part, dict):
                _merge_part(self._parts, part)
            elif text := as_text(part):
                _merge_part(self._parts, {"type": "text", "text": text})
        for key, value in delta.items():
            if value:
                self._add_field(key, value)

    def _add_field(self, key: str, value: Any) -> None:
        if key in (*_REASONING, *_SIGNATURES, "refusal"):
            extend_text(self._fields, key, _text_in(value))
        elif key in (*_REASONING_LISTS, "images"):
            for part in as_objects(value):
                _merge_part(self._fields.setdefault(key, []), part)
        elif key == "extra_content":
            self._fields[key] = value
        elif key == "audio" and isinstance(value, dict) and value.get("id"):
            self._fields[key] = {"id": value["id"]}  # a request refers to audio by its id alone
        elif key == "function_call" and has_content(value):
            self._legacy_call = True

    def add_call(self, call: Call, fragment: CallFragment, arguments: str) -> None:
        kind = "custom" if fragment.custom and not fragment.function else "function"
        kept = self._calls.setdefault(call, {"type": kind, kind: {}})
        kind = kept["type"]
        if arguments:
            extend_text(kept[kind], "input" if kind == "custom" else "arguments", arguments)
        if fragment.extra_content:
            kept["extra_content"] = fragment.extra_content

    def message(self) -> JsonObject:
        calls = []
        for call in sorted((call for call in self._calls if call.name), key=lambda c: c.index or 0):
            kept = self._calls[call]
            kind = kept["type"]
            # llama.cpp, for one, refuses a request in which "arguments" is empty.
            none = {"input": ""} if kind == "custom" else {"arguments": "{}"}
            kept[kind] = {"name": call.name, **none, **kept[kind]}
            calls.append({"id": call.id, **kept} if call.id else kept)
        message = {"role": "assistant", "content": self._content(bool(calls)), **self._fields}
        if self._legacy_call and len(calls) == 1 and "id" not in calls[0]:
            message["function_call"] = calls[0].get("function")
        elif calls:
            message["tool_calls"] = calls
        return message

    def _content(self, has_calls: bool) -> Any:
        match self._parts:
            case []:
                return None if has_calls or "refusal" in self._fields else ""
            case [{"type": "text", "text": text}]:
                return text
        return self._parts


def _merge_part(parts: list[JsonObject], part: JsonObject) -> None:
    """Add a streamed part to a list, joining it to the last one if it continues that."""
    if not parts or not _continues(parts[-1], part):
        parts.append({})
    merged = parts[-1]
    for key, value in part.items():
        if key in _PART_TEXT and isinstance(value, str):
            extend_text(merged, key, value)
        elif key in _PART_TEXT and isinstance(value, list):
            if type(merged.get(key)) is not list:
                merged[key] = []
            for inner in as_objects(value):
                _merge_part(merged[key], inner)
        elif key not in merged or (value and key not in _PART_TEXT):
            merged[key] = value


def _continues(last: JsonObject, part: JsonObject) -> bool:
    if any(key in last and key in part and last[key] != part[key] for key in ("type", "index")):
        return False
    if last.get("id") and part.get("id") and last["id"] != part["id"]:
        return False
    if last.get("signature") and part.get("signature") != last["signature"] and _text_in(part):
        return False  # a signature seals the text before it
    if last.get("signature") and part.get("signature") not in (None, "", last["signature"]):
        return False
    return "data" not in part and any(key in part for key in (*_PART_TEXT, "signature"))
