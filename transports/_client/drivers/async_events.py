"""The ways to read an LLM reply from the async driver."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Generic

from ...._typing import Self, Unpack
from ....llm import Reply, StreamEvent, StreamItem
from ....llm._model.items import ONLY_ITEMS
from ..._runtime.base import Runtime
from ..rules.events import EventReader, answer_text
from ..rules.options import EventOptions
from ..rules.reader import T
from ..sources.base import AsyncByteSource
from .asynchronous import AsyncStream


class AsyncLlmEventStream(AsyncStream[StreamEvent]):
    """An async iterator of `StreamEvent` and a context manager, from `sse_event_stream`. Read once.

    Iteration ends in one terminal event or one `SseError`, after all that had arrived. It closes
    its source at the end, on a failure, on a cancelled read and on leaving `async with`.
    """

    _reader: EventReader

    def __init__(
        self, source: AsyncByteSource, runtime: Runtime, **options: Unpack[EventOptions]
    ) -> None:
        super().__init__(source, runtime, EventReader(source, options))

    async def __anext__(self) -> StreamEvent:
        item: StreamEvent = await self._next_item()
        while type(item) in ONLY_ITEMS:
            item = await self._next_item()
        return item

    @property
    def reply(self) -> Reply:
        """Choice 0, as far as its events have been handed over."""
        return self._reader.reply

    def text(self) -> AsyncIterator[str]:
        """Iterate over the answer's text alone.

        Raises `ReplyError` for an `Error` event, and `EmptyReplyError` if the reply has neither
        text nor a tool call.
        """
        return _View(self._next_text, self.aclose)

    def items(self) -> AsyncIterator[StreamItem]:
        """Iterate over the events together with the ends of calls and the borders of parts."""
        return _View(self._next_item, self.aclose)

    def iter_bytes(self) -> AsyncIterator[bytes]:
        """Iterate over the body itself, decompressed and to its end, while `reply` fills.

        Bytes that cannot be decoded still pass, and `reply.error` says so. Raises `TypeError` for
        a source of parsed payloads, and `ValueError` after another way of reading.
        """
        self._reader.choose_way(as_bytes=True)
        return _View(partial(self._next_item, as_bytes=True), self.aclose)

    async def _next_text(self) -> str:
        try:
            while not (text := answer_text(await self._next_item())):
                pass
        except StopAsyncIteration:
            pass
        else:
            return text
        self._reader.check_answer()
        raise StopAsyncIteration

    async def collect(self) -> Reply:
        """Read to the end and return the reply. Raises `ReplyError` for an `Error` event."""
        async for _ in self:
            pass
        return self._reader.whole_reply()


class _View(Generic[T]):
    """Another way to read a stream."""

    def __init__(
        self, take: Callable[[], Awaitable[T]], aclose: Callable[[], Awaitable[None]]
    ) -> None:
        self._take = take
        self.aclose = aclose

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[T]:
        return self._take()
