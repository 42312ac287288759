"""A hub from its opening to its close, on one event loop."""

import json
from collections.abc import AsyncIterable
from typing import Any

from ... import RecordingExistsError, TransportError
from .._runtime.asyncio import running_loop
from .._runtime.base import Job, Runtime, Tasks
from .._server.asgiref import thread_of_its_own
from .._server.output import BrokenOff, Encoder, Output
from .._server.source import SourceRunner
from .recording import Recording
from .store import Opening, Stop, Store

_FINISH_SECONDS = 60.0  # for a source after its reply's terminal event
_CLEAN_UP_SECONDS = 5.0  # for a stopped source's `finally`, while a user waits for `stop`


class Session:
    def __init__(self, runtime: Runtime, tasks: Tasks, store: Store) -> None:
        self.runtime, self.tasks, self.store = runtime, tasks, store
        self.loop = running_loop()  # None on trio
        self.is_closing = self.is_closed = False
        self._stops: set[Stop] = set()  # one for each recording whose source has not ended
        self._changed = runtime.wakeup()

    async def record(
        self,
        key: str,
        source: AsyncIterable[Any],
        encoder: Encoder | None,
        output: Output,
        on_end: Job | None,
        limit: int,
    ) -> None:
        if self.is_closing:
            raise TransportError("the hub is closing")
        times = {"time_to_finish": _FINISH_SECONDS, "time_to_clean_up": _CLEAN_UP_SECONDS}
        runner = SourceRunner(self.runtime, source, output, on_end, **times)

        def stop(cause: BrokenOff) -> None:
            if not output.ended:
                runner.stop(cause)

        async def run(recording: Recording) -> None:
            try:
                async with thread_of_its_own():
                    await runner.run(recording)
            finally:
                self._forget(stop)

        self._stops.add(stop)  # already, so that a close waits for this one too
        try:
            if not (writer := await self.store.begin(key, _opening_of(encoder), stop)):
                raise RecordingExistsError("that key has a recording that has not ended")
        except BaseException:
            self._forget(stop)
            raise
        output.release_head()  # there is no status to wait for, so any error goes in the stream
        self.tasks.start(lambda: run(Recording(writer, output, limit)))

    async def close(self, grace: float) -> None:
        self.is_closing, deadline = True, self.runtime.now() + grace
        try:
            while self._stops and (time_left := deadline - self.runtime.now()) > 0:
                await self._changed.wait(time_left)
        finally:
            for stop in self._stops:
                stop(BrokenOff("the server is shutting down"))
            while self._stops:
                await self._changed.wait()
            self.is_closed = True
            await self.store.close()

    def _forget(self, stop: Stop) -> None:
        self._stops.remove(stop)
        self._changed.wake()


def _opening_of(encoder: Encoder | None) -> Opening:
    headers = json.dumps(dict(encoder.headers) if encoder else {}).encode()
    return Opening(headers, getattr(encoder, "earlier_parts", b""))
