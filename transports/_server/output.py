"""What the client gets for a source's items, and for its end.

A status can say more than any stream, and is the only failure that every client understands. So
the head waits until the source has given something. After the head, a failure must never look
like an end: without an encoder it is raised, and the driver breaks the connection.
"""

import logging
import re
from collections.abc import AsyncIterable, Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

from ... import Comment, SseMessage, TransportError, encode_comment, encode_message
from ..._messages import DEFAULT_EVENT

log = logging.getLogger("sse_core")

Headers = list[tuple[str, str]]

_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache, no-store, no-transform",
    "x-accel-buffering": "no",  # for nginx
}
_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_VALUE = re.compile(r"[\t\x20-\x7e\xa0-\xff]*")
_BLANK_LINES = (b"\n\n", b"\n\r\n", b"\r\r", b"\r\r\n")
# An SDK hangs up at these, when they come in bytes that are passed through.
_LAST_WORDS = re.compile(
    rb"(?m)^(data: ?\[DONE\]|event: ?(message_stop|response\.(completed|incomplete|failed)))"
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


class Head(bytes):
    """A status and further headers. A hub gives one first, and to anyone else it is just b""."""

    status: int
    headers: Mapping[str, str]
    keep_alive = encode_comment("keep-alive")

    @classmethod
    def of(cls, status: int, headers: Mapping[str, str] | None = None) -> "Head":
        head = cls()
        head.status, head.headers = status, headers or {}
        return head

    @classmethod
    def without_stream(cls, status: int) -> "Head":
        return cls.of(status, {"content-type": "text/plain"})

    def over(self, headers: Headers) -> Headers:
        kept = [(name, value) for name, value in headers if name not in self.headers]
        return [*kept, *self.headers.items()]


class BrokenOff(TransportError):
    """A stream cannot go on, through no fault of the program, so there is no traceback to log."""


class Output:
    """For a source of messages, comments, text and bytes."""

    def __init__(self) -> None:
        self.head: Head | None = None  # once it may go out
        self.ended = False  # the client has all that it is to get
        self.wants_more = True  # of the source, if only to let it run to its end
        self._last = b"\n\n"  # the end of what was written
        self._is_between_messages = True

    @property
    def seems_ended(self) -> bool:
        """A client that leaves now has all, so the source may finish what it is doing."""
        return self.ended or bool(_LAST_WORDS.search(self._last))

    def items_of(self, source: AsyncIterable[Any]) -> AsyncIterable[Any]:
        return source

    def take(self, item: object) -> bytes:
        if isinstance(item, (bytes, bytearray)):
            data = self._take_bytes(item)
        elif self._is_between_messages:
            data = self._last = encode_message(item) if type(item) is str else framed(item)
        else:
            raise ValueError(f"a {type(item).__name__} came in the middle of a message in bytes")
        if self.head is None:
            self.head = Head.of(200)
        return data

    def _take_bytes(self, data: bytes | bytearray) -> bytes:
        if type(data) is Head:
            if self.head is not None and data.status >= 300:
                raise BrokenOff(f"the status {data.status} came after the head had gone out")
            self.head, self.ended = data, data.status != 200
            self.wants_more = not self.ended
        self._last = self._last[-_TAIL:] + data
        self._is_between_messages = self._last.endswith(_BLANK_LINES)
        return data if type(data) is bytes else bytes(data)

    def keep_alive(self) -> bytes:
        """Also lets the head go, which some middleware holds until there is a body."""
        if self.head is None:
            self.head = Head.of(200)
        return self.head.keep_alive if self._is_between_messages else b""

    def stop(self) -> bytes:
        """The last bytes of a source that was cut short on purpose."""
        raise BrokenOff("the stream was stopped")

    def end(self, failure: Exception | None) -> bytes:
        """The last bytes. Raises a failure that they cannot tell of."""
        if failure:
            raise failure
        if self.head is None:
            self.head = Head.of(200)
        self.ended = True
        return b""


def output_for(source: object, encoder: Encoder | None) -> Output:
    if not isinstance(source, AsyncIterable):
        is_sync = isinstance(source, Iterable)
        advice = "write it as `async def` with `yield`" if is_sync else "call or await it first"
        kind = type(source).__name__
        raise TypeError(f"the source must be an async iterable, not a {kind}: {advice}")
    if encoder is None:
        return Output()
    if not isinstance(encoder, Encoder):
        kind = type(encoder).__name__
        raise TypeError(f"the encoder must be an LlmEncoder or a UiEncoder, not a {kind}")
    from .encoded import EncodedOutput  # only now, so that feeds need no msgspec

    return EncodedOutput(encoder)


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


def stream_headers(encoder: Encoder | None, own: Mapping[str, str] | None) -> Headers:
    headers = _STREAM_HEADERS | dict(encoder.headers if encoder else {})
    for name, value in (own or {}).items():
        if not (isinstance(name, str) and isinstance(value, str)):
            raise TypeError(f"a header's name and value must be str: {name!r}")
        if not is_header(name, value):
            raise ValueError(f"the header {name!r} has a line break or another forbidden character")
        headers[name.lower()] = value.strip()
    return list(headers.items())


def is_header(name: str, value: str) -> bool:
    return bool(_NAME.fullmatch(name) and _VALUE.fullmatch(value))
