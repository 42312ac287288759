"""Rebuilding the assistant message.

Its calls come from the parts. The rest is merged from the deltas, since a server may mirror one
thought in several fields, and wants each of them back.
"""

from typing import Any

from ..._model.json import JsonObject, as_objects, as_text, extend_text, has_content, sent
from ..._read.parts.draft import Call, Draft
from .content import PART_TEXT, REASONING, REASONING_LISTS, SIGNATURES, text_in


class Turn:
    """The assistant message, with each field that a server wants back under its own name."""

    def __init__(self) -> None:
        self._fields: JsonObject = {}
        self._parts: list[JsonObject] = []
        self._legacy_call = False

    def add_delta(self, delta: JsonObject) -> None:
        content = delta.get("content")
        for part in content if isinstance(content, list) else (content,):
            if isinstance(part, dict):
                merge_part(self._parts, part)
            elif text := as_text(part):
                merge_part(self._parts, {"type": "text", "text": text})
        for key, value in delta.items():
            # DeepSeek refuses the next request without its reasoning_content, even an empty one
            # (craft-ai-agents/craft-agents-oss#703).
            if value or (key == "reasoning_content" and value == ""):
                self._add_field(key, value)

    def _add_field(self, key: str, value: Any) -> None:
        if key in (*REASONING, *SIGNATURES, "refusal"):
            extend_text(self._fields, key, text_in(value))
        elif key in (*REASONING_LISTS, "images"):
            for part in as_objects(value):
                merge_part(self._fields.setdefault(key, []), part)
        elif key == "extra_content":
            self._fields[key] = value
        elif key == "audio" and isinstance(value, dict) and value.get("id"):
            self._fields[key] = {"id": value["id"]}  # a request refers to audio by its id alone
        elif key == "function_call" and has_content(value):
            self._legacy_call = True

    def message(self, parts: list[Draft], has_markup: bool) -> JsonObject:
        if has_markup:
            text = "".join(part.text for part in parts if part.kind == "text")
            self._parts = [part for part in self._parts if part.get("type") != "text"]
            self._parts += [{"type": "text", "text": text}] if text else []
        listed = sorted((part for part in parts if isinstance(part, Call)), key=lambda c: c.index)
        calls = list(map(wire_call, listed))
        message = {"role": "assistant", "content": self._content(bool(calls)), **self._fields}
        if self._legacy_call and len(calls) == 1 and "id" not in calls[0]:
            message["function_call"] = calls[0].get("function")
        elif calls:
            message["tool_calls"] = calls
        return message

    def _content(self, has_calls: bool) -> Any:
        match self._parts:
            case []:
                return None if has_calls or "refusal" in self._fields else ""
            case [{"type": "text", "text": text}]:
                return text
        return self._parts


def wire_call(call: Call) -> JsonObject:
    kind, field = ("custom", "input") if call.judge.custom else ("function", "arguments")
    return sent(id=call.id, type=kind) | {kind: {"name": call.name, field: call.text}} | call.native


def merge_part(parts: list[JsonObject], part: JsonObject) -> None:
    """Add a streamed part to a list, joining it to the last one if it continues that."""
    if not parts or not continues(parts[-1], part):
        parts.append({})
    merged = parts[-1]
    for key, value in part.items():
        if key in PART_TEXT and isinstance(value, str):
            extend_text(merged, key, value)
        elif key in PART_TEXT and isinstance(value, list):
            if type(merged.get(key)) is not list:
                merged[key] = []
            for inner in as_objects(value):
                merge_part(merged[key], inner)
        elif key not in merged or (value and key not in PART_TEXT):
            merged[key] = value


def continues(last: JsonObject, part: JsonObject) -> bool:
    if any(key in last and key in part and last[key] != part[key] for key in ("type", "index")):
        return False
    if last.get("id") and part.get("id") and last["id"] != part["id"]:
        return False
    if last.get("signature") and part.get("signature") != last["signature"] and text_in(part):
        return False  # a signature seals the text before it
    if last.get("signature") and part.get("signature") not in (None, "", last["signature"]):
        return False
    return "data" not in part and any(key in part for key in (*PART_TEXT, "signature"))
