"""The output items that a reply's parts make, for the next request's `input`."""

from ..._model.items import Part
from ..._model.json import JsonObject, as_object, as_objects, sent, without
from ..._model.tool_call import ToolCall, text_for_turn
from .items import BY_PART, CALLS, OF_THE_PART, OUTPUT_TEXT, RESTATED, SUMMARY, Channel


def turn_of(parts: list[Part]) -> list[JsonObject]:
    items: dict[object, list[Part]] = {}
    for number, part in enumerate(parts):
        is_text = part.kind not in ("call", "other") and "output_index" in part.native
        items.setdefault(repr(part.native["output_index"]) if is_text else number, []).append(part)
    return list(map(_item_of, items.values()))


def _item_of(parts: list[Part]) -> JsonObject:
    first = parts[0]
    if first.call:
        return _call_item(first.call, first.native)
    if first.kind == "other":
        return first.native
    item = (
        {"type": "reasoning"}
        if first.kind == "reasoning"
        else {"type": "message", "role": "assistant"}
    )
    fields: JsonObject = dict(item)
    restated: JsonObject = {}
    for part in parts:
        fields |= without(part.native, *OF_THE_PART)
        restated |= as_object(part.native.get(RESTATED))
    texts = _texts_of(parts)
    for name in {channel.parts for channel, _ in texts}:
        others = [entry for entry in as_objects(fields.get(name)) if entry.get("text") != ""]
        fields[name] = [entry for channel, entry in texts if channel.parts == name] + others
    return fields | restated


def _call_item(call: ToolCall, native: JsonObject) -> JsonObject:
    kind = "custom_tool_call" if call.custom else "function_call"
    named = sent(call_id=call.id, name=call.name, namespace=call.namespace)
    return {"type": kind, **native, **named, CALLS[kind]: text_for_turn(call)}


def _texts_of(parts: list[Part]) -> list[tuple[Channel, JsonObject]]:
    """A text that another cut in two, or that was annotated late, has several parts."""
    by_place: dict[tuple[Channel, str], list[Part]] = {}
    for part in parts:
        channel = _channel_of(part)
        by_place.setdefault((channel, repr(part.native.get(f"{channel.parts}_index"))), []).append(
            part
        )
    texts = []
    for (channel, _), pieces in by_place.items():
        entry: JsonObject = {"type": channel.part, channel.key: "".join(p.text for p in pieces)}
        for piece in pieces:
            entry |= {k: piece.native[k] for k in ("annotations", "logprobs") if k in piece.native}
        if entry[channel.key]:
            texts.append((channel, entry))
    return texts


def _channel_of(part: Part) -> Channel:
    if part.kind == "reasoning":
        return BY_PART["reasoning_text"] if "content_index" in part.native else SUMMARY
    return BY_PART["refusal"] if part.kind == "refusal" else OUTPUT_TEXT
