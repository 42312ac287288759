"""Rebuilding the assistant message from its blocks."""

from ..._json import JsonObject, as_objects, as_text
from ..blocks import Block


def message_of(blocks: list[Block]) -> JsonObject:
    fallbacks = [number for number, block in enumerate(blocks) if block.kind == "fallback"]
    declined = fallbacks[-1] if fallbacks else 0
    answered = {as_text(block.fields.get("tool_use_id")) for block in blocks}
    blocks[:declined] = [block for block in blocks[:declined] if not _is_void(block, answered)]
    # The API refuses an empty text block.
    content = [_content_of(b) for b in blocks if b.kind != "text" or b.fields.get("text")]
    return {"role": "assistant", "content": content}


def _is_void(block: Block, answered: set[str]) -> bool:
    """Of a model that declined, the thinking is void, and so is a call that has no result."""
    if block.kind.endswith("tool_use"):
        return as_text(block.fields.get("id")) not in answered
    return block.kind in ("thinking", "redacted_thinking")


def _content_of(block: Block) -> JsonObject:
    citations = [*as_objects(block.fields.get("citations")), *block.notes]
    return block.fields | {"citations": citations} if block.notes else block.fields
