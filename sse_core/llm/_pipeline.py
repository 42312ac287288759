"""The stages, joined: bytes -> framing -> payloads -> dialect -> filters -> parts -> items."""

from collections import deque
from collections.abc import Callable

from .._chunks import MAX_MESSAGE_SIZE, as_bytes, checked_limit
from .._errors import MessageTooLargeError
from ._dialects import candidates_for, load_dialect
from ._model.items import StreamItem
from ._read.dialect import DialectFunction
from ._read.filters import ThinkTags
from ._read.framing.detect import AnyFraming
from ._read.framing.objects import read_object
from ._read.parts.output import OVER
from ._read.parts.parts import Parts
from ._read.payloads.reader import PayloadReader


class Pipeline:
    """What `LlmDecoder` and the transports both drive. Appends events to the caller's `queue`."""

    def __init__(
        self,
        queue: deque[StreamItem],
        dialect: str | DialectFunction = "auto",
        strict: bool = False,
        allow_unfinished: bool = False,
        think_tags: ThinkTags = False,
        keep_output: bool = False,
        max_message_size: int = MAX_MESSAGE_SIZE,
        per_line: bool = False,
        text_tools: object = None,
    ) -> None:
        max_message_size = checked_limit(max_message_size)
        self.overflow: MessageTooLargeError | None = None  # to raise once the queue is read
        parts = Parts(queue, max_message_size, think_tags, keep_output, text_tools)
        self._out, self.usage = parts.output, parts.usage
        if callable(dialect):
            from ._dialects.function import FunctionDialect

            chosen, candidates = FunctionDialect(parts, dialect), {}
        else:
            chosen, candidates = None, candidates_for(dialect)
        self._payloads = PayloadReader(
            parts, chosen, candidates, load_dialect, strict, allow_unfinished
        )
        self._framing = AnyFraming(self._payloads, max_message_size, per_line)

    @property
    def finished(self) -> bool:
        """True once the terminal event is queued."""
        return self._out.state == "ended"

    def feed(self, chunk: bytes | bytearray | memoryview) -> bool:
        """Take the next bytes, and say whether more are wanted."""
        # As _run, without its calls.
        if self._out.state in OVER:
            as_bytes(chunk)
            return False
        try:
            self._framing.feed(chunk)
        except MessageTooLargeError as exc:
            self.refuse(exc)
        return self._out.state not in OVER

    def feed_message(self, data: str, event: str) -> None:
        self._run(lambda: self._framing.sse.feed_message(data, event))

    def feed_payload(self, payload: object, event: str | None) -> None:
        self._run(lambda: read_object(self._payloads, payload, event))

    def close(self) -> None:
        """The body has ended cleanly."""
        self._run(self._framing.close)

    def interrupt(self) -> None:
        """The connection broke: give up all that arrived.

        A terminal event follows only if the bytes themselves hold one.
        """
        self._run(self._framing.flush)
        self.stop()

    def stop(self) -> None:
        """Give up all that is held, with no terminal event."""
        self._payloads.stop()

    def _run(self, step: Callable[[], None]) -> None:
        if self._out.state not in OVER:
            try:
                step()
            except MessageTooLargeError as exc:
                self.refuse(exc)

    def refuse(self, failure: MessageTooLargeError) -> None:
        """A limit is passed: give up what is held, and read no more."""
        if not self.finished:  # the limit does not apply after the terminal event
            self._payloads.stop()
            self.overflow = failure
