"""What can go wrong around the bytes. What the bytes themselves say is an event.

SseError
    MessageTooLargeError
    HttpStatusError
    NotEventStreamError
    TransportError
        StreamTimeoutError
    ReplyError
        EmptyReplyError
"""

from collections.abc import Mapping
from typing import Any

from ._text import excerpt, without_secrets


class SseError(Exception):
    """The base of every failure."""

    # Any, since this layer can be vendored without the one that has the class.
    reply: Any = None
    """The `Reply` that had arrived, if an LLM reply was being read, else None."""


class MessageTooLargeError(SseError):
    """A message or a line is longer than `max_message_size`."""


class HttpStatusError(SseError):
    """The status is not 2xx. `headers` are the client's own; `body` is at most its first 64 KiB."""

    def __init__(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        super().__init__(status)
        self.status = status
        self.headers = headers
        self.body = body

    def __str__(self) -> str:
        start = excerpt(without_secrets(self.body[:8000].decode("utf-8", "replace")), 500)
        return f"HTTP {self.status}: {start}" if start else f"HTTP {self.status}"

    def __reduce__(self) -> tuple[object, ...]:
        # For worker pools. Some clients' header classes cannot be pickled.
        headers = dict(self.headers)
        return type(self), (self.status, headers, self.body), vars(self) | {"headers": headers}


class NotEventStreamError(SseError):
    """The response declares a content type other than `text/event-stream`."""


class TransportError(SseError):
    """Reading failed before the stream's end. The client's own exception is the `__cause__`."""


class StreamTimeoutError(TransportError):
    """`idle_timeout`, or a timeout of the client, ran out."""


class ReplyError(SseError):
    """`text()` or `collect()` met an `Error` event, which is in `reply.error`."""


class EmptyReplyError(ReplyError):
    """`text()` reached the end of a complete reply that has neither text nor a tool call."""
