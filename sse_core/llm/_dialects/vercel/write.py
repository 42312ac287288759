"""Writing the UI message stream. A reply and its results are one step."""

from ..._model.items import Part
from ..._model.json import JsonObject, as_text, sent
from ..._model.signatures import ANTHROPIC, GOOGLE, OPENAI, Signature
from ..._write.frames import frame
from ..._write.page.protocol import Block, ShownCall, ToolResult, as_shown_text, event

_END = b"data: [DONE]\n\n"
_REASONS = {
    **{"stop": "stop", "tool_calls": "tool-calls"},
    **{"length": "length", "incomplete": "length", "content_filter": "content-filter"},
}


class Vercel:
    first_type = "start"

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
        metadata = _metadata(block.part.as_part(), block.part.signature)
        return event(f"{block.kind}-end", id=block.id, providerMetadata=metadata)

    def open_call(self, shown: ShownCall) -> bytes:
        return _call_event("start", shown, inputEncoding="text" if shown.call.custom else None)

    def arguments(self, shown: ShownCall, text: str) -> bytes:
        return event("tool-input-delta", toolCallId=shown.id, inputTextDelta=text)

    def offer(self, shown: ShownCall) -> bytes:
        metadata = _metadata(shown.part, shown.signature)
        return _call_event("available", shown, input=shown.input, providerMetadata=metadata)

    def refuse(self, shown: ShownCall, why: str) -> bytes:
        return _call_event("error", shown, input=shown.call.arguments, errorText=why)

    def result(self, shown: ShownCall, result: ToolResult) -> bytes:
        if result.failed:
            text = as_shown_text(result.output)
            return event("tool-output-error", toolCallId=shown.id, errorText=text)
        fields = {"toolCallId": shown.id, "output": result.output}  # which may be null
        return frame({"type": "tool-output-available", **fields})

    def finish(self, reason: str | None) -> bytes:
        return (
            self._step_end
            + event("finish", finishReason=_REASONS.get(reason or "stop", "other"))
            + _END
        )

    def fail(self, words: str, category: str) -> bytes:
        return self._step_end + event("error", errorText=words) + _END


def _call_event(step: str, shown: ShownCall, **fields: object) -> bytes:
    return event(f"tool-input-{step}", toolCallId=shown.id, toolName=shown.call.name, **fields)


def _metadata(part: Part, signature: Signature | None) -> JsonObject | None:
    """Under the keys that Vercel's own providers write, and read again for the next request."""
    if signature and signature.format == OPENAI:
        return {"openai": sent(itemId=signature.id, reasoningEncryptedContent=signature.data)}
    if signature and signature.format == GOOGLE:
        return {"google": {"thoughtSignature": signature.data}}
    if signature and (signature.format == ANTHROPIC or part.origin == "bedrock-converse"):
        fields = {"redactedData" if signature.stands_alone else "signature": signature.data}
        return {"anthropic" if signature.format == ANTHROPIC else "bedrock": fields}
    if part.origin == "openai-responses" and (id := as_text(part.native.get("id"))):
        return {"openai": sent(itemId=id, phase=part.native.get("phase"))}
    return None
