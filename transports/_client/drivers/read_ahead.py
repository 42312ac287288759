"""Reading in a background task, a bounded number of items ahead of the consumer."""

from collections import deque
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial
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
        channel, scope = _Channel(stream, capacity, runtime), runtime.scope()
        async with runtime.tasks() as tasks:
            tasks.start(partial(scope.run, channel.fill))
            try:
                yield channel
            finally:
                scope.cancel()


class _Channel(Generic[T]):
    """Takes a place before it reads. A runtime's own channel holds one more item, in `send`."""

    def __init__(self, stream: AsyncIterable[T], capacity: int, runtime: Runtime) -> None:
        if capacity < 1:
            raise ValueError(f"capacity must be at least 1, not {capacity!r}")
        self._iterator, self._capacity, self._runtime = aiter(stream), capacity, runtime
        self._items: deque[T] = deque()
        self._changed = runtime.wakeup()
        self._ending: Exception | None = None

    async def fill(self) -> None:
        try:
            while True:
                while len(self._items) >= self._capacity:
                    await self._changed.wait()
                self._items.append(await self._iterator.__anext__())
                self._changed.wake()
        except Exception as ending:  # StopAsyncIteration too
            self._ending = ending
        finally:
            early = TransportError("read_ahead was left before the stream's end")
            self._ending = self._ending or early
            self._changed.wake()

    def __aiter__(self) -> "_Channel[T]":
        return self

    async def __anext__(self) -> T:
        if self._runtime.raise_if_cancelled:
            await self._runtime.raise_if_cancelled()
        while not self._items:
            if self._ending:
                raise self._ending
            await self._changed.wait()
        self._changed.wake()
        return self._items.popleft()
