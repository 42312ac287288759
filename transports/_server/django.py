"""A response's connection under Django, which wants a status from the view and then pulls a body.

So the driver runs in a task of its own, and hands over the head, and then each write.
"""

import asyncio
import weakref
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any

from asgiref.sync import AsyncToSync
from django.http import StreamingHttpResponse

from ... import TransportError
from .._runtime.asyncio import ASYNCIO
from .asgi import uvicorn_is_shutting_down
from .asgiref import thread_of_its_own
from .daphne import break_off_under_daphne
from .output import Head, Headers
from .plan import Plan
from .response import Outcome, respond


async def answer(plan: Plan) -> StreamingHttpResponse:
    handover = _Handover(plan)
    head = await handover.wait_for_head()
    return _SseResponse(handover, head.status, head.over(plan.headers))


class _Handover:
    is_shutting_down = staticmethod(uvicorn_is_shutting_down)

    def __init__(self, plan: Plan) -> None:
        self.wants_body = True
        self.scope: Mapping[str, Any] = {}
        self.sender: asyncio.Task[object] | None = None  # Django's task
        self.loop = asyncio.get_running_loop()
        self._head: Head | None = None
        self._data: bytes | None = b""  # until Django has sent it and asks for more
        self._failure: Exception = TransportError("the stream was broken off before its end")
        self._is_whole = self._is_gone = self._is_over = False
        self._changed, self._tasks = ASYNCIO.wakeup(), ASYNCIO.tasks()
        self._tasks.start(lambda: self._drive(plan))

    async def wait_for_head(self) -> Head:
        try:
            await self._until(lambda: self._head or self._is_over)
        except asyncio.CancelledError:  # which is how Django tells of a client that has left
            await self.finish()
            raise
        if not self._head:
            raise self._failure
        return self._head

    async def chunks(self) -> AsyncIterator[bytes]:
        try:
            while not self._is_over:
                if self._data:
                    yield self._data
                self._data = None
                self._changed.wake()
                await self._until(lambda: self._data is not None or self._is_over)
        finally:
            await self.finish()
        if not self._is_whole:
            raise self._failure

    async def finish(self) -> None:
        """A server that shuts down waits only for its requests, so this one waits for `on_end`."""
        async with self._tasks:
            self._leave()

    def abandon(self) -> None:
        """From any thread."""
        with suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(self._leave)

    async def start(self, head: Head) -> None:
        self._head = head
        await self.send(b"")

    async def send(self, data: bytes) -> None:
        self._data = data
        self._changed.wake()
        await self._until(lambda: self._data is None or self._is_gone)
        if self._is_gone:
            raise ConnectionResetError("the client has left")

    async def end(self) -> None:
        self._is_whole = True

    async def wait_until_gone(self) -> None:
        await self._until(lambda: self._is_gone)

    async def break_off(self, outcome: Outcome, failure: Exception | None) -> None:
        """`chunks` raises, unless Django is stuck in a send to a client that does not read."""
        if not await break_off_under_daphne(self.scope) and self._data and self.sender:
            self.sender.cancel()

    async def _drive(self, plan: Plan) -> None:
        is_behind_sync_middleware = getattr(AsyncToSync.executors, "current", None)
        try:
            async with thread_of_its_own() if is_behind_sync_middleware else nullcontext():
                await respond(plan, self)
        except Exception as failure:
            self._failure, self._is_whole = failure, False
        finally:
            self._is_over = True
            self._changed.wake()

    def _leave(self) -> None:
        self._is_gone = True
        self._changed.wake()

    async def _until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()


class _SseResponse(StreamingHttpResponse):
    def __init__(self, handover: _Handover, status: int, headers: Headers) -> None:
        super().__init__(chunks := handover.chunks(), status=status, headers=dict(headers))
        self._handover = handover
        self._resource_closers: list[Any]
        self._resource_closers.append(handover.abandon)
        weakref.finalize(chunks, handover.abandon)  # middleware may answer in our place

    def has_header(self, header: str) -> bool:
        """`GZipMiddleware`, which would hold messages back, passes over an encoded response."""
        return header.lower() == "content-encoding" or super().has_header(header)

    def __getattribute__(self, name: str) -> Any:
        if name == "streaming_content" and self._handover.loop.is_closed():
            raise RuntimeError(
                "sse_response needs ASGI, since under WSGI Django would buffer the whole stream: "
                "serve your project's asgi.py, as in `uvicorn project.asgi:application`"
            )
        return super().__getattribute__(name)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        handover = self._handover
        handover.sender = asyncio.current_task()
        for closer in self._resource_closers:  # the only place where a response meets its request
            if scope := getattr(getattr(closer, "__self__", None), "scope", None):
                handover.scope, handover.wants_body = scope, scope["method"] != "HEAD"
        try:
            async for chunk in super().__aiter__():
                yield chunk
        finally:
            await handover.finish()
