"""The runtime on trio or anyio, which spell cancel scopes alike."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from .base import CLOSE_SECONDS, Job, Semaphore


class ScopeRuntime:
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
