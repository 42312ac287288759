"""Hubs under a Redis that misbehaves: `make chaos`, or `python tests/chaos.py SEED`.

Three hubs and a `RedisPublisher` reach one Redis, each through a link that we can break. They write
numbered messages, while readers hop from hub to hub with their last id. Nobody may ever get a
message twice, out of order or after a gap. And while all faults are short, nothing may fail at all.

The seed fixes the order of the faults, but not their timing.
"""

import asyncio
import faulthandler
import itertools
import logging
import random
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import AsyncExitStack, aclosing, suppress

import redis
from redis_server import RedisServer

from sse_core import HttpStatusError, SseParser, TransportError
from sse_core.transports.redis import RedisHub, RedisPublisher

LEASE = 4.0
KEYS = ["a", "b", "c", "by the publisher"]
SHORT_FAULTS = ["cut", "lose_answers", "kill_clients", "pause", "burst"]
SLOW_FAULTS = ["go_silent"]  # short too, but a hub needs a quarter of its lease to notice
LONG_FAULTS = ["outlast_lease", "restart", "fill_up"]


class Link:
    """A TCP proxy to Redis."""

    def __init__(self, redis_port):
        self.redis_port, self.is_down = redis_port, False
        self.writers, self.muted = set(), set()

    async def relay(self, from_client, to_client):
        with suppress(OSError):
            if not self.is_down:
                from_redis, to_redis = await asyncio.open_connection("127.0.0.1", self.redis_port)
                await asyncio.gather(
                    self.copy(from_client, to_redis), self.copy(from_redis, to_client)
                )
        to_client.close()

    async def copy(self, reader, writer):
        self.writers.add(writer)
        with suppress(OSError):
            while (data := await reader.read(2**16)) and not writer.is_closing():
                writer.write(b"" if writer in self.muted else data)
        self.writers.discard(writer)
        writer.close()

    def cut(self):
        for writer in self.writers:
            writer.transport.abort()

    def mute(self, also_requests):
        for writer in self.writers:
            if also_requests or writer.get_extra_info("peername")[1] != self.redis_port:
                self.muted.add(writer)


