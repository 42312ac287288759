"""Tasks that are started and cancelled one by one, on whichever of asyncio and trio is running."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from math import inf
from typing import Any, Protocol

from .base import Job


class Event(Protocol):
    def set(self) -> None: ...
    def wait(self) -> Awaitable[object]: ...


class Task(Protocol):
    def cancel(self) -> object: ...

    def kill(self) -> None:
        """Cancel it until it ends, since anyio can take one cancellation for its own."""

    def shield(self) -> None:
        """From within: it is cleaning up, so a cancellation must not come again."""

    def apart(self, step: Awaitable[None]) -> Awaitable[None]:
        """From within: keep a step from the cancel scopes of a generator that is suspended."""

    async def share_loop(self) -> bool:
        """From within: let others run. True if it is known that none has since the last call."""


class Tasks(Protocol):
    """Leaving its block waits for every task, also under cancellation, and cancels none."""

    now: Callable[[], float]
    event: Callable[[], Event]
    lock: Callable[[], AbstractAsyncContextManager[Any]]
    let_others_run: Job
    call_from_signal: Callable[[Callable[[], None]], object]
    host_name: str  # of the task that opened the block

    def start(self, job: Job) -> Task:
        """The job must raise no `Exception`."""

    async def wait(self, event: Event, seconds: float) -> None:
        """Return when it is set or the time is up. The event is spent either way."""


class Bell:
    """Wakes one task. A ring while that task is busy makes its next wait return at once."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._event = tasks.event()

    def ring(self) -> None:
        self._event.set()

    async def wait(self, seconds: float = inf) -> None:
        await self._tasks.wait(self._event, seconds)
        self._event = self._tasks.event()


def open_tasks() -> AbstractAsyncContextManager[Tasks]:
    try:
        host = asyncio.current_task()
    except RuntimeError:
        host = None
    if host:
        return _on_asyncio(host)
    from .trio_tasks import on_trio

    return on_trio()


class _AsyncioTask:
    def __init__(self, task: "asyncio.Future[object]") -> None:
        self.cancel = task.cancel
        self._loop = task.get_loop()
        self._loop_has_turned = True

    def kill(self) -> None:
        if self.cancel():
            self._loop.call_later(0.02, self.kill)

    def shield(self) -> None:
        """asyncio cancels only once."""

    def apart(self, step: Awaitable[None]) -> Awaitable[None]:
        """That would take another task. But here a step seldom waits, and only then is it hit."""
        return step

    async def share_loop(self) -> bool:
        if has_kept_it := not self._loop_has_turned:
            await asyncio.sleep(0)
        self._loop_has_turned = False
        self._loop.call_soon(self._note_turn)
        return has_kept_it

    def _note_turn(self) -> None:
        self._loop_has_turned = True


class _AsyncioTasks:
    event: Callable[[], Event] = asyncio.Event
    lock: Callable[[], AbstractAsyncContextManager[Any]] = asyncio.Lock
    let_others_run: Job = staticmethod(partial(asyncio.sleep, 0))

    def __init__(self, host: "asyncio.Task[object]") -> None:
        self._loop = host.get_loop()
        self.now: Callable[[], float] = time.monotonic
        self.call_from_signal: Callable[..., object] = self._loop.call_soon_threadsafe
        self.host_name = host.get_name()
        self.running: set[asyncio.Future[object]] = set()

    def start(self, job: Job) -> Task:
        task = asyncio.ensure_future(job())
        self.running.add(task)
        task.add_done_callback(self.running.discard)
        return _AsyncioTask(task)

    async def wait(self, event: Event, seconds: float) -> None:
        alarm = None if seconds == inf else self._loop.call_later(seconds, event.set)
        try:
            await event.wait()
        finally:
            if alarm:
                alarm.cancel()


@asynccontextmanager
async def _on_asyncio(host: "asyncio.Task[object]") -> AsyncIterator[Tasks]:
    tasks, cancellation = _AsyncioTasks(host), None
    try:
        yield tasks
    finally:
        while tasks.running:
            try:
                await asyncio.wait(tasks.running)
            except asyncio.CancelledError as exc:
                cancellation = exc
        if cancellation:
            raise cancellation
