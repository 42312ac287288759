"""Where a hub's costs could grow: silent keys, backlogs, many recordings, and several keys."""

import asyncio
import logging
import shutil
import time
import tracemalloc
from collections.abc import AsyncIterator
from contextlib import aclosing

import redis.asyncio
from hubs import redis_server
from measure import print_table, times

from sse_core.llm import ContentDelta, Done, LlmEncoder
from sse_core.transports.hub import Hub
from sse_core.transports.redis import RedisHub

RENEWAL = 150  # seconds, a quarter of the default keep_for


async def drain(source: AsyncIterator[bytes], count: float = float("inf")) -> None:
    async with aclosing(source):
        async for chunk in source:
            if (count := count - chunk.count(b"data:")) <= 0:
                return


async def tokens(count: int, pause: float) -> AsyncIterator[object]:
    for _ in range(count):
        await asyncio.sleep(pause)
        yield ContentDelta(" word")
    yield Done("stop")


async def silent_keys(client: redis.asyncio.Redis, count: int) -> float:
    """The share of a core that the worker and Redis take, over one whole period of renewal."""

    async def cpu() -> float:
        used = await client.info("cpu")
        return time.process_time() + used["used_cpu_sys"] + used["used_cpu_user"]

    async with RedisHub(client) as hub:
        readers = asyncio.gather(*(drain(hub.follow(f"k{n}"), 1) for n in range(count)))
        await asyncio.sleep(6)
        before = await cpu()
        await asyncio.sleep(RENEWAL)
        share = (await cpu() - before) / RENEWAL
        await asyncio.gather(readers, *(hub.publish(f"k{n}", "a") for n in range(count)))
    return share


async def far_behind(client: redis.asyncio.Redis) -> tuple[float, float]:
    """Megabytes before the first message, and the longest wait of another stream, in seconds."""

    async def sent() -> int:
        return (await client.info("stats"))["total_net_output_bytes"]

    async with RedisHub(client) as hub:
        async with aclosing(hub.follow("far")) as source:
            id = (await anext(source)).split()[1].decode()
        for _ in range(100):
            await asyncio.gather(*(hub.publish("far", "a" * 20_000) for _ in range(100)))
        before = await sent()
        await drain(hub.follow("far", id), 1)
        first, longest = await sent() - before, 0.0
        resume = asyncio.ensure_future(drain(hub.follow("far", id), 10_000))
        async with aclosing(hub.follow("other")) as other:
            await anext(other)
            while not resume.done():
                start = time.monotonic()
                await hub.publish("other", "a")
                await anext(other)
                longest = max(longest, time.monotonic() - start)
    return first / 1e6, longest


async def token_cost(client: redis.asyncio.Redis, recordings: int) -> float:
    before = time.process_time()
    async with RedisHub(client, grace=60) as hub:
        for number in range(recordings):
            await hub.record(f"r{number}", tokens(200, 0.015), LlmEncoder("openai-chat"))
    return (time.process_time() - before) * 1e6 / recordings / 200


async def memory_beside_limit(limit: int = 2**20) -> float:
    """Of a recording of the shortest messages, which has run into its limit."""

    async def letters() -> AsyncIterator[str]:
        while True:
            yield "a"

    async with Hub(max_recording_size=limit, grace=60) as hub:
        tracemalloc.start()
        await hub.record("k", letters())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / limit


async def message_cost(hub: Hub, keys: int) -> float:
    """For each of 200 readers, in process."""
    async with hub:
        names = [f"feed{number}" for number in range(keys)]
        readers = asyncio.gather(*(drain(hub.follow(names), 200) for _ in range(200)))
        await asyncio.sleep(0.3)
        before = time.process_time()
        for number in range(200):
            await hub.publish(names[number % keys], "a" * 80)
            await asyncio.sleep(0.005)
        await readers
        return (time.process_time() - before) * 1e6 / 200 / 200


async def measure(url: str) -> list[tuple[str, str]]:
    async with redis.asyncio.from_url(url) as client:
        rows = [
            (
                f"{n:,} silent keys with a reader each",
                f"{await silent_keys(client, n):.1%} of a core",
            )
            for n in (1000, 10_000)
        ]
        first, longest = await far_behind(client)
        rows.append(("A resume behind 200 MB: read before its first message", f"{first:.1f} MB"))
        rows.append(("Meanwhile, the longest wait of another stream", f"{longest * 1000:.0f} ms"))
        for count in (1, 20, 200):
            cost = await token_cost(client, count)
            rows.append((f"A token, each 15 ms, in each of {count} recordings", f"{cost:.0f} µs"))
        rows.append(("A recording's memory beside its limit", times(await memory_beside_limit())))
        for hub in (Hub(), RedisHub(client)):
            one, eight = [min([await message_cost(hub, keys) for _ in "123"]) for keys in (1, 8)]
            title = f"`{type(hub).__name__}`: a message to a reader of eight keys, and of one"
            rows.append((title, f"{eight:.1f} and {one:.1f} µs"))
        return rows


def run(rounds: int) -> None:
    logging.getLogger("sse_core").setLevel(logging.CRITICAL)  # one recording is meant to fail
    if shutil.which("redis-server"):
        with redis_server() as url:
            print_table("The hub's limits", ["Load", "Cost"], asyncio.run(measure(url)))
