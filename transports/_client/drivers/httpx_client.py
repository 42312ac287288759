"""`subscribe` with a client of httpx2 or httpx. Imports neither."""

from collections.abc import Callable
from typing import Any, Protocol

from ..._runtime.base import Runtime
from ..rules.options import SubscribeOptions
from ..rules.reconnect import Reconnection
from ..rules.request import Request
from ..sources.advice import wrong_client
from ..sources.base import AsyncByteSource, ByteSource
from ..sources.httpx import AsyncHttpxBody, HttpxBody
from ..sources.sdks import refused_response
from .subscribe import AsyncSubscription, Subscription

_NETWORK_FAULTS = {"TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError"}


class HttpxOptions(SubscribeOptions, total=False):
    content: Any
    files: Any
    follow_redirects: bool
    extensions: Any


class Client(Protocol):
    """A `Client` or `AsyncClient` of httpx2 or httpx."""

    @property
    def build_request(self) -> Callable[..., Any]: ...


def subscription(client: Any, state: Reconnection, adapter: str) -> Subscription:
    if not hasattr(client, "build_request") or hasattr(client, "aclose"):
        raise wrong_client(client, adapter, "a sync httpx Client")
    send = _sender(client, state)

    def open_body(request: Request) -> ByteSource:
        try:
            return HttpxBody(send(request))
        except Exception as exc:
            return HttpxBody(refused_response(exc))

    return Subscription(state, open_body, _is_network_fault)


def async_subscription(
    client: Any, state: Reconnection, runtime: Runtime, adapter: str
) -> AsyncSubscription:
    if not hasattr(client, "build_request") or not hasattr(client, "aclose"):
        raise wrong_client(client, adapter, "an httpx AsyncClient")
    send = _sender(client, state)

    async def open_body(request: Request) -> AsyncByteSource:
        try:
            return AsyncHttpxBody(await send(request), runtime)
        except Exception as exc:
            return AsyncHttpxBody(refused_response(exc), runtime)

    return AsyncSubscription(state, open_body, _is_network_fault, runtime)


def _sender(client: Any, state: Reconnection) -> Callable[[Request], Any]:
    options = state.request_options
    sending = {name: options.pop(name) for name in ("auth", "follow_redirects") if name in options}
    if type(options.get("timeout")).__name__ == "UseClientDefault":
        del options["timeout"]
    timeout = type(client.timeout)(options.get("timeout", client.timeout))
    if state.idle_timeout or "timeout" not in options:
        timeout.read = state.idle_timeout  # the default of 5 s would end a quiet feed
    options["timeout"] = timeout

    def send(request: Request) -> Any:
        headers = request.headers_with_bytes_id()
        built = client.build_request(
            request.method, request.url, headers=headers, **request.options
        )
        return client.send(built, stream=True, **sending)

    return send


def _is_network_fault(exc: Exception) -> bool:
    return any(cls.__name__ in _NETWORK_FAULTS for cls in type(exc).__mro__)
