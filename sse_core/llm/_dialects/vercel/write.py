"""Writing the UI message stream. A reply and its results are one step."""

import json

from ..._model.items import Usage
from ..._model.json import JsonObject, as_object, as_shown_text, sent
from ..._model.saved import Result
from ..._write.frames import frame, to_json
from ..._write.page.metadata import metadata_of
from ..._write.page.protocol import Ending, event
from ..._write.page.view import Block, ShownCall

_END = b"data: [DONE]\n\n"
_REASONS = {
    **{"stop": "stop", "tool_calls": "tool-calls"},
    **{"length": "length", "incomplete": "length", "content_filter": "content-filter"},
}


class Vercel:
    first_type, shows_attachments = "start", True

    def __init__(self, message_id: str | None) -> None:
        self.headers = {"x-vercel-ai-ui-message-stream": "v1"}
        self._message_id = message_id  # with none, useChat can go on with its last message
        self._step_end = b""

    def start(self) -> bytes:
        return event("start", messageId=self._message_id)

    def begin_reply(self) -> bytes:
        earlier, self._step_end = self._step_end, event("finish-step")
        return earlier + event("start-step")

    def open(self, block: Block) -> bytes:
        return event(f"{block.kind}-start", id=block.id)

    def delta(self, block: Block) -> JsonObject:
        return {"type": f"{block.kind}-delta", "id": block.id}

    def close(self, block: Block) -> bytes:
        metadata = metadata_of(block.part, block.signature)
        return event(f"{block.kind}-end", id=block.id, providerMetadata=metadata)

    def open_call(self, shown: ShownCall) -> bytes:
        return _call_event("start", shown, inputEncoding="text" if shown.call.custom else None)

    def arguments(self, shown: ShownCall, text: str) -> bytes:
        return event("tool-input-delta", toolCallId=shown.id, inputTextDelta=text)

    def can_offer(self, shown: ShownCall) -> bool:
        return is_safe(shown.input)

    def offer(self, shown: ShownCall) -> bytes:
        metadata = shown.metadata(shown.signature)
        return _call_event("available", shown, input=shown.input, providerMetadata=metadata)

    def refuse(self, shown: ShownCall, why: str) -> bytes:
        return _call_event("error", shown, input=shown.call.arguments, errorText=why)

    def ask(self, shown: ShownCall) -> bytes:
        return event("tool-approval-request", approvalId=shown.id, toolCallId=shown.id)

    def result(self, shown: ShownCall, result: Result) -> bytes:
        fields = result_fields(result, is_denied=shown.outcome.approval == "denied")
        return frame({"type": f"tool-{fields.pop('state')}", "toolCallId": shown.id, **fields})

    def end(self, ending: Ending) -> bytes:
        usage = usage_event(ending.usage) if ending.usage else {}
        if not (error := ending.error):
            reason = _REASONS.get(ending.finish_reason or "stop", "other")
            return self.end_with(usage | {"type": "finish", "finishReason": reason})
        last = {"type": "error", "errorText": error.message}
        last = {"type": "abort"} if error.kind == "stopped" else last
        return (frame(usage) if usage else b"") + self.end_with(last)

    def is_success(self, event: JsonObject) -> bool | None:
        return {"finish": True, "abort": False, "error": False}.get(event["type"])

    def end_with(self, event: JsonObject) -> bytes:
        return self._step_end + frame(event) + _END


def result_fields(result: Result, is_denied: bool) -> JsonObject:
    """As a tool's part has them."""
    if is_denied:
        return {"state": "output-denied"}
    if result.failed:
        return {"state": "output-error", "errorText": as_shown_text(result.output)}
    output = result.output if is_safe(result.output) else as_shown_text(result.output)
    return {"state": "output-available", "output": output}  # which may be null


def is_safe(value: object) -> bool:
    """The client's parser ends the whole run at a key that could change an object's prototype."""
    if b"proto" not in (text := to_json(value)) and b"\\u00" not in text:
        return True
    pending = [json.loads(text)]
    for each in pending:  # which grows
        fields = as_object(each)
        if "__proto__" in fields or "prototype" in as_object(fields.get("constructor")):
            return False
        pending += each if isinstance(each, list) else fields.values()
    return True


def usage_event(usage: Usage) -> JsonObject:
    """With the names of Vercel's `LanguageModelUsage`."""
    cache = sent(cacheReadTokens=usage.cached_tokens, cacheWriteTokens=usage.cache_write_tokens)
    counts = sent(
        inputTokens=usage.input_tokens,
        outputTokens=usage.output_tokens,
        totalTokens=(usage.input_tokens or 0) + (usage.output_tokens or 0),
        inputTokenDetails=cache or None,
        outputTokenDetails=sent(reasoningTokens=usage.reasoning_tokens) or None,
    )
    return {"type": "message-metadata", "messageMetadata": {"usage": counts}}


def _call_event(step: str, shown: ShownCall, **fields: object) -> bytes:
    return event(f"tool-input-{step}", toolCallId=shown.id, toolName=shown.call.name, **fields)
