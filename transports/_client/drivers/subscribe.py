"""The reconnect loop, once for sync and once for async code."""

import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any

from .... import SseError, SseMessage
from ...._typing import Self
from ..._runtime.base import Runtime, Scope
from ..rules.reconnect import Reconnection
from ..rules.request import Request
from ..sources.base import AsyncByteSource, ByteSource
from .asynchronous import AsyncStream
from .sync import Stream


class Subscription:
    """An iterator of `SseMessage` that reconnects, and a context manager, from `subscribe`.

    It connects on entering `with`, else at the first read. After a clean end, a network fault, a
    timeout, 429 or 5xx it waits and resumes with Last-Event-ID. It ends at 204, and raises any
    other failure. `subscribe` takes these options, and passes any others to the client's request:

    - `url` and `headers`: each may be a function, which is called for each attempt. A 401 is then
      retried once.
    - `method`: "GET" by default. Without `resume_method`, the request is sent again and again.
    - `resume_method`: the method to resume with, sent without the body. With no id to resume from,
      a clean end stops and a fault is raised.
    - `retry_statuses`: further statuses to retry.
    - `on_connect()`: called each time a connection is accepted, before its first message.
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
        request: Callable[[Request], ByteSource],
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

    @property
    def retry(self) -> int | None:
        """The reconnection time that the server last asked for, in milliseconds."""
        return self._state.retry

    def __enter__(self) -> Self:
        try:
            self._connect()
        except BaseException:
            self.close()
            raise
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
            self._ended(cause)
        raise StopIteration

    def next(self) -> SseMessage:
        """Return the next message, or raise `StopIteration`: the same as `next(subscription)`."""
        return self.__next__()

    def raise_for_status(self) -> None:
        """Connect now, and raise a failure that is not retried, as entering `with` does."""
        self._connect()

    def close(self) -> None:
        """Stop for good, and close any connection. May be called twice.

        From another thread it ends a wait or a read, but a request only once its head has come.
        """
        self._state.close()
        self._closed.set()
        if stream := self._stream:
            stream.close()

    def _connect(self) -> Stream[SseMessage] | None:
        state = self._state
        while (step := state.next_step()) not in ("reading", "stopped"):
            if step == "waiting":
                self._closed.wait(state.wait_ends - time.monotonic())
                state.waited()
            elif step == "announcing":
                if state.on_connect:
                    state.on_connect()
                state.announced()
            elif cause := self._attempt() if step == "connecting" else state.interruption():
                self._ended(cause)
        if step == "reading":
            return self._stream
        self.close()
        return None

    def _attempt(self) -> SseError | None:
        state = self._state
        request = state.request(_called(state.url), _called(state.headers))
        try:
            source = self._request(request)
        except Exception as exc:
            fault = exc
        else:
            self._stream = Stream(source, state.reader_for(source))
            try:
                self._stream.raise_for_status()
            except SseError as refusal:
                return refusal
            state.accepted(time.monotonic())
            return None
        return state.request_failed(fault, self._is_network_fault(fault))

    def _ended(self, cause: SseError | None) -> None:
        delay = self._state.ended(cause, time.monotonic())
        if delay is not None and self._state.on_retry:
            self._state.on_retry(delay, cause)


class AsyncSubscription:
    """`Subscription` for async code. Each of its functions may be a coroutine function."""

    def __init__(
        self,
        state: Reconnection,
        request: Callable[[Request], Awaitable[AsyncByteSource]],
        is_network_fault: Callable[[Exception], bool],
        runtime: Runtime,
    ) -> None:
        self._state = state
        self._request = request
        self._is_network_fault = is_network_fault
        self._runtime = runtime
        self._stream: AsyncStream[SseMessage] | None = None
        self._scope: Scope | None = None  # of the last wait or attempt

    @property
    def last_event_id(self) -> str:
        """The id to resume from. It never runs ahead of the messages handed over."""
        return self._state.last_event_id

    @property
    def retry(self) -> int | None:
        """The reconnection time that the server last asked for, in milliseconds."""
        return self._state.retry

    async def __aenter__(self) -> Self:
        try:
            await self._connect()
        except BaseException:
            await self.aclose()
            raise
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
            await self._ended(cause)
        raise StopAsyncIteration

    async def anext(self) -> SseMessage:
        """Return the next message, or raise `StopAsyncIteration`."""
        return await self.__anext__()

    async def raise_for_status(self) -> None:
        """Connect now, and raise a failure that is not retried, as entering `async with` does."""
        await self._connect()

    async def aclose(self) -> None:
        """Stop for good, and close any connection. May be called twice."""
        self._state.close()
        if self._scope:
            self._scope.cancel()
        if stream := self._stream:
            await stream.aclose()

    async def _connect(self) -> AsyncStream[SseMessage] | None:
        state = self._state
        while (step := state.next_step()) not in ("reading", "stopped"):
            if step == "waiting":
                self._scope = self._runtime.scope(max(state.wait_ends - self._runtime.now(), 0))
                await self._scope.run(self._runtime.wakeup().wait)
                state.waited()
            elif step == "announcing":
                if state.on_connect:
                    await _resolved(state.on_connect())
                state.announced()
            elif step == "connecting":
                await self._try_to_connect()
            else:
                await self._ended(state.interruption())
        if step == "reading":
            return self._stream
        await self.aclose()
        return None

    async def _try_to_connect(self) -> None:
        causes = []

        async def attempt() -> None:
            causes.append(await self._attempt())

        self._scope = self._runtime.scope()
        await self._scope.run(attempt)
        for cause in filter(None, causes):
            await self._ended(cause)

    async def _attempt(self) -> SseError | None:
        state = self._state
        url, headers = await _resolved(_called(state.url)), await _resolved(_called(state.headers))
        request = state.request(url, headers)
        try:
            source = await self._request(request)
        except Exception as exc:
            fault = exc
        else:
            self._stream = AsyncStream(source, self._runtime, state.reader_for(source))
            try:
                await self._stream.raise_for_status()
            except SseError as refusal:
                return refusal
            state.accepted(self._runtime.now())
            return None
        return state.request_failed(fault, self._is_network_fault(fault))

    async def _ended(self, cause: SseError | None) -> None:
        delay = self._state.ended(cause, self._runtime.now())
        if delay is not None and self._state.on_retry:
            await _resolved(self._state.on_retry(delay, cause))


def _called(option: Any) -> Any:
    return option() if callable(option) else option


async def _resolved(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result
