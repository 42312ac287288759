"""The async driver's runtime on plain asyncio."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from .base import CLOSE_SECONDS, Job, Semaphore

if sys.version_info >= (3, 11):
    from asyncio import timeout
else:

    @asynccontextmanager
    async def timeout(seconds: float) -> AsyncIterator[None]:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        assert task is not None
        expired: list[bool] = []
        alarm = loop.call_later(seconds, lambda: expired.append(task.cancel()))
        try:
            yield
        except asyncio.CancelledError:
            if not expired:
                raise
            raise asyncio.TimeoutError from None
        finally:
            alarm.cancel()


class AsyncioRuntime:
    """asyncio cancels once, at the next real wait, so there is nothing to poll or to shield."""

    def __init__(self) -> None:
        self.raise_if_cancelled: Job = _nothing

    async def within(self, seconds: float, job: Job) -> bool:
        try:
            async with timeout(seconds):
                await job()
        except asyncio.TimeoutError:  # ours: the driver's jobs catch the client's
            return False
        return True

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


async def _nothing() -> None:
    pass
