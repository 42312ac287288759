"""Writing a source to a log, as a response would write it to a client.

The pump only queues messages. Another task writes all that are waiting, so a burst shares one
write, and a write with nothing in it shows that the recording is alive.
"""

from collections.abc import AsyncIterable, Callable
from typing import Any

from ... import MessageTooLargeError, SseMessage, SseParser, TransportError
from .._runtime.tasks import Bell, Tasks
from .._server.output import BrokenOff, Output, framed, log
from .._server.pump import Pump
from .store import Entry, Log, State, Store, new_tag, number_of

_MOST_WAITING = 1000  # messages, past which the source waits for the store
_FINISH_SECONDS = 60.0  # for a source after its reply's terminal event


class Recording:
    def __init__(
        self,
        tasks: Tasks,
        store: Store,
        key: str,
        first_id: str,
        source: AsyncIterable[Any],
        output: Output,
        limit: int,
    ) -> None:
        self._store, self._key, self._output, self._limit = store, key, output, limit
        self._first_id = self._last_id = first_id
        self._parser = SseParser(max_message_size=limit)  # each message needs an id of its own
        self._waiting: list[bytes] = []
        self._size = 0
        self._state: State = "open"
        self._bell, self._written = Bell(tasks), Bell(tasks)
        output.keep_alive()  # there is no head to wait for, so any error goes in the stream
        self._pump = Pump(tasks, source, output, self._take, self._note_close)

    async def run(self) -> None:
        try:
            with self._store.watch(Log("recording", self._key), "stop", self._bell.ring):
                while await self._write() == "open":
                    await self._bell.wait(self._store.tick)
        except TransportError as failure:
            log.error("a recording is broken off: %s", failure)
        finally:
            self._settle("broken")

    def stop(self) -> None:
        self._end_with(self._output.stop)

    async def _take(self, item: object, more_is_ready: bool) -> None:
        self._add(self._output.take(item))
        if self._output.ended:
            self._settle("finished")
        elif self._size > self._limit:
            problem = f"the recording takes more than max_recording_size, {self._limit} bytes"
            raise MessageTooLargeError(problem)
        while len(self._waiting) >= _MOST_WAITING and self._state == "open":
            await self._written.wait()

    def _add(self, data: bytes) -> None:
        self._size += len(data)
        self._parser.feed(data)
        for message in self._parser:
            self._waiting.append(framed(SseMessage(message.data, message.event)))
            self._bell.ring()

    def _note_close(self) -> None:
        self._end_with(lambda: self._output.end(self._pump.take_failure()))
        self._pump.log_failure()

    def _end_with(self, last_bytes: Callable[[], bytes]) -> None:
        if self._state != "open":
            return
        try:
            self._add(last_bytes())
            self._parser.close()
            if self._parser.unfinished:
                raise ValueError("the source ended in the middle of a message")
        except Exception as failure:
            if not isinstance(failure, BrokenOff):
                log.error("the source of a recording failed", exc_info=failure)
            self._settle("broken")
        else:
            self._pump.stop()
            self._settle("finished")

    def _settle(self, state: State) -> None:
        if self._state != "open":
            return
        self._state = state
        self._bell.ring()
        self._written.ring()
        if state == "finished":
            self._pump.stop_after(_FINISH_SECONDS)
        else:
            self._pump.stop()

    async def _write(self) -> State:
        messages, self._waiting, state = self._waiting, [], self._state
        self._written.ring()
        first, tag = number_of(self._last_id) + 1, new_tag()
        entries = [Entry.of(f"{n}-{tag}", message) for n, message in enumerate(messages, first)]
        answer = await self._store.append(self._key, self._first_id, self._last_id, entries, state)
        if answer == "lost":
            raise TransportError("the store has lost it, or its lease has run out")
        if answer == "stop":
            self.stop()
        self._last_id = entries[-1].id if entries else self._last_id
        return state
