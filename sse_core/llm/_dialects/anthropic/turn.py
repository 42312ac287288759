"""Rebuilding the assistant message from its parts."""

from ..._model.json import JsonObject, as_text
from ..._read.parts.draft import Call, Draft

TEXT_FIELDS = {"text": "text", "reasoning": "thinking"}  # also the types of their blocks


def message_of(parts: list[Draft]) -> JsonObject:
    blocks = [block_of(part) for part in parts if not part.native.get("incomplete")]
    fallbacks = [number for number, block in enumerate(blocks) if block["type"] == "fallback"]
    declined = fallbacks[-1] if fallbacks else 0
    answered = {as_text(block.get("tool_use_id")) for block in blocks}
    blocks[:declined] = [block for block in blocks[:declined] if not _is_void(block, answered)]
    # The API refuses an empty text block (anthropic-sdk-python#461).
    content = [block for block in blocks if block["type"] != "text" or block["text"]]
    return {"role": "assistant", "content": content}


def block_of(part: Draft) -> JsonObject:
    if isinstance(part, Call):
        stated = part.stated or {"id": part.id, "name": part.name}
        return stated | part.native | {"type": "tool_use", "input": part.input}
    field = TEXT_FIELDS.get(part.kind)
    return {"type": field, field: part.text} | part.native if field else part.native


def _is_void(block: JsonObject, answered: set[str]) -> bool:
    """Of a model that declined, the thinking is void, and so is a call that has no result."""
    if block["type"].endswith("tool_use"):
        return as_text(block.get("id")) not in answered
    return block["type"] in ("thinking", "redacted_thinking")
