"""The async driver: read, feed, close.

These are iterator classes, not async generators, which a runtime must finalise and warns about.
"""

from contextlib import suppress
from typing import Any, Generic

from .... import SseMessage
from ...._typing import Self, Unpack
from ..._runtime.base import Runtime
from ..rules.failures import transport_error
from ..rules.messages import MessageReader
from ..rules.options import MessageOptions, check_names
from ..rules.reader import DRAIN_SECONDS, ERROR_BODY_SECONDS, MOST_LEFTOVER_BYTES, Reader, T
from ..sources.base import AsyncByteSource

# A read from a buffer never waits, so after about this much work we let other tasks run.
_TURN_BYTES = 2**16
_READ_COST = 512


class AsyncStream(Generic[T]):
    def __init__(self, source: AsyncByteSource, runtime: Runtime, reader: Reader[Any]) -> None:
        self._source = source
        self._runtime = runtime
        self._reader = reader
        self._released = False
        self._slices: list[bytes] = []  # the rest of a large read, last first
        self._work = 0  # in bytes, since other tasks last had their turn

    async def __aenter__(self) -> Self:
        await self.raise_for_status()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *exc_info: object) -> None:
        self._reader.abandon(kind)
        await self._release()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        item: T = await self._next_item()
        return item

    async def _next_item(self, as_bytes: bool = False) -> Any:
        reader = self._reader
        if reader.gives_bytes is not as_bytes:
            reader.choose_way(as_bytes)
        try:
            # Or items that are already buffered, here or in the client, would outlive cancel().
            if raise_if_cancelled := self._runtime.raise_if_cancelled:
                await raise_if_cancelled()
            if reader.ready:
                pass
            elif reader.state == "error body":
                seconds = reader.answer_seconds or ERROR_BODY_SECONDS
                reader.refuse(await self._read_leftover(seconds, reader.body_limit))
            elif reader.idle_timeout is None:
                await self._read()
            else:
                await self._read_within(reader.idle_timeout)
        except BaseException as exc:
            reader.interrupt(exc)
            await self._release()
            raise
        if reader.ready:
            return reader.hand_over(reader.ready.popleft())
        await self._release()
        reader.raise_failure()
        raise StopAsyncIteration

    async def anext(self) -> T:
        """Return the next item, or raise `StopAsyncIteration`: the same as `anext(stream)`."""
        return await self.__anext__()

    async def raise_for_status(self) -> None:
        """Close and raise if the status or content type is refused, as entering `with` does."""
        if self._reader.refused:
            with suppress(StopAsyncIteration):
                await self.__anext__()

    async def aclose(self) -> None:
        """Close the source, even under cancellation. May be called twice."""
        self._reader.abandon()
        await self._release()

    async def _read_within(self, seconds: float) -> None:
        in_time = await self._runtime.scope(seconds).run(self._read)
        if not (in_time or self._reader.ready):
            self._reader.time_out()

    async def _read(self) -> None:
        """Read until there is an item or an end."""
        reader = self._reader
        while not reader.ready and reader.state == "reading":
            if self._work > _TURN_BYTES:
                self._work = 0
                await self._runtime.let_others_run()
                continue
            try:
                chunk = self._slices.pop() if self._slices else await self._source.read_chunk()
            except Exception as exc:
                fault = exc
            else:
                size = len(chunk) if type(chunk) is bytes else 0
                self._work += size + _READ_COST
                reader.feed(self._first_slice(chunk) if size > _TURN_BYTES else chunk)
                continue
            reader.fail(transport_error(fault))

    def _first_slice(self, chunk: bytes) -> bytes:
        starts = reversed(range(0, len(chunk), _TURN_BYTES))
        self._slices = [chunk[start : start + _TURN_BYTES] for start in starts]
        return self._slices.pop()

    async def _read_leftover(self, seconds: float, size: int) -> bytes:
        """Read towards the end, within bounds. A fault here changes nothing for the caller."""
        leftover = bytearray()

        async def read() -> None:
            with suppress(Exception):
                while len(leftover) < size and (more := await self._source.read_chunk()):
                    leftover.extend(more)

        await self._runtime.scope(seconds).run(read)
        return bytes(leftover)

    async def _release(self) -> None:
        if self._released:
            return
        self._released = True
        try:
            if self._reader.state == "drain":
                await self._read_leftover(DRAIN_SECONDS, MOST_LEFTOVER_BYTES)
        finally:
            with suppress(Exception):  # it would hide how the stream itself ended
                await self._runtime.shielded(self._source.aclose)


class AsyncSseMessageStream(AsyncStream[SseMessage]):
    """An async iterator of `SseMessage` and a context manager, from `sse_messages`. Read once.

    It closes its source at the end, on a failure, on a cancelled read and on leaving `async with`.
    """

    _reader: MessageReader

    def __init__(
        self, source: AsyncByteSource, runtime: Runtime, **options: Unpack[MessageOptions]
    ) -> None:
        check_names("sse_messages", options, MessageOptions)
        super().__init__(source, runtime, MessageReader(source, **options))

    @property
    def last_event_id(self) -> str:
        """The id to resume from. It never runs ahead of the messages handed over."""
        return self._reader.last_event_id

    @property
    def retry(self) -> int | None:
        """The reconnection time that the server asked for, in milliseconds."""
        return self._reader.parser.retry

    @property
    def unfinished(self) -> SseMessage | None:
        """After the end, the message that was dropped because no blank line ended it."""
        return self._reader.parser.unfinished
