"""What a runtime offers."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

Job = Callable[[], Awaitable[object]]

# Closing is shielded from cancellation, so a peer that never answers must not hold it up.
CLOSE_SECONDS = 1.0


class Semaphore(Protocol):
    async def acquire(self) -> object: ...
    def release(self) -> None: ...


class Runtime(Protocol):
    raise_if_cancelled: Job
    """Deliver a pending cancellation, without a turn of the event loop."""

    async def within(self, seconds: float, job: Job) -> bool:
        """Run the job. False if it was cancelled because the time ran out."""

    async def shielded(self, job: Job) -> None:
        """Run clean-up, although the task may have been cancelled."""

    def semaphore(self, value: int) -> Semaphore: ...

    def background(self, job: Job) -> AbstractAsyncContextManager[None]:
        """Run a job that raises nothing beside the block, and end it when the block ends."""
