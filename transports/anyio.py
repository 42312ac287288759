"""The adapter for anyio, on asyncio or trio: byte streams, async iterables and async httpx."""

from ._client.drivers.adapter import AsyncAdapter
from ._client.sources.advice import missing_library
from ._runtime.scopes import ScopeRuntime

try:
    import anyio
    import anyio.lowlevel
except ImportError as exc:
    raise missing_library("anyio") from exc

__all__ = ["read_ahead", "sse_event_stream", "sse_messages", "subscribe"]

_adapter = AsyncAdapter(__name__, ScopeRuntime(anyio, anyio.create_task_group))
sse_messages = _adapter.sse_messages
sse_event_stream = _adapter.sse_event_stream
subscribe = _adapter.subscribe
read_ahead = _adapter.read_ahead
