"""The standard's algorithm, as naively as it can be written, to hold the real parser to."""

import re

from sse_core import Comment, SseMessage, UnknownLine


def parse(body, per_line=False):
    """Return the items, the last event id and the retry."""
    text = body.decode("utf-8", "replace").removeprefix("\ufeff")
    lines = re.split("\r\n|\r|\n", text)[:-1]
    items, data, event, id, last_id, retry = [], [], "", "", "", None
    for line in lines:
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if name == "data":
            data.append(value)
        elif name == "event":
            event = value
        elif name == "id":
            id = id if "\0" in value else value
        elif name == "retry":
            retry = int(value) if re.fullmatch("[0-9]+", value) else retry
        elif line:
            items.append(UnknownLine(line) if name else Comment(value))
        if not line or (per_line and name == "data"):
            if data:
                items.append(SseMessage("\n".join(data), event or "message", id))
            data, event, last_id = [], "", id
    return items, last_id, retry
