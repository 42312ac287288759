"""The runtime on trio or anyio, which spell cancel scopes alike."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from math import inf
from typing import Any

from .base import CLOSE_SECONDS, Job, Scope, Tasks, Wakeup


class _Scope:
    """A `finally` that awaits must shield itself here, as is usual on trio."""

    def __init__(self, library: Any, clean_up: float) -> None:
        self._library, self._clean_up = library, clean_up
        self._scope = library.CancelScope()
        # Entered beforehand, since a generator that the job runs may stack scopes on top of it.
        self._guard = library.CancelScope()
        self._step = self._scope

    @property
    def is_cancelled(self) -> bool:
        return bool(self._scope.cancel_called)

    async def run(self, job: Job) -> bool:
        with self._scope, self._guard:
            await job()
        return not (self._scope.cancelled_caught or self._guard.cancelled_caught)

    def cancel(self, after: float = 0.0) -> None:
        deadline = min(self._scope.deadline, self._library.current_time() + after)
        self._scope.deadline = self._step.deadline = deadline
        self._guard.deadline = min(self._guard.deadline, deadline + self._clean_up)
        if not after:
            self._scope.cancel()

    def start_clean_up(self) -> None:
        self._guard.shield = True

    async def apart(self, step: Awaitable[object]) -> None:
        self._step = self._library.CancelScope(shield=True, deadline=self._scope.deadline)
        with self._step:
            await step


class _Wakeup:
    def __init__(self, library: Any) -> None:
        self._library = library
        self._event: Any = None

    def wake(self) -> None:
        event, self._event = self._event, None
        if event is not None:
            event.set()

    async def wait(self, seconds: float = inf) -> None:
        if self._event is None:
            self._event = self._library.Event()
        with self._library.move_on_after(max(seconds, 0)):
            await self._event.wait()


class _Tasks:
    def __init__(self, library: Any, group: Any) -> None:
        self._library, self._group = library, group

    def start(self, job: Job) -> None:
        self._group.start_soon(self._run_shielded, job)

    async def _run_shielded(self, job: Job) -> None:
        with self._library.CancelScope(shield=True):
            await job()


class ScopeRuntime:
    def __init__(self, library: Any, open_group: Callable[[], Any]) -> None:
        self._library, self._open_group = library, open_group
        self.raise_if_cancelled: Job | None = library.lowlevel.checkpoint_if_cancelled
        self.now: Callable[[], float] = library.current_time

    def scope(self, seconds: float = inf, clean_up: float = CLOSE_SECONDS) -> Scope:
        (scope := _Scope(self._library, clean_up)).cancel(after=seconds)
        return scope

    def wakeup(self) -> Wakeup:
        return _Wakeup(self._library)

    @asynccontextmanager
    async def tasks(self) -> AsyncIterator[Tasks]:
        failure = None
        async with self._open_group() as group:
            try:
                yield _Tasks(self._library, group)
            except BaseException as exc:  # raised outside, or it would become an ExceptionGroup
                failure = exc
        if failure is not None:
            raise failure

    async def let_others_run(self) -> None:
        await self._library.lowlevel.checkpoint()

    async def shielded(self, job: Job) -> None:
        with self._library.move_on_after(CLOSE_SECONDS) as scope:
            scope.shield = True
            await job()

    def from_signal(self, callback: Callable[[], None]) -> Callable[[], object]:
        """Only a server needs this, and it runs on asyncio or on trio itself."""
        return partial(self._library.lowlevel.current_trio_token().run_sync_soon, callback)
