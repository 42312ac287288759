"""Reading a stream from an iterable, a binary file or an SDK, and the types all adapters share.

Each client has a module of its own with the same two functions: `.requests`, `.httpx`,
`.aiohttp`, `.asyncio`, `.trio` and `.anyio`. To plug in another, implement
`ByteSource` or `AsyncByteSource`.
"""

from ._drivers.asynchronous import AsyncLlmEventStream, AsyncSseMessageStream
from ._drivers.subscribe import AsyncSubscription, Subscription
from ._drivers.sync import LlmEventStream, SseMessageStream
from ._plain import sse_event_stream, sse_messages
from ._sources.base import AsyncByteSource, ByteSource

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
