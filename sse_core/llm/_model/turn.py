"""What no provider takes in a turn: an empty message, an empty text, or a thought at its end.

The rule is the same in every format (NousResearch/hermes-agent#13010, continuedev/continue#8933),
and `Reply` has only the finished turn, so this goes by the shape of the JSON.
"""

from typing import Any

from .json import JsonObject

_THOUGHTS = ("thinking", "redacted_thinking", "reasoning", "thought")
_ANSWERS_BESIDE_CONTENT = ("tool_calls", "function_call", "refusal", "audio", "images")


def trimmed(blocks: list[JsonObject]) -> list[JsonObject]:
    """Of a turn's messages, or of a message's blocks."""
    kept: list[JsonObject] = []
    end = 0  # after the last answer
    for block in blocks:
        if "role" in block and not (block := _trimmed_message(block)):
            continue
        is_blank = block.get("text") == ""
        if is_blank and "thoughtSignature" not in block:  # Gemini signs one, and wants it back
            continue
        kept.append(block)
        is_thought = block.get("type") in _THOUGHTS or "reasoningContent" in block
        if not (is_thought or block.get("thought") or (is_blank and not end)):
            end = len(kept)
    return kept[:end]


def _trimmed_message(message: JsonObject) -> JsonObject:
    field = "parts" if "parts" in message else "content"
    content: Any = message.get(field, True)
    if isinstance(content, list) and all(type(b) is dict for b in content):
        message = message | {field: (content := trimmed(content) or None)}
    return message if content or any(map(message.get, _ANSWERS_BESIDE_CONTENT)) else {}
