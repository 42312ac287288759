"""AG-UI's events.

The protocol has no call that is unfinished or has failed: a page runs each one that has no result,
also after a broken connection. So a call goes out whole, and only at its reply's end.
"""

from ..._model.items import Usage
from ..._model.json import JsonObject, as_object, as_shown_text, sent
from ..._model.saved import Result
from ..._model.signatures import ANTHROPIC, GOOGLE, OPENAI, Signature
from ..._write.frames import frame, new_id
from ..._write.page.metadata import metadata_of
from ..._write.page.protocol import Ending, event
from ..._write.page.view import Block, ShownCall

_SIGNERS = {"anthropic": ANTHROPIC, "gemini": GOOGLE, "openai-responses": OPENAI}
_ANSWER = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}},
    "required": ["approved"],
}


class AgUi:
    first_type, shows_attachments = "RUN_STARTED", False

    def __init__(self, thread_id: str | None, run_id: str | None) -> None:
        self.headers: dict[str, str] = {}
        self._ids = {"threadId": thread_id or new_id("thread_"), "runId": run_id or new_id("run_")}

    def start(self) -> bytes:
        return event("RUN_STARTED", **self._ids, protocolVersion="1.0")

    def begin_reply(self) -> bytes:
        return b""

    def open(self, block: Block) -> bytes:
        fields = {"messageId": block.id, "metadata": block_metadata(block)}
        if block.kind == "text":
            return event("TEXT_MESSAGE_START", **fields, role="assistant")
        span = event("REASONING_START", messageId=block.id)
        return span + event("REASONING_MESSAGE_START", **fields, role="reasoning")

    def delta(self, block: Block) -> JsonObject:
        return {"type": f"{block.kind.upper()}_MESSAGE_CONTENT", "messageId": block.id}

    def close(self, block: Block) -> bytes:
        kind, metadata = f"{block.kind.upper()}_MESSAGE_END", block_metadata(block)
        end = event(kind, messageId=block.id, metadata=metadata)
        end += _signed("message", block.id, block.signature)
        return end if block.kind == "text" else end + event("REASONING_END", messageId=block.id)

    def open_call(self, shown: ShownCall) -> bytes:
        return b""

    def arguments(self, shown: ShownCall, text: str) -> bytes:
        return b""

    def can_offer(self, shown: ShownCall) -> bool:
        return True

    def offer(self, shown: ShownCall) -> bytes:
        id, about = shown.id, {"parentMessageId": shown.parent, "metadata": call_metadata(shown)}
        return (
            event("TOOL_CALL_START", toolCallId=id, toolCallName=shown.call.name, **about)
            + event("TOOL_CALL_ARGS", toolCallId=id, delta=shown.arguments)
            + event("TOOL_CALL_END", toolCallId=id)
            + _signed("tool-call", id, shown.signature)
        )

    def refuse(self, shown: ShownCall, why: str) -> bytes:
        value = {"toolCallId": shown.id, "toolCallName": shown.call.name, "message": why}
        return event("CUSTOM", name="tool_call_not_run", value=value)

    def ask(self, shown: ShownCall) -> bytes:
        """That is for the run's ending."""
        return b""

    def result(self, shown: ShownCall, result: Result) -> bytes:
        call = b"" if shown.is_offered or shown.has_result else self.offer(shown)
        message = tool_message(shown, result)
        return call + event("TOOL_CALL_RESULT", messageId=message.pop("id"), **message)

    def end(self, ending: Ending) -> bytes:
        error, reason = ending.error, ending.finish_reason
        usage = ending.usage and [_usage(ending.usage)]
        if error and error.kind != "stopped":
            return event("RUN_ERROR", message=error.message, code=error.code, usage=usage)
        outcome = {"type": "cancelled"} if error else _outcome(ending.waiting)
        metadata = reason and {"finishReason": reason}
        return event("RUN_FINISHED", **self._ids, outcome=outcome, usage=usage, metadata=metadata)

    def is_success(self, event: JsonObject) -> bool | None:
        if event["type"] == "RUN_FINISHED":
            return as_object(event.get("outcome")).get("type") != "cancelled"
        return False if event["type"] == "RUN_ERROR" else None

    def end_with(self, event: JsonObject) -> bytes:
        return frame(event)


def block_metadata(block: Block) -> JsonObject | None:
    """A block starts before it is signed, so this names the signature that it may get."""
    origin, signature = block.part.origin or "", block.signature
    if not signature and origin in _SIGNERS and (block.kind == "reasoning" or origin == "gemini"):
        signature = Signature(_SIGNERS[origin], "", stands_alone=False)
    return metadata_of(block.part, _without_data(signature))


def call_metadata(shown: ShownCall) -> JsonObject | None:
    metadata = shown.metadata(_without_data(shown.signature))
    return (metadata or {}) | {"freeText": True} if shown.call.custom else metadata


def tool_message(shown: ShownCall, result: Result) -> JsonObject:
    fields = {"role": "tool", "toolCallId": shown.id, "content": as_shown_text(result.output)}
    metadata = {"failed": True} if result.failed else None
    return sent(id=result.id or f"{shown.id}-result", **fields, metadata=metadata)


def _without_data(signature: Signature | None) -> Signature | None:
    return signature and Signature(signature.format, "", signature.stands_alone, signature.id)


def _signed(subtype: str, id: str, signature: Signature | None) -> bytes:
    if not signature:
        return b""
    fields = {"subtype": subtype, "entityId": id, "encryptedValue": signature.data}
    return event("REASONING_ENCRYPTED_VALUE", **fields)


def _outcome(waiting: list[ShownCall]) -> JsonObject | None:
    interrupts = [
        {"id": shown.id, "reason": "tool_call", "toolCallId": shown.id, "responseSchema": _ANSWER}
        for shown in waiting
        if shown.outcome.approval == "asked"
    ]
    if interrupts:
        return {"type": "interrupt", "interrupts": interrupts}
    return {"type": "success", "pendingToolCallIds": [it.id for it in waiting]} if waiting else None


def _usage(usage: Usage) -> JsonObject:
    return sent(
        inputTokens=usage.input_tokens,
        outputTokens=usage.output_tokens,
        totalTokens=(usage.input_tokens or 0) + (usage.output_tokens or 0),
        reasoningTokens=usage.reasoning_tokens,
        cachedInputTokens=usage.cached_tokens,
        cacheWriteInputTokens=usage.cache_write_tokens,
    )
