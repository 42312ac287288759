"""The adapter for anyio, on asyncio or trio: byte streams, async iterables and async httpx."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from ._async import AsyncLlmEventStream, AsyncSseMessageStream
from ._httpx import Response, async_source
from ._httpx_subscribe import Client, async_subscription
from ._read_ahead import T, reading_ahead
from ._reader import EventOptions, MessageOptions
from ._reconnect import Reconnection, SubscribeOptions
from ._runtime import ScopeRuntime
from ._source import AsyncByteSource, missing_library
from ._subscribe import AsyncSubscription

try:
    import anyio
    import anyio.abc
    import anyio.lowlevel
except ImportError as exc:
    raise missing_library("anyio") from exc

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["read_ahead", "sse_event_stream", "sse_messages", "subscribe"]

_Source = anyio.abc.ByteReceiveStream | AsyncIterable[bytes] | Response | AsyncByteSource
_RUNTIME = ScopeRuntime(anyio, anyio.create_task_group)


def sse_messages(source: _Source, **options: Unpack[MessageOptions]) -> AsyncSseMessageStream:
    """Read SSE messages from the source, and close it afterwards.

    Takes the options of `SseParser`, `check_content_type` and `idle_timeout`.
    """
    return AsyncSseMessageStream(async_source(source, _RUNTIME, __name__), _RUNTIME, **options)


def sse_event_stream(source: _Source, **options: Unpack[EventOptions]) -> AsyncLlmEventStream:
    """Read an LLM reply from the source, and close it afterwards.

    Takes the options of `LlmDecoder`, and `idle_timeout`.
    """
    return AsyncLlmEventStream(async_source(source, _RUNTIME, __name__), _RUNTIME, **options)


def subscribe(client: Client, url: str, **options: Unpack[SubscribeOptions]) -> AsyncSubscription:
    """Follow a feed with an `AsyncClient` of httpx2 or httpx. `Subscription` lists the options."""
    return async_subscription(client, url, Reconnection(**options), _RUNTIME, __name__)


def read_ahead(
    stream: AsyncIterable[T], capacity: int = 16
) -> AbstractAsyncContextManager[AsyncIterator[T]]:
    """`async with read_ahead(stream) as items`: a background task reads up to `capacity` ahead.

    A failure comes as itself, after the items before it. Leaving the block closes the stream.
    """
    return reading_ahead(stream, capacity, _RUNTIME)
