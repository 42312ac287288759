"""The public face of the scanner: a queue of messages, and the ways to take from it."""

from collections import deque
from collections.abc import Iterator
from typing import Literal

from ._chunks import MAX_MESSAGE_SIZE, check_limit, too_large
from ._errors import MessageTooLargeError
from ._messages import DEFAULT_EVENT, Comment, Frame, Scanned, SseMessage, UnknownLine
from ._scanner import Scanner

_new = object.__new__


class SseParser:
    """Turns bytes, cut anywhere, into `SseMessage`s: call `feed`, then iterate.

    Iteration, `next_event`, `next_typed_event` and `items` take from one queue.

    `max_message_size` bounds the bytes of one message's lines, and of any other line. Past it,
    reading gives the earlier messages and then raises `MessageTooLargeError`, for good.
    `last_event_id` is the id to start from. `per_line=True` ends a message at each `data:` line,
    for servers that send no blank lines.
    """

    unfinished: SseMessage | None
    """After `close`, the message that was dropped because no blank line ended it."""

    def __init__(
        self,
        max_message_size: int = MAX_MESSAGE_SIZE,
        last_event_id: str = "",
        per_line: bool = False,
    ) -> None:
        check_limit(max_message_size)
        self.unfinished = None
        self._max_size = max_message_size
        self._queue: deque[Scanned] = deque()
        self._scanner = Scanner(self._queue, max_message_size, last_event_id, per_line)
        # The failure waits until the messages before it have been read.
        self._overflow: Literal["waiting", "raised"] | None = None

    @property
    def last_event_id(self) -> str:
        """The id to resume from: as of the last blank line that was fed."""
        return self._scanner.last_event_id

    @last_event_id.setter
    def last_event_id(self, id: str) -> None:
        self._scanner.last_event_id = id

    @property
    def retry(self) -> int | None:
        """The reconnection time that the server asked for, in milliseconds."""
        return self._scanner.retry

    @retry.setter
    def retry(self, milliseconds: int | None) -> None:
        self._scanner.retry = milliseconds

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        """Take the next bytes. An empty chunk means nothing; the end of the stream is `close`."""
        try:
            self._scanner.feed(chunk)
        except MessageTooLargeError:
            if self._overflow == "raised":
                raise
            self._overflow = "waiting"

    def close(self) -> None:
        """Mark the end of the stream, and set `unfinished`. May be called twice."""
        match self._scanner.close():
            case (str(data), event, id):
                self.unfinished = _message((data, event, id))

    def __iter__(self) -> Iterator[SseMessage]:
        """Drain the complete messages."""
        queue = self._queue
        while queue:
            item = queue.popleft()
            if type(item) is tuple:
                # As _message(item), without its two calls.
                message = _new(SseMessage)
                message.data, event, message.id = item
                message.event = event or DEFAULT_EVENT
                yield message
        if self._overflow:
            raise self._failure()

    def items(self) -> Iterator[SseMessage | Comment | UnknownLine]:
        """Drain the messages together with the lines that a client ignores, in stream order."""
        queue = self._queue
        while queue:
            item = queue.popleft()
            yield _message(item) if isinstance(item, tuple) else item
        if self._overflow:
            raise self._failure()

    def next_event(self) -> str | None:
        """Return the next message's data, or None if no message is complete."""
        typed = self.next_typed_event()
        return None if typed is None else typed[1]

    def next_typed_event(self) -> tuple[str | None, str] | None:
        """Return the next (event type, data), or None. The type is None if the frame named none."""
        while self._queue:
            item = self._queue.popleft()
            if isinstance(item, tuple):
                return item[1] or None, item[0]
        if self._overflow:
            raise self._failure()
        return None

    def _failure(self) -> MessageTooLargeError:
        self._overflow = "raised"
        return too_large(self._max_size)


def _message(frame: Frame) -> SseMessage:
    data, event, id = frame
    return SseMessage(data, event or DEFAULT_EVENT, id)
