"""A request's `messages`, as the anthropic SDK's `MessageParam` has them.

The results of a turn's calls must open the very next message (anomalyco/opencode#21326).
"""

from ..._model.file import File, in_base64, type_of, usual_kind
from ..._model.json import JsonObject, sent
from ..._model.saved import Result
from ..._model.signatures import ANTHROPIC
from ..._model.tool_call import ToolCall
from ..._write.request import RequestFormat, text_of
from .turn import turn_of


class AnthropicRequest(RequestFormat):
    dialect, signer, joined_field = "anthropic", ANTHROPIC, "content"
    turn = staticmethod(turn_of)

    def text(self, text: str) -> JsonObject:
        return {"type": "text", "text": text}

    def file(self, file: File) -> JsonObject | None:
        source = {"type": "base64", "media_type": type_of(file), "data": in_base64(file)}
        source = {"type": "url", "url": file.url} if file.url else source
        if (kind := usual_kind(file)) == "pdf":
            return sent(type="document", source=source, title=file.name)
        return {"type": "image", "source": source} if kind else None

    def result(self, call: ToolCall, result: Result) -> JsonObject:
        block = {"type": "tool_result", "tool_use_id": call.id, "content": text_of(result)}
        return self.user([block | {"is_error": True} if result.failed else block])
