"""The events of a reply, and their JSON form.

Users store that form, so a tag or a field is never renamed, and a new field needs a default.
"""

import math
from typing import Any, Literal, TypeAlias, TypeVar, final, get_args

import msgspec
from msgspec.structs import replace

from ..._errors import HttpStatusError, ReplyError, SseError
from ..._retry import header
from ..._text import client_text, excerpt
from .categories import CATEGORIES, category_for, category_of, status_of
from .error_fields import fields_of_text
from .json import clean_copy, encodable, without
from .tool_call import ToolCall


class Usage(msgspec.Struct, frozen=True):
    """Token counts; None where the provider sent none.

    `input_tokens` includes `cached_tokens`, which were read from a cache, and `cache_write_tokens`.
    `output_tokens` includes `reasoning_tokens`. `raw` is the provider's own usage object, with the
    latest value of each field.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    raw: dict[str, Any] = {}
    cache_write_tokens: int | None = None


class _Event(msgspec.Struct, frozen=True, tag_field="type"):
    pass


class StreamStart(_Event, frozen=True, tag="stream_start"):
    """The reply has begun. Comes exactly once, before any content."""

    id: str | None = None
    model: str | None = None


class ContentDelta(_Event, frozen=True, tag="content_delta"):
    """A piece of the answer; never empty."""

    text: str
    choice: int = 0


class ReasoningDelta(_Event, frozen=True, tag="reasoning_delta"):
    """A piece of what the provider streams as reasoning."""

    text: str
    choice: int = 0


class RefusalDelta(_Event, frozen=True, tag="refusal_delta"):
    """A piece of a refusal."""

    text: str
    choice: int = 0


class ToolCallStart(_Event, frozen=True, tag="tool_call_start"):
    """A call that the client must run. `index` counts from 0 within the choice.

    `namespace` and `custom` are as in `ToolCall`.
    """

    index: int
    id: str | None
    name: str
    choice: int = 0
    namespace: str | None = None
    custom: bool = False


class ToolCallDelta(_Event, frozen=True, tag="tool_call_delta"):
    """A fragment to append to the arguments of the call that started with this `index`."""

    index: int
    arguments: str
    choice: int = 0


@final
class ToolCallEnd(msgspec.Struct, frozen=True):
    """The one end of the call that started with this `index`. Only `items()` gives it.

    Check `call.complete` before you run it. The reply may still fail afterwards.
    """

    index: int
    call: ToolCall
    choice: int = 0


PartKind: TypeAlias = Literal["text", "reasoning", "refusal", "call", "other"]


class _Border(msgspec.Struct, frozen=True):
    kind: PartKind
    origin: str | None = None
    native: dict[str, Any] = {}
    choice: int = 0
    index: int | None = None


@final
class PartStart(_Border, frozen=True):
    """A part of the turn begins. Only `items()` gives it.

    `kind` is "text", "reasoning", "refusal", "call" or "other". `origin` is the dialect that the
    part was read in, and `native` what that dialect attached and the events do not carry, such as
    a signature; for "other" it is the whole block. `index` is the call's, for "call".
    """


@final
class PartEnd(_Border, frozen=True):
    """A part ends. The fields are as in `PartStart`; `native` has what came since the start."""


class Part(msgspec.Struct, frozen=True):
    """One piece of the turn. `call` is set for the kind "call", and `text` may be empty.

    `kind`, `origin` and `native` are as in `PartStart`, with the native fields of both borders.
    """

    kind: PartKind
    text: str = ""
    call: ToolCall | None = None
    origin: str | None = None
    native: dict[str, Any] = {}


class Extra(_Event, frozen=True, tag="extra"):
    """Content with no neutral form, such as a citation or a signature, as the provider sent it."""

    kind: str
    data: Any
    choice: int = 0


class Done(_Event, frozen=True, tag="done"):
    """The reply is complete. Describes choice 0.

    `finish_reason` is "stop", "length", "tool_calls" or "content_filter", else the provider's
    word, or None. `raw_finish_reason` is always the provider's word. `output` is the turn in the
    provider's form, with `keep_output=True`. `other_finish_reasons` maps any further choices to
    their `finish_reason`. `skipped_payloads` counts the damaged payloads, whose content is lost.
    """

    finish_reason: str | None = None
    raw_finish_reason: str | None = None
    usage: Usage | None = None
    output: list[dict[str, Any]] | None = None
    other_finish_reasons: dict[int, str | None] | None = None
    skipped_payloads: int = 0


class Error(_Event, frozen=True, tag="error"):
    """The reply failed. `kind` is an open set: "provider", "truncated", "malformed"...

    `retry_after` is the seconds that the provider asks you to wait, if it said so in a field.
    """

    kind: str
    message: str
    code: str | int | None = None
    usage: Usage | None = None
    retry_after: float | None = None

    @property
    def category(self) -> str:
        """What went wrong, the same for every provider. The set is open.

        "rate_limit", "quota", "overloaded", "context_length", "content_filter", "invalid_request",
        "auth", "server", "connection" or "unknown".
        """
        return category_of(self.kind, self.code, self.message)

    @property
    def status(self) -> int:
        """The HTTP status to answer with: any 4xx that the error names, else its category's."""
        return status_of(self.category, self.code)

    @property
    def retryable(self) -> bool:
        """The same request may succeed if it is sent again."""
        return CATEGORIES[self.category].retryable

    @classmethod
    def from_exception(cls, exc: BaseException) -> "Error":
        """An `Error` of kind "transport", to pass on or to ask for its `category`.

        `code` is any HTTP status, or that of the `Error` for which a `ReplyError` was raised.
        """
        reply = exc.reply if isinstance(exc, SseError) else None
        message = str(exc) if isinstance(exc, SseError) else client_text(str(exc))
        error = cls(
            "transport", encodable(message or type(exc).__name__), None, reply and reply.usage
        )
        if isinstance(exc, ReplyError) and reply and (cause := reply.error):
            return labelled(
                replace(error, code=cause.code, retry_after=cause.retry_after), cause.category
            )
        if not isinstance(exc, HttpStatusError):
            return error
        body = fields_of_text(exc.body.decode("utf-8", "replace"))
        category = category_for(body.words, body.message, exc.status)
        if CATEGORIES[category].retryable and header(exc.headers, "x-should-retry") == "false":
            category = "unknown"
        return labelled(replace(error, code=exc.status, retry_after=exc.retry_after), category)


