"""The runtime on trio or anyio, which spell cancel scopes alike."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from .base import CLOSE_SECONDS, Job, Scope, Semaphore


class _Scope:
    def __init__(self, cancel_scope: Any) -> None:
        self._cancel_scope = cancel_scope

    async def run(self, job: Job) -> bool:
        with self._cancel_scope:
            await job()
        return not self._cancel_scope.cancelled_caught

    def cancel(self) -> None:
        self._cancel_scope.cancel()


class ScopeRuntime:
    def __init__(self, library: Any, open_group: Callable[[], Any]) -> None:
        self._library = library
        self._open_group = open_group
        self.raise_if_cancelled: Job | None = library.lowlevel.checkpoint_if_cancelled

    def now(self) -> float:
        now: float = self._library.current_time()
        return now

    def scope(self, seconds: float | None) -> Scope:
        return _Scope(self._library.move_on_after(math.inf if seconds is None else seconds))

    async def let_others_run(self) -> None:
        await self._library.lowlevel.checkpoint()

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
