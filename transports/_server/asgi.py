"""A response's connection under ASGI."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from .daphne import break_off_under_daphne
from .output import Head
from .plan import Plan
from .response import Outcome, respond
from .shutdown import servers_handler
from .starlette import break_through_middleware

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class AsgiResponse:
    """An ASGI app that answers one request."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._is_spent = plan, False
        self.status, self.headers = 200, plan.headers

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            raise ValueError(f"an sse_response answers HTTP, not {scope['type']!r}")
        if self._is_spent:  # or its used-up source would look like an empty stream
            raise RuntimeError("an sse_response answers one request: make a new one for each")
        self._is_spent = True
        await respond(self._plan, _Connection(self, scope, receive, send))


def uvicorn_is_shutting_down() -> bool:
    """Its signal handler is a method of its server, which notes the signal."""
    return bool(getattr(getattr(servers_handler(), "__self__", None), "should_exit", False))


class _Connection:
    is_shutting_down = staticmethod(uvicorn_is_shutting_down)

    def __init__(
        self, response: AsgiResponse, scope: Message, receive: Receive, send: Send
    ) -> None:
        self._response, self._scope, self._receive, self._send = response, scope, receive, send
        self.wants_body = scope.get("method") != "HEAD"

    async def start(self, head: Head) -> None:
        fields = head.over(self._response.headers)
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in fields]
        status = self._response.status if head.status == 200 else head.status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    def send(self, data: bytes) -> Awaitable[None]:
        return self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self) -> None:
        await self._send({"type": "http.response.body", "body": b"", "more_body": False})

    async def wait_until_gone(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def break_off(self, outcome: Outcome, failure: Exception | None) -> None:
        """Most servers break the connection of an app that returns with its body open."""
        if not await break_off_under_daphne(self._scope):
            await break_through_middleware(self._scope, self._send, failure)
