"""Writing all of a worker's recordings to Redis, in one task.

A source only queues its messages. Each round writes all that are waiting, so many tokens share one
round trip. A write with nothing in it renews a silent recording's lease.
"""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from math import inf

from .... import TransportError
from ..._runtime.asyncio import ASYNCIO
from ..._runtime.base import Tasks
from ..._server.output import BrokenOff, Stopped, log
from ..log import State, new_tag
from ..store import Opening, Stop
from .commands import PAGE_SIZE, Command, Commands
from .link import Link, News, result_of

_MOST_WAITING = PAGE_SIZE // 4  # bytes, past which the source waits for Redis
_MESSAGE_COST = 100
# The more recordings a round has had, the longer the next one waits to be filled.
_PAUSE_PER_RECORDING, _LONGEST_PAUSE = 0.0003, 0.05


class _Writer(ExitStack):
    def __init__(self, name: str, stop: Stop, make_due: Callable[["_Writer"], None]) -> None:
        super().__init__()
        self.name, self.stop, self._make_due = name, stop, make_due
        self.written = 1, new_tag()  # the last id that has been sent
        self.state: State = "open"
        self._waiting: list[bytes] = []
        self._size = 0
        self._taken = ASYNCIO.wakeup()

    async def wait_for_room(self, size: int) -> None:
        while self._size > _MOST_WAITING:
            await self._taken.wait()

    def write(self, message: bytes) -> None:
        self._waiting.append(message)
        self._size += len(message) + _MESSAGE_COST
        self._make_due(self)

    def end(self, state: State) -> None:
        self.state = state
        self._make_due(self)

    def take_append(self, commands: Commands) -> Command:
        messages, self._waiting, self._size = self._waiting, [], 0
        command = commands.append(self.name, self.written, self.state, messages)
        self.written = self.written[0] + len(messages), self.written[1]
        self._taken.wake()
        return command


class Recorder:
    def __init__(self, tasks: Tasks, link: Link, news: News, commands: Commands, lease: float):
        self._link, self._news, self._commands = link, news, commands
        self._renew_every = lease / 10
        self._writers: set[_Writer] = set()  # whose last write has had no answer yet
        self._due: set[_Writer] = set()
        self._changed = ASYNCIO.wakeup()
        self._is_closing = False
        tasks.start(self._work)

    async def begin(self, name: str, opening: Opening, stop: Stop) -> _Writer | None:
        writer = _Writer(name, stop, self._make_due)
        command = self._commands.begin(name, writer.written[1], opening)
        try:
            if not await result_of(self._link.send("recordings", command)):
                return None
        except BaseException:  # it may have begun, and nobody would write it
            self._abandon(writer)
            raise
        self._writers.add(writer)
        # The answer to a write says whether to stop, so a stop's message only brings one about.
        writer.enter_context(self._news.listening(f"{name}:stop", lambda: self._make_due(writer)))
        self._changed.wake()
        return writer

    async def close(self) -> None:
        self._is_closing = True
        self._changed.wake()
        while self._writers:
            await self._changed.wait()

    def _make_due(self, writer: _Writer) -> None:
        self._due.add(writer)
        self._changed.wake()

    async def _work(self) -> None:
        renew_at = 0.0
        while self._writers or not self._is_closing:
            if ASYNCIO.now() >= renew_at:
                self._due, renew_at = set(self._writers), ASYNCIO.now() + self._renew_every
            due, self._due = self._due & self._writers, set()
            if not due:
                await self._changed.wait(renew_at - ASYNCIO.now() if self._writers else inf)
                continue
            await self._write(due)
            if (pause := len(due) * _PAUSE_PER_RECORDING) > 0.001:
                await asyncio.sleep(min(pause, _LONGEST_PAUSE, self._renew_every))

    async def _write(self, writers: set[_Writer]) -> None:
        send, commands = self._link.send, self._commands
        sent = [(w, w.state, send("recordings", w.take_append(commands))) for w in writers]
        for writer, state, answer in sent:
            try:
                if (word := await result_of(answer)) == b"lost":
                    raise TransportError("Redis has lost it, or its lease has run out")
            except TransportError as failure:
                log.error("a recording is broken off: %s", failure)
                self._abandon(writer)
                continue
            if state != "open":
                self._forget(writer)
            elif word == b"stop":
                writer.stop(Stopped("the recording was stopped"))

    def _abandon(self, writer: _Writer) -> None:
        """Its readers are told at once if Redis takes this, as a full one does, or by the lease."""
        writer.stop(BrokenOff("the recording was broken off"))
        self._link.send(
            "recordings", self._commands.append(writer.name, writer.written, "broken", [])
        )
        self._forget(writer)

    def _forget(self, writer: _Writer) -> None:
        writer.close()
        self._writers.discard(writer)
        self._changed.wake()
