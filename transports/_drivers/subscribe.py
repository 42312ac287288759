"""The reconnect loop, once for sync and once for async code."""

import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any

from sse_core import SseError, SseMessage
from sse_core._typing import Self

from .._rules.options import Headers
from .._rules.reconnect import Reconnection
from .._runtimes.base import Runtime
from .._sources.base import AsyncByteSource, ByteSource
from .asynchronous import AsyncStream
from .sync import Stream


class Subscription:
    """An iterator of `SseMessage` that reconnects, and a context manager, from `subscribe`.

    It connects on entering `with`, else at the first read. After a clean end, a network fault, a
    timeout, 429 or 5xx it waits and resumes with Last-Event-ID. It ends at 204, and raises any
    other failure. `subscribe` takes these options, and passes any others to the client's request:

    - `method`: "GET" by default. The request is sent again and again, so never use it for an LLM.
    - `headers`: a mapping, or a function that returns one for each attempt. With a function, a 401
      is retried once.
    - `last_event_id`: where to resume from.
    - `policy`: a `RetryPolicy`.
    - `on_retry(delay, cause)`: called before each wait, with its seconds and the `SseError` that
      caused it, or None after a clean end.
    - `idle_timeout`: reconnect after this many seconds without a byte.
    - `max_message_size`, `per_line`, `check_content_type`: as for `sse_messages`.
    """

    def __init__(
        self,
        state: Reconnection,
        request: Callable[[Headers], ByteSource],
        is_network_fault: Callable[[Exception], bool],
    ) -> None:
        self._state = state
        self._request = request
        self._is_network_fault = is_network_fault
        self._stream: Stream[SseMessage] | None = None
        self._closed = threading.Event()

    @property
    def last_event_id(self) -> str:
        """The id to resume from. It never runs ahead of the messages handed over."""
        return self._state.last_event_id

    def __enter__(self) -> Self:
        self._connect()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> SseMessage:
        while stream := self._connect():
            try:
                return self._state.delivered(next(stream))
            except StopIteration:
                cause = None
            except SseError as exc:
                cause = exc
            self._wait(cause)
        raise StopIteration

    def next(self) -> SseMessage:
        """Return the next message, or raise `StopIteration`: the same as `next(subscription)`."""
        return self.__next__()

    def raise_for_status(self) -> None:
        """Connect now, and raise a failure that is not retried, as entering `with` does."""
        self._connect()

    def close(self) -> None:
        """Stop for good, and close any connection. May be called twice."""
        self._state.stopped = True
        self._closed.set()
        if stream := self._stream:
            stream.close()

    def _connect(self) -> Stream[SseMessage] | None:
        while self._state.should_connect():
            if self._stream:
                return self._stream
            if cause := self._attempt():
                self._wait(cause)
        self.close()
        return None

    def _attempt(self) -> SseError | None:
        state = self._state
        headers = state.request_headers(
            state.headers() if callable(state.headers) else state.headers
        )
        try:
            source = self._request(headers)
        except Exception as exc:
            return state.request_failed(exc, self._is_network_fault(exc))
        reader = state.reader_for(source)
        stream = Stream[SseMessage](source, reader)
        try:
            stream.raise_for_status()
        except SseError as refusal:
            return refusal
        self._stream = stream
        state.connected(reader)
        return None

    def _wait(self, cause: SseError | None) -> None:
        self._stream = None
        if not self._state.stopped:
            delay = self._state.delay_after(cause, time.time())
            if self._state.on_retry:
                self._state.on_retry(delay, cause)
            self._closed.wait(delay)


class AsyncSubscription:
    """`Subscription` for async code. `headers` and `on_retry` may also be coroutine functions."""

    def __init__(
        self,
        state: Reconnection,
        request: Callable[[Headers], Awaitable[AsyncByteSource]],
        is_network_fault: Callable[[Exception], bool],
        runtime: Runtime,
    ) -> None:
        self._state = state
        self._request = request
        self._is_network_fault = is_network_fault
        self._runtime = runtime
        self._stream: AsyncStream[SseMessage] | None = None
        self._closed = runtime.semaphore(0)

    @property
    def last_event_id(self) -> str:
        """The id to resume from. It never runs ahead of the messages handed over."""
        return self._state.last_event_id

    async def __aenter__(self) -> Self:
        await self._connect()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SseMessage:
        while stream := await self._connect():
            try:
                return self._state.delivered(await stream.__anext__())
            except StopAsyncIteration:
                cause = None
            except SseError as exc:
                cause = exc
            await self._wait(cause)
        raise StopAsyncIteration

    async def anext(self) -> SseMessage:
        """Return the next message, or raise `StopAsyncIteration`."""
        return await self.__anext__()

    async def raise_for_status(self) -> None:
        """Connect now, and raise a failure that is not retried, as entering `async with` does."""
        await self._connect()

    async def aclose(self) -> None:
        """Stop for good, and close any connection. May be called twice."""
        self._state.stopped = True
        self._closed.release()
        if stream := self._stream:
            await stream.aclose()

    async def _connect(self) -> AsyncStream[SseMessage] | None:
        while self._state.should_connect():
            if self._stream:
                return self._stream
            if cause := await self._attempt():
                await self._wait(cause)
        await self.aclose()
        return None

    async def _attempt(self) -> SseError | None:
        state = self._state
        theirs = await _resolved(state.headers()) if callable(state.headers) else state.headers
        try:
            source = await self._request(state.request_headers(theirs))
        except Exception as exc:
            return state.request_failed(exc, self._is_network_fault(exc))
        reader = state.reader_for(source)
        stream = AsyncStream[SseMessage](source, self._runtime, reader)
        try:
            await stream.raise_for_status()
        except SseError as refusal:
            return refusal
        self._stream = stream
        state.connected(reader)
        return None

    async def _wait(self, cause: SseError | None) -> None:
        self._stream = None
        if not self._state.stopped:
            delay = self._state.delay_after(cause, time.time())
            if self._state.on_retry:
                await _resolved(self._state.on_retry(delay, cause))
            await self._runtime.within(delay, self._closed.acquire)


async def _resolved(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result
