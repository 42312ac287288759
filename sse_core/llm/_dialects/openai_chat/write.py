"""Writing chat-completion chunks."""

import time
from typing import Any

from ..._model.budget import size_of
from ..._model.items import (
    AnyText,
    ContentDelta,
    Error,
    ReasoningDelta,
    RefusalDelta,
    Usage,
)
from ..._model.json import JsonObject, as_objects, clean_copy, sent, without
from ..._model.signatures import GOOGLE, Signature, signature_of
from ..._write.frames import frame, to_json
from ..._write.provider import (
    Closing,
    ProviderFormat,
    Reason,
    ThoughtSeparator,
    accumulate,
    cache_writes,
    id_of,
)
from ..._write.writer import OutgoingCall, OutgoingPart
from .content import REASONING, SIGNATURES
from .errors import body_for
from .turn import LEGACY, with_text

_FIELDS = {ContentDelta: b"content", ReasoningDelta: b"reasoning_content", RefusalDelta: b"refusal"}
_CHOICE_END = b',"logprobs":null,"finish_reason":%b}]}\n\n'


class ChatWriter(ProviderFormat):
    """The openai SDK raises at a second chunk with a list whose entries have no index.

    So all such lists wait for the last chunk.
    """

    calls = "side by side"
    dialect = "openai-chat"
    id_prefix = "chatcmpl-"

    def __init__(self, include_usage: bool) -> None:
        super().__init__()
        self._include_usage = include_usage
        self._envelope: JsonObject = {}
        self._opening = b""  # all that comes before a delta, encoded once
        self._numbers: dict[OutgoingCall, int] = {}
        self._thoughts = ThoughtSeparator()
        self._thought: bytearray | None = None  # the open one, which its signature goes out with
        self._details = 0  # entries of reasoning_details
        self._lists: dict[str, list[JsonObject]] = {}
        self._sources: JsonObject = {}

    def own(self, part: OutgoingPart | OutgoingCall | None) -> JsonObject:
        """Without the names of the fields that it came in, since we write the usual ones."""
        return without(super().own(part), *REASONING, LEGACY)

    def start(self, id: str, model: str) -> bytes:
        self._envelope = {
            "id": id,
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": model,
        }
        self._opening = b'data: %b,"choices":[{"index":0,"delta":' % to_json(self._envelope)[:-1]
        return self._chunk({"role": "assistant"})

    def open_part(self, part: OutgoingPart) -> bytes:
        self._thoughts.note(part, self.dialect)
        may_be_signed = part.origin in ("anthropic", "bedrock-converse") or self.own(part)
        self._thought = bytearray() if part.kind == "reasoning" and may_be_signed else None
        return b""

    def text(self, delta: AnyText) -> bytes:
        kind, text = type(delta), delta.text
        if kind is ReasoningDelta:
            if self._thought is not None:
                self._thought += (data := text.encode("utf-8", "surrogatepass"))
                self.budget.spend(len(data))
                self.budget.check()
            text = self._thoughts.joined(text)
        template = b'%b{"%b":%b},"logprobs":null,"finish_reason":null}]}\n\n'
        return template % (self._opening, _FIELDS[kind], to_json(text))

    def close_part(self, part: OutgoingPart) -> bytes:
        data, self._thought = self._thought or b"", None
        self.budget.spend(-len(data))
        text, native = data.decode("utf-8", "surrogatepass"), self.own(part)
        if not native or "content" in native:  # the text stays a string, so that has no place
            return self._foreign_signature(part, text)
        self._sources |= {k: native[k] for k in ("citations", "search_results") if k in native}
        self._keep("annotations", native.get("annotations"))
        self._keep("thinking_blocks", with_text(native.get("thinking_blocks"), text))
        details = b"".join(map(self._detail, with_text(native.get("reasoning_details"), text)))
        signatures = {key: native[key] for key in (*SIGNATURES, "extra_content") if key in native}
        return details + (self._chunk(signatures) if signatures else b"")

    def carries(self, block: OutgoingPart) -> bool:
        """Of the parts of its content, only an image has another place."""
        return bool(self.own(block)) and block.native.get("type") in (None, "image_url")

    def block(self, block: OutgoingPart) -> bytes:
        native = block.native
        self._keep("images", native if "type" in native else native.get("images"))
        return self._chunk({"audio": native["audio"]}) if "audio" in native else b""

    def leave_out(self, block: OutgoingPart) -> bytes:
        return self._foreign_signature(block, "")

    def takes_free_text(self, call: OutgoingCall) -> bool:
        """The openai SDK's helper crashes on it, so only where the upstream itself sent it so."""
        return call.origin == self.dialect

    def problem_with(self, call: OutgoingCall) -> str | None:
        return None

    def open_call(self, call: OutgoingCall) -> bytes:
        self._numbers[call] = len(self._numbers)
        kind, field = _names(call)
        fields = {"id": id_of(call), "type": kind, kind: {"name": call.name, field: ""}}
        if (signature := signature_of(call.as_part())) and signature.format == GOOGLE:
            fields["extra_content"] = {"google": {"thought_signature": signature.data}}
        return self._fragment(call, fields | self.own(call))

    def amend_call(self, call: OutgoingCall, news: JsonObject) -> bytes:
        (kind, field), news = _names(call), without(news, LEGACY)
        return self._fragment(call, {kind: {field: ""}} | news) if news else b""

    def arguments(self, call: OutgoingCall, text: str) -> bytes:
        kind, field = _names(call)
        # In one piece, {} would look like the placeholder that some servers send first.
        pieces = "{}" if text == "{}" and not call.judge.custom else [text]
        return b"".join(self._fragment(call, {kind: {field: piece}}) for piece in pieces)

    def close_call(self, call: OutgoingCall, how: Closing) -> bytes:
        return b""

    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        frames = self._lists_and_sources() + self._chunk({}, reason)
        if usage and self._include_usage:
            frames += frame(self._envelope | {"choices": [], "usage": _usage(usage)})
        return frames + b"data: [DONE]\n\n"

    def fail(self, error: Error) -> bytes:
        usage = error.usage and _usage(error.usage)
        return self._lists_and_sources() + frame(body_for(error) | sent(usage=usage))

    def error_body(self, error: Error) -> JsonObject:
        return body_for(error)

    def whole(self, payloads: list[JsonObject]) -> JsonObject:
        body: JsonObject = {}
        message: JsonObject = {"content": None}
        for payload in payloads:
            body |= payload
            for choice in payload["choices"]:
                accumulate(message, choice["delta"])
                reason = choice["finish_reason"]
        if calls := message.get("tool_calls"):
            message["tool_calls"] = [without(call, "index") for call in calls]
        choice = {
            "index": 0,
            "message": clean_copy(message),
            "logprobs": None,
            "finish_reason": reason,
        }
        return body | {"object": "chat.completion", "choices": [choice]}

    def _foreign_signature(self, part: OutgoingPart, text: str) -> bytes:
        """Another format's signature, as OpenRouter would send it."""
        if not (signature := part.signature):
            return b""
        return self._detail(
            _entry_of(signature, text) | {"format": signature.format, "index": self._details}
        )

    def _detail(self, entry: JsonObject) -> bytes:
        self._details += 1
        if "index" in entry and "reasoning_details" not in self._lists:
            return self._chunk({"reasoning_details": [entry]})
        self._keep("reasoning_details", entry)
        return b""

    def _keep(self, field: str, entries: Any) -> None:
        if entries := as_objects(entries):
            self.budget.spend(size_of(entries))
            self._lists.setdefault(field, []).extend(entries)

    def _lists_and_sources(self) -> bytes:
        if not (self._lists or self._sources):
            return b""
        choice = {"index": 0, "delta": self._lists, "logprobs": None, "finish_reason": None}
        return frame(self._envelope | self._sources | {"choices": [choice]})

    def _fragment(self, call: OutgoingCall, fields: JsonObject) -> bytes:
        return self._chunk({"tool_calls": [{"index": self._numbers[call], **fields}]})

    def _chunk(self, delta: JsonObject, reason: str | None = None) -> bytes:
        return self._opening + to_json(delta) + _CHOICE_END % to_json(reason)


def _entry_of(signature: Signature, text: str) -> JsonObject:
    if signature.stands_alone:
        return sent(type="reasoning.encrypted", data=signature.data, id=signature.id)
    return {"type": "reasoning.text", "text": text, "signature": signature.data}


def _names(call: OutgoingCall) -> tuple[str, str]:
    return ("custom", "input") if call.judge.custom else ("function", "arguments")


def _usage(usage: Usage) -> JsonObject:
    inputs, outputs = usage.input_tokens or 0, usage.output_tokens or 0
    return sent(
        prompt_tokens=inputs,
        completion_tokens=outputs,
        total_tokens=inputs + outputs,
        prompt_tokens_details=sent(
            cached_tokens=usage.cached_tokens, cache_write_tokens=cache_writes(usage)
        )
        or None,
        completion_tokens_details=sent(reasoning_tokens=usage.reasoning_tokens) or None,
    )
