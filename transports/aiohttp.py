"""The adapter for aiohttp.

Its default `ClientTimeout(total=300)` also ends healthy streams: pass `total=None` for long ones.
"""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from sse_core import StreamTimeoutError

from ._async import AsyncLlmEventStream, AsyncSseMessageStream
from ._reader import EventOptions, MessageOptions
from ._source import AsyncByteSource, Body, Head, missing_library, wrong_source

try:
    import aiohttp

    from ._asyncio import AsyncioRuntime
except ImportError as exc:
    raise missing_library("aiohttp") from exc

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["sse_event_stream", "sse_messages"]

_RUNTIME = AsyncioRuntime()


def sse_messages(
    response: aiohttp.ClientResponse | AsyncByteSource, **options: Unpack[MessageOptions]
) -> AsyncSseMessageStream:
    """Read SSE messages from the response, and close it afterwards.

    Takes the options of `SseParser`, `check_content_type` and `idle_timeout`.
    """
    return AsyncSseMessageStream(_byte_source(response), _RUNTIME, **options)


def sse_event_stream(
    response: aiohttp.ClientResponse | AsyncByteSource, **options: Unpack[EventOptions]
) -> AsyncLlmEventStream:
    """Read an LLM reply from the response, and close it afterwards.

    Takes the options of `LlmDecoder`, and `idle_timeout`.
    """
    return AsyncLlmEventStream(_byte_source(response), _RUNTIME, **options)


def _byte_source(response: object) -> AsyncByteSource:
    if isinstance(response, aiohttp.ClientResponse):
        return _AiohttpBody(response)
    if isinstance(response, AsyncByteSource):
        return response
    raise wrong_source(response, __name__)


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
