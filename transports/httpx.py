"""The adapter for sync httpx2 and httpx. An `AsyncClient` goes to `.asyncio`, `.trio`, `.anyio`."""

from typing import TYPE_CHECKING

from .._typing import Unpack
from ._client.drivers import replies
from ._client.drivers.httpx_client import Client, HttpxOptions, subscription
from ._client.drivers.subscribe import Subscription
from ._client.drivers.sync import SseMessageStream
from ._client.rules.options import EventOptions, MessageOptions, Url
from ._client.rules.reconnect import Reconnection
from ._client.sources.advice import missing_library, wrong_source
from ._client.sources.base import ByteSource, is_byte_source
from ._client.sources.choose import sdk_source
from ._client.sources.httpx import HttpxBody, Response, is_sync_response

if not TYPE_CHECKING:
    try:
        import httpx2  # noqa: F401
    except ImportError:
        try:
            import httpx  # noqa: F401
        except ImportError as exc:
            raise missing_library("httpx") from exc

__all__ = ["sse_event_stream", "sse_messages", "subscribe"]


def sse_messages(
    response: Response | ByteSource, **options: Unpack[MessageOptions]
) -> SseMessageStream:
    """Read SSE messages from the response of `client.stream(...)`, and close it afterwards.

    Takes the options of `SseParser`, `check_content_type` and `idle_timeout`.
    """
    return SseMessageStream(_byte_source(response), **options)


def sse_event_stream(
    response: Response | ByteSource, **options: Unpack[EventOptions]
) -> "replies.LlmEventStream":
    """Read an LLM reply from the response of `client.stream(...)`, and close it afterwards.

    Takes the options of `LlmDecoder`, and `idle_timeout`.
    """
    return replies.LlmEventStream(_byte_source(response), **options)


def subscribe(client: Client, url: Url, **options: Unpack[HttpxOptions]) -> Subscription:
    """Follow a feed with a `Client` of httpx2 or httpx. `Subscription` lists the options."""
    return subscription(client, Reconnection(url, **options), __name__)


def _byte_source(response: object) -> ByteSource:
    if is_sync_response(response):
        return HttpxBody(response)
    if is_byte_source(response):
        return response
    if body := sdk_source(response, __name__):
        return body
    raise wrong_source(response, __name__)
