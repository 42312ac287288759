"""What a provider's format implements to be written, and the helpers that the four share."""

from abc import ABC, abstractmethod
from collections.abc import Container
from typing import Any, ClassVar, Literal

from .._model.budget import Budget
from .._model.categories import CATEGORIES, category_for
from .._model.error_fields import OUR_CATEGORY, fields_of
from .._model.items import AnyText, Error, Extra, Usage
from .._model.json import JsonObject, as_object, as_objects, count, extend_text
from .._model.signatures import LateSignatures
from .._model.tool_call import usual_form
from .frames import new_id
from .writer import OutgoingCall, OutgoingPart

# How a call closes: with all its arguments, "cut" by length or a filter, or as the reply fails.
Closing = Literal["complete", "cut", "failed"]
Reason = Literal["stop", "length", "tool_calls", "content_filter"]


class ProviderFormat(ABC):
    """Each method returns its frames. It is called only in an order that the format allows."""

    # Calls may stream "side by side", or "in turn" with all other content, or only "at once".
    calls: ClassVar[Literal["side by side", "in turn", "at once"]]
    dialect: ClassVar[str]
    id_prefix: ClassVar[str]
    marks_cut_calls: ClassVar[bool] = False  # so a client can tell one whose arguments parse

    def __init__(self) -> None:
        self.budget, self.signatures = Budget(), LateSignatures()  # which the scheduler shares
        self.part: OutgoingPart | None = None  # that is open. Plain events have none.

    def own(self, part: OutgoingPart | OutgoingCall | None) -> JsonObject:
        """A part's native fields, if they are this format's."""
        return part.native if part and part.origin == self.dialect else {}

    @abstractmethod
    def start(self, id: str, model: str) -> bytes: ...

    @abstractmethod
    def open_part(self, part: OutgoingPart) -> bytes:
        """Of text, reasoning or a refusal. No text may follow."""

    @abstractmethod
    def text(self, delta: AnyText) -> bytes: ...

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
        is_object = call.first == "{" or usual_form(call.judge.text).lstrip()[:1] == "{"
        return None if is_object else "has arguments that are no object"

    def withdraw(self, call: OutgoingCall) -> None:
        """A call that has been opened must not run after all."""
        raise call.unwritable("was withdrawn")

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
    def whole(self, payloads: list[JsonObject]) -> JsonObject:
        """The reply for `stream: false`: what a client builds from this format's own stream."""

    @abstractmethod
    def error_body(self, error: Error) -> JsonObject:
        """For a response with a bad status."""


class ThoughtSeparator:
    """Keeps thoughts apart by a blank line, in a format that has no blocks."""

    def __init__(self) -> None:
        self._has_text = False
        self._gap = ""

    def note(self, part: OutgoingPart, dialect: str) -> None:
        """A format's own parts go back as they came, and so do stored events."""
        if part.kind == "reasoning" and self._has_text and part.origin not in (dialect, "events"):
            self._gap = "\n\n"

    def joined(self, text: str) -> str:
        gap, self._gap, self._has_text = self._gap, "", True
        return gap + text


def accumulate(whole: JsonObject, delta: JsonObject) -> None:
    """As the SDKs do. `clean_copy` joins the texts."""
    for key, value in delta.items():
        if isinstance(value, str) and key not in ("type", "role", "id", "format"):
            extend_text(whole, key, value)
        elif isinstance(value, dict) and isinstance(whole.get(key), dict):
            accumulate(whole[key], value)
        elif isinstance(value, list):
            for entry in value:
                _add_entry(whole.setdefault(key, []), entry)
        elif value is not None:
            whole[key] = value


def _add_entry(entries: list[Any], entry: Any) -> None:
    """One with the index and type of an earlier one continues it."""
    place, kind = as_object(entry).get("index"), as_object(entry).get("type")
    for earlier in as_objects(entries) if place is not None else ():
        if (
            earlier.get("index") == place
            and kind in (None, earlier.get("type"))
            and "data" not in entry
        ):
            return accumulate(earlier, entry)
    return entries.append(entry)


def id_of(call: OutgoingCall) -> str:
    return call.id or new_id("call_")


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


def marked(fields: JsonObject, error: Error) -> JsonObject:
    """A format's nearest word may invite a retry that cannot succeed. Then ours goes beside it."""
    message, words, _ = fields_of(fields)
    misleads = not error.retryable and CATEGORIES[category_for(words, message)].retryable
    return fields | {OUR_CATEGORY: error.category} if misleads else fields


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
