"""Reading Gemini's chunks."""

from typing import Any

import msgspec

from ..._model.finish import neutral_reason
from ..._model.items import Error, PartKind, Usage
from ..._model.json import JsonObject, as_text, conform, count, has_content, sent, without
from ..._read.dialect import Dialect, Outcome, Payload
from ..._read.parts.draft import Call, Draft
from ..._read.parts.parts import Parts
from ..._read.parts.usage import total
from ..._read.provider_errors import provider_error
from .partial_args import FunctionCall, arguments_of, pieces_of
from .turn import turn_of

_CANDIDATE_EXTRAS = (
    "groundingMetadata",
    "citationMetadata",
    "urlContextMetadata",
    "logprobsResult",
    "continuationToken",
)
# The protobuf transport sends numbers. Past 5, Google's and Vertex's differ, so those have no one
# word; 9 and 10 are a filter in one and a malformed call in the other.
_WORDS = {1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION", 5: "OTHER"}
_MEANINGS = {
    **dict.fromkeys(("6", "7", "8", "11", "14", "17"), "content_filter"),
    **dict.fromkeys(("9", "10", "12", "13", "16"), "error"),
}


class Content(msgspec.Struct, gc=False):
    parts: list[JsonObject] | None = None  # dicts, since unknown parts must go back as they came


class Candidate(msgspec.Struct, gc=False):
    index: int | None = None
    content: Content | None = None
    finishReason: str | int | None = None
    safetyRatings: Any = None
    groundingMetadata: Any = None
    citationMetadata: Any = None
    urlContextMetadata: Any = None
    logprobsResult: Any = None
    finishMessage: Any = None
    continuationToken: Any = None


class Feedback(msgspec.Struct, gc=False):
    blockReason: str | int | None = None
    blockReasonMessage: str | None = None


class Chunk(Payload, gc=False):
    candidates: list[Candidate] | None = None
    usageMetadata: JsonObject | None = None
    promptFeedback: Feedback | None = None
    responseId: str | None = None
    modelVersion: str | None = None


class Envelope(Chunk, gc=False):
    response: Chunk | None = None  # where Code Assist's servers put the chunk


class Gemini(Dialect):
    payload_type = Envelope

    def __init__(self, out: Parts) -> None:
        super().__init__(out)
        self._open: dict[int, Call] = {}
        self._starts: dict[int, FunctionCall] = {}  # of the open calls

    def read(self, envelope: Envelope, event: str | None) -> Outcome | Error:
        chunk = envelope.response or envelope
        self.out.identify(chunk.responseId, chunk.modelVersion)
        for candidate in chunk.candidates or ():
            self._read_candidate(candidate)
        self.out.usage.add(chunk.usageMetadata, _count_tokens, _adds_up)
        feedback = chunk.promptFeedback
        if feedback and (reason := feedback.blockReason) and "UNSPECIFIED" not in str(reason):
            detail = f": {feedback.blockReasonMessage}" if feedback.blockReasonMessage else ""
            return Error("provider", f"the prompt was blocked ({reason}){detail}", reason)
        if chunk is not envelope and has_content(chunk.error):
            return provider_error(chunk.error)
        return Outcome.READ if chunk.candidates else Outcome.UNKNOWN

    def _read_candidate(self, candidate: Candidate) -> None:
        choice = candidate.index or 0
        if choice:
            self.out.finish(None, choice)
        if candidate.content:
            self.out.identify(None, None, start=True)
            for part in candidate.content.parts or ():
                self._read_part(sent(**part) if None in part.values() else part, choice)
        for kind in _CANDIDATE_EXTRAS:
            if data := getattr(candidate, kind):
                self.out.extra(kind, data, choice)
        number = candidate.finishReason or ""
        reason = _WORDS.get(number, str(number)) if isinstance(number, int) else number
        if reason and reason != "FINISH_REASON_UNSPECIFIED":
            if reason != "STOP":  # there it only restates the reason
                self.out.extra("finishMessage", candidate.finishMessage, choice)
            if neutral_reason(reason) == "content_filter":
                self.out.extra("safetyRatings", candidate.safetyRatings, choice)
            if choice in self._open:
                self._end_call(choice, cut=True)
            detail = as_text(candidate.finishMessage)
            self.out.finish(reason, choice, detail, _MEANINGS.get(reason))

    def _read_part(self, part: JsonObject, choice: int) -> None:
        # Only this flag marks reasoning: the answer is signed too (aaif-goose/goose#7204).
        kind: PartKind = "reasoning" if part.get("thought") else "text"
        text, is_call = as_text(part.get("text")), isinstance(part.get("functionCall"), dict)
        is_plain = part.keys() <= {"text", "thought"}
        if text and (is_plain or is_call):
            self.out.text(self.out.run(kind, choice), text)
        if is_call:
            self._read_call(part, choice)
        elif not is_plain:  # a signature must go back in the very part that brought it
            self._add_part(part, kind, text, choice)
        for key, value in () if is_plain else part.items():
            if key == "thoughtSignature" or (key != "functionCall" and isinstance(value, dict)):
                self.out.extra(key, value, choice)

    def _add_part(self, part: JsonObject, kind: PartKind, text: str, choice: int) -> None:
        if "text" not in part and any(isinstance(value, dict) for value in part.values()):
            kind, native = "other", part
        else:  # None tells a writer that there was not even an empty text
            native = without(part, "text", "thought") | ({} if "text" in part else {"text": None})
        self.out.add_part(kind, native, choice, text)

    def _read_call(self, part: JsonObject, choice: int) -> None:
        function, call = conform(FunctionCall, part["functionCall"]), self._open.get(choice)
        if call and function.name and not (function.id and function.id == call.id):
            if not call.held and function == self._starts[choice]:
                return  # its start, again
            self._end_call(choice, cut=True)  # the payload that would have ended it is lost
        if choice not in self._open:
            if not (function.name or function.args or function.partialArgs):
                if signature := part.get("thoughtSignature"):  # of the part before it
                    native = {"thoughtSignature": signature, "functionCall": None}
                    self.out.add_part("reasoning", native, choice)
                return
            self._open[choice] = self.out.open_call(choice)
            self._starts[choice] = FunctionCall(function.id, function.name, willContinue=True)
        call = self._open[choice]
        self.out.name(call, "" if call.id else function.id or "", function.name or "")
        call.note(without(part, "functionCall", *["text"] * bool(part.get("text"))))
        for piece in pieces_of(function):
            call.hold(piece)
        if not function.willContinue:
            self._end_call(choice)
        elif call.held:
            self.out.name(call, "", "", now=True)

    def _end_call(self, choice: int, cut: bool = False) -> None:
        call = self._open.pop(choice)
        self.out.arguments(call, arguments_of(call.take_held(), cut))
        self.out.close(call)

    def flush(self) -> None:
        for choice in list(self._open):
            self._end_call(choice, cut=True)

    def turn(self, parts: list[Draft]) -> list[JsonObject]:
        return turn_of([part.as_part() for part in parts])


def _adds_up(usage: JsonObject) -> bool:
    """Protobuf's JSON leaves out a zero. If the total adds up without a count, that is now zero."""
    counts = _count_tokens(usage)
    inputs, outputs = counts.input_tokens, counts.output_tokens
    return inputs is not None and count(usage, "totalTokenCount") == total(inputs, outputs)


def _count_tokens(usage: JsonObject) -> Usage:
    thoughts = count(usage, "thoughtsTokenCount")
    inputs = total(count(usage, "promptTokenCount"), count(usage, "toolUsePromptTokenCount"))
    outputs = total(count(usage, "candidatesTokenCount"), thoughts)
    return Usage(inputs, outputs, count(usage, "cachedContentTokenCount"), thoughts)
