"""The adapter for trio: a `ReceiveStream`, an async iterable of bytes, or async httpx."""

from __future__ import annotations

from collections.abc import AsyncIterable
from typing import TYPE_CHECKING

from ._async import AsyncLlmEventStream, AsyncSseMessageStream
from ._httpx import Response, async_source
from ._reader import EventOptions, MessageOptions
from ._runtime import ScopeRuntime
from ._source import AsyncByteSource, missing_library

try:
    import trio
except ImportError as exc:
    raise missing_library("trio") from exc

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["sse_event_stream", "sse_messages"]

_Source = trio.abc.ReceiveStream | AsyncIterable[bytes] | Response | AsyncByteSource
_RUNTIME = ScopeRuntime(trio)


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
