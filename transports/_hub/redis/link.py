"""A worker's two connections to Redis: one for scripts, and one on which it hears of news."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Literal

from redis import exceptions
from redis.asyncio import Redis

from .... import TransportError
from ..._runtime.asyncio import ASYNCIO
from ..._runtime.base import Job, Tasks
from .commands import PAGE_SIZE, Command, redis_failed

Lane = Literal["recordings", "readers", "feeds", "backlogs"]
Answer = asyncio.Future[Any]

# How many commands of each lane share a round trip. So no burst in one lane holds up a lease, and
# readers take in more than is written.
_LANES: dict[Lane, int] = {"recordings": 1000, "readers": 500, "feeds": 500, "backlogs": 2}
_MOST_SENT = PAGE_SIZE // 2  # bytes of messages in each lane
_SLOWEST_LINK = 2**20  # bytes a second


def _new_connection(client: Redis) -> Any:
    """With the client's address and credentials, outside its pool, which the app may use up.

    Timeouts and repeats are ours. RESP2 has no pushes, which redis-py 5.2 would print, and on
    which redis-py 8's maintenance notifications depend.
    """
    pool = client.connection_pool
    theirs = {k: v for k, v in pool.connection_kwargs.items() if not k.startswith("maint")}
    ours: dict[str, Any] = {"protocol": 2, "decode_responses": False, "health_check_interval": 0}
    ours |= {"socket_timeout": None, "retry": None, "retry_on_error": [], "retry_on_timeout": False}
    return pool.connection_class(**theirs | ours)


def _packed(command: Command) -> bytes:
    """redis-py's own packing takes longer than all else that a token costs."""
    words = [word if type(word) is bytes else str(word).encode() for word in command]
    return b"*%d\r\n%b" % (len(words), b"".join([b"$%d\r\n%b\r\n" % (len(w), w) for w in words]))


async def _within(seconds: float, job: Job) -> None:
    if not await ASYNCIO.scope(seconds, clean_up=0.05).run(job):
        raise TimeoutError(f"no answer within {seconds:.2f} s")


async def result_of(answer: Answer) -> Any:
    """An answer holds its failure as a value, since nobody may be waiting for it."""
    if isinstance(result := await answer, Exception):
        raise redis_failed(result) from result
    return result


class Link:
    """Runs each lane's commands in order. Those that come during one round trip share the next."""

    def __init__(self, tasks: Tasks, client: Redis, lease: float) -> None:
        self._connection, self._lease = _new_connection(client), lease
        self._lanes = {lane: OrderedDict[Hashable, tuple[Command, Answer]]() for lane in _LANES}
        self._changed = ASYNCIO.wakeup()
        self._down_since: float | None = None
        self._is_closed = False
        tasks.start(self._work)

    def send(self, lane: Lane, command: Command, same_as: Hashable = None) -> Answer:
        """Commands with one `same_as` share an answer, if the first has not gone out yet."""
        if self._is_closed:
            raise TransportError("the hub is closed")
        waiting, key = self._lanes[lane], same_as or object()
        if key not in waiting:
            waiting[key] = command, asyncio.get_running_loop().create_future()
            self._changed.wake()
        return asyncio.shield(waiting[key][1]) if same_as else waiting[key][1]

    def close(self) -> None:
        """What is waiting gets one more try."""
        self._is_closed = True
        self._changed.wake()

    async def _work(self) -> None:
        try:
            while (is_busy := any(self._lanes.values())) or not self._is_closed:
                await (self._deliver(self._next_batch()) if is_busy else self._changed.wait())
        finally:
            await self._connection.disconnect(nowait=True)

    def _next_batch(self) -> deque[tuple[bytes, Answer]]:
        batch: deque[tuple[bytes, Answer]] = deque()
        for lane, waiting in self._lanes.items():
            count = size = 0
            while waiting and count < _LANES[lane] and size < _MOST_SENT:
                command, answer = waiting.popitem(last=False)[1]
                if not answer.cancelled():
                    batch.append((data := _packed(command), answer))
                    count, size = count + 1, size + len(data) - len(command[1])
        return batch

    async def _deliver(self, batch: deque[tuple[bytes, Answer]]) -> None:
        while batch:
            began, data = ASYNCIO.now(), b"".join([data for data, _ in batch])
            try:
                # Well within the lease, since a connection that has died may never say so.
                patience = self._lease / 4 + max(0, len(data) / _SLOWEST_LINK - 2)
                await _within(patience, partial(self._exchange, data, batch))
            except Exception as fault:
                await self._connection.disconnect(nowait=True)
                self._down_since = self._down_since or began
                is_hopeless = self._is_closed or isinstance(fault, _REFUSALS)
                if is_hopeless or began - self._down_since >= self._lease:
                    self._fail_all(batch, fault)
                    return
                await asyncio.sleep(min(self._lease / 40, 0.25, began - self._down_since))

    async def _exchange(self, data: bytes, batch: deque[tuple[bytes, Answer]]) -> None:
        await self._connection.send_packed_command(data, check_health=False)
        while batch:
            try:
                result = await self._connection.read_response()
            except exceptions.ResponseError as error:
                if isinstance(error, exceptions.ReadOnlyError) or str(error).startswith("BUSY "):
                    raise  # a failover, or another client's long script: both pass
                result = error
            self._down_since = None
            if not (answer := batch.popleft()[1]).done():
                answer.set_result(result)

    def _fail_all(self, batch: deque[tuple[bytes, Answer]], fault: Exception) -> None:
        for waiting in (batch, *(lane.values() for lane in self._lanes.values())):
            for _, answer in waiting:
                if not answer.done():
                    answer.set_result(fault)
        for lane in self._lanes.values():
            lane.clear()


