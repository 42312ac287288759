"""A request's `messages`, as the openai SDK's `ChatCompletionMessageParam` has them."""

from ..._model.file import File, in_base64, type_of, url_of, usual_kind
from ..._model.json import JsonObject
from ..._model.saved import Result
from ..._model.tool_call import ToolCall
from ..._write.request import RequestFormat, text_of
from .turn import turn_of

_AUDIO = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}


class ChatRequest(RequestFormat):
    dialect, has_custom_calls = "openai-chat", True
    turn = staticmethod(turn_of)

    def text(self, text: str) -> JsonObject:
        return {"type": "text", "text": text}

    def file(self, file: File) -> JsonObject | None:
        """Only an image can go by its URL."""
        if (kind := usual_kind(file)) == "image":
            return {"type": "image_url", "image_url": {"url": url_of(file)}}
        if kind == "pdf" and not file.url:
            fields = {"filename": file.name or "file.pdf", "file_data": url_of(file)}
            return {"type": "file", "file": fields}
        if type_of(file) in _AUDIO and not file.url:
            fields = {"data": in_base64(file), "format": _AUDIO[type_of(file)]}
            return {"type": "input_audio", "input_audio": fields}
        return None

    def result(self, call: ToolCall, result: Result) -> JsonObject:
        return {"role": "tool", "tool_call_id": call.id, "content": text_of(result)}
