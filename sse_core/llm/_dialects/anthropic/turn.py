"""Rebuilding the assistant message from its blocks."""

from dataclasses import dataclass, field
from typing import Any

from ..._json import JsonObject, as_objects, as_text
from ..._sequence.call import Call


@dataclass(slots=True, eq=False)
class Block:
    kind: str
    fields: JsonObject
    keeps_text: bool
    call: Call | None = None
    has_input: bool = False  # some came in deltas, in place of the "input" it started with
    incomplete: bool = False
    citations: list[Any] = field(default_factory=list)
    cost: int = 0  # to the budget, while it is open


def message_of(blocks: list[Block]) -> JsonObject:
    last_fallback = max(
        (n for n, block in enumerate(blocks) if block.kind == "fallback"), default=0
    )
    answered = {as_text(block.fields.get("tool_use_id")) for block in blocks}
    content = [
        _content_of(block)
        for number, block in enumerate(blocks)
        if _goes_back(block) and not (number < last_fallback and _is_void(block, answered))
    ]
    return {"role": "assistant", "content": content}


def _goes_back(block: Block) -> bool:
    """The API refuses an empty text block."""
    if block.call:
        return block.call.listed
    return not block.incomplete and (block.kind != "text" or bool(block.fields.get("text")))


def _is_void(block: Block, answered: set[str]) -> bool:
    """Of a model that declined, the thinking is void, and so is a call that has no result."""
    if block.kind.endswith("tool_use"):
        return as_text(block.fields.get("id")) not in answered
    return block.kind in ("thinking", "redacted_thinking")


def _content_of(block: Block) -> JsonObject:
    fields = {key: value for key, value in block.fields.items() if key != "partial_json"}
    if block.call:
        fields["input"] = block.call.object_for_turn()
    if block.citations:
        fields["citations"] = [*as_objects(fields.get("citations")), *block.citations]
    return fields
