"""What a format implements to be written, and the frames that it writes."""

import os
from abc import ABC, abstractmethod
from collections.abc import Container
from typing import Any, ClassVar, Literal

import msgspec

from .._model.budget import Budget
from .._model.categories import CATEGORIES
from .._model.items import Error, Extra, TextDelta, Usage
from .._model.json import JsonObject, count, encodable, sendable
from .call import OutgoingCall
from .part import OutgoingPart

# How a call closes: with all its arguments, "cut" by length or a filter, or as the reply fails.
Closing = Literal["complete", "cut", "failed"]
Reason = Literal["stop", "length", "tool_calls", "content_filter"]

_encode = msgspec.json.Encoder().encode
# Text in SSE, but clients that split lines with `str.splitlines` would break the frame there.
_LINE_BREAKS = [(mark.encode(), b"\\u%04x" % ord(mark)) for mark in "\x85\u2028\u2029"]


class Unwritable(Exception):
    """The output must end in an error, or a client would take it for something that it is not."""


class Writer(ABC):
    """Each method returns its frames. It is called only in an order that the format allows."""

    # Calls may stream "side by side", or "in turn" with all other content, or only "at once".
    calls: ClassVar[Literal["side by side", "in turn", "at once"]]
    dialect: ClassVar[str]
    id_prefix: ClassVar[str]

    def __init__(self) -> None:
        self.budget = Budget()  # for all that the encoder holds back
        self.part: OutgoingPart | None = None  # that is open. Plain events have none.

    def own(self, part: OutgoingPart | None) -> JsonObject:
        """A part's native fields, if they are this format's."""
        return part.native if part and part.origin == self.dialect else {}

    @abstractmethod
    def start(self, id: str, model: str) -> bytes: ...

    @abstractmethod
    def open_part(self, part: OutgoingPart) -> bytes:
        """Of text, reasoning or a refusal. No text may follow."""

    @abstractmethod
    def text(self, kind: TextDelta, text: str) -> bytes: ...

    @abstractmethod
    def close_part(self, part: OutgoingPart) -> bytes:
        """The part now has the native fields of its end too."""

    def carries(self, block: OutgoingPart) -> bool:
        """Say whether `block` would write a part of the kind "other"."""
        return block.origin == self.dialect

    @abstractmethod
    def block(self, block: OutgoingPart) -> bytes: ...

    def extra(self, extra: Extra) -> bytes:
        """Called only for a reply that was read in this format."""
        return b""

    def leave_out(self, block: OutgoingPart) -> bytes:
        """For a block that it does not carry, whose signature it still might."""
        return b""

    def takes_free_text(self, call: OutgoingCall) -> bool:
        return False

    def problem_with(self, call: OutgoingCall) -> str | None:
        """Why the arguments of a call that has ended cannot be written."""
        return None if call.first == "{" else "has arguments that are no object"

    def amend_call(self, call: OutgoingCall, news: JsonObject) -> bytes:
        """Native fields of this format's have come after the call was opened."""
        return b""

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

    @abstractmethod
    def error_body(self, error: Error) -> JsonObject:
        """For a response with a bad status."""


def to_json(value: Any) -> bytes:
    try:
        data = _encode(value)
    except UnicodeError:  # half a character, in an event made by hand
        data = _encode(sendable(value))
    if not data.isascii():
        for mark, escape in _LINE_BREAKS:
            data = data.replace(mark, escape)
    return data


def as_it_was(json_text: str) -> msgspec.Raw:
    """Parsing would change numbers. Valid JSON has line breaks only between its tokens."""
    return msgspec.Raw(encodable(json_text).strip().replace("\r", " ").replace("\n", " "))


def frame(payload: dict[str, Any]) -> bytes:
    return b"data: %b\n\n" % to_json(payload)


def typed_frame(kind: str, **fields: Any) -> bytes:
    """A frame that has its type both as its event's name and in its payload."""
    return b"event: %b\n%b" % (kind.encode(), frame({"type": kind, **fields}))


def new_id(prefix: str) -> str:
    return prefix + os.urandom(12).hex()


def cache_writes(usage: Usage) -> int | None:
    """Events that an earlier release stored have this count only in `raw`."""
    if usage.cache_write_tokens is not None:
        return usage.cache_write_tokens
    names = ("cache_creation_input_tokens", "cacheWriteInputTokens")
    return count(usage.raw, "input_tokens_details.cache_write_tokens", *names)


def message_of(error: Error) -> str:
    """For a format with no code for a prompt that is too long, whose clients look for the words."""
    is_told = Error("provider", error.message).category == "context_length"
    if error.category != "context_length" or is_told:
        return error.message
    return f"prompt is too long: {error.message}"


def status_among(statuses: Container[int], error: Error) -> int:
    """The status whose word stands for the error: its own, unless that would hide its category."""
    is_plain = error.category in ("invalid_request", "auth") and error.status in statuses
    return error.status if is_plain else CATEGORIES[error.category].status


def word_among(words: tuple[str, ...], theirs: str | None) -> str:
    """Of a format's words for one reason, the provider's own if it is there, else the first."""
    return theirs if theirs and theirs in words else words[0]


def part_of(whole: int, part: int | None) -> int | None:
    """Some providers count more cached or reasoning tokens than the total, and the total counts."""
    return part and min(part, whole)
