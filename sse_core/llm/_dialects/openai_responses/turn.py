"""Rebuilding the output items, for the next request's `input`."""

from ..._json import JsonObject, as_objects
from .items import Item, channels_of, parts_of


def with_streamed_text(item: Item) -> JsonObject:
    """The item as last stated, or if that has none of its text, with the text of its deltas."""
    fields = {"type": item.kind, **item.fields}
    if item.kind == "message":
        fields.setdefault("role", "assistant")
    channels = channels_of(item)
    if any(part.get(c.key) for c in channels for part in parts_of(c, fields)):
        return fields
    for (part, _), given in item.given.items():
        channel = next(channel for channel in channels if channel.part == part)
        text = "".join(given.pieces)
        if channel.parts:
            earlier = [p for p in as_objects(fields.get(channel.parts)) if p.get(channel.key) != ""]
            fields[channel.parts] = [*earlier, {"type": part, channel.key: text}]
        else:
            fields[channel.key] = text
    if item.kind == "function_call" and not fields.get("arguments"):
        fields["arguments"] = "{}"  # as in the chat dialect, an empty string would be refused
    return fields
