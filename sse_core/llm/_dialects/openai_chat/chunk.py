"""One chat payload, read without the stream around it, and so without the rules of the parts."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from ..._model.budget import Budget
from ..._model.items import Done, Error, StreamEvent, StreamStart, ToolCallDelta, ToolCallStart
from ..._model.json import DONE_MARKER, JsonObject, clean_copy, conform, load_object
from ..._model.surrogates import may_hold_surrogates
from ..._read.parts.fragments import Fragment
from ..._read.parts.usage import UsageLedger
from ..._read.provider_errors import find_stated_error
from . import content as chat


def parse_chat_chunk(data: str | bytes) -> list[StreamEvent]:
    """Return the events in one chat-completions payload: the data of one SSE message.

    Keeps no state. A role gives `StreamStart`, a finish reason or `[DONE]` gives `Done`, tool
    calls keep the wire's index, and an empty or invalid payload gives `[]`. To read a whole
    stream, use `LlmDecoder`, whose rules need the payloads before and after.
    """
    text = data if isinstance(data, str) else str(data, "utf-8", "replace")
    if text.strip() == DONE_MARKER:
        return [Done()]
    payload = load_object(text) or {}
    if may_hold_surrogates(text):
        payload = clean_copy(payload)  # no other chunk will bring a missing half
    chunk, calls = conform(chat.Chunk, payload), Counter[int]()
    events = list(_content(chunk, calls))
    if ending := _error(chunk, payload) or _finish(chunk, calls):
        ledger = UsageLedger(Budget())
        for usage in chat.usages_in(chunk):
            ledger.add(usage, chat.count_tokens)
        events.append(replace(ending, usage=ledger.so_far()))
    return events


def _content(chunk: chat.Chunk, calls: Counter[int]) -> Iterator[StreamEvent]:
    """Counts the calls of each choice in `calls`."""
    content, started = chat.ChatContent(), False
    for choice in chunk.choices or ():
        index, delta = choice.index or 0, content.delta_of(choice)
        if delta.get("role") and not started:
            yield StreamStart(chunk.id or None, chunk.model or None)
        started = started or bool(delta.get("role") or choice.finish_reason)
        for found in content.in_delta(delta, index):
            yield from _call(found, index, calls) if isinstance(found, Fragment) else [found]
        yield from chat.extra("logprobs", choice.logprobs, index)
    yield from content.beside_choices(chunk)


def _call(fragment: Fragment, choice: int, calls: Counter[int]) -> Iterator[StreamEvent]:
    calls[choice] += bool(fragment.name)
    index = max(calls[choice] - 1, 0) if fragment.key is None else fragment.key
    if fragment.name:
        yield ToolCallStart(index, fragment.id or None, fragment.name, choice)
    if fragment.arguments:
        yield ToolCallDelta(index, fragment.arguments, choice)


def _error(chunk: chat.Chunk, payload: JsonObject) -> Error | None:
    may_be_error = not chunk.choices or payload.get("error")
    return chat.error_in(chunk) or (find_stated_error(payload) if may_be_error else None)


def _finish(chunk: chat.Chunk, calls: Counter[int]) -> Done | Error | None:
    words: dict[int, str | None] = {}
    for choice in chunk.choices or ():
        words[choice.index or 0] = choice.finish_reason or words.get(choice.index or 0)
    if "error" in words.values():
        return Error("provider", 'the provider ended the reply with the reason "error"')
    if not any(words.values()):
        return None
    reasons = {
        index: "tool_calls"
        if word == "function_call" or (word == "stop" and calls[index])
        else word
        for index, word in words.items()
    }
    return Done(reasons.pop(0, None), words.get(0), other_finish_reasons=reasons or None)
