"""Whole characters, for servers that cut an emoji between its two UTF-16 halves."""

import re
from collections.abc import Callable

from msgspec.structs import astuple, replace

from .._events import (
    ContentDelta,
    Extra,
    ReasoningDelta,
    RefusalDelta,
    StreamItem,
    ToolCallDelta,
    ToolCallEnd,
)
from .._json import encodable, settled
from .._tool_call import CORRECTION

_Delta = ContentDelta | ReasoningDelta | RefusalDelta | ToolCallDelta

may_hold_surrogates = re.compile(r"\\u[dD][89a-fA-F]|[\ud800-\udfff]").search


class SurrogateMender:
    """A stage that holds a delta's last half character for the next delta of the same text."""

    def __init__(self, send: Callable[[StreamItem], None]) -> None:
        self._send = send
        self._held: dict[object, _Delta] = {}

    def send(self, event: StreamItem) -> None:
        if isinstance(event, _Delta):
            self._mend(event)
            return
        match event:  # no other half will come
            case ToolCallEnd(index, _, choice):
                self._give_up((index, choice))
            case Extra(kind, {"index": index, "reason": "replaced"}, choice) if kind == CORRECTION:
                self._give_up((index, choice))
        self._send(type(event)(*map(settled, astuple(event))))

    def flush(self) -> None:
        for key in list(self._held):
            self._give_up(key)

    def _give_up(self, key: object) -> None:
        if half := self._held.pop(key, None):
            self._send(_with_text(half, "\ufffd"))

    def _mend(self, event: _Delta) -> None:
        key = (event.index if isinstance(event, ToolCallDelta) else type(event), event.choice)
        text = _text_of(event)
        if half := self._held.pop(key, None):
            text = _text_of(half) + text
        if "\ud800" <= text[-1] <= "\udbff":
            self._held[key] = _with_text(event, text[-1])
            text = text[:-1]
        if text:
            self._send(_with_text(event, encodable(text)))


def _text_of(event: _Delta) -> str:
    return event.arguments if isinstance(event, ToolCallDelta) else event.text


def _with_text(event: _Delta, text: str) -> _Delta:
    if isinstance(event, ToolCallDelta):
        return replace(event, arguments=text)
    return replace(event, text=text)
