"""The async driver's runtime on plain asyncio."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .base import CLOSE_SECONDS, Job, Scope, Semaphore


class _Scope:
    """As `asyncio.timeout`, which Python 3.10 lacks."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds
        self._task: asyncio.Task[object] | None = None  # while the job runs
        self._cancelled = False

    async def run(self, job: Job) -> bool:
        self._task = task = asyncio.current_task()
        assert task is not None
        loop, earlier = task.get_loop(), _cancellations(task)
        alarm = None if self._seconds is None else loop.call_later(self._seconds, self._cancel_task)
        try:
            await job()
        except asyncio.CancelledError:
            if not self._cancelled or _cancellations(task) > earlier + 1:
                raise
            return False
        finally:
            self._task = None
            if alarm:
                alarm.cancel()
            if self._cancelled and sys.version_info >= (3, 11):
                task.uncancel()
        return True

    def cancel(self) -> None:
        if self._task:  # later, when the task is sure to be waiting inside the job or to have left
            self._task.get_loop().call_soon(self._cancel_task)

    def _cancel_task(self) -> None:
        if self._task and not self._cancelled:
            self._cancelled = self._task.cancel()


def _cancellations(task: "asyncio.Task[object]") -> int:
    if sys.version_info >= (3, 11):
        return task.cancelling()
    return 0


class AsyncioRuntime:
    """asyncio cancels once, at the next real wait, so there is nothing to poll or to shield."""

    raise_if_cancelled: Job | None = None

    def now(self) -> float:
        return asyncio.get_running_loop().time()

    def scope(self, seconds: float | None) -> Scope:
        return _Scope(seconds)

    async def let_others_run(self) -> None:
        await asyncio.sleep(0)

    async def shielded(self, job: Job) -> None:
        await job()

    def semaphore(self, value: int) -> Semaphore:
        return asyncio.Semaphore(value)

    @asynccontextmanager
    async def background(self, job: Job) -> AsyncIterator[None]:
        task = asyncio.ensure_future(job())
        try:
            yield
        finally:
            # Again if need be: a timeout that ends at the same moment can swallow a cancellation.
            while task.cancel():
                # Unlike `await task`, this raises only our own cancellation.
                await asyncio.wait([task], timeout=CLOSE_SECONDS)
