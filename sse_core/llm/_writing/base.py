"""What a format implements to be written, and the frames that it writes."""

import os
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

import msgspec

from .._events import Error, TextDelta, Usage
from .._json import sendable
from .call import OutgoingCall

# How a call closes: with all its arguments, "cut" by length or a filter, or as the reply fails.
Closing = Literal["complete", "cut", "failed"]
Reason = Literal["stop", "length", "tool_calls", "content_filter"]

_encode = msgspec.json.Encoder().encode
# Text in SSE, but clients that split lines with `str.splitlines` would break the frame there.
_LINE_BREAKS = [(mark.encode(), b"\\u%04x" % ord(mark)) for mark in "\x85\u2028\u2029"]


class Writer(ABC):
    """Each method returns its frames. It is called only in an order that the format allows."""

    # Calls may stream "side by side", or "in turn" with all other content, or only "at once".
    calls: ClassVar[Literal["side by side", "in turn", "at once"]]
    id_prefix: ClassVar[str]
    has_free_input: ClassVar[bool]  # a call's input may be other than a JSON object

    @abstractmethod
    def start(self, id: str, model: str) -> bytes: ...

    @abstractmethod
    def text(self, kind: TextDelta, text: str) -> bytes: ...

    @abstractmethod
    def open_call(self, call: OutgoingCall) -> bytes: ...

    @abstractmethod
    def arguments(self, call: OutgoingCall, text: str) -> bytes: ...

    @abstractmethod
    def close_call(self, call: OutgoingCall, how: Closing) -> bytes: ...

    @abstractmethod
    def finish(self, reason: Reason, word: str | None, usage: Usage | None) -> bytes:
        """`word` is the provider's own, which the format may have too."""

    @abstractmethod
    def fail(self, error: Error) -> bytes:
        """May also come with no `start`."""


def to_json(value: Any) -> bytes:
    try:
        data = _encode(value)
    except UnicodeError:  # half a character, in an event made by hand
        data = _encode(sendable(value))
    if not data.isascii():
        for mark, escape in _LINE_BREAKS:
            data = data.replace(mark, escape)
    return data


def frame(payload: dict[str, Any]) -> bytes:
    return b"data: %b\n\n" % to_json(payload)


def typed_frame(kind: str, **fields: Any) -> bytes:
    """A frame that has its type both as its event's name and in its payload."""
    return b"event: %b\n%b" % (kind.encode(), frame({"type": kind, **fields}))


def new_id(prefix: str) -> str:
    return prefix + os.urandom(12).hex()


def status_of(error: Error) -> int:
    """The HTTP status that an error stands for."""
    return error.code if isinstance(error.code, int) and 400 <= error.code < 600 else 500


def word_among(words: tuple[str, ...], theirs: str | None) -> str:
    """Of a format's words for one reason, the provider's own if it is there, else the first."""
    return theirs if theirs and theirs in words else words[0]


def part_of(whole: int, part: int | None) -> int | None:
    """Some providers count more cached or reasoning tokens than the total, and the total counts."""
    return part and min(part, whole)
