"""Writing Messages events: one block at a time."""

from ..._model.items import AnyText, Error, Extra, ReasoningDelta, Usage
from ..._model.json import (
    JsonObject,
    as_objects,
    as_text,
    clean_copy,
    dump,
    load_object,
    sent,
    without,
)
from ..._model.signatures import ANTHROPIC, Signature
from ..._write.frames import as_it_was, typed_frame
from ..._write.provider import (
    Closing,
    ProviderFormat,
    Reason,
    accumulate,
    cache_writes,
    id_of,
    marked,
    message_of,
    part_of,
    status_among,
    word_among,
)
from ..._write.writer import OutgoingCall, OutgoingPart
from .turn import REPLAYED

_WORDS = {
    "stop": ("end_turn", "stop_sequence", "pause_turn", "compaction"),
    "length": ("max_tokens", "model_context_window_exceeded"),
    "tool_calls": ("tool_use", "pause_turn"),
    "content_filter": ("refusal",),
}
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    503: "overloaded_error",
    504: "timeout_error",
}
_IN_THE_ENDING = ("stop_sequence", "stop_details", "container")


class AnthropicWriter(ProviderFormat):
    """A block stops only when the next one starts, so that a late signature still finds it open."""

    calls = "in turn"
    dialect = "anthropic"
    id_prefix = "msg_"

    def __init__(self) -> None:
        super().__init__()
        self._started = False
        self._index = -1
        self._stop: JsonObject | None = None  # the further fields of the open block's stop
        self._takes: str | None = None  # the type of the deltas that continue that block
        self._part_index: int | None = None  # of the open part's block, once it has one
        self._cited = 0  # of the open part's citations, those that have gone out
        self._thought_index = 0  # of the last thought's block
        self._withdrawn: list[OutgoingCall] = []  # calls of which the client has yet to hear that
        self._open_call: OutgoingCall | None = None
        self._ending: JsonObject = {}

    def start(self, id: str, model: str) -> bytes:
        self._started = True
        message = {
            **{"id": id, "type": "message", "role": "assistant", "model": model, "content": []},
            **{"stop_reason": None, "stop_sequence": None, "usage": _usage(Usage())},
        }
        return typed_frame("message_start", message=message)

    def open_part(self, part: OutgoingPart) -> bytes:
        self.part, self._takes, self._part_index, self._cited = part, None, None, 0
        return b""

    def text(self, delta: AnyText) -> bytes:
        name = "thinking" if type(delta) is ReasoningDelta else "text"
        opening = b"" if self._takes == name else self._start_text(name)
        return opening + self._delta({"type": f"{name}_delta", name: delta.text})

    def close_part(self, part: OutgoingPart) -> bytes:
        signature, frames = _claudes_signature(part), b""
        needs_block = not part.signs_last_thought if signature else part.origin == self.dialect
        if signature and signature.stands_alone:
            frames = self._start_block({"type": "redacted_thinking", "data": signature.data})
        elif self._part_index is None and needs_block:  # although it has no text
            frames = self._start_text(_name_of(part))
        if signature and not signature.stands_alone:
            delta = {"type": "signature_delta", "signature": signature.data}
            frames += self._delta(delta, self._thought_index)
        if self._part_index is not None:
            frames += self._cite()
            if self.own(part).get("incomplete") and self._part_index == self._index:
                self._stop = {"incomplete": True}
        self.part = self._takes = None
        return frames

    def block(self, block: OutgoingPart) -> bytes:
        """As Anthropic streams it, since clients read some fields only from a delta."""
        fields = without(block.native, "incomplete")
        kind = as_text(fields.get("type"))
        if kind == "fallback" and self._withdrawn:  # which voids the calls before it
            self._take_back()
        if kind.endswith("tool_use") and fields.get("input"):
            frames = self._start_block(fields | {"input": {}})
            frames += self._delta(
                {"type": "input_json_delta", "partial_json": dump(fields["input"])}
            )
        elif kind == "compaction" and fields.get("content"):
            streamed = {
                key: fields[key] for key in ("content", "encrypted_content") if key in fields
            }
            frames = self._start_block(fields | dict.fromkeys(streamed))
            frames += self._delta({"type": "compaction_delta"} | streamed)
        else:
            frames = self._start_block(fields)
        self._stop = {"incomplete": True} if block.native.get("incomplete") else {}
        return frames

    def extra(self, extra: Extra) -> bytes:
        if extra.kind in (*_IN_THE_ENDING, "context_management"):
            self._ending[extra.kind] = extra.data
        return b""

    def open_call(self, call: OutgoingCall) -> bytes:
        # Another provider's namespace is no toolset, and Vercel's client throws at an unknown one.
        toolset = call.namespace if call.origin in (None, self.dialect) else None
        fields = sent(id=id_of(call), name=call.name, input={}, toolset_name=toolset)
        frames = self._start_block({"type": "tool_use", **self.own(call), **fields})
        self._open_call = call
        return frames

    def arguments(self, call: OutgoingCall, text: str) -> bytes:
        return self._delta({"type": "input_json_delta", "partial_json": text})

    def close_call(self, call: OutgoingCall, how: Closing) -> bytes:
        if how == "failed":  # no stop, at which a client might run it
            self._stop = None
        return self._stop_block()

    def withdraw(self, call: OutgoingCall) -> None:
        """Nothing more can be written until a mark or a fallback has told the client as much."""
        if call.origin != self.dialect:
            super().withdraw(call)
        self._withdrawn.append(call)

    def amend_call(self, call: OutgoingCall, news: JsonObject) -> bytes:
        if news.get("incomplete") and call in self._withdrawn:
            self._take_back()
        return b""

    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        ending = self._message_delta(word_among(_WORDS[reason], word), usage or Usage())
        return self._stop_block() + ending + typed_frame("message_stop")

    def fail(self, error: Error) -> bytes:
        counts = self._message_delta(None, error.usage) if error.usage and self._started else b""
        return counts + typed_frame("error", **self.error_body(error))

    def error_body(self, error: Error) -> JsonObject:
        fields = {"type": _word_for(error), "message": message_of(error)}
        return {"type": "error", "error": marked(fields, error)}

    def whole(self, payloads: list[JsonObject]) -> JsonObject:
        blocks: dict[int, JsonObject] = {}
        for payload in payloads:
            match payload:
                case {"index": index, "content_block": block}:
                    blocks[index] = block
                case {"index": index, "delta": {"citation": citation}}:
                    blocks[index]["citations"] = [*(blocks[index].get("citations") or ()), citation]
                case {"index": index, "delta": delta}:
                    accumulate(blocks[index], without(delta, "type"))
                case {"index": index, "incomplete": True}:
                    del blocks[index]
        content = [
            without(block, "partial_json") | _input_of(block)
            for block in clean_copy([*blocks.values()])
        ]
        ending = payloads[-2]
        fields = ending["delta"] | without(ending, "type", "delta") | {"content": content}
        return dict(payloads[0]["message"] | fields)

    def _take_back(self) -> None:
        if self._open_call in self._withdrawn:
            self._stop = {"incomplete": True}
        self._withdrawn.clear()

    def _start_text(self, name: str) -> bytes:
        is_the_parts = self.part is not None and _name_of(self.part) == name
        native = self.own(self.part) if is_the_parts else {}
        block = {"type": name, name: ""} | without(native, "signature", "incomplete", REPLAYED)
        if name == "thinking":
            block["signature"] = ""
        if block.get("citations"):
            block["citations"] = []
        frames = self._start_block(block)
        self._takes = name
        self._thought_index = self._index if name == "thinking" else self._thought_index
        self._part_index = self._index if is_the_parts else self._part_index
        return frames + self._cite() if is_the_parts else frames

    def _cite(self) -> bytes:
        citations = as_objects(self.own(self.part).get("citations"))[self._cited :]
        self._cited += len(citations)
        deltas = ({"type": "citations_delta", "citation": citation} for citation in citations)
        return b"".join(self._delta(delta, self._part_index) for delta in deltas)

    def _start_block(self, block: JsonObject) -> bytes:
        stop = self._stop_block()
        self._index += 1
        self._stop = {}
        return stop + typed_frame("content_block_start", index=self._index, content_block=block)

    def _delta(self, delta: JsonObject, index: int | None = None) -> bytes:
        index = self._index if index is None else index
        return typed_frame("content_block_delta", index=index, delta=delta)

    def _stop_block(self) -> bytes:
        if self._withdrawn:
            raise self._withdrawn[0].unwritable("was withdrawn")
        stop, self._stop, self._takes, self._open_call = self._stop, None, None, None
        if stop is None:
            return b""
        frames = typed_frame("content_block_stop", index=self._index, **stop)
        self._index -= "incomplete" in stop  # clients drop such a block, so its index is free again
        return frames

    def _message_delta(self, word: str | None, usage: Usage) -> bytes:
        inside = without(self._ending, "context_management")
        delta = {"stop_reason": word, "stop_sequence": None} | inside
        beside = without(self._ending, *_IN_THE_ENDING)
        return typed_frame("message_delta", delta=delta, usage=_usage(usage), **beside)


