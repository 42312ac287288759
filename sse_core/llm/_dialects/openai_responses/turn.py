"""Rebuilding the output items, for the next request's `input`."""

from ..._model.json import JsonObject, as_objects
from ..._read.parts.draft import Call, Draft
from .items import CALLS, OUTPUT_TEXT, Item, channels_of, parts_of


def output_of(items: list[Item]) -> list[JsonObject]:
    return [
        _with_call(item, item.part) if isinstance(item.part, Call) else _with_streamed_text(item)
        for item in items
        if not isinstance(item.part, Call) or item.part.listed
    ]


def output_without_markup(items: list[Item], parts: list[Draft]) -> list[JsonObject]:
    """A message has its text as it was filtered, and the calls that were in it come last."""
    output = []
    for item in items:
        if item.kind != "message":
            output += output_of([item])
        elif text := "".join(t.part.text for (c, _), t in item.texts.items() if c is OUTPUT_TEXT):
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append(_with_streamed_text(item) | {"content": content})
    own = {item.part for item in items}
    found = (part for part in parts if isinstance(part, Call) and part not in own)
    return output + [_with_call(Item("function_call", None, call), call) for call in found]


def _with_call(item: Item, call: Call) -> JsonObject:
    fields = {"type": item.kind, **item.fields, "name": call.name}
    fields[CALLS[item.kind]] = call.text
    return fields | {"call_id": call.id} if call.id else fields


def _with_streamed_text(item: Item) -> JsonObject:
    """The item as last stated, or if that has none of its text, with the text of its deltas."""
    fields = {"type": item.kind, **item.fields}
    if item.kind == "message":
        fields.setdefault("role", "assistant")
    if any(part.get(c.key) for c in channels_of(item) for part in parts_of(c, fields)):
        return fields
    for channel in item.totals:
        stated = as_objects(fields.get(channel.parts))
        fields[channel.parts] = [part for part in stated if part.get(channel.key) != ""]
    for (channel, _), text in item.texts.items():
        fields[channel.parts].append({"type": channel.part, channel.key: text.part.text})
    return fields
