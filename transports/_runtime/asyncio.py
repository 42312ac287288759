"""The runtime on asyncio."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from functools import partial
from math import inf

from .base import CLOSE_SECONDS, Job, Scope, Wakeup


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class _Scope:
    """Nothing shows whether a job swallowed a cancellation or is awaiting in its `finally`.

    So each cancellation is followed by the time to clean up, and then by the next.
    """

    def __init__(self, clean_up: float) -> None:
        self.is_cancelled = False
        self._clean_up, self._is_cleaning_up = clean_up, False
        self._deadline = inf
        self._task: asyncio.Task[object] | None = None  # while the job runs
        self._alarm: asyncio.TimerHandle | None = None
        self._cancellations = 0

    async def run(self, job: Job) -> bool:
        self._task = task = asyncio.current_task()
        assert task is not None
        earlier = _cancellations(task)
        self._set_alarm(self._deadline)
        try:
            await job()
        except asyncio.CancelledError:
            if not self._cancellations or _cancellations(task) > earlier + self._cancellations:
                raise  # it is another's
            return False
        finally:
            self._task = None
            self._set_alarm(inf)
            if sys.version_info >= (3, 11):
                for _ in range(self._cancellations):
                    task.uncancel()
        return True

    def cancel(self, after: float = 0.0) -> None:
        deadline = time.monotonic() + after + (self._clean_up if self._is_cleaning_up else 0)
        if deadline < self._deadline and not self.is_cancelled:
            self._set_alarm(deadline)
        self.is_cancelled |= not after

    def start_clean_up(self) -> None:
        self._is_cleaning_up = True
        if self._alarm:
            self._set_alarm(max(self._deadline, time.monotonic() + self._clean_up))

    def apart(self, step: Awaitable[object]) -> Awaitable[object]:
        """That would take another task. But here a step seldom waits, and only then is it hit."""
        return step

    def _set_alarm(self, deadline: float) -> None:
        """Even "now" takes an alarm: by then the task is waiting inside the job, or has left it."""
        if self._alarm:
            self._alarm.cancel()
        self._deadline, self._alarm = deadline, None
        if self._task and deadline < inf:
            delay = deadline - time.monotonic()
            self._alarm = self._task.get_loop().call_later(delay, self._cancel_task, self._task)

    def _cancel_task(self, task: "asyncio.Task[object]") -> None:
        self.is_cancelled = True
        self._cancellations += task.cancel()
        self._set_alarm(time.monotonic() + self._clean_up)


def _cancellations(task: "asyncio.Task[object]") -> int:
    if sys.version_info >= (3, 11):
        return task.cancelling()
    return 0


class _Wakeup:
    def __init__(self) -> None:
        self._sleepers: list[asyncio.Future[None]] = []

    def wake(self) -> None:
        while self._sleepers:
            if not (sleeper := self._sleepers.pop()).done():
                sleeper.set_result(None)

    async def wait(self, seconds: float = inf) -> None:
        loop = asyncio.get_running_loop()
        self._sleepers.append(sleeper := loop.create_future())
        alarm = None if seconds == inf else loop.call_later(seconds, self.wake)
        try:
            await sleeper
        finally:
            if alarm:
                alarm.cancel()


class AsyncioTasks:
    """These also run outside a block. Then only the end of the event loop stops them."""

    def __init__(self) -> None:
        self._running: set[asyncio.Future[object]] = set()

    def start(self, job: Job) -> None:
        task = asyncio.ensure_future(job())
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def __aenter__(self) -> "AsyncioTasks":
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        try:
            await self._wait_for_all()
        except asyncio.CancelledError:
            # anyio would cancel again at each turn of the loop, and so keep a core busy.
            anyio = sys.modules.get("anyio")
            with anyio.CancelScope(shield=True) if anyio else nullcontext():
                while self._running:
                    with suppress(asyncio.CancelledError):
                        await asyncio.wait(self._running)
            raise

    async def _wait_for_all(self) -> None:
        while running := [task for task in self._running if not task.done()]:
            await asyncio.wait(running)


class _AsyncioRuntime:
    """asyncio cancels once, at the next real wait, so there is nothing to poll or to shield."""

    raise_if_cancelled: Job | None = None
    now: Callable[[], float] = time.monotonic

    def scope(self, seconds: float = inf, clean_up: float = CLOSE_SECONDS) -> Scope:
        (scope := _Scope(clean_up)).cancel(after=seconds)
        return scope

    def wakeup(self) -> Wakeup:
        return _Wakeup()

    def tasks(self) -> AsyncioTasks:
        return AsyncioTasks()

    async def let_others_run(self) -> None:
        await asyncio.sleep(0)

    async def shielded(self, job: Job) -> None:
        await job()

    def from_signal(self, callback: Callable[[], None]) -> Callable[[], object]:
        return partial(asyncio.get_running_loop().call_soon_threadsafe, callback)


ASYNCIO = _AsyncioRuntime()
