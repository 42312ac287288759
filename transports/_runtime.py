"""What the async driver needs from asyncio, trio or anyio."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

Job = Callable[[], Awaitable[None]]

# Closing is shielded from cancellation, so a peer that never answers must not hold it up.
_CLOSE_SECONDS = 1.0


class Runtime(Protocol):
    raise_if_cancelled: Job
    """Deliver a pending cancellation, without a turn of the event loop."""

    async def within(self, seconds: float, job: Job) -> bool:
        """Run the job. False if it was cancelled because the time ran out."""

    async def shielded(self, job: Job) -> None:
        """Run clean-up, although the task may have been cancelled."""


class ScopeRuntime:
    """trio or anyio, which spell cancel scopes alike."""

    def __init__(self, library: Any) -> None:
        self._library = library
        self.raise_if_cancelled: Job = library.lowlevel.checkpoint_if_cancelled

    async def within(self, seconds: float, job: Job) -> bool:
        with self._library.move_on_after(seconds) as scope:
            await job()
        return not scope.cancelled_caught

    async def shielded(self, job: Job) -> None:
        with self._library.move_on_after(_CLOSE_SECONDS) as scope:
            scope.shield = True
            await job()
