"""Writing chat-completion chunks."""

import time

from ..._events import ContentDelta, Error, ReasoningDelta, RefusalDelta, TextDelta, Usage
from ..._json import JsonObject, sent
from ..._writing.base import Closing, Reason, Writer, frame, to_json
from ..._writing.call import OutgoingCall

_FIELDS = {ContentDelta: b"content", ReasoningDelta: b"reasoning_content", RefusalDelta: b"refusal"}
_CHOICE_END = b',"logprobs":null,"finish_reason":%b}]}\n\n'


class ChatWriter(Writer):
    calls = "side by side"
    id_prefix = "chatcmpl-"
    has_free_input = True

    def __init__(self) -> None:
        self._envelope: JsonObject = {}
        self._opening = b""  # all that comes before a delta, encoded once
        self._numbers: dict[OutgoingCall, int] = {}

    def start(self, id: str, model: str) -> bytes:
        self._envelope = {
            "id": id,
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": model,
        }
        self._opening = b'data: %b,"choices":[{"index":0,"delta":' % to_json(self._envelope)[:-1]
        return self._chunk({"role": "assistant"})

    def text(self, kind: TextDelta, text: str) -> bytes:
        template = b'%b{"%b":%b},"logprobs":null,"finish_reason":null}]}\n\n'
        return template % (self._opening, _FIELDS[kind], to_json(text))

    def open_call(self, call: OutgoingCall) -> bytes:
        self._numbers[call] = len(self._numbers)
        kind, field = _names(call)
        return self._fragment(
            call, {"id": call.id, "type": kind, kind: {"name": call.name, field: ""}}
        )

    def arguments(self, call: OutgoingCall, text: str) -> bytes:
        kind, field = _names(call)
        # In one piece, {} would look like the placeholder that some servers send first.
        pieces = "{}" if text == "{}" and not call.custom else [text]
        return b"".join(self._fragment(call, {kind: {field: piece}}) for piece in pieces)

    def close_call(self, call: OutgoingCall, how: Closing) -> bytes:
        return b""

    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        counts = frame(self._envelope | {"choices": [], "usage": _usage(usage)}) if usage else b""
        return self._chunk({}, reason) + counts + b"data: [DONE]\n\n"

    def fail(self, error: Error) -> bytes:
        fields = {
            "message": error.message,
            "type": "server_error",
            "param": None,
            "code": error.code,
        }
        return frame(sent(error=fields, usage=error.usage and _usage(error.usage)))

    def _fragment(self, call: OutgoingCall, fields: JsonObject) -> bytes:
        return self._chunk({"tool_calls": [{"index": self._numbers[call], **fields}]})

    def _chunk(self, delta: JsonObject, reason: str | None = None) -> bytes:
        return self._opening + to_json(delta) + _CHOICE_END % to_json(reason)


def _names(call: OutgoingCall) -> tuple[str, str]:
    return ("custom", "input") if call.custom else ("function", "arguments")


def _usage(usage: Usage) -> JsonObject:
    inputs, outputs = usage.input_tokens or 0, usage.output_tokens or 0
    return sent(
        prompt_tokens=inputs,
        completion_tokens=outputs,
        total_tokens=inputs + outputs,
        prompt_tokens_details=sent(cached_tokens=usage.cached_tokens) or None,
        completion_tokens_details=sent(reasoning_tokens=usage.reasoning_tokens) or None,
    )
