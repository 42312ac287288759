"""The rules of reading an LLM reply."""

from collections import deque
from typing import cast

from .... import EmptyReplyError, MessageTooLargeError, ReplyError, SseError, TransportError
from ...._chunks import MAX_MESSAGE_SIZE, as_bytes, is_payload
from ...._text import excerpt
from ....llm import ContentDelta, Done, Error, Reply, StreamItem, Usage
from ....llm._decoder import DecoderOptions
from ....llm._model.items import describe
from ....llm._pipeline import Pipeline
from ....llm._read.parts.usage import UsageLedger
from .options import EventOptions, check_names
from .reader import Reader

_PIECE = 60  # what an object costs, beside its text


class _LiveReply(Reply):
    """Shows all the usage that has arrived, so that a reply that fails or is left can be billed."""

    def __init__(self, ledger: UsageLedger) -> None:
        super().__init__()
        self._ledger = ledger

    @property
    def usage(self) -> Usage | None:
        return self._usage or self._ledger.so_far()

    @usage.setter
    def usage(self, usage: Usage | None) -> None:
        self._usage = usage


class EventReader(Reader[StreamItem | bytes]):
    def __init__(self, source: object, options: EventOptions) -> None:
        check_names("sse_event_stream", options, EventOptions)
        super().__init__(source, options.pop("idle_timeout", None))
        self._items: deque[StreamItem] = deque()
        self.ready = self._items  # type: ignore[assignment]
        self._pipeline = Pipeline(self._items, **cast(DecoderOptions, options))
        self._limit = 4 * max(options.get("max_message_size", 0), MAX_MESSAGE_SIZE)
        self._size = 0  # of the reply, roughly
        self._last: object = None  # the last item that was handed over
        self._passed_all = False  # of the reply, as bytes
        self.reply: Reply = _LiveReply(self._pipeline.usage)

    def feed(self, chunk: bytes) -> None:
        if self.state != "reading":
            return
        if self._size > self._limit:
            self._refuse_more()
        try:
            if type(chunk) is not bytes and is_payload(chunk):
                self._feed_payload(chunk)
            elif self.gives_bytes:
                self._pass(chunk)
            elif not self._pipeline.feed(chunk):
                self._note_ending(drain=self.body.can_drain)
            elif not chunk:
                self._pipeline.close()
                self._note_ending()
        except Exception as exc:  # the caller's own: a dialect function's, or a chunk's wrong type
            self._pipeline.stop()
            super().fail(exc)

    def choose_way(self, as_bytes: bool) -> None:
        if self.gives_bytes is as_bytes:
            return
        super().choose_way(as_bytes)
        if as_bytes:
            self.ready = deque()

    def _refuse_more(self) -> None:
        """Or an endless server would fill the memory with `reply`."""
        problem = f"the reply takes more than {self._limit} bytes"
        advice = "a greater max_message_size raises this limit"
        self._pipeline.refuse(MessageTooLargeError(f"{problem} ({advice})"))

    def _feed_payload(self, payload: object) -> None:
        if self.gives_bytes:
            raise TypeError("iter_bytes() needs a source of bytes, not of parsed payloads")
        self._pipeline.feed_payload(payload, None)
        self._note_ending()

    def _pass(self, chunk: bytes) -> None:
        """Queue the chunk itself, whatever becomes of the reply."""
        if data := as_bytes(chunk):
            self.ready.append(data)
            self._pipeline.feed(data)
        else:
            self.state, self._passed_all = "ended", True
            self._pipeline.close()
        self._fold()

    def _fold(self) -> None:
        while self._items:
            self.hand_over(self._items.popleft())
        if self._pipeline.overflow and not self.reply.error:
            self.reply.add(Error("malformed", str(self._pipeline.overflow)))

    def _note_ending(self, drain: bool = False) -> None:
        if self._pipeline.overflow:
            super().fail(self._pipeline.overflow)
        elif self._pipeline.finished:
            self.state = "drain" if drain else "ended"

    def hand_over(self, item: StreamItem | bytes) -> StreamItem | bytes:
        self._last = item
        if type(item) is ContentDelta:
            self._size += len(item.text) + _PIECE
            self.reply.add(item)
        elif not isinstance(item, bytes):
            self._size += _size_of(item)
            self.reply.add(item)
        return item

    def fail(self, failure: Exception) -> None:
        if self.state == "reading":
            self._pipeline.interrupt()
            if not self.gives_bytes:
                self._note_ending()
            else:
                self._fold()
                if self._pipeline.finished and not self.reply.error:
                    self.state, self._passed_all = "ended", True
        super().fail(failure)

    def raise_failure(self) -> None:
        """At the end of the items. Only the reading thread can know whether it got the last."""
        got_the_end = not self.gives_bytes and isinstance(self._last, Done | Error)
        if self.failure is None and not (self._passed_all or got_the_end):
            self.failure = TransportError("the stream was closed before the end of the reply")
        if isinstance(self.failure, SseError):
            self.failure.reply = self.reply
        super().raise_failure()

    def whole_reply(self) -> Reply:
        """For `collect`, at the end of the events."""
        if error := self.reply.error:
            raise self._about_reply(ReplyError(describe(error)))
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


def _size_of(item: StreamItem) -> int:
    if text := getattr(item, "text", None) or getattr(item, "arguments", None):
        return len(text) + _PIECE
    shown = "" if isinstance(item, Done) else repr(item)
    return len(shown) + _PIECE * (4 + shown.count("{") + shown.count("["))


def answer_text(event: StreamItem) -> str | None:
    return event.text if type(event) is ContentDelta and event.choice == 0 else None
