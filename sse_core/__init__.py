"""Server-sent events without I/O: feed bytes to an `SseParser`, and read messages from it.

This layer needs only the standard library and imports relatively, so it can be vendored.
`sse_core.llm` turns messages into the events of an LLM reply, and `sse_core.transports` drives
both from an HTTP client.
"""

from ._blocks import Block, SseBlockParser
from ._encode import encode_comment, encode_message
from ._errors import (
    EmptyReplyError,
    HttpStatusError,
    MessageTooLargeError,
    NotEventStreamError,
    RecordingExistsError,
    ReplyError,
    SseError,
    StreamTimeoutError,
    TransportError,
)
from ._messages import Comment, SseMessage, UnknownLine
from ._parser import SseParser
from ._retry import RetryPolicy

__version__ = "0.4.0"

__all__ = [
    "Block",
    "Comment",
    "EmptyReplyError",
    "HttpStatusError",
    "MessageTooLargeError",
    "NotEventStreamError",
    "RecordingExistsError",
    "ReplyError",
    "RetryPolicy",
    "SseBlockParser",
    "SseError",
    "SseMessage",
    "SseParser",
    "StreamTimeoutError",
    "TransportError",
    "UnknownLine",
    "encode_comment",
    "encode_message",
]
