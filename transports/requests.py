"""The adapter for requests. Send the request with `stream=True`, or nothing comes until its end."""

from contextlib import suppress
from typing import Any, cast

from .._typing import Unpack
from ._client.drivers import replies
from ._client.drivers.subscribe import Subscription
from ._client.drivers.sync import SseMessageStream
from ._client.rules.options import EventOptions, MessageOptions, SubscribeOptions, Url
from ._client.rules.reconnect import Reconnection
from ._client.rules.request import Request
from ._client.sources.advice import missing_library, wrong_client, wrong_source
from ._client.sources.base import READ_SIZE, Body, ByteSource, Head, is_byte_source
from ._client.sources.iterables import IterableBody
from ._client.sources.sdks import refused_response

try:
    import requests
    import urllib3
except ImportError as exc:
    raise missing_library("requests") from exc


__all__ = ["sse_event_stream", "sse_messages", "subscribe"]

_CONNECT_SECONDS = 30  # requests itself would wait for ever


class _RequestsOptions(SubscribeOptions, total=False):
    allow_redirects: bool
    cert: Any
    files: Any
    hooks: Any
    proxies: Any
    verify: Any


def sse_messages(
    response: requests.Response | ByteSource, **options: Unpack[MessageOptions]
) -> SseMessageStream:
    """Read SSE messages from the response, and close it afterwards.

    Takes the options of `SseParser`, `check_content_type` and `idle_timeout`.
    """
    return SseMessageStream(_byte_source(response), **options)


def sse_event_stream(
    response: requests.Response | ByteSource, **options: Unpack[EventOptions]
) -> "replies.LlmEventStream":
    """Read an LLM reply from the response, and close it afterwards.

    Takes the options of `LlmDecoder`, and `idle_timeout`.
    """
    return replies.LlmEventStream(_byte_source(response), **options)


def subscribe(
    client: requests.Session, url: Url, **options: Unpack[_RequestsOptions]
) -> Subscription:
    """Follow a feed with a `requests.Session`. `Subscription` lists the options."""
    if not isinstance(client, requests.Session):
        raise wrong_client(client, __name__, "a requests.Session")
    state = Reconnection(url, **options)
    timeout = _timeout(state.request_options.get("timeout"), state.idle_timeout)
    state.request_options.update(stream=True, timeout=timeout)

    def open_body(request: Request) -> ByteSource:
        headers = request.headers_with_bytes_id()
        try:
            response = client.request(
                request.method, request.url, headers=headers, **request.options
            )
        except Exception as exc:
            response = refused_response(exc)
        return _byte_source(response)

    return Subscription(state, open_body, _is_network_fault)


def _timeout(given: Any, idle_timeout: float | None) -> Any:
    if isinstance(given, urllib3.Timeout):
        if not idle_timeout:
            return given
        return urllib3.Timeout(total=given.total, connect=given.connect_timeout, read=idle_timeout)
    connect, read = given if isinstance(given, tuple) else (given or _CONNECT_SECONDS, given)
    return connect, idle_timeout or read


def _is_network_fault(exc: Exception) -> bool:
    return isinstance(
        exc, requests.ConnectionError | requests.Timeout | requests.exceptions.RetryError
    )


def _byte_source(response: object) -> ByteSource:
    if isinstance(response, requests.Response):
        return _LiveBody(response) if _is_live(response.raw) else _StoredBody(response)
    if is_byte_source(response):
        return response
    raise wrong_source(response, __name__)


def _is_live(raw: object) -> bool:
    """Without `stream=True` the body is already read, and cassettes and fakes have no `read1`."""
    return (
        isinstance(raw, urllib3.HTTPResponse)
        and not raw.closed
        and hasattr(getattr(raw, "_fp", raw), "read1")
    )


class _LiveBody(Body):
    blocked_read = "can be interrupted"

    def __init__(self, response: requests.Response) -> None:
        self._response = response
        self._raw = cast(urllib3.HTTPResponse, response.raw)
        self.head = Head(response.status_code, response.headers)
        self.can_drain = hasattr(getattr(self._raw.connection, "sock", None), "shutdown")

    def read_chunk(self) -> bytes:
        # iter_content is cheaper, but holds data back until an HTTP chunk is whole, and loses it if
        # the connection is cut first. Unless the body is chunked it waits for a full buffer.
        return self._raw.read1(READ_SIZE, decode_content=True) or b""

    def interrupt(self) -> None:
        if self._raw.connection is not None:  # or it is back in the pool, and not ours
            with suppress(OSError, RuntimeError, ValueError):
                self._raw.shutdown()

    def close(self) -> None:
        self.interrupt()  # close() alone would wait for a read in another thread
        self._response.close()


class _StoredBody(IterableBody):
    def __init__(self, response: requests.Response) -> None:
        super().__init__(
            [response.content] if response.raw is None else response.iter_content(1024)
        )
        self._response = response
        self.head = Head(response.status_code or 200, response.headers)

    def close(self) -> None:
        self._response.close()