_REFUSALS = (exceptions.AuthenticationError, exceptions.NoPermissionError)


class News:
    """Calls a channel's listeners for each message, and whenever one may have been missed.

    One XREAD cannot wait on keys of several cluster slots, nor take on a new key. A channel can.
    """

    def __init__(self, tasks: Tasks, client: Redis, lease: float) -> None:
        self._connection, self._patience = _new_connection(client), lease / 4
        self._listeners: dict[bytes, set[Callable[[], None]]] = {}
        self._changes: set[bytes] = set()  # channels to subscribe to, or to leave
        self._changed = ASYNCIO.wakeup()
        self._is_alive = self._has_heard = False
        self._scope = ASYNCIO.scope(clean_up=0.05)
        tasks.start(partial(self._scope.run, self._work))

    @contextmanager
    def listening(self, name: str, listener: Callable[[], None]) -> Iterator[None]:
        listeners = self._listeners.setdefault(channel := name.encode(), set())
        listeners.add(listener)
        self._note_change(channel)
        try:
            yield
        finally:
            listeners.remove(listener)
            if not listeners:
                del self._listeners[channel]
                self._note_change(channel)

    def close(self) -> None:
        self._scope.cancel()

    def _note_change(self, channel: bytes) -> None:
        self._changes.add(channel)
        self._changed.wake()

    async def _work(self) -> None:
        while True:
            while not self._listeners:
                await self._changed.wait()
            try:
                with suppress(Exception):  # whatever it was, the next connection starts clean
                    await self._attend()
            finally:
                await self._connection.disconnect(nowait=True)
            for channel in self._listeners:  # each looks for itself, and so finds Redis down
                self._tell(channel)
            await asyncio.sleep(min(self._patience / 4, 0.25))

    async def _attend(self) -> None:
        await _within(self._patience, self._connection.connect)
        self._changes, self._is_alive, self._has_heard = set(self._listeners), True, True
        listener = ASYNCIO.scope(clean_up=0.05)
        async with ASYNCIO.tasks() as tasks:
            tasks.start(partial(listener.run, self._listen))
            try:
                await self._keep_subscribed()
            finally:
                listener.cancel()

    async def _keep_subscribed(self) -> None:
        """Returns once the connection has failed, or has left a PING without an answer."""
        ping_at = ASYNCIO.now() + self._patience
        while self._is_alive and self._connection.is_connected:
            commands: list[Command] = [
                ("SUBSCRIBE" if channel in self._listeners else "UNSUBSCRIBE", channel)
                for channel in self._changes
            ]
            self._changes = set()
            if ASYNCIO.now() >= ping_at:
                if not self._has_heard:
                    return
                self._has_heard, ping_at = False, ASYNCIO.now() + self._patience
                commands.append(("PING",))
            if data := b"".join(map(_packed, commands)):
                await _within(self._patience, partial(self._connection.send_packed_command, data))
            else:
                await self._changed.wait(ping_at - ASYNCIO.now())

    async def _listen(self) -> None:
        with suppress(Exception):
            while True:
                kind, channel, *_ = await self._connection.read_response()
                self._has_heard = True
                if kind in (b"message", b"subscribe"):
                    self._tell(channel)
        self._is_alive = False
        self._changed.wake()

    def _tell(self, channel: bytes) -> None:
        for listener in self._listeners.get(channel, ()):
            listener()
