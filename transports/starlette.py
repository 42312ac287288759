"""Serving a stream from Starlette or FastAPI."""

from collections.abc import AsyncIterable, Mapping
from typing import Any

from ._client.sources.advice import missing_library
from ._runtime.base import Job
from ._server.asgi import AsgiResponse, Message, Receive, Send
from ._server.output import Encoder
from ._server.plan import Plan, Timing

try:
    from starlette.responses import Response
except ImportError as exc:
    raise missing_library("starlette") from exc

__all__ = ["sse_response"]


class _SseResponse(Response):
    media_type = "text/event-stream"

    def __init__(self, app: AsgiResponse) -> None:
        """Sets no `body`, as a `StreamingResponse` does not, so it has no Content-Length."""
        self._app = app
        self.status_code, self.background = 200, None
        self.init_headers(dict(app.headers))

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        self._app.status, self._app.headers = self.status_code, self.headers.items()
        await self._app(scope, receive, send)
        if self.background:
            await self.background()


def sse_response(
    source: AsyncIterable[Any],
    encoder: Encoder | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    keep_alive: float | None = 15.0,
    send_timeout: float | None = 60.0,
    head_timeout: float | None = None,
    finish_at_shutdown: bool | None = None,
    on_end: Job | None = None,
) -> Response:
    """Return a `Response` that streams the source. The arguments are as in `.asgi.sse_response`.

    Its `background` runs after the source is closed, unless the source's exception is raised.
    """
    timing = Timing(bool(encoder), keep_alive, send_timeout, head_timeout, finish_at_shutdown)
    return _SseResponse(AsgiResponse(Plan(source, encoder, headers, on_end, timing)))
