"""Reading a stream from an iterable, a binary file or an SDK, and the types all adapters share.

Each client has a module of its own with the same two functions: `.requests`, `.httpx`,
`.aiohttp`, `.asyncio`, `.trio` and `.anyio`. To plug in another, implement
`ByteSource` or `AsyncByteSource`.
"""

from typing import TYPE_CHECKING

from ._client.drivers.asynchronous import AsyncSseMessageStream
from ._client.drivers.subscribe import AsyncSubscription, Subscription
from ._client.drivers.sync import SseMessageStream
from ._client.plain import sse_event_stream, sse_messages
from ._client.sources.base import AsyncByteSource, ByteSource

if TYPE_CHECKING:
    from ._client.drivers.async_events import AsyncLlmEventStream
    from ._client.drivers.sync_events import LlmEventStream
else:
    from ._client.drivers.replies import __getattr__  # noqa: F401

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "AsyncByteSource",
    "AsyncLlmEventStream",
    "AsyncSseMessageStream",
    "AsyncSubscription",
    "ByteSource",
    "LlmEventStream",
    "SseMessageStream",
    "Subscription",
    "sse_event_stream",
    "sse_messages",
]
