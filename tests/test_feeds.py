"""What a dashboard needs: several keys, a snapshot, and publishers with no event loop."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from helpers import ROOT
from processes import free_port, started
from redis import Redis
from test_hub import GONE, Reader, on_each_store, staged

from sse_core import SseMessage, TransportError
from sse_core.transports.hub import Hub
from sse_core.transports.redis import RedisPublisher


@on_each_store
async def test_now_is_the_call_of_follow_also_in_a_thread(stage):
    hub = await stage.hub()
    await hub.publish("k", "before")
    sources = [hub.follow("k"), await anyio.to_thread.run_sync(hub.follow, "k")]
    await hub.publish("k", "after")
    for source in sources:
        assert await (await stage.read(source)).take(1) == ["after"]


@on_each_store
async def test_a_reader_that_is_behind_before_its_first_read_is_broken_off_with_an_id(stage):
    hub = await stage.hub(max_messages=2)
    source = hub.follow("k")
    for text in "abcd":
        await hub.publish("k", text)
    assert await (reader := await stage.read(source)).outcome() == (200, [], "broken")
    assert await (await stage.follow(hub, id=reader.id)).outcome() == GONE


@on_each_store
async def test_after_any_id_a_reader_of_several_keys_gets_the_rest_of_each(stage):
    hub = await stage.hub()
    reader, texts = await stage.follow(hub, ["b", "a", "c"]), ["a1", "b1", "a2", "a3", "c1", "b2"]
    for text in texts:
        await hub.publish(text[0], text)
    got = await reader.take(6)
    assert sorted(got, key=lambda text: text[0]) == sorted(texts)
    for count, message in enumerate(reader.messages[:5], 1):
        rest = await (await stage.follow(hub, ("c", "b", "a"), message.id)).take(6 - count)
        assert sorted(got[:count] + rest, key=lambda text: text[0]) == sorted(texts)
    for keys, id in ((["a", "b"], reader.id), (["a", "b", "d"], reader.id), ("a", reader.id)):
        assert await (await stage.follow(hub, keys, id)).outcome() == GONE
    assert await (await stage.follow(hub, ["a", "b"], "1-1." * 10**6)).outcome() == GONE
    for keys in ([], map(str, range(33))):
        with pytest.raises(ValueError, match="1 to 32"):
            hub.follow(keys)


@on_each_store
async def test_a_busy_key_does_not_starve_another(stage):
    hub = await stage.hub()
    source = hub.follow(["busy", "quiet"])
    for _ in range(1000):
        await hub.publish("busy", "b")
    await hub.publish("quiet", "q")
    assert (await (await stage.read(source)).take(1001)).index("q") < 500


@on_each_store
async def test_a_change_is_in_the_snapshot_or_comes_after_it(stage):
    hub = await stage.hub()

    async def snapshot():
        await hub.publish("k", "meanwhile")
        return [SseMessage("one", "state", "mine"), "two"]

    for id in (None, "junk"):
        reader = await stage.read(hub.follow("k", id, snapshot))
        assert await reader.take(3) == ["one", "two", "meanwhile"]
        assert not reader.messages[0].id  # so a reader that is cut off here starts again
    resumed = await stage.read(hub.follow("k", reader.id, snapshot))
    await hub.publish("k", "later")
    assert await resumed.take(1) == ["later"]


@on_each_store
async def test_a_snapshot_that_raises_gives_no_id(stage):
    hub = await stage.hub()

    async def snapshot():
        raise KeyError("the database")

    with pytest.raises(KeyError):
        await (reader := Reader()).run(hub.follow("k", None, snapshot))
    assert not reader.id


def test_a_hub_opens_at_first_use_and_anew_on_the_next_loop():
    hub = Hub()

    async def use():
        source = hub.follow("k")
        await hub.publish("k", "a")
        await anext(source)
        assert b"data: a" in await anext(source)
        await source.aclose()
        with pytest.raises(RuntimeError, match="loop"):
            await asyncio.to_thread(asyncio.run, hub.publish("k", "b"))

    asyncio.run(use())
    asyncio.run(use())


def test_threads_share_a_publisher(redis):
    def publish(thread):
        for number in range(50):
            publisher.publish("threads", f"{thread} {number}")

    async def main():
        async with staged(redis) as stage:
            reader = await stage.follow(await stage.hub(), "threads")
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(publish, "abcd"))
            return await reader.take(200)

    with Redis.from_url(redis.url) as client:
        publisher = RedisPublisher(client)
        got = sorted(anyio.run(main), key=lambda text: text[0])
    assert got == [f"{thread} {number}" for thread in "abcd" for number in range(50)]


def test_a_publisher_says_that_redis_is_down():
    publisher = RedisPublisher(Redis.from_url(f"redis://127.0.0.1:{free_port()}"))
    with pytest.raises(TransportError, match="Redis failed"):
        publisher.publish("k", "a")


def test_the_forked_children_of_a_celery_worker_share_a_publisher(redis):
    celery = pytest.importorskip("celery")
    command = [sys.executable, "-m", "celery", "-A", "celery_worker", "worker", "-c", "3"]
    options = ["--without-mingle", "--without-gossip", "--loglevel", "info"]
    environment = os.environ | {"BROKER": redis.url}

    async def main():
        async with staged(redis) as stage:
            reader = await stage.follow(await stage.hub(), "jobs")
            with celery.Celery(broker=redis.url) as app:
                for job in "abcdef":
                    app.send_task("count", [job])
            return await reader.take(60)

    with started(*command, *options, cwd=ROOT / "tests", env=environment) as worker:
        try:
            worker.wait_for("ready")
            got = sorted(anyio.run(main), key=lambda text: text[0])
        finally:
            worker.popen.terminate()  # which ends its children too
            worker.popen.wait()
    assert got == [f"{job} {number}" for job in "abcdef" for number in range(10)]
