"""The sources that more than one adapter takes."""

from collections.abc import AsyncIterable
from typing import Any, Protocol

from ..._runtime.base import Runtime
from .advice import wrong_source
from .base import AsyncByteSource, ByteSource
from .httpx import AsyncHttpxBody, HttpxBody, Response, is_sync_response
from .iterables import AsyncIterableBody, ListBody, StreamReaderBody
from .sdks import client_of, response_in


class SdkResponse(Protocol):
    """What `with_streaming_response` gives in the openai and anthropic SDKs."""

    @property
    def http_response(self) -> Any: ...


# The byte streams of trio and anyio, and the SDKs' streams, are async iterables.
AsyncSource = (
    AsyncIterable[Any] | list[Any] | tuple[Any, ...] | Response | SdkResponse | AsyncByteSource
)


def sdk_source(source: object, adapter: str) -> ByteSource | None:
    if (response := _unread_response_in(source)) is None:
        return None
    if not is_sync_response(response):
        raise wrong_source(source, adapter)
    return HttpxBody(response, owner=source)


def async_source(source: Any, runtime: Runtime, adapter: str) -> AsyncByteSource:
    if isinstance(source, AsyncByteSource):
        return source
    response = _unread_response_in(source) or source
    if client_of(response) == "httpx" and isinstance(response.stream, AsyncIterable):
        return AsyncHttpxBody(response, runtime, owner=source)
    if isinstance(source, list | tuple):
        return ListBody(source)
    if hasattr(source, "readuntil") and hasattr(source, "read"):
        return StreamReaderBody(source)
    if isinstance(source, AsyncIterable):
        return AsyncIterableBody(source)
    raise wrong_source(source, adapter)


def _unread_response_in(source: object) -> Any:
    response = None if isinstance(source, ByteSource) else response_in(source)
    if response is not None and response.is_stream_consumed and not response.is_closed:
        raise TypeError("the SDK has begun to read this stream: pass it before you iterate over it")
    return response