class Chaos:
    def __init__(self, server, seed, may_fail):
        self.server, self.random, self.may_fail = server, random.Random(seed), may_fail
        self.links, self.hubs, self.tally = [], [], Counter()
        self.unsure = defaultdict(set)  # by key, the numbers whose `publish` raised
        self.is_writing = True

    async def cut(self, link):
        link.cut()

    async def lose_answers(self, link):
        link.mute(also_requests=False)
        await asyncio.sleep(0.05)
        link.cut()

    async def go_silent(self, link):
        link.mute(also_requests=True)
        await asyncio.sleep(LEASE / 2)
        link.cut()

    async def kill_clients(self, link):
        self.server.ask("CLIENT KILL", "TYPE", self.random.choice(["normal", "pubsub"]))

    async def pause(self, link):
        self.server.ask("CLIENT PAUSE", 200)

    async def burst(self, link):
        hub = self.random.choice(self.hubs)
        await asyncio.gather(*(hub.publish("unread", "a" * 100) for _ in range(1000)))

    async def outlast_lease(self, link):
        link.is_down = True
        link.cut()
        await asyncio.sleep(LEASE * 1.5)
        link.is_down = False

    async def restart(self, link):
        self.server.kill()
        self.server.start()

    async def fill_up(self, link):
        self.server.ask("CONFIG SET", "maxmemory", 1)
        await asyncio.sleep(0.3)
        self.server.ask("CONFIG SET", "maxmemory", 0)

    def note_failure(self, what):
        assert self.may_fail, f"a short fault has cost {what}"
        self.tally[f"failed: {what}"] += 1

    async def publish(self, key, publisher):
        for number in itertools.takewhile(lambda _: self.is_writing, itertools.count()):
            await asyncio.sleep(0.005)
            try:
                if key == "by the publisher":
                    await asyncio.to_thread(publisher.publish, key, f"{key}:{number}")
                else:
                    await self.random.choice(self.hubs).publish(key, f"{key}:{number}")
            except TransportError:
                self.unsure[key].add(number)
                if key != "by the publisher":  # which repeats only as its client is told to
                    self.note_failure("a publish")

    async def hop(self, read):
        """Messages from `read(hub, id)`, with a move to another hub now and then."""
        id = None
        while True:
            parser, count = SseParser(), 0
            try:
                async with aclosing(read(self.random.choice(self.hubs), id)) as chunks:
                    async for chunk in chunks:
                        parser.feed(chunk)
                        for message in parser:
                            yield message.data
                        id, count = parser.last_event_id or id, count + 1
                        if count > self.random.randrange(2, 40):
                            break
                    else:
                        return
            except TransportError:
                self.note_failure("a connection")
                await asyncio.sleep(0.05)
            self.tally["resumes"] += 1

    async def follow(self, keys):
        """Until each key has given its last message. After a 410 it starts again."""
        last, ended = {}, set()
        try:
            async with aclosing(self.hop(lambda hub, id: hub.follow(keys, id))) as texts:
                async for text in texts:
                    key, _, number = text.partition(":")
                    if number == "end":
                        if (ended := ended | {key}) == set(keys):
                            return
                        continue
                    previous = last.get(key, int(number) - 1)
                    assert previous < int(number), f"{text} came after {previous}"
                    assert self.unsure[key] >= set(range(previous + 1, int(number))), "a gap"
                    last[key] = int(number)
                    self.tally["messages"] += 1
        except HttpStatusError:
            self.note_failure("a reader's place")
            await self.follow(keys)

    async def record(self, name):
        texts = list(map(str, range(40)))

        async def source():
            for text in texts:
                await asyncio.sleep(0.005)
                yield text

        for run in itertools.takewhile(lambda _: self.is_writing, itertools.count()):
            key, got = f"{name} {run}", []
            try:
                await self.random.choice(self.hubs).record(key, source())
                async for text in self.hop(lambda hub, id, key=key: hub.replay(key, id)):
                    got.append(text)
                assert got in (texts, []), "a part of a recording had a clean end"
            except (TransportError, HttpStatusError):
                assert got == texts[: len(got)]
                await asyncio.sleep(0.05)
            self.tally["whole recordings"] += got == texts
            if got != texts:
                self.note_failure("a recording")

    async def inject(self, rounds, faults):
        for _ in range(rounds):
            await asyncio.sleep(0.15)
            await getattr(self, self.random.choice(faults))(self.random.choice(self.links))
            self.tally["faults"] += 1
        self.is_writing = False

    async def new_url(self, stack):
        self.links.append(link := Link(self.server.port))
        proxy = await asyncio.start_server(link.relay, "127.0.0.1", 0)
        await stack.enter_async_context(proxy)
        return f"redis://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"


async def run(server, seed, rounds, faults, lease=100.0):
    """With the default lease, even a machine that stalls makes no fault long."""
    chaos = Chaos(server, seed, may_fail=not set(faults).isdisjoint(LONG_FAULTS))
    async with AsyncExitStack() as stack:
        publisher = RedisPublisher(stack.enter_context(redis.from_url(await chaos.new_url(stack))))
        for _ in range(3):
            hub = RedisHub(redis.asyncio.from_url(await chaos.new_url(stack)), lease=lease)
            chaos.hubs.append(await stack.enter_async_context(hub))
        readers = asyncio.gather(*map(chaos.follow, [KEYS, KEYS[:2], *([key] for key in KEYS)]))
        writers = [*(chaos.publish(key, publisher) for key in KEYS), *map(chaos.record, "xyz")]
        await asyncio.gather(chaos.inject(rounds, faults), *writers)
        while not readers.done():
            for key in KEYS:
                await chaos.hubs[0].publish(key, f"{key}:end")
            await asyncio.wait([readers], timeout=0.1)
        await readers
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})  # the links' last copies
    return chaos.tally


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    faulthandler.dump_traceback_later(300, exit=True)  # a hang is a failure too
    for faults in (SHORT_FAULTS + SLOW_FAULTS, SHORT_FAULTS + SLOW_FAULTS + LONG_FAULTS):
        with tempfile.TemporaryDirectory() as folder, RedisServer(folder) as server:
            work = run(server.start(), int(sys.argv[1]), 24, faults, LEASE)
            print(dict(asyncio.run(work)))
