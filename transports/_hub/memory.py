"""The store of one process."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass
from math import inf
from typing import Literal

from .._runtime.tasks import Tasks
from .store import (
    FIRST,
    LAST,
    Entry,
    Log,
    Page,
    State,
    Store,
    Watchers,
    index_of,
    new_tag,
    number_of,
)


@dataclass
class _Kept:
    entries: list[Entry]
    written_at: float
    expires_at: float
    state: State = "open"
    headers: bytes = b""
    must_stop: bool = False


@asynccontextmanager
async def memory_store(tasks: Tasks, max_messages: int, keep_for: float) -> AsyncIterator[Store]:
    store = _MemoryStore(tasks, max_messages, keep_for)
    sweeper = tasks.start(store.sweep)
    try:
        yield store
    finally:
        sweeper.cancel()


class _MemoryStore:
    def __init__(self, tasks: Tasks, max_messages: int, keep_for: float) -> None:
        self._tasks, self._max_messages, self._keep_for = tasks, max_messages, keep_for
        self.tick = min(keep_for / 4, 60)
        self._logs: dict[Log, _Kept] = {}
        self._watchers = Watchers()
        # A publisher that never waits must let its readers run well before they fall behind.
        self._messages_per_turn = max(1, min(64, max_messages // 8))

    async def sweep(self) -> None:
        while True:
            await self._tasks.wait(self._tasks.event(), self.tick)
            for log in list(self._logs):
                self._find(log)

    async def publish(self, key: str, message: bytes) -> None:
        log = Log("feed", key)
        kept = self._find(log) or self._create(log, f"1-{new_tag()}")
        number = number_of(kept.entries[-1].id) + 1
        kept.entries.append(Entry.of(f"{number}-{new_tag()}", message))
        del kept.entries[: -self._max_messages - 1]
        self._note_write(log, kept, self._keep_for)
        if number % self._messages_per_turn == 0:
            await self._tasks.let_others_run()

    async def begin(self, key: str, first_id: str, headers: bytes) -> bool:
        log = Log("recording", key)
        if (kept := self._find(log)) and kept.state == "open":
            return False
        kept = self._create(log, first_id)
        kept.headers, kept.expires_at = headers, inf
        return True

    async def append(
        self, key: str, first_id: str, last_id: str, entries: list[Entry], state: State
    ) -> Literal["go on", "stop", "lost"]:
        kept = self._logs[log := Log("recording", key)]
        kept.entries += entries
        kept.state = state
        self._note_write(log, kept, inf if state == "open" else self._keep_for)
        return "stop" if kept.must_stop else "go on"

    async def ask_to_stop(self, key: str) -> str | None:
        kept = self._find(log := Log("recording", key))
        if not kept or kept.state != "open":
            return None
        kept.must_stop = True
        self._watchers.ring((log, "stop"))
        return kept.entries[0].id

    async def read(self, log: Log, position: str) -> Page | None:
        kept = self._find(log)
        if not kept and log.kind == "feed" and position == LAST:
            kept = self._create(log, f"1-{new_tag()}")
        if not kept:
            return None
        ends = {FIRST: 0, LAST: -1}
        index = ends[position] if position in ends else index_of(position, kept.entries)
        if index is None:
            return None
        if log.kind == "feed":
            kept.expires_at = self._tasks.now() + self._keep_for
        return Page(kept.entries[index:], number_of(kept.entries[0].id), kept.state, kept.headers)

    def watch(self, log: Log, news: str, ring: Callable[[], None]) -> AbstractContextManager[None]:
        return self._watchers.adding((log, news), ring)

    def _create(self, log: Log, first_id: str) -> _Kept:
        now = self._tasks.now()
        kept = self._logs[log] = _Kept([Entry(first_id, b"")], now, now + self._keep_for)
        return kept

    def _note_write(self, log: Log, kept: _Kept, keep_for: float) -> None:
        kept.written_at = self._tasks.now()
        kept.expires_at = kept.written_at + keep_for
        self._watchers.ring((log, "written"))

    def _find(self, log: Log) -> _Kept | None:
        kept, now = self._logs.get(log), self._tasks.now()
        if kept and now > kept.expires_at:
            del self._logs[log]
            return None
        if kept and log.kind == "feed" and now > kept.written_at + self._keep_for:
            del kept.entries[:-1]  # its readers keep only their position alive
        return kept
