"""Reading in a background task, a bounded number of items ahead of the consumer."""

from collections import deque
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Generic, TypeVar

from .... import TransportError
from ..._runtime.base import Runtime

T = TypeVar("T")


@asynccontextmanager
async def reading_ahead(
    stream: AsyncIterable[T], capacity: int, runtime: Runtime
) -> AsyncIterator[AsyncIterator[T]]:
    async with AsyncExitStack() as stack:
        if isinstance(stream, AbstractAsyncContextManager):
            await stack.enter_async_context(stream)
        elif hasattr(stream, "aclose"):
            stack.push_async_callback(runtime.shielded, stream.aclose)
        channel = _Channel(stream, capacity, runtime)
        async with runtime.background(channel.fill):
            yield channel


class _Channel(Generic[T]):
    """Takes a place before it reads. A runtime's own channel holds one more item, in `send`."""

    def __init__(self, stream: AsyncIterable[T], capacity: int, runtime: Runtime) -> None:
        if capacity < 1:
            raise ValueError(f"capacity must be at least 1, not {capacity!r}")
        self._iterator = aiter(stream)
        self._items: deque[T] = deque()
        self._places = runtime.semaphore(capacity)
        self._news = runtime.semaphore(0)  # one for each item, and one for the end
        self._ending: Exception = TransportError("read_ahead was left before the stream's end")

    async def fill(self) -> None:
        try:
            while True:
                await self._places.acquire()
                self._items.append(await self._iterator.__anext__())
                self._news.release()
        except Exception as ending:  # StopAsyncIteration too
            self._ending = ending
        finally:
            self._news.release()

    def __aiter__(self) -> "_Channel[T]":
        return self

    async def __anext__(self) -> T:
        await self._news.acquire()
        if not self._items:
            self._news.release()  # the end stays the end
            raise self._ending
        self._places.release()
        return self._items.popleft()
