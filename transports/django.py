"""Serving a stream from an async Django view, under ASGI. Needs Django 5.0 or later."""

from collections.abc import AsyncIterable, Mapping
from typing import Any

from ._client.sources.advice import missing_library
from ._runtime.base import Job
from ._server.output import Encoder
from ._server.plan import Plan, Timing

try:
    from django.http import StreamingHttpResponse
except ImportError as exc:
    raise missing_library("django") from exc

from ._server.django import answer

__all__ = ["sse_response"]


async def sse_response(
    source: AsyncIterable[Any],
    encoder: Encoder | None = None,
    *,
    headers: Mapping[str, str] | None = None,
    keep_alive: float | None = 15.0,
    send_timeout: float | None = 60.0,
    head_timeout: float | None = None,
    finish_at_shutdown: bool | None = None,
    on_end: Job | None = None,
) -> StreamingHttpResponse:
    """Wait until the status is known, and return the response for the view to return.

    The arguments are as in `.asgi.sse_response`. Under WSGI, the response raises `RuntimeError`.
    """
    timing = Timing(bool(encoder), keep_alive, send_timeout, head_timeout, finish_at_shutdown)
    return await answer(Plan(source, encoder, headers, on_end, timing))
