"""Running a source to its end, in one task, for a response or a recording.

However it ends, the steps are the same: pull items, close the source, write the ending, await
`on_end`, and write what has waited for that. Only the first two can be cancelled.

A task of its own is what lets the source hold a cancel scope or a context variable. It also keeps
out the framework's cancel scopes, which would cancel every `await` in its `finally` again.
"""

from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any, Protocol

from .._runtime.base import Job, Runtime
from .output import BrokenOff, Output, current_output, log, log_unheard

# A source that never waits, and a sink that never blocks, would keep the event loop for good.
TURN_BYTES = 2**16
_ITEM_COST = TURN_BYTES // 32


class Sink(Protocol):
    def write(self, data: bytes, ends_turn: bool) -> Awaitable[None]:
        """An item's bytes. With `ends_turn`, other tasks run next."""

    def write_ending(self, data: bytes) -> None:
        """Bytes that come after the source, which is no longer there to be held up."""

    def finish(self, failure: Exception | None) -> None:
        """The stream is over, or with a failure broken off. Called once."""


class SourceRunner:
    def __init__(
        self,
        runtime: Runtime,
        source: AsyncIterable[Any],
        output: Output,
        on_end: Job | None,
        *,
        time_to_finish: float,
        time_to_clean_up: float,
    ) -> None:
        """A source has the one time after its terminal event, and the other once cancelled."""
        self._runtime, self._source, self._output, self._on_end = runtime, source, output, on_end
        self._time_to_finish = time_to_finish
        self._scope = runtime.scope(clean_up=time_to_clean_up)
        self._failure: Exception | None = BrokenOff("the source was cancelled")  # unless it ends
        self._stopped_by: BrokenOff | None = None
        self._has_pulled_all = self._has_finished = False

    def stop(self, cause: BrokenOff, after: float = 0.0) -> None:
        """Cancel the source. The stream ends in that cause, unless the source has ended first."""
        if not (self._has_pulled_all or self._stopped_by):
            self._stopped_by = cause
        self._scope.cancel(after)

    async def run(self, sink: Sink) -> None:
        current_output.set(self._output)
        try:
            await self._scope.run(lambda: self._pull_and_close(sink))
        finally:
            await self._conclude(sink)

    async def _pull_and_close(self, sink: Sink) -> None:
        iterator = None
        try:
            if not self._scope.is_cancelled:
                iterator = aiter(self._output.items_of(self._source))
                await self._pull(iterator, sink)
            self._failure = None
        except Exception as failure:
            self._failure = failure
        finally:
            self._has_pulled_all = True
            self._scope.start_clean_up()
            await close(iterator, self._source)

    async def _pull(self, items: AsyncIterable[Any], sink: Sink) -> None:
        output, scope, work = self._output, self._scope, 0
        async for item in items:
            if scope.is_cancelled:  # the source has swallowed its cancellation
                return
            data = output.take(item)
            work += len(data) + _ITEM_COST
            await scope.apart(sink.write(data, work >= TURN_BYTES))
            if output.ended:
                self._note_terminal_event(sink)
            if work >= TURN_BYTES:
                work = 0
                await scope.apart(self._runtime.let_others_run())
            if scope.is_cancelled or not output.wants_more:
                return

    def _note_terminal_event(self, sink: Sink) -> None:
        self._scope.cancel(after=self._time_to_finish)
        if not self._on_end:
            self._finish(sink, None)

    async def _conclude(self, sink: Sink) -> None:
        broken_by = None
        if self._output.ended or self._stopped_by:
            log_unheard(self._failure)
        if not self._output.ended:
            broken_by = _write(sink, self._output.end, self._stopped_by or self._failure)
        is_saved = False
        try:
            if self._on_end:
                await self._on_end()
            is_saved = True
        except Exception:
            log.exception("the on_end of a stream failed")
        finally:
            self._finish(sink, broken_by or _write(sink, self._output.finish, is_saved))

    def _finish(self, sink: Sink, failure: Exception | None) -> None:
        if not self._has_finished:
            self._has_finished = True
            sink.finish(failure)


def _write(sink: Sink, make: Callable[[Any], bytes], argument: object) -> Exception | None:
    """Return what breaks the stream off, if no bytes can end it."""
    try:
        sink.write_ending(make(argument))
    except Exception as failure:
        return failure
    return None


async def close(*sources: object) -> None:
    for source in {id(source): source for source in sources}.values():
        try:
            if aclose := getattr(source, "aclose", None):
                await aclose()
        except Exception:
            log.exception("the source of a stream failed as it was closed")
