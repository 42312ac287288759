"""Writing Gemini's chunks, in which a call comes whole."""

from ..._model.items import KINDS, Error, Extra, ReasoningDelta, TextDelta, Usage
from ..._model.json import JsonObject, load_object, may_be_deep, sent
from ..._write.base import (
    Closing,
    Reason,
    Writer,
    as_it_was,
    frame,
    message_of,
    part_of,
    status_among,
    word_among,
)
from ..._write.call import OutgoingCall
from ..._write.part import GOOGLE, OutgoingPart, Thoughts

_WORDS = {
    "stop": ("STOP", "OTHER"),
    "length": ("MAX_TOKENS",),
    "tool_calls": ("STOP",),
    "content_filter": (
        *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE"),
        *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"),
    ),
}
_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
_SOURCES = ("groundingMetadata", "citationMetadata", "urlContextMetadata")
_AROUND_ARGUMENTS = 7  # levels of a chunk


class GeminiWriter(Writer):
    calls = "at once"
    dialect = "gemini"
    id_prefix = ""

    def __init__(self) -> None:
        super().__init__()
        self._envelope: JsonObject = {}
        self._arguments = ""
        self._signed: list[str] | None = None  # the text of a part that must go out in one piece
        self._thoughts = Thoughts()
        self._signatures: dict[str, str] = {}  # that came before their call, by its id

    def start(self, id: str, model: str) -> bytes:
        self._envelope = {"modelVersion": model, "responseId": id}
        return b""

    def open_part(self, part: OutgoingPart) -> bytes:
        self.part, self._signed = part, [] if self.own(part) else None
        self._thoughts.note(part, self.dialect)
        return b""

    def text(self, kind: TextDelta, text: str) -> bytes:
        if self._signed is not None and self.part and self.part.kind == KINDS[kind]:
            self._signed.append(text)
            self.budget.spend(len(text) + 60)
            self.budget.check()
            return b""
        if kind is ReasoningDelta:
            return self._chunk({"text": self._thoughts.joined(text), "thought": True})
        return self._chunk({"text": text})

    def close_part(self, part: OutgoingPart) -> bytes:
        pieces, self._signed, self.part = self._signed or [], None, None
        self.budget.spend(-sum(len(piece) + 60 for piece in pieces))
        if native := self.own(part):
            fields = {"text": "".join(pieces), "thought": part.kind == "reasoning" or None}
            return self._chunk(sent(**(native | fields if pieces else fields | native)))
        if not ((seal := part.seal()) and seal.format == GOOGLE and part.origin == "openai-chat"):
            return b""
        if seal.id:  # OpenRouter names the call that it signs
            self.budget.spend(len(seal.id) + len(seal.data) + 200)
            self._signatures[seal.id] = seal.data
            return b""
        return self._chunk({"text": "", "thoughtSignature": seal.data})

    def block(self, block: OutgoingPart) -> bytes:
        return self._chunk(block.native)

    def extra(self, extra: Extra) -> bytes:
        if extra.kind not in _SOURCES:
            return b""
        return self._chunk({"text": ""}, **{extra.kind: extra.data})

    def problem_with(self, call: OutgoingCall) -> str | None:
        wrapped = '{"":' * _AROUND_ARGUMENTS + call.judge.text + "}" * _AROUND_ARGUMENTS
        if call.first == "{" and may_be_deep(wrapped) and load_object(wrapped) is None:
            return "has arguments that are nested too deeply"
        return super().problem_with(call)

    def open_call(self, call: OutgoingCall) -> bytes:
        return b""

    def arguments(self, call: OutgoingCall, text: str) -> bytes:
        self._arguments = text
        return b""

    def close_call(self, call: OutgoingCall, how: Closing) -> bytes:
        text, self._arguments = self._arguments, ""
        if how != "complete":  # a client runs any call that it is given
            return b""
        id = call.id if call.has_id or call.origin != self.dialect else None
        seal = call.seal() if call.origin == "openai-chat" else None
        signature = (
            seal.data if seal and seal.format == GOOGLE else self._signatures.pop(call.id, None)
        )
        function = sent(id=id, name=call.name, args=as_it_was(text))
        return self._chunk(sent(functionCall=function, thoughtSignature=signature) | self.own(call))

    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        unplaced = ({"text": "", "thoughtSignature": data} for data in self._signatures.values())
        last = self._chunk({"text": ""}, usage, finishReason=word_among(_WORDS[reason], word))
        return b"".join(map(self._chunk, unplaced)) + last

    def fail(self, error: Error) -> bytes:
        held = self.close_part(self.part) if self.part and self._signed else b""
        usage = error.usage and _usage(error.usage)
        return held + frame(self.error_body(error) | sent(usageMetadata=usage))

    def error_body(self, error: Error) -> JsonObject:
        word, code = _word_for(error)
        return {"error": {"code": code, "message": message_of(error), "status": word}}

    def _chunk(self, part: JsonObject, usage: Usage | None = None, **fields: object) -> bytes:
        candidate = {"content": {"parts": [part], "role": "model"}, **fields, "index": 0}
        counts = usage and _usage(usage)
        return frame(sent(candidates=[candidate], usageMetadata=counts) | self._envelope)


def _word_for(error: Error) -> tuple[str, int]:
    """And the status that goes with it."""
    if isinstance(error.code, str) and error.code in _STATUSES:
        return error.code, _STATUSES[error.code]
    usual = 504 if error.code == 504 else status_among(_STATUSES.values(), error)
    word = next((word for word, code in _STATUSES.items() if code == usual), "INTERNAL")
    return word, error.status if error.status < 500 else _STATUSES[word]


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
