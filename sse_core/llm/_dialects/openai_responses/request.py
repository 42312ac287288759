"""A request's `input`, as the openai SDK's `ResponseInputItemParam` has it."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..._model.file import File, url_of, usual_kind
from ..._model.items import Part
from ..._model.json import JsonObject
from ..._model.saved import Result
from ..._model.signatures import OPENAI, signature_of
from ..._model.tool_call import ToolCall
from ..._write.request import RequestFormat, bare, text_of
from .turn import turn_of


class ResponsesRequest(RequestFormat):
    dialect, signer, has_custom_calls = "openai-responses", OPENAI, True

    def turn(self, parts: list[Part]) -> list[JsonObject]:
        """A thought that `think_tags` has cut out of a text is no item."""
        return turn_of([part for part in parts if part.native or part.kind != "reasoning"])

    def text(self, text: str) -> JsonObject:
        return {"type": "input_text", "text": text}

    def file(self, file: File) -> JsonObject | None:
        if (kind := usual_kind(file)) != "pdf":
            image = {"type": "input_image", "image_url": url_of(file), "detail": "auto"}
            return image if kind else None
        if file.url:
            return {"type": "input_file", "file_url": file.url}
        return {
            "type": "input_file",
            "filename": file.name or "file.pdf",
            "file_data": url_of(file),
        }

    def result(self, call: ToolCall, result: Result) -> JsonObject:
        kind = "custom_tool_call_output" if call.custom else "function_call_output"
        return {"type": kind, "call_id": call.id, "output": text_of(result)}

    def adopt(self, part: Part, is_own: bool) -> Part:
        """A message with no id must be in the short form. llama.cpp needs its type."""
        if part.kind != "text" or not part.text:
            return part
        return Part("other", native={"type": "message", "role": "assistant", "content": part.text})

    def cut_down(self, parts: list[Part]) -> Iterator[Part]:
        """The server pairs a reasoning item with the next item by their ids, and wants both or
        neither (openai/openai-agents-python#1611, TanStack/ai#1212).
        """
        if not all(part.origin == self.dialect for part in parts):
            yield from super().cut_down(parts)
            return
        signed_items = [part.native.get("output_index") for part in parts if signature_of(part)]
        thoughts: list[Part] = []
        keeps_id = True
        for part in parts:
            if part.kind in ("reasoning", "other"):
                keeps_id = (
                    part.kind == "reasoning" and part.native.get("output_index") in signed_items
                )
                thoughts = [*thoughts, part] if keeps_id else []
            elif part.call or part.text.strip():
                yield from thoughts
                yield _as_ended(part) if keeps_id and "id" in part.native else bare(part)
                thoughts = []


def _as_ended(part: Part) -> Part:
    """With the fields that only the item's end would have brought."""
    status = "completed" if part.native.get("status") == "completed" else "incomplete"
    annotations: JsonObject = {"annotations": []} if part.kind == "text" else {}
    return replace(part, native=annotations | part.native | {"status": status})
