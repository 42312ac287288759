"""Breaking a stream off under daphne, which leaves the client of a failed app waiting for ever.

ASGI has no message for it, so we find Twisted's request and close its socket.
"""

import asyncio
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .._runtime.base import CLOSE_SECONDS


async def break_off_under_daphne(scope: Mapping[str, Any]) -> bool:
    """False under any other server."""
    if not (request := _request_of(scope)):
        return False
    lost = request.notifyFinish().asFuture(asyncio.get_running_loop())
    if scope["http_version"] == "1.1":
        request.transport.loseConnection()  # after what was written has gone out
    else:
        request.transport.abortConnection()
    # An exception that daphne sees before this would make it try to send a second status.
    with suppress(Exception):
        await asyncio.wait_for(lost, CLOSE_SECONDS)
    return True


def _request_of(scope: Mapping[str, Any]) -> Any:
    """daphne's server is only to be had from the timers that it keeps running."""
    daphne, client = sys.modules.get("daphne.server"), scope.get("client")
    for timer in daphne.reactor.getDelayedCalls() if daphne and client else ():
        for request in getattr(getattr(timer.func, "__self__", None), "connections", ()):
            if request.client_addr is client and request.channel:
                return request
    return None