def labelled(error: Error, category: str) -> Error:
    """A category must follow from the stored fields, so where it does not, the message names it."""
    is_plain = error.category == category
    return error if is_plain else replace(error, message=f"{error.message} [{category}]")


def retry_headers(error: Error) -> dict[str, str]:
    """For a bad status. The openai and anthropic SDKs obey both."""
    headers = {} if error.retryable else {"x-should-retry": "false"}
    if error.retry_after is not None and 0 <= error.retry_after < math.inf:
        headers["retry-after"] = str(math.ceil(error.retry_after))
    return headers


def describe(error: Error) -> str:
    """As one harmless line, for a person."""
    code = "" if error.code is None else f" ({excerpt(str(error.code))})"
    return f"{error.kind}{code}: {excerpt(error.message, 2000)}"


StreamEvent: TypeAlias = (
    StreamStart
    | ContentDelta
    | ReasoningDelta
    | RefusalDelta
    | ToolCallStart
    | ToolCallDelta
    | Extra
    | Done
    | Error
)

StreamItem: TypeAlias = StreamEvent | ToolCallEnd | PartStart | PartEnd
"""What `items()` gives. Unlike `StreamEvent` it is open: later releases may add to it."""

AnyText: TypeAlias = ContentDelta | ReasoningDelta | RefusalDelta
TextDelta: TypeAlias = type[ContentDelta] | type[ReasoningDelta] | type[RefusalDelta]

DELTAS: dict[PartKind, TextDelta] = {
    "text": ContentDelta,
    "reasoning": ReasoningDelta,
    "refusal": RefusalDelta,
}
KINDS: dict[type, PartKind] = {delta: kind for kind, delta in DELTAS.items()}
THINK_TAGS = "think_tags"  # the native field of a thought that stood between these, in a text
EDITED = "edited"  # and of a thought that a `Redactor` has changed, so that Anthropic refuses it
# What plain iteration leaves out.
ONLY_ITEMS: frozenset[type] = frozenset({ToolCallEnd, PartStart, PartEnd})
EVENT_TAGS = frozenset(event.__struct_config__.tag for event in get_args(StreamEvent))

_decoder: msgspec.json.Decoder[StreamEvent] = msgspec.json.Decoder(StreamEvent)
# Written only where they say something, so that other lines stay as the first release wrote them.
_OPTIONAL_FIELDS = ("namespace", "custom", "skipped_payloads")


_Item = TypeVar("_Item", bound=msgspec.Struct)


def mended(item: _Item) -> _Item:
    """A copy in which all text can be encoded."""
    return type(item)(*map(clean_copy, msgspec.structs.astuple(item)))


def event_to_json(event: StreamEvent) -> str:
    """Return the event as one line of JSON, tagged by "type". NaN and infinities become null."""
    if type(event) in ONLY_ITEMS:
        raise TypeError(f'a {type(event).__name__} is not stored: use LlmEncoder("events")')
    if isinstance(event, (ToolCallStart, Done, Error)):
        fields = msgspec.structs.asdict(event).items()
        said = {name: value for name, value in fields if value or name not in _OPTIONAL_FIELDS}
        if said.get("retry_after", 0) is None:
            del said["retry_after"]
        if (usage := said.get("usage")) and usage.cache_write_tokens is None:
            said["usage"] = without(msgspec.structs.asdict(usage), "cache_write_tokens")
        return msgspec.json.encode({"type": event.__struct_config__.tag, **said}).decode()
    return msgspec.json.encode(event).decode()


def event_from_json(text: str | bytes) -> StreamEvent:
    """Read what `event_to_json` wrote, ignoring unknown fields, or raise `ValueError`."""
    try:
        return _decoder.decode(text)
    except (msgspec.DecodeError, RecursionError) as exc:
        raise ValueError(f"not a stream event: {exc}") from exc
