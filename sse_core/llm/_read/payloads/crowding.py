"""One payload is read in one go, so one with a million choices would stall an event loop."""

from typing import Any

from ..._model.items import Error

MOST_ENTRIES = 10_000  # OpenAI allows 128 choices, and a long reply has some hundred blocks
# The lists that a dialect goes through entry by entry, and the objects that lead to them. Log
# probabilities and a call's arguments may be long, but are passed on as one value.
_FIELDS = {
    *("choices", "candidates", "content", "parts", "output", "steps", "summary", "thinking"),
    *("tool_calls", "function_call", "partialArgs", "reasoning_details", "thinking_blocks"),
    *("annotations", "citations", "images", "incomplete_content", "borders", "citationsContent"),
    *("delta", "message", "response", "item", "interaction", "step", "content_block"),
    *("functionCall", "usage", "iterations"),
}


def may_be_crowded(text: str) -> bool:
    return len(text) > MOST_ENTRIES and text.count(",") + text.count("[") > MOST_ENTRIES


def find_crowding(payload: Any) -> Error | None:
    pending, entries = [payload], 0
    while pending:
        if isinstance(value := pending.pop(), dict):
            pending += map(value.get, _FIELDS.intersection(value))
        elif isinstance(value, list):
            if (entries := entries + len(value)) > MOST_ENTRIES:
                problem = f"more than {MOST_ENTRIES} choices, calls and parts"
                return Error("malformed", f"one payload has {problem}, which no real reply has")
            pending += value
    return None
