"""Running a source in one task, from its first item to its `finally`.

A task of its own is what lets the source hold a cancel scope or a context variable. It also keeps
out the framework's cancel scopes, which would cancel every `await` in that `finally` again.
"""

from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any, Literal

from .._runtime.tasks import Tasks
from .output import BrokenOff, Output, log

# A source that never waits, and a server that never blocks, would keep the event loop for good.
_ITEMS_PER_TURN = 32


class Pump:
    """`take` gets each item, and whether the next one is likely to be ready at once."""

    def __init__(
        self,
        tasks: Tasks,
        source: AsyncIterable[Any],
        output: Output,
        take: Callable[[Any, bool], Awaitable[None]],
        on_close: Callable[[], None],
    ) -> None:
        self._tasks, self._source, self._output = tasks, source, output
        self._take, self._on_close = take, on_close
        self._state: Literal["new", "pulling", "closing", "closed"] = "new"
        self._is_stopped = False
        self._has_closed = tasks.event()
        self._iterator: object = None
        self._failure: Exception | None = BrokenOff("the source was cancelled")  # unless it ends
        self._task = tasks.start(self._run)

    @property
    def closed(self) -> bool:
        return self._state == "closed"

    def take_failure(self) -> Exception | None:
        failure, self._failure = self._failure, None
        return failure

    def stop(self) -> None:
        """Cancel the source, once, unless it is closing already."""
        if self._state == "pulling" and not self._is_stopped:
            self._task.cancel()
        self._is_stopped = True

    def stop_after(self, seconds: float) -> None:
        """Unless it ends by itself. A task waits for that, since the caller's may be cancelled."""

        async def wait() -> None:
            try:
                await self._tasks.wait(self._has_closed, seconds)
            finally:
                self.stop()

        if not self.closed:
            self._tasks.start(wait)

    def log_failure(self) -> None:
        """For one that came too late for the client to be told."""
        if (failure := self.take_failure()) and not isinstance(failure, BrokenOff):
            log.error("the source of a stream failed after its end", exc_info=failure)

    async def _run(self) -> None:
        try:
            await self._tasks.let_others_run()  # an eager task would start before it is known
            if not self._is_stopped:
                self._state = "pulling"
                await self._pull()
                self._failure = None
        except Exception as failure:
            self._failure = failure
        finally:
            self._state = "closing"
            self._task.shield()
            try:
                await close(self._iterator, self._source)
            finally:
                self._state = "closed"
                self._has_closed.set()
                self._on_close()

    async def _pull(self) -> None:
        output, task, take = self._output, self._task, self._take
        count, never_waits = 0, False
        iterator = self._iterator = aiter(output.items_of(self._source))
        async for item in iterator:
            if self._is_stopped:  # the source has swallowed its cancellation
                return
            count = (count + 1) % _ITEMS_PER_TURN
            await task.apart(take(item, never_waits and count > 0))
            if not count:
                never_waits = await task.share_loop()
            if self._is_stopped or not output.wants_more:
                return


async def close(*sources: object) -> None:
    for source in {id(source): source for source in sources}.values():
        try:
            if aclose := getattr(source, "aclose", None):
                await aclose()
        except Exception:
            log.exception("the source of a stream failed as it was closed")
