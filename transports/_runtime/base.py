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


class Scope(Protocol):
    async def run(self, job: Job) -> bool:
        """Run one job. False if it was cut short, by `cancel` or because the time ran out."""

    def cancel(self) -> None:
        """From any task. Does nothing unless the job is running."""


class Runtime(Protocol):
    raise_if_cancelled: Job | None
    """Deliver a pending cancellation, without a turn of the event loop, where there can be one."""

    def now(self) -> float: ...

    def scope(self, seconds: float | None) -> Scope: ...

    async def let_others_run(self) -> None: ...

    async def shielded(self, job: Job) -> None:
        """Run clean-up, although the task may have been cancelled."""

    def semaphore(self, value: int) -> Semaphore: ...

    def background(self, job: Job) -> AbstractAsyncContextManager[None]:
        """Run a job that raises nothing beside the block, and end it when the block ends."""
