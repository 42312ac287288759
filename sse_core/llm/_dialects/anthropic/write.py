"""Writing Messages events: one block at a time."""

from ..._events import Error, ReasoningDelta, TextDelta, Usage
from ..._json import JsonObject, sent
from ..._parts.usage import count
from ..._writing.base import (
    Closing,
    Reason,
    Writer,
    part_of,
    status_of,
    typed_frame,
    word_among,
)
from ..._writing.call import OutgoingCall

_WORDS = {
    "stop": ("end_turn", "stop_sequence", "pause_turn"),
    "length": ("max_tokens", "model_context_window_exceeded"),
    "tool_calls": ("tool_use", "pause_turn"),
    "content_filter": ("refusal",),
}
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class AnthropicWriter(Writer):
    calls = "in turn"
    id_prefix = "msg_"
    has_free_input = False

    def __init__(self) -> None:
        self._started = False
        self._index = -1
        self._open: str | None = None  # the type of the block that is open

    def start(self, id: str, model: str) -> bytes:
        self._started = True
        message = {
            **{"id": id, "type": "message", "role": "assistant", "model": model, "content": []},
            **{"stop_reason": None, "stop_sequence": None, "usage": _usage(Usage())},
        }
        return typed_frame("message_start", message=message)

    def text(self, kind: TextDelta, text: str) -> bytes:
        name = "thinking" if kind is ReasoningDelta else "text"
        opening = b""
        if self._open != name:
            unsigned = {"signature": ""} if name == "thinking" else {}
            opening = self._start_block({"type": name, name: "", **unsigned})
        return opening + self._delta({"type": f"{name}_delta", name: text})

    def open_call(self, call: OutgoingCall) -> bytes:
        fields = sent(id=call.id, name=call.name, input={}, toolset_name=call.namespace)
        return self._start_block({"type": "tool_use", **fields})

    def arguments(self, call: OutgoingCall, text: str) -> bytes:
        return self._delta({"type": "input_json_delta", "partial_json": text})

    def close_call(self, call: OutgoingCall, how: Closing) -> bytes:
        if how == "failed":  # no stop, at which a client might run it
            self._open = None
        return self._stop_block()

    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        word = word_among(_WORDS[reason], word)
        return self._stop_block() + _ending(word, usage or Usage()) + typed_frame("message_stop")

    def fail(self, error: Error) -> bytes:
        kind = error.code if error.code in _ERRORS.values() else _ERRORS.get(status_of(error))
        counts = _ending(None, error.usage) if error.usage and self._started else b""
        fields = {"type": kind or "api_error", "message": error.message}
        return counts + typed_frame("error", error=fields)

    def _start_block(self, block: JsonObject) -> bytes:
        stop = self._stop_block()
        self._index += 1
        self._open = block["type"]
        return stop + typed_frame("content_block_start", index=self._index, content_block=block)

    def _delta(self, delta: JsonObject) -> bytes:
        return typed_frame("content_block_delta", index=self._index, delta=delta)

    def _stop_block(self) -> bytes:
        was_open, self._open = self._open, None
        return typed_frame("content_block_stop", index=self._index) if was_open else b""


def _ending(word: str | None, usage: Usage) -> bytes:
    delta = {"stop_reason": word, "stop_sequence": None}
    return typed_frame("message_delta", delta=delta, usage=_usage(usage))


def _usage(usage: Usage) -> JsonObject:
    """Here the input is only what was neither read from the cache nor written to it."""
    inputs = usage.input_tokens or 0
    read = part_of(inputs, usage.cached_tokens)
    written = count(usage.raw, "cache_creation_input_tokens", "cacheWriteInputTokens")
    written = part_of(inputs - (read or 0), written)
    return sent(
        input_tokens=inputs - (read or 0) - (written or 0),
        cache_creation_input_tokens=written,
        cache_read_input_tokens=read,
        output_tokens=usage.output_tokens or 0,
        output_tokens_details=sent(thinking_tokens=usage.reasoning_tokens) or None,
    )
