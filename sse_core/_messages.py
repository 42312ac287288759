"""What the parser finds in a stream."""

import json
from dataclasses import dataclass
from typing import Any

DEFAULT_EVENT = "message"


# Not frozen: a frozen dataclass takes several times as long to build, once per token.
@dataclass(slots=True, unsafe_hash=True)
class SseMessage:
    """One SSE frame. `id` is the last event id in force, which an earlier frame may have set."""

    data: str
    event: str = DEFAULT_EVENT
    id: str = ""

    def json(self) -> Any:
        """Parse `data` as JSON, or raise `ValueError`."""
        return parse_json(self.data)


@dataclass(slots=True, frozen=True)
class Comment:
    """A line that starts with a colon; `text` is without that colon and one space after it."""

    text: str


@dataclass(slots=True, frozen=True)
class UnknownLine:
    """A whole line that is no SSE field, and that the standard tells a client to ignore."""

    text: str


# A message as the scanner queues it: data, event name or "", and id. The LLM layer reads these as
# they are, so a token never pays for an SseMessage.
Frame = tuple[str, str, str]
# A str is the event name or the id of a block with no data: a lost line end may hide that there.
Scanned = Frame | Comment | UnknownLine | str


def parse_json(text: str) -> Any:
    """Like `json.loads`, but whatever a server sends, the only failure is `ValueError`."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
