"""Breaking a stream off behind Starlette's `BaseHTTPMiddleware`, or `@app.middleware("http")`.

That middleware gives any body that is left open a clean end, and an app cannot tell whether it is
there. So under Starlette a broken stream ends in a message that every server must refuse.
"""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from .output import log_unheard


class SseCoreBrokeOffThisStream(dict[str, Any]):
    """The server's log shows this name.

    Each layer of the middleware passes on a body that is a dict as a message. This one is its own
    body, and so gets through any number of them.
    """

    def __init__(self) -> None:
        super().__init__(type="http.response.body", body=self, more_body=True)


async def break_through_middleware(
    scope: Mapping[str, Any], send: Callable[[Any], Awaitable[None]], failure: Exception | None
) -> None:
    is_under_starlette = "router" in scope or getattr(send, "__module__", "").startswith(
        "starlette"
    )
    if is_under_starlette:
        with suppress(Exception):  # the refusal, where no middleware stands between
            await send(SseCoreBrokeOffThisStream())
            log_unheard(failure)  # since the middleware raises that refusal in its place
