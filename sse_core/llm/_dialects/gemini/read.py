"""Reading Gemini's chunks."""

from typing import Any

import msgspec

from ..._events import ContentDelta, Error, ReasoningDelta
from ..._json import (
    JsonObject,
    as_arguments,
    as_text,
    conform,
    dump,
    extend_text,
    has_content,
)
from ..._provider_errors import provider_error
from ..._sequence.call import Call
from ..._sequence.finish import neutral_reason
from ..._sequence.sequence import Sequence
from ..._sequence.usage import Counts, count, total
from ..base import Dialect, Outcome, Payload
from .partial_args import FunctionCall, OpenCall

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

    def __init__(self, out: Sequence) -> None:
        super().__init__(out)
        self._parts: list[tuple[JsonObject, Call | None]] = []
        self._open: dict[int, OpenCall] = {}

    def read(self, envelope: Envelope, event: str | None) -> Outcome | Error:
        chunk = envelope.response or envelope
        self.out.identify(chunk.responseId, chunk.modelVersion)
        for candidate in chunk.candidates or ():
            self._read_candidate(candidate)
        if chunk.usageMetadata:
            self._read_usage(chunk.usageMetadata)
        feedback = chunk.promptFeedback
        if feedback and (reason := feedback.blockReason) and "UNSPECIFIED" not in str(reason):
            detail = f": {feedback.blockReasonMessage}" if feedback.blockReasonMessage else ""
            return Error("provider", f"the prompt was blocked ({reason}){detail}", reason)
        if chunk is not envelope and has_content(chunk.error):
            return provider_error(chunk.error)
        return Outcome.READ if chunk.candidates else Outcome.UNKNOWN

    def _read_candidate(self, candidate: Candidate) -> None:
        choice = candidate.index or 0
        self.out.open_choice(choice)
        if candidate.content:
            self.out.start()
            for part in candidate.content.parts or ():
                self._read_part(part, choice)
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
                self._end_call(choice, cut=reason != "STOP")
            detail = as_text(candidate.finishMessage)
            self.out.finish_choice(reason, choice, detail, _MEANINGS.get(reason))

    def _read_part(self, part: JsonObject, choice: int) -> None:
        text = as_text(part.get("text"))
        # Only this flag marks reasoning: a signature also rides on the answer's text.
        self.out.text(ReasoningDelta if part.get("thought") else ContentDelta, text, choice)
        if isinstance(part.get("functionCall"), dict):
            self._read_call(part, choice)
        elif self.keep_output and not choice:
            self._keep(part, text)
        for key, value in part.items():
            if key == "thoughtSignature" or (key != "functionCall" and isinstance(value, dict)):
                self.out.extra(key, value, choice)

    def _keep(self, part: JsonObject, text: str) -> None:
        """Join plain text only: a signature must go back in the very part that brought it."""
        if not _is_plain_text(part):
            self._parts.append((part, None))
        elif text:
            last = self._parts[-1][0] if self._parts else None
            if not last or not _is_plain_text(last) or last.get("thought") != part.get("thought"):
                self._parts.append(({**part, "text": ""}, None))
            extend_text(self._parts[-1][0], "text", text)

    def _read_call(self, part: JsonObject, choice: int) -> None:
        function = conform(FunctionCall, part["functionCall"])
        calls = self.out.calls(choice)
        current = self._open.get(choice)
        if current and function.name and not (function.id and function.id == current.call.id):
            self._end_call(choice)
        if choice not in self._open:
            if not (function.name or function.args or function.partialArgs):
                if self._parts and not choice and part.get("thoughtSignature"):
                    self._parts[-1][0].setdefault("thoughtSignature", part["thoughtSignature"])
                return
            call = calls.open(function.id, function.name or "")
            self._open[choice] = OpenCall(call, self.out.budget)
            if self.keep_output and not choice:
                self._parts.append((self._open[choice].part, call))
        current = self._open[choice]
        if self.keep_output:
            current.part.update(part)
        current.add(function)
        if not function.willContinue:
            self._end_call(choice)
        elif current.args is not None:
            calls.start_named(current.call)

    def _end_call(self, choice: int, cut: bool = False) -> None:
        current = self._open.pop(choice)
        call, args = current.call, current.take_args()
        text = as_arguments(args)
        if cut or current.inside_string:
            # Left unclosed, so that it cannot be taken for the whole arguments.
            text = dump(args or {}).rstrip("}]").removesuffix('"' if current.inside_string else "")
        self.out.calls(choice).add_arguments(call, text)
        self.out.calls(choice).end(call)

    def flush(self) -> None:
        for choice in list(self._open):
            self._end_call(choice, cut=True)

    def _read_usage(self, usage: JsonObject) -> None:
        # Protobuf's JSON leaves out a zero. If the total adds up without a count, that count is
        # now zero, and its earlier value must not live on.
        whole = False
        if not self.out.usage.raw.keys() <= usage.keys():
            inputs, outputs, _, _ = _count_tokens(usage)
            whole = inputs is not None and count(usage, "totalTokenCount") == total(inputs, outputs)
        self.out.usage.add(usage, _count_tokens, whole)

    def turn(self) -> list[JsonObject]:
        parts = [
            part | {"functionCall": _function_call(call)} if call else part
            for part, call in self._parts
            if not call or call.listed
        ]
        return [{"role": "model", "parts": parts}] if parts else []  # an empty one is refused


def _function_call(call: Call) -> JsonObject:
    has_args = any(call.kept) or not call.complete
    fields = {
        "id": call.id,
        "name": call.name,
        "args": call.object_for_turn() if has_args else None,
    }
    return {key: value for key, value in fields.items() if value is not None}


def _is_plain_text(part: JsonObject) -> bool:
    return part.keys() <= {"text", "thought"}


def _count_tokens(usage: JsonObject) -> Counts:
    thoughts = count(usage, "thoughtsTokenCount")
    inputs = total(count(usage, "promptTokenCount"), count(usage, "toolUsePromptTokenCount"))
    outputs = total(count(usage, "candidatesTokenCount"), thoughts)
    return inputs, outputs, count(usage, "cachedContentTokenCount"), thoughts
