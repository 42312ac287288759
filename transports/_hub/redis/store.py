"""The `Store` itself, and the worker's copy of each log's end."""

import itertools
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from redis.asyncio import Redis

from .... import TransportError
from ..._runtime.asyncio import ASYNCIO
from ..._runtime.base import Tasks
from ..._server.output import log
from ..log import Id, Log, new_tag
from ..store import Found, Name, Opening, Stop, Writer
from .commands import PAGE_SIZE, Commands
from .link import Lane, Link, News, result_of
from .recorder import Recorder


class _Tail(Log):
    """The latest entries of a log, read once for all of this worker's readers."""

    def __init__(self, last: Id, read: Callable[[Lane, Id], Awaitable[Any]]) -> None:
        super().__init__(last)
        self.failure: TransportError | None = None  # if it was the link that broke it off
        self._read = read
        self._has_news = False
        self._lease_left: float | None = None
        self._changed = ASYNCIO.wakeup()

    def note_news(self) -> None:
        self._has_news = True
        self._changed.wake()

    def leave(self, reader: Callable[[], None]) -> None:
        super().leave(reader)
        if not self.readers:  # a last read, from which a feed's position is kept for `keep_for`
            self.note_news()

    def break_off(self) -> None:
        super().break_off()
        self.note_news()

    async def follow(self, keep_for: float) -> None:
        """A read with no news renews a silent feed, or finds that a lease has run out."""
        while self.readers and self.state == "open":
            if not self._has_news:
                await self._changed.wait(self._lease_left or keep_for / 4)
            await self.catch_up()

    async def catch_up(self) -> None:
        """By one page."""
        self._has_news, after = False, self.last
        try:
            page = self.state == "open" and await self._read("readers", after)
        except TransportError as failure:
            if self.state == "open":
                log.warning("the readers of a stream are broken off: %s", failure)
            page, self.failure = None, failure
        if self.last != after:  # by a read beside this one, which may be the older
            self.note_news()
        elif page and self.state == "open":
            self._take(*page)
        else:
            self.break_off()

    async def page_after(self, id: Id) -> Log:
        page = Log(id)
        if answer := await self._read("backlogs", id):
            _fill(page, *answer[-2:])
        return page if page.last != id else await super().page_after(id)

    def _take(self, word: bytes, lease_left: int, length: int, index: bytes, text: bytes) -> None:
        self.shrink_to(PAGE_SIZE // 4)  # what slower readers miss here, they get from Redis
        _fill(self, index, text)
        self.drop_before(self.last[0] - length + 1)
        self._lease_left = lease_left / 1000 + 0.01 if lease_left >= 0 else None
        if word == b"more":
            self.note_news()
        else:
            self.state = _state(word)
        self.wake_readers()


def _fill(log: Log, index: bytes, text: bytes) -> None:
    end = 0
    for entry in index.split():
        _, tag, size = entry.split(b"-")
        start, end = end, end + int(size)
        log.add(int(tag), text[start:end])


def _id(text: bytes) -> Id:
    number, _, tag = text.partition(b"-")
    return int(number), int(tag)


def _state(word: bytes) -> Any:
    return word.decode()


class RedisStore:
    def __init__(
        self, tasks: Tasks, client: Redis, commands: Commands, keep_for: float, lease: float
    ) -> None:
        self._tasks, self._commands, self._keep_for = tasks, commands, keep_for
        self._link, self._news = Link(tasks, client, lease), News(tasks, client, lease)
        self._recorder = Recorder(tasks, self._link, self._news, commands, lease)
        self._writer, self._numbers = new_tag(), itertools.count(1)
        self._tails: dict[tuple[Name, bytes], _Tail] = {}  # by name, and a recording's first id
        self._is_closed = False

    async def publish(self, key: str, message: bytes) -> None:
        feed = self._commands.base(Name("feed", key))
        command = self._commands.publish(feed, self._writer, next(self._numbers), message)
        await result_of(self._link.send("feeds", command))

    def end_of(self, key: str) -> Callable[[], Awaitable[Id]]:
        async def last() -> Id:
            return _id(await result_of(answer))

        feed = self._commands.base(Name("feed", key))
        answer = self._link.send("feeds", self._commands.end_of(feed), same_as=feed)
        return last

    async def begin(self, key: str, opening: Opening, stop: Stop) -> Writer | None:
        return await self._recorder.begin(
            self._commands.base(Name("recording", key)), opening, stop
        )

    async def stop(self, key: str) -> None:
        name, changed = Name("recording", key), ASYNCIO.wakeup()
        command = self._commands.ask_to_stop(self._commands.base(name))
        if first_id := await result_of(self._link.send("recordings", command)):
            found = await self.find(name, _id(first_id), changed.wake)
            if found and isinstance(tail := found.log, _Tail):
                await tail.wait_for_end(changed)
                if tail.failure:
                    raise tail.failure

    async def find(self, name: Name, id: Id | None, reader: Callable[[], None]) -> Found | None:
        command = self._commands.find(name, id)
        if not (answer := await result_of(self._link.send("readers", command, same_as=command))):
            return None
        word, found_id, first_id, last_id, *opening = answer
        key = name, first_id if name.kind == "recording" else b""
        tail = await self._tail_at(key, _id(last_id), _state(word))
        tail.readers.add(reader)
        return Found(tail, _id(found_id), _state(word), found_id == last_id, Opening(*opening))

    async def close(self) -> None:
        await self._recorder.close()
        self._is_closed, tails = True, dict(self._tails)
        async with ASYNCIO.tasks() as tasks:
            for (name, _), tail in tails.items():
                if name.kind == "recording":  # so that its readers get the ending just written
                    tasks.start(tail.catch_up)
        for tail in tails.values():
            tail.failure = TransportError("the hub is closed") if tail.state == "open" else None
            tail.break_off()
        self._link.close()
        self._news.close()

    async def _tail_at(self, key: tuple[Name, bytes], last: Id, state: Any) -> _Tail:
        if (tail := self._tails.get(key)) and not tail.has(last):
            await tail.catch_up()  # which breaks it off if the feed has started anew
        if self._is_closed:
            raise TransportError("the hub is closed")
        if (tail := self._tails.get(key)) and tail.state == "open":
            return tail
        tail = _Tail(last, partial(self._read_page, *key))
        tail.state = state
        if state == "open":
            self._tails[key] = tail
            self._tasks.start(partial(self._follow, key, tail))
        return tail

    async def _follow(self, key: tuple[Name, bytes], tail: _Tail) -> None:
        await ASYNCIO.let_others_run()  # an eager task would start before its first reader
        with self._news.listening(f"{self._commands.base(key[0])}:written", tail.note_news):
            await tail.follow(self._keep_for)
        if self._tails.get(key) is tail:
            del self._tails[key]

    async def _read_page(self, name: Name, first_id: bytes, lane: Lane, id: Id) -> Any:
        command = self._commands.page(name, id, first_id)
        return await result_of(self._link.send(lane, command, same_as=command))
