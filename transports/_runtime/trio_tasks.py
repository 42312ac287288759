"""`Tasks` on trio."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

import trio

from .base import Job
from .tasks import Event, Task, Tasks

_CLEAN_UP_SECONDS = 60.0  # a shield also keeps out the server's own cancellation


class _Task:
    def __init__(self) -> None:
        self._scope = trio.CancelScope()
        # Entered beforehand, since a generator that the job runs may stack scopes on top of it.
        self._guard = trio.CancelScope()
        self._step = trio.CancelScope()

    async def run(self, job: Job) -> None:
        with self._scope, self._guard:
            await job()

    def cancel(self) -> None:
        self._scope.cancel()
        self._step.cancel()

    kill = cancel

    async def apart(self, step: Awaitable[None]) -> None:
        self._step = trio.CancelScope(shield=not self._scope.cancel_called)
        with self._step:
            await step

    async def share_loop(self) -> bool:
        await trio.lowlevel.cancel_shielded_checkpoint()
        return False

    def shield(self) -> None:
        self._guard.shield = True
        self._guard.deadline = trio.current_time() + _CLEAN_UP_SECONDS


class _Tasks:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self.now: Callable[[], float] = trio.current_time
        self.event: Callable[[], Event] = trio.Event
        self.lock: Callable[[], AbstractAsyncContextManager[Any]] = trio.Lock
        self.let_others_run: Job = trio.lowlevel.checkpoint
        token = trio.lowlevel.current_trio_token()
        self.call_from_signal: Callable[..., object] = token.run_sync_soon
        self.host_name = trio.lowlevel.current_task().name

    def start(self, job: Job) -> Task:
        task = _Task()
        self._nursery.start_soon(task.run, job)
        return task

    async def wait(self, event: Event, seconds: float) -> None:
        with trio.move_on_after(max(seconds, 0)):
            await event.wait()


@asynccontextmanager
async def on_trio() -> AsyncIterator[Tasks]:
    failure = None
    async with trio.open_nursery() as nursery:
        try:
            yield _Tasks(nursery)
        except BaseException as exc:  # raised outside, or it would become an ExceptionGroup
            failure = exc
    if failure is not None:
        raise failure
