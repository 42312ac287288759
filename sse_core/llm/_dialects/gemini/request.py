"""A request's `contents`, as the google-genai SDK's `Content` has them.

A turn's calls need as many responses, all in the next turn (google-gemini/gemini-cli#3814).
"""

from msgspec.structs import replace

from ..._model.file import PDF, File, in_base64, type_of
from ..._model.items import Part
from ..._model.json import JsonObject, sent
from ..._model.saved import Result
from ..._model.signatures import GOOGLE
from ..._model.tool_call import ToolCall
from ..._write.request import RequestFormat
from .turn import turn_of

# Gemini 3 refuses a call with no signature. Google's page "Thought signatures" gives this value for
# a call that another model made.
_PLACEHOLDER = {"thoughtSignature": "skip_thought_signature_validator"}


class GeminiRequest(RequestFormat):
    dialect, signer, joined_field, needs_call_ids = "gemini", GOOGLE, "parts", False
    turn = staticmethod(turn_of)

    def text(self, text: str) -> JsonObject:
        return {"text": text}

    def file(self, file: File) -> JsonObject | None:
        kind = type_of(file)
        if not kind.startswith(("image/", "audio/", "video/", PDF)) or "svg" in kind:
            return None
        if file.url:
            return {"fileData": sent(mimeType=None if "*" in kind else kind, fileUri=file.url)}
        return {"inlineData": {"mimeType": kind, "data": in_base64(file)}}

    def result(self, call: ToolCall, result: Result) -> JsonObject:
        response = {"error" if result.failed else "output": result.output}
        return self.user(
            [{"functionResponse": sent(id=call.id, name=call.name, response=response)}]
        )

    def adopt(self, part: Part, is_own: bool) -> Part:
        return replace(part, native=_PLACEHOLDER) if part.call and not is_own else part
