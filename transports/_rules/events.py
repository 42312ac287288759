"""The rules of reading an LLM reply."""

from sse_core import EmptyReplyError, ReplyError, SseError, TransportError
from sse_core._text import excerpt
from sse_core._typing import Unpack
from sse_core.llm import ContentDelta, Reply, StreamItem, Usage
from sse_core.llm._decoder import DecoderOptions
from sse_core.llm._framing.objects import is_payload
from sse_core.llm._pipeline import Pipeline
from sse_core.llm._sequence.usage import UsageLedger

from .reader import Reader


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


class EventReader(Reader[StreamItem]):
    def __init__(
        self,
        source: object,
        *,
        idle_timeout: float | None = None,
        **options: Unpack[DecoderOptions],
    ) -> None:
        super().__init__(source, idle_timeout)
        self._pipeline = Pipeline(self.ready, **options)
        self.reply: Reply = _LiveReply(self._pipeline.usage)

    def feed(self, chunk: bytes) -> None:
        if self.state != "reading":
            return
        try:
            if type(chunk) is not bytes and is_payload(chunk):
                self._pipeline.feed_payload(chunk, None)
                self._note_ending()
            elif not self._pipeline.feed(chunk):
                self._note_ending(drain=self.body.can_drain)
            elif not chunk:
                self._pipeline.close()
                self._note_ending()
        except Exception as exc:  # the caller's own: a dialect function's, or a chunk's wrong type
            self._pipeline.stop()
            super().fail(exc)

    def _note_ending(self, drain: bool = False) -> None:
        if self._pipeline.overflow:
            super().fail(self._pipeline.overflow)
        elif self._pipeline.finished:
            self.state = "drain" if drain else "ended"

    def hand_over(self, event: StreamItem) -> StreamItem:
        self.reply.add(event)
        return event

    def fail(self, failure: Exception) -> None:
        if self.state == "reading":
            self._pipeline.interrupt()
            self._note_ending()
        super().fail(failure)

    def abandon(self, kind: type[BaseException] | None = None) -> None:
        if (self.ready or self.state in ("error body", "reading")) and self.failure is None:
            # Or a later loop over the stream would end as if the reply were whole.
            self.failure = TransportError("the stream was closed before the end of the reply")
        super().abandon(kind)

    def raise_failure(self) -> None:
        if isinstance(self.failure, SseError):
            self.failure.reply = self.reply
        super().raise_failure()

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


def answer_text(event: StreamItem) -> str | None:
    return event.text if type(event) is ContentDelta and event.choice == 0 else None