def _input_of(block: JsonObject) -> JsonObject:
    """A call that was cut keeps its `{}`, as the finish reason tells."""
    text = block.get("partial_json", "")
    return {"input": as_it_was(text)} if load_object(text) is not None else {}


def _name_of(part: OutgoingPart) -> str:
    return "thinking" if part.kind == "reasoning" else "text"


def _claudes_signature(part: OutgoingPart) -> Signature | None:
    signature = part.signature
    return (
        signature
        if signature and signature.format == ANTHROPIC and part.kind == "reasoning"
        else None
    )


def _word_for(error: Error) -> str:
    if isinstance(error.code, str) and error.code in _ERRORS.values():
        return error.code
    status = 402 if error.category == "quota" else status_among(_ERRORS, error)
    return _ERRORS.get(status, "api_error")


def _usage(usage: Usage) -> JsonObject:
    """Here the input is only what was neither read from the cache nor written to it."""
    inputs = usage.input_tokens or 0
    read = part_of(inputs, usage.cached_tokens)
    written = part_of(inputs - (read or 0), cache_writes(usage))
    return sent(
        input_tokens=inputs - (read or 0) - (written or 0),
        cache_creation_input_tokens=written,
        cache_read_input_tokens=read,
        output_tokens=usage.output_tokens or 0,
        output_tokens_details=sent(thinking_tokens=usage.reasoning_tokens) or None,
    )
