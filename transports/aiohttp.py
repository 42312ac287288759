"""The adapter for aiohttp.

Its default `ClientTimeout(total=300)` also ends healthy streams: pass `total=None` for long ones.
"""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from .. import StreamTimeoutError
from .._typing import Unpack
from ._client.drivers import replies
from ._client.drivers.asynchronous import AsyncSseMessageStream
from ._client.drivers.read_ahead import T, reading_ahead
from ._client.drivers.subscribe import AsyncSubscription
from ._client.rules.options import EventOptions, MessageOptions, SubscribeOptions, Url
from ._client.rules.reconnect import Reconnection
from ._client.rules.request import Request
from ._client.sources.advice import missing_library, wrong_client, wrong_source
from ._client.sources.base import AsyncByteSource, Body, Head
from ._client.sources.choose import AsyncSource, async_source
from ._client.sources.sdks import client_of
from ._runtime.asyncio import ASYNCIO
from ._runtime.base import Job

try:
    import aiohttp
except ImportError as exc:
    raise missing_library("aiohttp") from exc

if TYPE_CHECKING:
    from aiohttp.web import BaseRequest, StreamResponse

    from ._server.output import Encoder
else:  # a reader does not pay for the server
    BaseRequest = StreamResponse = Encoder = Any

__all__ = ["read_ahead", "sse_event_stream", "sse_messages", "sse_response", "subscribe"]


class _AiohttpOptions(SubscribeOptions, total=False):
    allow_redirects: bool
    auto_decompress: bool
    max_redirects: int
    middlewares: Any
    proxy: Any
    proxy_auth: Any
    proxy_headers: Any
    read_bufsize: int
    server_hostname: str
    skip_auto_headers: Any
    ssl: Any
    trace_request_ctx: Any


def sse_messages(
    response: aiohttp.ClientResponse | AsyncSource, **options: Unpack[MessageOptions]
) -> AsyncSseMessageStream:
    """Read SSE messages from the response, and close it afterwards.

    Takes the options of `SseParser`, `check_content_type` and `idle_timeout`.
    """
    return AsyncSseMessageStream(_byte_source(response), ASYNCIO, **options)


def sse_event_stream(
    response: aiohttp.ClientResponse | AsyncSource, **options: Unpack[EventOptions]
) -> "replies.AsyncLlmEventStream":
    """Read an LLM reply from the response, and close it afterwards.

    Takes the options of `LlmDecoder`, and `idle_timeout`.
    """
    return replies.AsyncLlmEventStream(_byte_source(response), ASYNCIO, **options)


def subscribe(
    client: aiohttp.ClientSession, url: Url, **options: Unpack[_AiohttpOptions]
) -> AsyncSubscription:
    """Follow a feed with an `aiohttp.ClientSession`. `Subscription` lists the options."""
    if not isinstance(client, aiohttp.ClientSession):
        raise wrong_client(client, __name__, "an aiohttp.ClientSession")
    state = Reconnection(url, **options)
    given = state.request_options.get("timeout")
    if isinstance(given, int | float):
        given = aiohttp.ClientTimeout(total=given)  # as aiohttp itself reads a number
    limits = given or client.timeout
    timeout = aiohttp.ClientTimeout(
        total=given.total if given else None,
        connect=limits.connect,
        sock_connect=limits.sock_connect,
        sock_read=state.idle_timeout or limits.sock_read,
    )
    state.request_options.update(timeout=timeout, raise_for_status=False)

    async def open_body(request: Request) -> AsyncByteSource:
        method, url, headers, options = request
        return _AiohttpBody(await client.request(method, url, headers=headers, **options))

    return AsyncSubscription(state, open_body, _is_network_fault, ASYNCIO)


def read_ahead(
    stream: AsyncIterable[T], capacity: int = 16
) -> AbstractAsyncContextManager[AsyncIterator[T]]:
    """`async with read_ahead(stream) as items`: a background task reads up to `capacity` ahead.

    A failure comes as itself, after the items before it. Leaving the block closes the stream.
    """
    return reading_ahead(stream, capacity, ASYNCIO)


def _is_network_fault(exc: Exception) -> bool:
    # A ClientResponseError here is a head that could not be parsed, such as one that was cut.
    faults = (aiohttp.ClientConnectionError, aiohttp.ClientResponseError, asyncio.TimeoutError)
    return isinstance(exc, faults) and not isinstance(exc, aiohttp.TooManyRedirects)


def _byte_source(response: object) -> AsyncByteSource:
    if isinstance(response, aiohttp.ClientResponse):
        return _AiohttpBody(response)
    if client_of(response):
        raise wrong_source(response, __name__)
    return async_source(response, ASYNCIO, __name__)


class _AiohttpBody(Body):
    can_drain = True

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._content = response.content
        self._already_read = self._content.at_eof()
        self.head = Head(response.status, response.headers)

    async def read_chunk(self) -> bytes:
        try:
            if self._already_read:  # by a hook or a logger, say: the response has kept the body
                self._already_read = False
                return await self._response.read()
            return await self._content.readany()  # reading by lines fails on long ones
        except Exception as exc:
            if stranded := self._take_stranded():
                self._content.set_exception(exc)  # for the next read
                return stranded
            if type(exc) is asyncio.TimeoutError:
                raise StreamTimeoutError(
                    "aiohttp's total timeout ran out. It is 300 s by default and covers the whole "
                    "stream: pass timeout=aiohttp.ClientTimeout(total=None)"
                ) from exc
            raise

    def _take_stranded(self) -> bytes:
        """After a cut or a timeout, aiohttp raises without handing over the bytes it has buffered.

        They are only in its private buffer. If a release moves that, the failure is just raised.
        """
        buffer = getattr(self._content, "_buffer", None)
        if not buffer:
            return b""
        stranded = b"".join(buffer)[getattr(self._content, "_buffer_offset", 0) :]
        buffer.clear()
        return stranded

    async def aclose(self) -> None:
        self._response.close()  # at the body's end the connection is already back in the pool


async def sse_response(
    request: BaseRequest,
    source: AsyncIterable[Any],
    encoder: "Encoder | None" = None,
    *,
    headers: Mapping[str, str] | None = None,
    keep_alive: float | None = 15.0,
    send_timeout: float | None = 60.0,
    head_timeout: float | None = None,
    finish_at_shutdown: bool | None = None,
    on_end: Job | None = None,
) -> StreamResponse:
    """Stream the source to the client, and return the response for the handler to return.

    The other arguments are as in `.asgi.sse_response`.
    """
    from ._server.aiohttp import answer  # only now, so that readers do not pay for it
    from ._server.plan import Plan, Timing

    timing = Timing(bool(encoder), keep_alive, send_timeout, head_timeout, finish_at_shutdown)
    return await answer(request, Plan(source, encoder, headers, on_end, timing))
