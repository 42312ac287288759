"""A response's connection under aiohttp's server."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from aiohttp import web

from .output import Head, Headers
from .plan import Plan
from .response import Outcome, respond


async def answer(request: web.BaseRequest, plan: Plan) -> web.StreamResponse:
    await respond(plan, connection := _Connection(request, plan.headers))
    return connection.response


class _Connection:
    def __init__(self, request: web.BaseRequest, headers: Headers) -> None:
        self._request, self._headers = request, headers
        self._transport = request.transport
        self.response = web.StreamResponse()
        self.wants_body = request.method != "HEAD"

    async def start(self, head: Head) -> None:
        self.response.set_status(head.status)
        self.response.headers.extend(head.over(self._headers))
        await self.response.prepare(self._request)

    def send(self, data: bytes) -> Awaitable[None]:
        return self.response.write(data)

    async def end(self) -> None:
        await self.response.write_eof()

    async def wait_until_gone(self) -> None:
        """By default aiohttp tells a handler nothing, so we stand between it and the socket."""
        if not self._transport or self._transport.is_closing():
            return
        watch: Any = _Watch(self._transport.get_protocol())
        self._transport.set_protocol(watch)
        try:
            await watch.lost.wait()
        finally:
            if not watch.lost.is_set():
                self._transport.set_protocol(watch.theirs)

    def is_shutting_down(self) -> bool:
        """Its shutdown marks each connection first, in a private field, and then waits."""
        return bool(getattr(self._request.protocol, "_close", False))

    async def break_off(self, outcome: Outcome, failure: Exception | None) -> None:
        if self._transport and outcome == "failed":
            self._transport.close()  # after what was written has gone out
        elif self._transport:
            self._transport.abort()


class _Watch:
    def __init__(self, theirs: asyncio.BaseProtocol) -> None:
        self.theirs, self.lost = theirs, asyncio.Event()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost.set()
        self.theirs.connection_lost(exc)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.theirs, name)
