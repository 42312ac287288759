"""The assistant message that a reply's parts make."""

from ..._model.items import EDITED, Part
from ..._model.json import JsonObject, as_text, sent, without
from ..._model.signatures import with_late_signatures
from ..._model.tool_call import object_for_turn

TEXT_FIELDS = {"text": "text", "reasoning": "thinking"}  # also the types of their blocks
REPLAYED = "replayed"  # a native field: the start of the text, which an earlier reply has shown


def turn_of(parts: list[Part]) -> list[JsonObject]:
    whole = [
        part
        for part in with_late_signatures(parts)
        if not (part.native.get("incomplete") or EDITED in part.native)
    ]
    blocks = list(map(block_of, whole))
    if fallbacks := [n for n, block in enumerate(blocks) if block.get("type") == "fallback"]:
        answered, declined = {as_text(block.get("tool_use_id")) for block in blocks}, fallbacks[-1]
        blocks[:declined] = [block for block in blocks[:declined] if not _is_void(block, answered)]
    # The API refuses an empty text block (anthropic-sdk-python#461).
    content = [block for block in blocks if block.get("type") != "text" or block.get("text")]
    return [{"role": "assistant", "content": content}]


def block_of(part: Part) -> JsonObject:
    if call := part.call:
        fields = sent(type="tool_use", id=call.id, name=call.name, toolset_name=call.namespace)
        return fields | part.native | {"input": object_for_turn(call)}
    if part.kind == "other":
        return part.native
    field, text = TEXT_FIELDS.get(part.kind, "text"), as_text(part.native.get(REPLAYED)) + part.text
    return {"type": field, field: text} | without(part.native, REPLAYED)


def _is_void(block: JsonObject, answered: set[str]) -> bool:
    """Of a model that declined, the thinking is void, and so is a call that has no result."""
    if as_text(block.get("type")).endswith("tool_use"):
        return as_text(block.get("id")) not in answered
    return block.get("type") in ("thinking", "redacted_thinking")
