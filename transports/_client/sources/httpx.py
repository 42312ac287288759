"""Responses of httpx2 and httpx, which share their calls but no classes. Imports neither."""

import socket
from collections.abc import AsyncIterable, Iterable
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol

from ..._runtime.base import Runtime
from .base import Head
from .iterables import AsyncIterableBody, IterableBody
from .sdks import client_of

_EXHAUST_SECONDS = 0.25


class Response(Protocol):
    """A `Response` of httpx2 or httpx."""

    status_code: int

    def iter_bytes(self) -> Iterable[bytes]: ...
    def aiter_bytes(self) -> AsyncIterable[bytes]: ...


def is_sync_response(source: Any) -> bool:
    return client_of(source) == "httpx" and isinstance(source.stream, Iterable)


class HttpxBody(IterableBody):
    def __init__(self, response: Any, owner: object = None) -> None:
        super().__init__(response.iter_bytes())
        self._owner = owner  # an SDK's stream, which may close the response once it is dropped
        self._response = response
        self.head = Head(response.status_code, response.headers)
        if response.http_version.startswith("HTTP/2"):  # its socket carries other requests too
            self.blocked_read = "can be left behind"
        elif not response.is_closed:
            self.blocked_read = "can be interrupted"

    def interrupt(self) -> None:
        response = self._response
        if self.blocked_read == "can be interrupted" and not response.is_closed:
            with suppress(KeyError, AttributeError, OSError):
                response.extensions["network_stream"].get_extra_info("socket").shutdown(
                    socket.SHUT_RD
                )

    def close(self) -> None:
        self.interrupt()  # close() alone would leave a read in another thread blocked
        self._response.close()
        super().close()


class AsyncHttpxBody(AsyncIterableBody):
    can_drain = True

    def __init__(self, response: Any, runtime: Runtime, owner: object = None) -> None:
        super().__init__(response.aiter_bytes())
        self._owner = owner
        self._response = response
        self._runtime = runtime
        self.head = Head(response.status_code, response.headers)

    async def aclose(self) -> None:
        await self._response.aclose()
        # Closing the outermost of httpx's nested generators leaves the others unfinished, and
        # trio warns. Running into the closed connection ends them all.
        await self._runtime.scope(_EXHAUST_SECONDS).run(self._exhaust)
        await super().aclose()

    async def _exhaust(self) -> None:
        deadline = monotonic() + _EXHAUST_SECONDS  # an in-memory body may neither end nor wait
        with suppress(Exception):
            while await self.read_chunk() and monotonic() < deadline:
                pass
