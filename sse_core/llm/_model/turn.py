"""What no provider takes in a turn: an empty message, an empty text, or a thought at its end.

The rule is the same in every format (NousResearch/hermes-agent#13010, continuedev/continue#8933),
and `Reply` has only the finished turn, so this goes by the shape of the JSON.
"""

from typing import Any

from .json import JsonObject

_THOUGHTS = ("thinking", "redacted_thinking", "reasoning", "thought")
_ANSWERS_BESIDE_CONTENT = ("tool_calls", "function_call", "refusal", "audio", "images")


def trimmed(turn: list[JsonObject]) -> list[JsonObject]:
    return _up_to_the_last_answer([kept for message in turn if (kept := _trimmed(message))])


def _trimmed(message: JsonObject) -> JsonObject | None:
    field = "parts" if "parts" in message else "content"
    if "role" not in message or field not in message:
        return message
    if isinstance(blocks := message[field], list):
        blocks = _up_to_the_last_answer([block for block in blocks if not _is_empty(block)])
    if blocks or any(map(message.get, _ANSWERS_BESIDE_CONTENT)):
        return message | {field: None if blocks == [] else blocks}
    return None


def _up_to_the_last_answer(blocks: list[Any]) -> list[Any]:
    while blocks and _is_thought(blocks[-1]):
        blocks.pop()
    has_answer = any(not (_is_thought(block) or _is_blank(block)) for block in reversed(blocks))
    return blocks if has_answer else []


def _is_thought(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    return (
        block.get("type") in _THOUGHTS or "reasoningContent" in block or bool(block.get("thought"))
    )


def _is_blank(block: Any) -> bool:
    return isinstance(block, dict) and block.get("text") == ""


def _is_empty(block: Any) -> bool:
    """Gemini signs an empty text, and wants it back."""
    return _is_blank(block) and "thoughtSignature" not in block
