"""Writing Gemini's chunks, in which a call comes whole."""

from ..._model.items import KINDS, AnyText, Error, Extra, Part, ReasoningDelta, Usage
from ..._model.json import JsonObject, clean_copy, extend_text, load_object, may_be_deep, sent
from ..._model.signatures import GOOGLE, Signature, signature_of
from ..._write.frames import as_it_was, frame
from ..._write.provider import (
    Closing,
    ProviderFormat,
    Reason,
    ThoughtSeparator,
    id_of,
    marked,
    message_of,
    part_of,
    status_among,
    word_among,
)
from ..._write.writer import OutgoingCall, OutgoingPart
from .turn import wire_part

_WORDS = {
    "stop": ("STOP", "OTHER"),
    "length": ("MAX_TOKENS", "CONTINUATION", "IMAGE_OTHER"),
    "tool_calls": ("STOP",),
    "content_filter": (
        *("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE"),
        *(
            "IMAGE_SAFETY",
            "IMAGE_PROHIBITED_CONTENT",
            "IMAGE_RECITATION",
            "ESCALATION",
            "MODEL_ARMOR",
        ),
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


class GeminiWriter(ProviderFormat):
    calls = "at once"
    dialect = "gemini"
    id_prefix = ""

    def __init__(self) -> None:
        super().__init__()
        self._envelope: JsonObject = {}
        self._ending: JsonObject = {}
        self._arguments = ""
        self._signed: list[str] | None = None  # the text of a part that must go out in one piece
        self._thoughts = ThoughtSeparator()

    def start(self, id: str, model: str) -> bytes:
        self._envelope = {"modelVersion": model, "responseId": id}
        return b""

    def open_part(self, part: OutgoingPart) -> bytes:
        self.part, self._signed = part, [] if self.own(part) else None
        self._thoughts.note(part, self.dialect)
        return b""

    def text(self, delta: AnyText) -> bytes:
        kind, text = type(delta), delta.text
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
            return self._chunk(wire_part(Part(part.kind, "".join(pieces), native=native)))
        signature = _through_chat(part.origin, part.signature)
        if not signature or signature.id:  # one that names a call goes out with that
            return b""
        return self._chunk({"text": "", "thoughtSignature": signature.data})

    def block(self, block: OutgoingPart) -> bytes:
        return self._chunk(block.native)

    def extra(self, extra: Extra) -> bytes:
        if extra.kind == "continuationToken":  # with which the SDK asks for the rest
            self._ending = {extra.kind: extra.data}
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
        id = call.id if call.origin == self.dialect else id_of(call)
        named = self.signatures.of_calls.pop(call.id or "", None)
        signature = _through_chat(call.origin, signature_of(call.as_part())) or named
        function = sent(id=id, name=call.name, args=as_it_was(text))
        fields = sent(functionCall=function, thoughtSignature=signature and signature.data)
        return self._chunk(fields | self.own(call))

    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        unplaced = self.signatures.of_calls.values()
        frames = [self._chunk({"text": "", "thoughtSignature": each.data}) for each in unplaced]
        ending = {"finishReason": word_among(_WORDS[reason], word), **self._ending}
        return b"".join(frames) + self._chunk({"text": ""}, usage, **ending)

    def fail(self, error: Error) -> bytes:
        usage = error.usage and _usage(error.usage)
        return frame(self.error_body(error) | sent(usageMetadata=usage))

    def error_body(self, error: Error) -> JsonObject:
        word, code = _word_for(error)
        return {
            "error": marked({"code": code, "message": message_of(error), "status": word}, error)
        }

    def whole(self, payloads: list[JsonObject]) -> JsonObject:
        candidate: JsonObject = {}
        parts: list[JsonObject] = []
        for payload in payloads:
            candidate |= payload["candidates"][0]
            for part in candidate["content"]["parts"]:
                is_plain = part.keys() <= {"text", "thought"} and "text" in part
                if is_plain and parts and parts[-1].keys() == part.keys():
                    extend_text(parts[-1], "text", part["text"])
                elif part != {"text": ""}:
                    parts.append(part)
        candidate["content"] = {"parts": clean_copy(parts), "role": "model"}
        return payloads[-1] | {"candidates": [candidate]}

    def _chunk(self, part: JsonObject, usage: Usage | None = None, **fields: object) -> bytes:
        candidate = {"content": {"parts": [part], "role": "model"}, **fields, "index": 0}
        counts = usage and _usage(usage)
        return frame(sent(candidates=[candidate], usageMetadata=counts) | self._envelope)


def _through_chat(origin: str | None, signature: Signature | None) -> Signature | None:
    """Google's signature, if it came by way of chat."""
    return (
        signature if signature and signature.format == GOOGLE and origin == "openai-chat" else None
    )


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
