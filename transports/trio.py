"""The adapter for trio: a `ReceiveStream`, an async iterable of bytes, or async httpx."""

from ._client.drivers.adapter import AsyncAdapter
from ._client.sources.advice import missing_library
from ._runtime.scopes import ScopeRuntime

try:
    import trio
except ImportError as exc:
    raise missing_library("trio") from exc

__all__ = ["read_ahead", "sse_event_stream", "sse_messages", "subscribe"]

_adapter = AsyncAdapter(__name__, ScopeRuntime(trio, trio.open_nursery))
sse_messages = _adapter.sse_messages
sse_event_stream = _adapter.sse_event_stream
subscribe = _adapter.subscribe
read_ahead = _adapter.read_ahead
