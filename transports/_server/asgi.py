"""A response's connection under ASGI."""

from collections.abc import AsyncIterable, Awaitable, Callable, MutableMapping
from typing import Any

from .output import Head, Headers, Output, log
from .response import Outcome, respond
from .timing import Timing

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class AsgiResponse:
    """An ASGI app that answers one request."""

    def __init__(
        self, source: AsyncIterable[Any], output: Output, timing: Timing, headers: Headers
    ) -> None:
        self._source, self._output, self._timing = source, output, timing
        self._is_spent = False
        self.status, self.headers = 200, headers

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            raise ValueError(f"an sse_response answers HTTP, not {scope['type']!r}")
        if self._is_spent:  # or its used-up source would look like an empty stream
            raise RuntimeError("an sse_response answers one request: make a new one for each")
        self._is_spent = True
        connection = _Connection(self, receive, send, scope.get("method") != "HEAD")
        await respond(self._source, self._output, self._timing, connection)


class _Connection:
    def __init__(
        self, response: AsgiResponse, receive: Receive, send: Send, wants_body: bool
    ) -> None:
        self._response, self._receive, self._send = response, receive, send
        self.wants_body = wants_body

    async def start(self, head: Head) -> None:
        fields = head.over(self._response.headers)
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in fields]
        status = self._response.status if head.status == 200 else head.status
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    def send(self, data: Any) -> Awaitable[None]:
        return self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self) -> None:
        await self._send({"type": "http.response.body", "body": b"", "more_body": False})

    async def wait_until_gone(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def break_off(self, outcome: Outcome, failure: Exception | None, task_name: str) -> None:
        """A server breaks the connection of an app that returns with its body open.

        Starlette's BaseHTTPMiddleware ends that body cleanly, though. It passes on a body that is
        a dict as a message, and one that the server must refuse is the only way to stop it.
        """
        if "BaseHTTPMiddleware" in task_name:
            if failure:  # the server's refusal will hide it
                log.error("the source of a stream failed", exc_info=failure)
            await self.send({"type": "sse_core.broken_off"})
