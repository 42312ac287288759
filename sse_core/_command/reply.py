"""Showing an LLM reply, and saying what is wrong with it."""

import os
import sys
from collections.abc import Iterable, Iterator

from .._text import escape_controls, excerpt
from ..llm import (
    Done,
    Error,
    LlmDecoder,
    LlmEncoder,
    Reply,
    StreamEvent,
    StreamItem,
    StreamStart,
    event_to_json,
)
from ..llm._model.items import describe
from ..llm._read.payloads.ending import FOR_A_FEED
from .capture import Capture
from .display import Display
from .terminal import warn, write


def show_reply(
    capture: Capture, decoder: LlmDecoder, as_json: bool, to: str | None, is_strict: bool
) -> str | None:
    """Return the problem, if the reply failed."""
    display = Display(colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"))
    encoder, reply = LlmEncoder(to) if to else None, Reply()
    try:
        for item in _decode(capture, decoder):
            reply.add(item)
            if encoder:
                write(escape_controls(encoder.encode(item).decode()))
            elif isinstance(item, StreamEvent):
                write(_as_line(item) if as_json else display.render(item))
    finally:
        write(display.end_line())
    _warn_of_losses(reply)
    if _holds_a_reply(capture.rest()):
        warn("another reply follows this one in the input, and is not shown")
    if capture.is_blank:
        return "the input is empty"
    error = reply.error or (encoder.error if encoder else None)
    if error:
        return describe(error).replace(FOR_A_FEED, "if it is a feed, pass --messages")
    has_lost = reply.skipped_payloads or not all(call.complete for call in reply.tool_calls)
    return "content was lost" if is_strict and has_lost else None


def _as_line(event: StreamEvent) -> str:
    return escape_controls(event_to_json(event)) + "\n"


def _decode(chunks: Iterable[bytes], decoder: LlmDecoder) -> Iterator[StreamItem]:
    for chunk in chunks:
        decoder.feed(chunk)
        yield from decoder.items()
        if decoder.finished:
            return
    decoder.close()
    yield from decoder.items()


def _warn_of_losses(reply: Reply) -> None:
    if reply.skipped_payloads:
        warn(f"content may be missing; damaged payloads skipped: {reply.skipped_payloads}")
    for call in reply.tool_calls:
        if not call.complete:
            warn(f"the call of {excerpt(call.name)} is not complete")


def _holds_a_reply(chunks: Iterable[bytes]) -> bool:
    """More than a second end marker, which alone would read as an empty reply."""
    events = _decode(chunks, LlmDecoder())
    return any(not isinstance(event, StreamStart | Done | Error) for event in events)
