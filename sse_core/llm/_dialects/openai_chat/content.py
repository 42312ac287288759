"""The content of a chat payload, which needs no rule of the stream around it."""

import copy
from collections.abc import Iterator
from typing import Any

import msgspec

from ..._model.items import (
    ContentDelta,
    Error,
    Extra,
    ReasoningDelta,
    RefusalDelta,
    StreamEvent,
    TextDelta,
    Usage,
)
from ..._model.json import (
    JsonObject,
    as_arguments,
    as_objects,
    as_text,
    conform,
    count,
    extend_text,
    has_content,
)
from ..._read.dialect import Payload
from ..._read.parts.fragments import Fragment
from ..._read.parts.usage import with_reasoning
from ..._read.provider_errors import provider_error

# A server may mirror its reasoning in several of these (MoonshotAI/kimi-code#3928), so the first
# one with text counts.
REASONING = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
REASONING_LISTS = ("reasoning_details", "thinking_blocks")
_ANY_REASONING = frozenset(REASONING + REASONING_LISTS)
SIGNATURES = ("reasoning_opaque", "thought_signature", "signature", "encrypted_content")
TEXT_PARTS = ("text", "output_text")
PART_TEXT = ("text", "thinking", "summary")


class Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: Any = None
    input: Any = None  # a custom tool's free text


class WireCall(msgspec.Struct, gc=False):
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
    usage: JsonObject | None = None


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
    moderation: Any = None
    base_resp: Any = None


class ChatContent:
    """Finds each piece of content once, though servers restate it in several fields."""

    def __init__(self) -> None:
        self.has_deltas = False
        self.has_reasoning_field = False
        self._sources: JsonObject = {}

    def delta_of(self, choice: Choice) -> JsonObject:
        if choice.delta:
            self.has_deltas = True
            return choice.delta
        if self.has_deltas:  # beside deltas, `text` and `message` only restate them
            return {}
        return {"content": choice.text} if choice.text else choice.message or {}

    def in_delta(self, delta: JsonObject, choice: int) -> Iterator[StreamEvent | Fragment]:
        if not delta.keys().isdisjoint(_ANY_REASONING):
            yield from self._reasoning(delta, choice)
        content = delta.get("content")
        if type(content) is str:
            yield from _text(ContentDelta, content, choice)
        elif content is not None:
            for part in content if isinstance(content, list) else (content,):
                yield from _in_part(part, choice)
        for key, value in delta.items():
            if value and key != "content":
                yield from _in_field(key, value, choice)

    def beside_choices(self, chunk: Chunk) -> Iterator[Extra]:
        for kind in ("citations", "search_results"):
            value = getattr(chunk, kind)
            if value and value != self._sources.get(kind):  # they are restated on every chunk
                self._sources[kind] = copy.deepcopy(value)
                yield from extra(kind, value, 0)

    def _reasoning(self, delta: JsonObject, choice: int) -> list[StreamEvent]:
        for key in REASONING:
            if text := text_in(delta.get(key)):
                self.has_reasoning_field = True
                return _text(ReasoningDelta, text, choice)
        if self.has_reasoning_field:
            return []
        parts = next(filter(None, map(delta.get, REASONING_LISTS)), None)
        return _text(ReasoningDelta, text_in(parts), choice)


def _in_part(part: Any, choice: int) -> list[StreamEvent]:
    if not isinstance(part, dict):
        return _text(ContentDelta, as_text(part), choice)
    kind = as_text(part.get("type")) or "text"
    if kind in TEXT_PARTS:
        return _text(ContentDelta, text_in(part), choice)
    if kind == "refusal":
        return _text(RefusalDelta, as_text(part.get("refusal")), choice)
    if kind in ("thinking", "reasoning"):
        signed = extra(kind, part, choice) if is_signed(part) else []
        return [*_text(ReasoningDelta, text_in(part), choice), *signed]
    return [*extra(kind, part, choice)]


