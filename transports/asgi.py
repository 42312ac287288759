"""Serving a stream from any ASGI server, on asyncio or trio. Needs no other package."""

from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from typing import Any

from ._runtime.base import Job
from ._server.asgi import AsgiResponse, Message, Receive, Send
from ._server.output import Encoder
from ._server.plan import Plan, Timing

__all__ = ["sse_response"]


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
) -> Callable[[Message, Receive, Send], Awaitable[None]]:
    """Return an ASGI app that answers one request with the source, and then closes the source.

    The source gives `SseMessage`, `Comment`, `str` (a message's data) or `bytes` (already framed).
    With an encoder it gives that encoder's items, or is an event stream.

    After `keep_alive` seconds of silence a keep-alive goes out. A client that does not read for
    `send_timeout` is dropped. None turns either off. The head waits for the first item for up to
    `head_timeout`: 1 s, or 10 s with an encoder. With `finish_at_shutdown`, the default with an
    encoder, the stream may run to its end when the server is told to stop.

    `on_end()` is awaited once, after the source is closed, and nothing cancels it. Save there.
    """
    timing = Timing(bool(encoder), keep_alive, send_timeout, head_timeout, finish_at_shutdown)
    return AsgiResponse(Plan(source, encoder, headers, on_end, timing))
