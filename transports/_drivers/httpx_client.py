"""`subscribe` with a client of httpx2 or httpx. Imports neither."""

from collections.abc import Callable
from typing import Any, Protocol

from .._rules.options import Headers, SubscribeOptions
from .._rules.reconnect import Reconnection, as_bytes_id
from .._runtimes.base import Runtime
from .._sources.advice import wrong_client
from .._sources.base import AsyncByteSource
from .._sources.httpx import AsyncHttpxBody, HttpxBody
from .subscribe import AsyncSubscription, Subscription

_NETWORK_FAULTS = {"TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError"}


class HttpxOptions(SubscribeOptions, total=False):
    files: Any
    extensions: Any


class Client(Protocol):
    """A `Client` or `AsyncClient` of httpx2 or httpx."""

    @property
    def build_request(self) -> Callable[..., Any]: ...


def subscription(client: Any, url: str, state: Reconnection, adapter: str) -> Subscription:
    if not hasattr(client, "build_request") or hasattr(client, "aclose"):
        wanted = "a sync httpx Client (for an AsyncClient, use sse_core.transports.anyio)"
        raise wrong_client(client, adapter, wanted)
    send = _sender(client, url, state)
    return Subscription(state, lambda headers: HttpxBody(send(headers)), _is_network_fault)


def async_subscription(
    client: Any, url: str, state: Reconnection, runtime: Runtime, adapter: str
) -> AsyncSubscription:
    if not hasattr(client, "build_request") or not hasattr(client, "aclose"):
        wanted = "an httpx AsyncClient (for a sync Client, use sse_core.transports.httpx)"
        raise wrong_client(client, adapter, wanted)
    send = _sender(client, url, state)

    async def request(headers: Headers) -> AsyncByteSource:
        return AsyncHttpxBody(await send(headers), runtime)

    return AsyncSubscription(state, request, _is_network_fault, runtime)


def _sender(client: Any, url: str, state: Reconnection) -> Callable[[Headers], Any]:
    fields = dict(state.request_options)
    sending = {name: fields.pop(name) for name in ("auth", "follow_redirects") if name in fields}
    timeout = type(client.timeout)(fields.get("timeout", client.timeout))
    if state.idle_timeout or "timeout" not in fields:
        timeout.read = state.idle_timeout  # the default of 5 s would end a quiet feed
    fields["timeout"] = timeout

    def send(headers: Headers) -> Any:
        request = client.build_request(state.method, url, headers=as_bytes_id(headers), **fields)
        return client.send(request, stream=True, **sending)

    return send


def _is_network_fault(exc: Exception) -> bool:
    return any(cls.__name__ in _NETWORK_FAULTS for cls in type(exc).__mro__)
