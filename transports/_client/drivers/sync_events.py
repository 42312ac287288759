"""The ways to read an LLM reply from the sync driver."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Generic

from ...._typing import Self, Unpack
from ....llm import Reply, StreamEvent, StreamItem
from ....llm._model.items import ONLY_ITEMS
from ..rules.events import EventReader, answer_text
from ..rules.options import EventOptions
from ..rules.reader import T
from ..sources.base import ByteSource
from .sync import Stream


class LlmEventStream(Stream[StreamEvent]):
    """An iterator of `StreamEvent` and a context manager, from `sse_event_stream`. Read once.

    Iteration ends in one terminal event or one `SseError`, after all that had arrived. It closes
    its source at the end, on a failure, and on leaving `with`.

    `idle_timeout` bounds the wait for the next item, in seconds. Sync code checks it only between
    reads, so give the client a read timeout too.
    """

    _reader: EventReader

    def __init__(self, source: ByteSource, **options: Unpack[EventOptions]) -> None:
        super().__init__(source, EventReader(source, options))

    def __next__(self) -> StreamEvent:
        item: StreamEvent = self._next_item()
        while type(item) in ONLY_ITEMS:
            item = self._next_item()
        return item

    @property
    def reply(self) -> Reply:
        """Choice 0, as far as its events have been handed over."""
        return self._reader.reply

    def text(self) -> Iterator[str]:
        """Iterate over the answer's text alone.

        Raises `ReplyError` for an `Error` event, and `EmptyReplyError` if the reply has neither
        text nor a tool call.
        """
        return _View(self._next_text, self.close)

    def items(self) -> Iterator[StreamItem]:
        """Iterate over the events together with the ends of calls and the borders of parts."""
        return _View(self._next_item, self.close)

    def iter_bytes(self) -> Iterator[bytes]:
        """Iterate over the body itself, decompressed and to its end, while `reply` fills.

        Bytes that cannot be decoded still pass, and `reply.error` says so. Raises `TypeError` for
        a source of parsed payloads, and `ValueError` after another way of reading.
        """
        self._reader.choose_way(as_bytes=True)
        return _View(partial(self._next_item, as_bytes=True), self.close)

    def _next_text(self) -> str:
        try:
            while not (text := answer_text(self._next_item())):
                pass
        except StopIteration:
            pass
        else:
            return text
        self._reader.check_answer()
        raise StopIteration

    def collect(self) -> Reply:
        """Read to the end and return the reply. Raises `ReplyError` for an `Error` event."""
        for _ in self:
            pass
        return self._reader.whole_reply()


class _View(Generic[T]):
    """Another way to read a stream. A generator would close it when merely dropped."""

    def __init__(self, take: Callable[[], T], close: Callable[[], None]) -> None:
        self._take = take
        self.close = close

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        return self._take()
