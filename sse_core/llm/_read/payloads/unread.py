"""What came and gave no event: it is reported, and it cannot pass as an empty reply."""

import re
from typing import Any

from ...._text import excerpt
from ..._model.items import Error
from ..._model.json import load_object

_MOST_WARNINGS = 5
# Unlike a stray word, such data was a payload or a part of one, so content may have been lost.
is_damaged = re.compile(r'\{"|":|^\{$').search
_HEARTBEATS = ("ping", "keepalive", "keep-alive", "heartbeat")
# Where formats put a model's words, and what they wrap those in. A request's echo is elsewhere.
_TEXT_FIELDS = {
    *("answer", "completion", "content", "delta", "generated_text", "generation", "output"),
    *("output_text", "outputText", "response", "result", "text", "token", "transcript", "value"),
}
_WRAPPERS = _TEXT_FIELDS | {"candidates", "choices", "data", "item", "message", "outputs", "parts"}


class Unread:
    def __init__(self, strict: bool) -> None:
        self._strict, self._warnings = strict, 0
        self.foreign = ""  # the start of the first data that no dialect recognised
        self.text = ""  # the start of the first payload whose text gave no content

    def skip(self, text: str, problem: str) -> Error | None:
        """Log data that is no payload, or under `strict` give the error."""
        self.note_foreign(text, text)
        if self._strict:
            return Error("malformed", f"a message's data {problem}: {excerpt(text)}")
        self._warn(f"skipped data that {problem}", excerpt(text))
        return None

    def report_loss(self, problem: str) -> Error | None:
        if self._strict:
            return Error("malformed", f"a payload was lost or repeated: {problem}")
        self._warn("a payload was lost or repeated", problem)
        return None

    def _warn(self, what: str, detail: str) -> None:
        if self._warnings < _MOST_WARNINGS:
            import logging  # only now, since it is a tenth of our import time

            self._warnings += 1
            note = " (no more are logged)" if self._warnings == _MOST_WARNINGS else ""
            logging.getLogger("sse_core").warning("%s%s: %s", what, note, detail)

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
