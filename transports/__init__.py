"""Reading a stream from any iterable of bytes or binary file, and the types all adapters share.

Each client has a module of its own with the same two functions: `.requests`, `.httpx`,
`.aiohttp`, `.trio` and `.anyio`. To plug in another, implement `ByteSource` or `AsyncByteSource`.
"""

from ._async import AsyncLlmEventStream, AsyncSseMessageStream
from ._plain import sse_event_stream, sse_messages
from ._source import AsyncByteSource, ByteSource
from ._subscribe import AsyncSubscription, Subscription
from ._sync import LlmEventStream, SseMessageStream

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
