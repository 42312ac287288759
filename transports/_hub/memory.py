"""The store of one process."""

import sys
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from math import inf

from ... import MessageTooLargeError
from .._runtime.base import Runtime, Tasks
from .._server.output import Stopped
from .log import CHUNK_SIZE, ENTRY_SIZE, Id, Log, State, new_tag
from .store import Found, Name, Opening, Stop, Writer

_LOG_SIZE = 1000  # bytes that a log takes with no message, measured on CPython


class _KeptLog(Log):
    """It is also its own `Writer`."""

    def __init__(self, store: "MemoryStore", name: Name, opening: Opening) -> None:
        super().__init__((1, new_tag()))
        self.name, self.opening, self._store = name, opening, store
        self.overhead = _LOG_SIZE + sys.getsizeof(name.key) + sum(map(len, opening))
        self.expires_at = self.last_left_at = -inf
        self.stop: Stop | None = None  # of an open recording

    async def wait_for_room(self, size: int) -> None:
        self._store.check_room(size)

    def write(self, message: bytes) -> None:
        self.add(self.last[1], message)
        self._store.note_write(self)

    def end(self, state: State) -> None:
        self.state, self.stop = state, None
        self._store.note_write(self)

    def leave(self, reader: Callable[[], None]) -> None:
        super().leave(reader)
        if not self.readers:
            self._store.note_last_leaving(self)


class _Sizes(OrderedDict[_KeptLog, int]):
    """Logs, oldest write first, and what they take in all."""

    total = 0

    def count(self, log: _KeptLog) -> None:
        self.total += (size := log.overhead + log.size) - self.get(log, 0)
        self[log] = size

    def discard(self, log: _KeptLog) -> None:
        self.total -= self.pop(log, 0)


class MemoryStore:
    def __init__(
        self, runtime: Runtime, tasks: Tasks, max_messages: int, keep_for: float, max_size: int
    ) -> None:
        self._runtime = runtime
        self._max_messages, self._keep_for, self._max_size = max_messages, keep_for, max_size
        self._logs: dict[Name, _KeptLog] = {}
        # Each log that takes memory is in one of these, also one that only its readers still have.
        # The needed ones are open recordings, and feeds that hold only their readers' position.
        self._droppable, self._needed = _Sizes(), _Sizes()
        # A publisher that never waits must let its readers run well before they fall behind.
        self._messages_per_turn = max(1, min(64, max_messages // 8))
        self._sweeper = runtime.scope()
        tasks.start(lambda: self._sweeper.run(self._sweep))

    async def publish(self, key: str, message: bytes) -> None:
        self.check_room(len(message) + _LOG_SIZE + sys.getsizeof(key))
        log = self._feed(key)
        log.drop_before(log.last[0] + 1 - self._max_messages)
        log.write(message)
        is_large = len(message) * self._messages_per_turn > CHUNK_SIZE
        if is_large or log.last[0] % self._messages_per_turn == 0:
            await self._runtime.let_others_run()

    def end_of(self, key: str) -> Callable[[], Awaitable[Id]]:
        log = self._feed(key)
        id, log.last_left_at = log.last, self._runtime.now()

        async def last() -> Id:
            return id

        return last

    async def begin(self, key: str, opening: Opening, stop: Stop) -> Writer | None:
        if earlier := self._current(name := Name("recording", key)):
            if earlier.state == "open":
                return None
            self._expire(earlier)
        log = self._logs[name] = _KeptLog(self, name, opening)
        log.stop = stop
        self.note_write(log)
        return log

    async def stop(self, key: str) -> None:
        if (log := self._current(Name("recording", key))) and log.stop:
            log.stop(Stopped("the recording was stopped"))
            await log.wait_for_end(self._runtime.wakeup())

    async def find(self, name: Name, id: Id | None, reader: Callable[[], None]) -> Found | None:
        if not (log := self._current(name)):
            return None
        if not log.has(id := id or (1, log.last[1])):
            return None
        log.readers.add(reader)
        return Found(log, id, log.state, id == log.last, log.opening)

    async def close(self) -> None:
        self._sweeper.cancel()
        for log in self._logs.values():
            log.break_off()

    def check_room(self, size: int) -> None:
        if self._needed.total + size + ENTRY_SIZE > self._max_size:
            raise MessageTooLargeError(f"that does not fit in max_size, {self._max_size} bytes")

    def note_write(self, log: _KeptLog) -> None:
        log.expires_at = inf if log.stop else self._runtime.now() + self._keep_for
        self._file(log, self._needed if log.stop else self._droppable)
        self._make_room()
        log.wake_readers()

    def note_last_leaving(self, log: _KeptLog) -> None:
        log.last_left_at = self._runtime.now()
        if self._logs.get(log.name) is not log:
            self._forget(log)
        elif log.name.kind == "feed" and log in self._needed:
            self._file(log, self._droppable)

    def _feed(self, key: str) -> _KeptLog:
        if not (log := self._current(name := Name("feed", key))):
            self._make_room()
            log = self._logs[name] = _KeptLog(self, name, Opening())
            log.expires_at = self._runtime.now() + self._keep_for
            self._file(log, self._droppable)
        return log

    def _current(self, name: Name) -> _KeptLog | None:
        if (log := self._logs.get(name)) and log.expires_at < self._runtime.now():
            self._expire(log)
        return self._logs.get(name)

    def _file(self, log: _KeptLog, sizes: _Sizes) -> None:
        self._droppable.discard(log)
        self._needed.discard(log)
        sizes.count(log)

    def _make_room(self) -> None:
        while self._droppable:
            if (excess := self._droppable.total + self._needed.total - self._max_size) <= 0:
                return
            log = next(iter(self._droppable))
            if log.name.kind == "feed" and log.size - ENTRY_SIZE >= excess:
                log.shrink_to(log.size - excess)
                self._droppable.count(log)
            elif log.name.kind == "feed" and log.readers:
                self._keep_only_position(log)
            else:
                self._forget(log)

    def _expire(self, log: _KeptLog) -> None:
        is_followed = log.readers or self._runtime.now() < log.last_left_at + self._keep_for
        if log.name.kind == "feed" and is_followed:
            self._keep_only_position(log)
        elif log.readers:  # who may finish it, unless the room is needed
            del self._logs[log.name]
        else:
            self._forget(log)

    def _keep_only_position(self, log: _KeptLog) -> None:
        log.shrink_to(0)
        self._file(log, self._needed if log.readers else self._droppable)

    def _forget(self, log: _KeptLog) -> None:
        log.drop_before(log.last[0])  # or a stalled reader would keep it in memory
        self._droppable.discard(log)
        if self._logs.get(log.name) is log:
            del self._logs[log.name]

    async def _sweep(self) -> None:
        while True:
            await self._runtime.wakeup().wait(min(self._keep_for / 4, 60))
            for name in list(self._logs):
                self._current(name)
