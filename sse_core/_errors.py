"""What can go wrong around the bytes. What the bytes themselves say is an event.

SseError
    MessageTooLargeError
    HttpStatusError
    NotEventStreamError
    TransportError
        StreamTimeoutError
    ReplyError
        EmptyReplyError
    RecordingExistsError
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ._messages import parse_json
from ._retry import retry_after_in, retry_delay_in
from ._text import excerpt, without_secrets

RUNS_CALLS_ITSELF = (
    "google-genai runs this stream's function calls itself, and chains several replies in it: "
    'pass config={"automatic_function_calling": {"disable": True}}, and run the calls yourself'
)


class SseError(Exception):
    """The base of every failure."""

    # Any, since this layer can be vendored without the one that has the class.
    reply: Any = None
    """The `Reply` that had arrived, if an LLM reply was being read, else None."""


class MessageTooLargeError(SseError):
    """A message or a line is longer than `max_message_size`."""


class _Headers(dict[str, str]):
    """Keeps the names as they were sent, and finds them in any case."""

    def __missing__(self, name: str) -> str:
        for key, value in self.items():
            if key.lower() == name.lower():
                return value
        raise KeyError(name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in map(str.lower, self)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


class HttpStatusError(SseError):
    """The status is not 2xx. `headers` are the client's own; `body` is at most its first 64 KiB."""

    def __init__(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        super().__init__(status)
        self.status = status
        self.headers = headers
        self.body = body

    @property
    def retry_after(self) -> float | None:
        """The seconds to wait, from `Retry-After` or Gemini's `retryDelay`."""
        if (seconds := retry_after_in(self.headers)) is None:
            with suppress(ValueError, RecursionError):
                return retry_delay_in(parse_json(self.body.decode("utf-8", "replace")))
        return seconds

    def __str__(self) -> str:
        start = excerpt(without_secrets(self.body[:8000].decode("utf-8", "replace")), 500)
        return f"HTTP {self.status}: {start}" if start else f"HTTP {self.status}"

    def __reduce__(self) -> tuple[object, ...]:
        # For worker pools. Some clients' header classes cannot be pickled.
        headers = _Headers(self.headers)
        return type(self), (self.status, headers, self.body), vars(self) | {"headers": headers}


class NotEventStreamError(SseError):
    """The response declares another content type than `text/event-stream`, or is no feed."""

    body: bytes = b""
    """Up to `max_message_size` of a body that is declared as JSON, else its first 64 KiB."""


class TransportError(SseError):
    """Reading failed before the stream's end. The client's own exception is the `__cause__`."""


class StreamTimeoutError(TransportError):
    """`idle_timeout`, or a timeout of the client, ran out."""


class ReplyError(SseError):
    """`text()` or `collect()` met an `Error` event, which is in `reply.error`."""


class EmptyReplyError(ReplyError):
    """`text()` reached the end of a complete reply that has neither text nor a tool call."""


class RecordingExistsError(SseError):
    """A hub was asked to record under a key whose recording has not ended."""
