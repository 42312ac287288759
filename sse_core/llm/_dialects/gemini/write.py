"""Writing Gemini's chunks, in which a call comes whole."""

from ..._events import Error, ReasoningDelta, TextDelta, Usage
from ..._json import JsonObject, sent
from ..._tool_call import parse_arguments
from ..._writing.base import Closing, Reason, Writer, frame, part_of, status_of, word_among
from ..._writing.call import OutgoingCall

_WORDS = {
    "stop": ("STOP", "OTHER"),
    "length": ("MAX_TOKENS",),
    "tool_calls": ("STOP",),
    "content_filter": ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
}
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class GeminiWriter(Writer):
    calls = "at once"
    id_prefix = ""
    has_free_input = False

    def __init__(self) -> None:
        self._envelope: JsonObject = {}
        self._arguments = ""

    def start(self, id: str, model: str) -> bytes:
        self._envelope = {"modelVersion": model, "responseId": id}
        return b""

    def text(self, kind: TextDelta, text: str) -> bytes:
        return self._chunk(sent(text=text, thought=kind is ReasoningDelta or None))

    def open_call(self, call: OutgoingCall) -> bytes:
        return b""

    def arguments(self, call: OutgoingCall, text: str) -> bytes:
        self._arguments = text
        return b""

    def close_call(self, call: OutgoingCall, how: Closing) -> bytes:
        if how != "complete":  # a client runs any call that it is given
            return b""
        function = {"id": call.id, "name": call.name, "args": parse_arguments(self._arguments)}
        return self._chunk({"functionCall": function})

    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        return self._chunk({"text": ""}, word_among(_WORDS[reason], word), usage)

    def fail(self, error: Error) -> bytes:
        code = status_of(error)
        fields = {"code": code, "message": error.message, "status": _STATUSES.get(code, "INTERNAL")}
        return frame(sent(error=fields, usageMetadata=error.usage and _usage(error.usage)))

    def _chunk(
        self, part: JsonObject, word: str | None = None, usage: Usage | None = None
    ) -> bytes:
        candidate = sent(content={"parts": [part], "role": "model"}, finishReason=word, index=0)
        counts = usage and _usage(usage)
        return frame(sent(candidates=[candidate], usageMetadata=counts) | self._envelope)


def _usage(usage: Usage) -> JsonObject:
    """Here thoughts are counted apart from the candidates."""
    outputs = usage.output_tokens
    thoughts = part_of(outputs or 0, usage.reasoning_tokens)
    return sent(
        promptTokenCount=usage.input_tokens,
        cachedContentTokenCount=usage.cached_tokens,
        candidatesTokenCount=outputs and outputs - (thoughts or 0),
        thoughtsTokenCount=thoughts,
        totalTokenCount=(usage.input_tokens or 0) + (outputs or 0),
    )
