"""The functions of an async adapter, which differ only in their runtime."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager

from ...._typing import Unpack
from ..._runtime.base import Runtime
from ..rules.options import EventOptions, MessageOptions, Url
from ..rules.reconnect import Reconnection
from ..sources.choose import AsyncSource, async_source
from . import replies
from .asynchronous import AsyncSseMessageStream
from .httpx_client import Client, HttpxOptions, async_subscription
from .read_ahead import T, reading_ahead
from .subscribe import AsyncSubscription


class AsyncAdapter:
    """Each adapter's module exports these methods, bound, as its functions."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        self._name = name
        self._runtime = runtime

    def sse_messages(
        self, source: AsyncSource, **options: Unpack[MessageOptions]
    ) -> AsyncSseMessageStream:
        """Read SSE messages from the source, and close it afterwards.

        Takes the options of `SseParser`, `check_content_type` and `idle_timeout`.
        """
        body = async_source(source, self._runtime, self._name)
        return AsyncSseMessageStream(body, self._runtime, **options)

    def sse_event_stream(
        self, source: AsyncSource, **options: Unpack[EventOptions]
    ) -> "replies.AsyncLlmEventStream":
        """Read an LLM reply from the source, and close it afterwards.

        Takes the options of `LlmDecoder`, and `idle_timeout`.
        """
        body = async_source(source, self._runtime, self._name)
        return replies.AsyncLlmEventStream(body, self._runtime, **options)

    def subscribe(
        self, client: Client, url: Url, **options: Unpack[HttpxOptions]
    ) -> AsyncSubscription:
        """Follow a feed with httpx2's or httpx's `AsyncClient`. See `Subscription` for options."""
        return async_subscription(client, Reconnection(url, **options), self._runtime, self._name)

    def read_ahead(
        self, stream: AsyncIterable[T], capacity: int = 16
    ) -> AbstractAsyncContextManager[AsyncIterator[T]]:
        """`async with read_ahead(stream) as items`: a task reads up to `capacity` items ahead.

        A failure comes as itself, after the items before it. Leaving the block closes the stream.
        """
        return reading_ahead(stream, capacity, self._runtime)


# A TypeError names a function by its qualified name, and users know these as a module's functions.
for _name in ("sse_messages", "sse_event_stream", "subscribe", "read_ahead"):
    getattr(AsyncAdapter, _name).__qualname__ = _name
