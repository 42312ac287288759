"""What came and gave no event, so that it cannot pass as an empty reply."""

from typing import Any

from ..._text import excerpt
from .._json import load_object

_HEARTBEATS = ("ping", "keepalive", "keep-alive", "heartbeat")
# Where formats put a model's words, and what they wrap those in. A request's echo is elsewhere.
_TEXT_FIELDS = frozenset(
    [
        "answer",
        "completion",
        "content",
        "delta",
        "generated_text",
        "generation",
        "output",
        "output_text",
        "outputText",
        "response",
        "result",
        "text",
        "token",
        "transcript",
        "value",
    ]
)
_WRAPPERS = _TEXT_FIELDS | {"candidates", "choices", "data", "item", "message", "outputs", "parts"}


class Unread:
    def __init__(self) -> None:
        self.foreign = ""  # the start of the first data that no dialect recognised
        self.text = ""  # the start of the first payload whose text gave no content

    def note_foreign(self, data: str, kind: str) -> None:
        if not self.foreign and kind.lower() not in _HEARTBEATS:
            self.foreign = excerpt(data)

    def look_for_text(self, payload: str) -> None:
        """Call for a payload that has left the reply empty."""
        if not self.text and _has_text(load_object(payload)):
            self.text = excerpt(payload)


def _has_text(value: Any, field: str = "") -> bool:
    if isinstance(value, dict):
        return any(_has_text(value[key], key) for key in value.keys() & _WRAPPERS)
    if isinstance(value, list):
        return any(_has_text(item, field) for item in value)
    return field in _TEXT_FIELDS and isinstance(value, str) and bool(value.strip())
