"""Showing the SSE messages of any feed."""

import json
from collections.abc import Iterable, Iterator

from .. import SseMessage, SseParser, UnknownLine, encode_message
from .._text import escape_controls, excerpt
from ..llm._model.json import DONE_MARKER
from .capture import Capture
from .terminal import warn, write


def show_messages(capture: Capture, as_json: bool, is_strict: bool) -> str | None:
    parser, shown, stray = SseParser(), False, ""
    for item in _parse(capture, parser):
        if isinstance(item, SseMessage):
            shown = True
            write(escape_controls(_format_message(item, as_json)))
        elif isinstance(item, UnknownLine) and len(stray) < 200:
            stray += item.text + "\n"
    if capture.is_blank:
        warn("the input is empty")
    elif stray.strip() and not shown:
        return f"the input is not an event stream; it starts: {excerpt(stray)}"
    if stray.strip():
        warn(f"a client ignores some lines, which --check lists. The first: {excerpt(stray, 60)}")
    is_cut = parser.unfinished and parser.unfinished.data != DONE_MARKER  # which can only be whole
    if is_cut:
        warn("no blank line ends the last message, so it may be cut, and a client drops it")
    return "content was lost" if is_strict and (stray.strip() or is_cut) else None


def _parse(chunks: Iterable[bytes], parser: SseParser) -> Iterator[object]:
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
