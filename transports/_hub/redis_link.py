"""A worker's two connections to Redis: one for scripts, and one on which it hears of news."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.client import PubSub

from ... import TransportError
from ..._text import client_text
from .._runtime.asyncio import AsyncioRuntime
from .._runtime.tasks import Bell, Tasks
from .store import Watchers

_MOST_AT_ONCE = 1000  # scripts in one round trip, which must be back in time


class Scripts:
    """Runs scripts in order. Those that come during one round trip share the next."""

    def __init__(self, tasks: Tasks, redis: Redis, timeout: float) -> None:
        self._redis, self._timeout = redis, timeout
        self._waiting: list[tuple[tuple[Any, ...], asyncio.Future[Any]]] = []
        self._bell = Bell(tasks)
        self._is_closed = False
        tasks.start(self._work)

    async def run(self, script: str, keys: list[str], *arguments: object) -> Any:
        if self._is_closed:
            raise TransportError("the hub is closed")
        answer = asyncio.get_running_loop().create_future()
        # By its text, since a pipeline spends a round trip on asking whether a hash is known.
        self._waiting.append(((script, len(keys), *keys, *arguments), answer))
        self._bell.ring()
        if isinstance(result := await answer, Exception):
            problem = f"{type(result).__name__}: {client_text(str(result))}".removesuffix(": ")
            raise TransportError(f"Redis failed ({problem})") from result
        return result

    def close(self) -> None:
        self._is_closed = True
        self._bell.ring()

    async def _work(self) -> None:
        while self._waiting or not self._is_closed:
            if self._waiting:
                await self._run_waiting()
            else:
                await self._bell.wait()

    async def _run_waiting(self) -> None:
        batch, self._waiting = self._waiting[:_MOST_AT_ONCE], self._waiting[_MOST_AT_ONCE:]
        results: list[Any] = []

        async def exchange() -> None:
            pipeline = self._redis.pipeline(transaction=False)
            for command, _ in batch:
                pipeline.execute_command("EVAL", *command)
            results.extend(await pipeline.execute(raise_on_error=False))

        try:
            if not await AsyncioRuntime().scope(self._timeout).run(exchange):
                raise TimeoutError(f"no answer within {self._timeout} s")
        except Exception as fault:
            batch, self._waiting = batch + self._waiting, []  # or they would wait as long again
            results = [fault] * len(batch)
        for (_, answer), result in zip(batch, results, strict=True):
            if not answer.done():
                answer.set_result(result)


class News:
    """Rings for a channel's messages, and for each subscription, since any before it were missed.

    One XREAD cannot wait on keys of several cluster slots, nor take on a new key. A channel can.
    """

    def __init__(self, tasks: Tasks, redis: Redis, tick: float) -> None:
        self._tasks, self._redis, self._tick = tasks, redis, tick
        self._watchers = Watchers()
        self._changed: set[bytes] = set()  # channels to subscribe to, or to leave
        self._bell = Bell(tasks)
        self._is_closed = False
        tasks.start(self._work)

    @contextmanager
    def watch(self, channel: bytes, ring: Callable[[], None]) -> Iterator[None]:
        try:
            with self._watchers.adding(channel, ring):
                self._note_change(channel)
                yield
        finally:
            self._note_change(channel)

    def close(self) -> None:
        self._is_closed = True
        self._bell.ring()

    def _note_change(self, channel: bytes) -> None:
        self._changed.add(channel)
        self._bell.ring()

    async def _work(self) -> None:
        while not self._is_closed:
            self._changed = set(self._watchers)  # type: ignore[arg-type]
            if not self._changed:
                await self._bell.wait()
                continue
            with suppress(Exception):  # whatever it was, the next connection starts clean
                async with self._redis.pubsub() as connection:
                    await self._attend(connection)
            for channel in self._watchers:  # each looks for itself, and so finds Redis down
                self._watchers.ring(channel)
            if not self._is_closed:
                await self._tasks.wait(self._tasks.event(), min(self._tick, 0.25))

    async def _attend(self, connection: PubSub) -> None:
        """Subscribing and listening take turns, since after a fault both would reconnect."""
        while not self._is_closed:
            await self._subscribe(connection)
            listener = asyncio.ensure_future(self._listen(connection))
            try:
                while not (self._is_closed or self._changed or listener.done()):
                    await self._bell.wait()
                if listener.done():
                    return
            finally:
                while listener.cancel():  # again if need be, since a timeout can swallow it
                    await asyncio.wait([listener], timeout=0.1)

    async def _subscribe(self, connection: PubSub) -> None:
        changed, self._changed = self._changed, set()
        if wanted := changed & self._watchers.keys():
            await asyncio.wait_for(connection.subscribe(*wanted), self._tick)
        if connection.subscribed and (unwanted := changed - wanted):
            await asyncio.wait_for(connection.unsubscribe(*unwanted), self._tick)

    async def _listen(self, connection: PubSub) -> None:
        as_bytes = self._redis.get_encoder().encode  # type: ignore[no-untyped-call]
        with suppress(Exception):
            while True:
                # With a timeout of its own, silence does not run into the client's socket_timeout.
                message = await connection.get_message(timeout=self._tick)
                if message and message["channel"]:
                    self._watchers.ring(as_bytes(message["channel"]))
        self._bell.ring()
