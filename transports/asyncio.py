"""The adapter for plain asyncio: a `StreamReader`, an async iterable, or async httpx."""

from ._client.drivers.adapter import AsyncAdapter
from ._runtime.asyncio import ASYNCIO

__all__ = ["read_ahead", "sse_event_stream", "sse_messages", "subscribe"]

_adapter = AsyncAdapter(__name__, ASYNCIO)
sse_messages = _adapter.sse_messages
sse_event_stream = _adapter.sse_event_stream
subscribe = _adapter.subscribe
read_ahead = _adapter.read_ahead
