"""The assistant message that a reply's parts make.

A server may mirror one thought in several fields, and wants each of them back. So a thought's
native fields name them, with an empty string where the text belongs.
"""

from typing import Any

from ..._model.items import Part
from ..._model.json import JsonObject, as_object, as_objects, as_text, clean_copy, sent, without
from ..._model.tool_call import ToolCall, text_for_turn
from .content import PART_TEXT, REASONING, REASONING_LISTS, SIGNATURES, merge_part

LEGACY = "function_call"  # a native field of a call that came under this name


def turn_of(parts: list[Part]) -> list[JsonObject]:
    fields, calls = _fields_of(parts), [part for part in parts if part.call]
    content = _content_of(parts) or (None if calls or "refusal" in fields else "")
    message = {"role": "assistant", "content": content, **fields}
    wire = [wire_call(part.call, part.native) for part in calls if part.call]
    if len(calls) == 1 and LEGACY in calls[0].native and "id" not in wire[0]:
        message[LEGACY] = wire[0].get("function")
    elif calls:
        message["tool_calls"] = wire
    return [message]


def wire_call(call: ToolCall, native: JsonObject) -> JsonObject:
    kind, field = ("custom", "input") if call.custom else ("function", "arguments")
    body = {kind: {"name": call.name, field: text_for_turn(call)}}
    return sent(id=call.id, type=kind) | body | without(native, LEGACY)


def with_text(entries: Any, text: str) -> list[JsonObject]:
    """Put the text back where the decoder left its place empty."""
    filled = []
    for entry in as_objects(entries):
        place = next((key for key in PART_TEXT if entry.get(key) == ""), None)
        nested = next((key for key in PART_TEXT if as_objects(entry.get(key))), None)
        if place:
            filled.append(entry | {place: text})
        else:
            filled.append(entry | {nested: with_text(entry[nested], text)} if nested else entry)
        text = ""
    return filled


def _content_of(parts: list[Part]) -> Any:
    content: list[JsonObject] = []
    for part in parts:
        if part.kind == "text" and part.text:
            merge_part(content, {"type": "text", "text": part.text})
        elif part.kind == "reasoning":
            for entry in with_text(part.native.get("content"), part.text):
                merge_part(content, entry)
        elif part.kind == "other" and "type" in part.native:
            content.append(part.native)
    match clean_copy(content):
        case [{"type": "text", "text": text}]:
            return text
        case entries:
            return entries


def _fields_of(parts: list[Part]) -> JsonObject:
    texts: dict[str, list[str]] = {}
    fields: JsonObject = {}
    for part in parts:
        if part.kind == "refusal":
            texts.setdefault("refusal", []).append(part.text)
        is_field = part.kind == "reasoning" or (part.kind == "other" and "type" not in part.native)
        for key, value in part.native.items() if is_field else ():
            if key in (*REASONING, *SIGNATURES):
                texts.setdefault(key, []).append(part.text if key in REASONING else as_text(value))
            elif key in (*REASONING_LISTS, "images"):
                for entry in with_text(value, part.text):
                    merge_part(fields.setdefault(key, []), entry)
            elif key == "extra_content":
                fields[key] = value
            elif key == "audio" and (id := as_object(value).get("id")):
                fields[key] = {"id": id}  # a request refers to audio by its id alone
    return {key: "".join(pieces) for key, pieces in texts.items()} | dict(clean_copy(fields))
