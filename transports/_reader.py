"""The rules of reading a response, without I/O. The sync and the async driver both follow them."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Generic, TypedDict, TypeVar

from sse_core import (
    EmptyReplyError,
    HttpStatusError,
    MessageTooLargeError,
    NotEventStreamError,
    ReplyError,
    SseError,
    SseMessage,
    SseParser,
    StreamTimeoutError,
    TransportError,
)
from sse_core._text import excerpt
from sse_core.llm import ContentDelta, LlmDecoder, Reply, StreamEvent
from sse_core.llm._decoder import DecoderOptions

from ._source import Body

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")

# Bounds on reading what nobody waits for: an error's body, or the bytes after the terminal marker.
MOST_LEFTOVER_BYTES = 2**16
ERROR_BODY_SECONDS = 2.0
DRAIN_SECONDS = 0.05


class ParserOptions(TypedDict, total=False):
    max_message_size: int
    last_event_id: str
    per_line: bool


class MessageOptions(ParserOptions, total=False):
    check_content_type: bool
    idle_timeout: float | None


class EventOptions(DecoderOptions, total=False):
    idle_timeout: float | None


class Reader(Generic[T]):
    """Takes what each read brought, and queues the items and then any failure."""

    def __init__(self, source: object, idle_timeout: float | None) -> None:
        check_idle_timeout(idle_timeout)
        self.body = source if isinstance(source, Body) else Body()
        self.idle_timeout = idle_timeout
        self.ready: deque[T] = deque()
        self.ended = False  # no more bytes are wanted
        self.failure: SseError | None = None
        self.wants_drain = False
        head = self.body.head
        self.wants_error_body = head is not None and not 200 <= head.status < 300
        self.refused = self.wants_error_body  # the head alone has decided the failure

    def feed(self, chunk: bytes) -> None:
        """Take the result of a read: b"" is the clean end."""
        raise NotImplementedError

    def take(self) -> T:
        return self.ready.popleft()

    def fail(self, failure: SseError) -> None:
        if not self.ended:
            self.ended = True
            self.failure = failure

    def refuse(self, error_body: bytes) -> None:
        assert self.body.head is not None
        self.wants_error_body = False
        self.fail(HttpStatusError(*self.body.head, error_body[:MOST_LEFTOVER_BYTES]))

    def time_out(self) -> None:
        self.fail(
            StreamTimeoutError(f"nothing arrived within idle_timeout ({self.idle_timeout} s)")
        )

    def interrupt(self, cause: BaseException) -> None:
        """A read did not return. Some clients would let the next one look like the clean end."""
        self.wants_error_body = self.wants_drain = False
        self.fail(TransportError(f"the stream was closed by {type(cause).__name__} during a read"))

    def note_exit(self, kind: type[BaseException] | None) -> None:
        """The consumer is leaving `with`. Ctrl-C or a cancellation must not wait for the drain."""
        if kind is not None and not issubclass(kind, Exception):
            self.wants_drain = False

    def abandon(self) -> None:
        """The consumer has closed the stream."""
        if self.ready:
            self.wants_drain = False
        self.ready.clear()
        self.ended = True
        self.wants_error_body = False

    def raise_failure(self) -> None:
        if self.failure is not None:
            raise self.failure


class MessageReader(Reader[SseMessage]):
    def __init__(
        self,
        source: object,
        *,
        check_content_type: bool = True,
        idle_timeout: float | None = None,
        **options: Unpack[ParserOptions],
    ) -> None:
        super().__init__(source, idle_timeout)
        self.parser = SseParser(**options)
        self.last_event_id = self.parser.last_event_id
        head = self.body.head
        if check_content_type and head and not self.refused and head.status != 204:
            self._check_content_type(head.headers.get("content-type") or "")

    def _check_content_type(self, declared: str) -> None:
        # A repeated header arrives joined by commas.
        kind = declared.partition(";")[0].partition(",")[0].strip().lower()
        # A prefix passes: http.client takes headers that were cut short for whole ones.
        if not "text/event-stream".startswith(kind):
            self.refused = True
            self.fail(
                NotEventStreamError(
                    f"the content type is {excerpt(declared)}, not text/event-stream "
                    "(check_content_type=False reads it all the same)"
                )
            )

    def feed(self, chunk: bytes) -> None:
        if self.ended:
            return
        self.parser.feed(chunk)
        self.ended = not chunk
        try:
            self.ready.extend(self.parser)
        except MessageTooLargeError as exc:
            self.fail(exc)
        self._note_id()

    def take(self) -> SseMessage:
        message = self.ready.popleft()
        self.last_event_id = message.id
        self._note_id()
        return message

    def _note_id(self) -> None:
        if not self.ready:  # a block with an id and no data counts, once all before it is given
            self.last_event_id = self.parser.last_event_id


class EventReader(Reader[StreamEvent]):
    def __init__(
        self,
        source: object,
        *,
        idle_timeout: float | None = None,
        **options: Unpack[DecoderOptions],
    ) -> None:
        super().__init__(source, idle_timeout)
        self.reply = Reply()
        self._decoder = LlmDecoder(**options)
        # The decoder's own queue, which avoids a generator and a move for every token.
        self._builder = self._decoder._out
        self.ready = self._builder.events

    def feed(self, chunk: bytes) -> None:
        if self.ended:
            return
        self._decoder.feed(chunk)
        if not chunk:
            self._decoder.close()
        if self._builder.finished:
            self._note_ending()
            self.wants_drain = bool(chunk) and self.failure is None and self.body.can_drain

    def _note_ending(self) -> None:
        if self._decoder._too_large:
            super().fail(self._decoder._too_large)
        self.ended |= self._decoder.finished

    def take(self) -> StreamEvent:
        event = self.ready.popleft()
        self.reply.add(event)
        return event

    def fail(self, failure: SseError) -> None:
        if not self.ended:
            self._decoder._interrupt()
            self._note_ending()
            super().fail(failure)

    def abandon(self) -> None:
        if (self.ready or not self.ended) and self.failure is None:
            # Or a later loop over the stream would end as if the reply were whole.
            self.failure = TransportError("the stream was closed before the end of the reply")
        super().abandon()

    def raise_failure(self) -> None:
        if self.failure is not None:
            self.failure.reply = self.reply
            raise self.failure

    def whole_reply(self) -> Reply:
        """For `collect`, at the end of the events."""
        if error := self.reply.error:
            code = "" if error.code is None else f" ({excerpt(str(error.code))})"
            raise self._about_reply(
                ReplyError(f"{error.kind}{code}: {excerpt(error.message, 2000)}")
            )
        return self.reply

    def check_answer(self) -> None:
        """For `text`, at the end of the events."""
        reply = self.whole_reply()
        if reply.text or reply.tool_calls:
            return
        if reply.refusal:
            why = f"the model refused: {excerpt(reply.refusal, 2000)}"
        else:
            why = f"its finish reason is {excerpt(reply.finish_reason or 'missing')}"
        raise self._about_reply(EmptyReplyError(f"the reply is empty; {why}"))

    def _about_reply(self, error: ReplyError) -> ReplyError:
        error.reply = self.reply
        return error


def answer_text(event: StreamEvent) -> str | None:
    return event.text if type(event) is ContentDelta and event.choice == 0 else None


def check_idle_timeout(seconds: float | None) -> None:
    if seconds is not None and not seconds > 0:
        raise ValueError(f"idle_timeout must be None or seconds above 0, not {seconds!r}")
