"""AG-UI's events.

The protocol has no call that is unfinished or has failed: a page runs each one that has no result,
also after a broken connection. So a call goes out whole, and only at its reply's end.
"""

from ..._model.json import JsonObject
from ..._model.signatures import Signature
from ..._write.frames import new_id
from ..._write.page.protocol import Block, ShownCall, ToolResult, arguments_of, as_shown_text, event


class AgUi:
    first_type = "RUN_STARTED"

    def __init__(self, thread_id: str | None, run_id: str | None) -> None:
        self.headers: dict[str, str] = {}
        self._ids = {"threadId": thread_id or new_id("thread_"), "runId": run_id or new_id("run_")}
        self._parent = ""  # the message that this reply's calls belong to

    def start(self) -> bytes:
        return event("RUN_STARTED", **self._ids)

    def begin_reply(self) -> bytes:
        self._parent = new_id("msg_")
        return b""

    def open(self, block: Block) -> bytes:
        if block.kind == "text":
            self._parent = block.id
            return event("TEXT_MESSAGE_START", messageId=block.id, role="assistant")
        span = event("REASONING_START", messageId=block.id)
        return span + event("REASONING_MESSAGE_START", messageId=block.id, role="reasoning")

    def delta(self, block: Block) -> JsonObject:
        return {"type": f"{block.kind.upper()}_MESSAGE_CONTENT", "messageId": block.id}

    def close(self, block: Block) -> bytes:
        end = event(f"{block.kind.upper()}_MESSAGE_END", messageId=block.id)
        end += _signed("message", block.id, block.part.signature)
        return end if block.kind == "text" else end + event("REASONING_END", messageId=block.id)

    def open_call(self, shown: ShownCall) -> bytes:
        return b""

    def arguments(self, shown: ShownCall, text: str) -> bytes:
        return b""

    def offer(self, shown: ShownCall) -> bytes:
        id, call = shown.id, shown.call
        return (
            event(
                "TOOL_CALL_START",
                toolCallId=id,
                toolCallName=call.name,
                parentMessageId=self._parent,
            )
            + event("TOOL_CALL_ARGS", toolCallId=id, delta=arguments_of(call))
            + event("TOOL_CALL_END", toolCallId=id)
            + _signed("tool-call", id, shown.signature)
        )

    def refuse(self, shown: ShownCall, why: str) -> bytes:
        value = {"toolCallId": shown.id, "toolCallName": shown.call.name, "message": why}
        return event("CUSTOM", name="tool_call_not_run", value=value)

    def result(self, shown: ShownCall, result: ToolResult) -> bytes:
        call = b"" if shown.is_offered or shown.has_result else self.offer(shown)
        return call + event(
            "TOOL_CALL_RESULT",
            messageId=new_id("msg_"),
            toolCallId=shown.id,
            content=as_shown_text(result.output),
            role="tool",
            metadata={"failed": True} if result.failed else None,
        )

    def finish(self, reason: str | None) -> bytes:
        return event("RUN_FINISHED", **self._ids, metadata=reason and {"finishReason": reason})

    def fail(self, words: str, category: str) -> bytes:
        return event("RUN_ERROR", message=words, code=category)


def _signed(subtype: str, id: str, signature: Signature | None) -> bytes:
    if not signature:
        return b""
    fields = {"subtype": subtype, "entityId": id, "encryptedValue": signature.data}
    return event("REASONING_ENCRYPTED_VALUE", **fields)
