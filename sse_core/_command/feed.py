"""Showing the SSE messages of any feed."""

import json
from collections.abc import Iterable, Iterator

from .. import SseMessage, SseParser, UnknownLine, encode_message
from .._text import escape_controls, excerpt
from .capture import Capture
from .terminal import warn, write


def show_messages(capture: Capture, as_json: bool) -> str | None:
    shown = False
    stray = ""
    for item in _parse(capture):
        if isinstance(item, SseMessage):
            shown = True
            write(escape_controls(_format_message(item, as_json)))
        elif isinstance(item, UnknownLine) and len(stray) < 200:
            stray += item.text + "\n"
    if capture.is_blank:
        warn("the input is empty")
    elif stray.strip() and not shown:
        return f"the input is not an event stream; it starts: {excerpt(stray)}"
    return None


def _parse(chunks: Iterable[bytes]) -> Iterator[object]:
    parser = SseParser()
    for chunk in chunks:
        parser.feed(chunk)
        yield from parser.items()
    parser.close()
    yield from parser.items()
    yield parser.unfinished  # editors and shells strip a capture's last newlines


def _format_message(message: SseMessage, as_json: bool) -> str:
    if as_json:
        fields = {"event": message.event, "data": message.data, "id": message.id}
        return json.dumps(fields, ensure_ascii=False) + "\n"
    event = None if message.event == "message" else message.event
    return encode_message(message.data, event=event, id=message.id or None).decode()
