"""What the async driver needs from asyncio, trio or anyio."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol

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


class ScopeRuntime:
    """trio or anyio, which spell cancel scopes alike."""

    def __init__(self, library: Any, open_group: Callable[[], Any]) -> None:
        self._library = library
        self._open_group = open_group
        self.raise_if_cancelled: Job = library.lowlevel.checkpoint_if_cancelled

    async def within(self, seconds: float, job: Job) -> bool:
        with self._library.move_on_after(seconds) as scope:
            await job()
        return not scope.cancelled_caught

    async def shielded(self, job: Job) -> None:
        with self._library.move_on_after(CLOSE_SECONDS) as scope:
            scope.shield = True
            await job()

    def semaphore(self, value: int) -> Semaphore:
        semaphore: Semaphore = self._library.Semaphore(value)
        return semaphore

    @asynccontextmanager
    async def background(self, job: Job) -> AsyncIterator[None]:
        failure = None
        async with self._open_group() as group:
            group.start_soon(job)
            try:
                yield
            except BaseException as exc:  # raised outside, or it would become an ExceptionGroup
                failure = exc
            group.cancel_scope.cancel()
        if failure is not None:
            raise failure
