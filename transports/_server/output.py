"""What the client gets for a source's items, and for its end.

A status can say more than any stream, and is the only failure that every client understands. So
the head waits until the source has given something. After the head, a failure must never look
like an end: without an encoder it is raised, and the driver breaks the connection.
"""

import logging
import re
from collections.abc import AsyncIterable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ... import Comment, SseMessage, TransportError, encode_comment, encode_message
from ..._messages import DEFAULT_EVENT

log = logging.getLogger("sse_core")

Headers = list[tuple[str, str]]

_KEEP_ALIVE = encode_comment("keep-alive")
_BLANK_LINES = (b"\n\n", b"\n\r\n", b"\r\r", b"\r\r\n")
# Whole lines at which an SDK hangs up. A reply that is passed through has no typed ending.
_LAST_LINES = re.compile(
    rb"(?m)^(data: ?\[DONE\]|event: ?(message_stop|response\.(completed|incomplete|failed)))\r?$"
)
_TAIL = 64  # bytes, enough to find those across a cut


@runtime_checkable
class Encoder(Protocol):
    """An `LlmEncoder` or a `UiEncoder`."""

    @property
    def error(self) -> Any: ...
    @property
    def ended(self) -> bool: ...
    @property
    def headers(self) -> Mapping[str, str]: ...
    @property
    def keep_alive(self) -> bytes: ...
    def encode(self, item: Any) -> bytes: ...
    def close(self) -> bytes: ...
    def error_body(self) -> bytes: ...


class Head(NamedTuple):
    """A response's status, and the headers that replace or join those of a stream."""

    status: int
    headers: Mapping[str, str] = {}

    @classmethod
    def without_stream(cls, status: int) -> "Head":
        return cls(status, {"content-type": "text/plain"})

    def over(self, headers: Headers) -> Headers:
        kept = [(name, value) for name, value in headers if name not in self.headers]
        return [*kept, *self.headers.items()]


class BrokenOff(TransportError):
    """A stream cannot go on, through no fault of the program, so there is no traceback to log."""


class Stopped(BrokenOff):
    """The user wants no more of it."""


class NoStream(Exception):
    """A failure that a status tells of. After the head, it is a `BrokenOff`."""

    status: int


class Output:
    """For a source of messages, comments, text and bytes."""

    def __init__(self) -> None:
        self.head: Head | None = None  # once it may go out
        self.ended = False  # the source has given its terminal event
        self.wants_more = True  # of the source, if only to let it run to its end
        self.waits_for_offer = False  # a hub is finding out what the head should be
        self.keep_alive_bytes = _KEEP_ALIVE
        self._offer = Head(200)
        self._last = b"\n\n"  # the end of what was written
        self._is_between_messages = True

    @property
    def has_passed_a_whole_reply(self) -> bool:
        return bool(_LAST_LINES.search(self._last))

    def offer(self, head: Head) -> None:
        """From a hub. Any status but 200 holds only if the source then ends with nothing."""
        self._offer, self.waits_for_offer = head, False

    def items_of(self, source: AsyncIterable[Any]) -> AsyncIterable[Any]:
        return source

    def take(self, item: object) -> bytes:
        if isinstance(item, (bytes, bytearray)):
            data = bytes(item)
            self._last = self._last[-_TAIL:] + data
            self._is_between_messages = self._last.endswith(_BLANK_LINES)
        elif self._is_between_messages:
            data = self._last = encode_message(item) if type(item) is str else framed(item)
        else:
            raise ValueError(f"a {type(item).__name__} came in the middle of a message in bytes")
        if self.head is None:
            self.release_head()
        return data

    def release_head(self) -> bytes:
        """Let a stream begin, and return any bytes that were held back with its head."""
        if self.head is None:
            self.head = self._offer if self._offer.status == 200 else Head(200)
        return b""

    def keep_alive(self) -> bytes:
        return self.keep_alive_bytes if self._is_between_messages and not self.ended else b""

    def end(self, failure: Exception | None) -> bytes:
        """The source is closed. Raises a failure that no bytes can tell of."""
        if isinstance(failure, NoStream) and self.head is None:
            self.head, self.ended = Head.without_stream(failure.status), True
        elif isinstance(failure, NoStream):
            raise BrokenOff(f"the status {failure.status} came after the head had gone out")
        elif failure:
            raise failure
        return b""

    def finish(self, is_saved: bool) -> bytes:
        """The bytes that have waited for `on_end`. Raises as `end` does."""
        if not (is_saved or self.ended):
            raise BrokenOff("the stream's on_end failed")
        self.head = self.head or self._offer
        return b""


# That of the source which this task runs. So a hub reaches it, even from inside a user's generator.
current_output: ContextVar[Output] = ContextVar("sse_core.output")


def log_unheard(failure: Exception | None) -> None:
    """For a failure that nobody is there to be told of."""
    if failure and not isinstance(failure, BrokenOff):
        log.error("the source of a stream failed", exc_info=failure)


def framed(item: object) -> bytes:
    if isinstance(item, str):
        return encode_message(item)
    if isinstance(item, SseMessage):
        event = None if item.event == DEFAULT_EVENT else item.event
        return encode_message(item.data, event=event, id=item.id or None)
    if isinstance(item, Comment):
        return encode_comment(item.text)
    raise TypeError(
        f"a source gives SseMessage, Comment, str or bytes, not a {type(item).__name__}: "
        "pass an encoder for a reply's events, and use json.dumps for other data"
    )