def _in_field(key: str, value: Any, choice: int) -> Iterator[StreamEvent | Fragment]:
    if key == "tool_calls":
        for call in as_objects(value):
            yield from _in_call(conform(WireCall, call), choice)
    elif key == "function_call":
        for function in as_objects(value):
            yield from _in_call(WireCall(function=conform(Function, function)), choice)
    elif key == "refusal":
        yield from _text(RefusalDelta, as_text(value), choice)
    elif isinstance(value, (dict, list)) or key in SIGNATURES:
        # Other plain values are labels, such as a token's id or its channel.
        yield from extra(key, value, choice)


def _in_call(call: WireCall, choice: int) -> Iterator[StreamEvent | Fragment]:
    function = call.function or call.custom or Function()
    name, custom = function.name or "", bool(call.custom and not call.function)
    arguments = as_arguments(function.input if function.arguments is None else function.arguments)
    if call.id or name or arguments or call.extra_content:
        yield Fragment(call.index, call.id or "", name, arguments, custom, call.extra_content)
        yield from extra("extra_content", call.extra_content, choice)


def _text(kind: TextDelta, text: str, choice: int) -> list[StreamEvent]:
    return [kind(text, choice)] if text else []


def extra(kind: str, data: Any, choice: int) -> list[Extra]:
    return [Extra(kind, data, choice)] if has_content(data) else []


def text_in(value: Any) -> str:
    """The text of a field or a part, which may itself be a list of parts."""
    if isinstance(value, list):
        return "".join(map(text_in, value))
    if isinstance(value, dict):
        return next(filter(None, (text_in(value.get(key)) for key in PART_TEXT)), "")
    return as_text(value)


def merge_part(parts: list[JsonObject], part: JsonObject) -> None:
    """Add a streamed part to a list, joining it to the last one if it continues that."""
    if not parts or not continues(parts[-1], part):
        parts.append({})
    merged = parts[-1]
    for key, value in part.items():
        if key in PART_TEXT and isinstance(value, str):
            extend_text(merged, key, value)
        elif key in PART_TEXT and isinstance(value, list):
            if type(merged.get(key)) is not list:
                merged[key] = []
            for inner in as_objects(value):
                merge_part(merged[key], inner)
        elif key not in merged or (value and key not in PART_TEXT):
            merged[key] = value


def continues(last: JsonObject, part: JsonObject) -> bool:
    if any(key in last and key in part and last[key] != part[key] for key in ("type", "index")):
        return False
    if last.get("id") and part.get("id") and last["id"] != part["id"]:
        return False
    if last.get("signature") and part.get("signature") != last["signature"] and text_in(part):
        return False  # a signature seals the text before it
    if last.get("signature") and part.get("signature") not in (None, "", last["signature"]):
        return False
    return "data" not in part and any(key in part for key in (*PART_TEXT, "signature"))


def is_signed(part: JsonObject) -> bool:
    inner = (item for key in PART_TEXT for item in as_objects(part.get(key)))
    return bool(part.get("signature") or part.get("data")) or any(map(is_signed, inner))


def error_in(chunk: Chunk) -> Error | None:
    errors = [choice.error for choice in chunk.choices or ()]
    error = next(filter(None, errors), chunk.x_groq and chunk.x_groq.error)
    return provider_error(error) if has_content(error) else None


def usages_in(chunk: Chunk) -> list[JsonObject | None]:
    return [chunk.x_groq.usage if chunk.x_groq else None, chunk.usage]


def count_tokens(usage: JsonObject) -> Usage:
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
    written = count(
        usage,
        "prompt_tokens_details.cache_write_tokens",
        "prompt_tokens_details.cache_creation_input_tokens",
        "prompt_tokens_details.cache_creation_tokens",
        "cache_creation_input_tokens",
    )
    return Usage(inputs, outputs, cached, reasoning, cache_write_tokens=written)
