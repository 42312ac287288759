"""Real workers, real cuts, and a Redis that fails."""

import asyncio
import itertools
import os
import random
import re
import subprocess
from contextlib import ExitStack, aclosing, asynccontextmanager, suppress

import aiohttp
import anyio
import chaos
import pytest
import requests
from helpers import ROOT
from processes import listening
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.exceptions import ConnectionError as RedisConnectionError
from redis_server import RedisServer
from server import PATIENCE
from test_hub import GONE, Producer, staged
from test_serving_in_process import giving

from sse_core import RetryPolicy, TransportError
from sse_core.transports.aiohttp import subscribe
from sse_core.transports.requests import sse_messages

WORKER = ROOT / "tests" / "hub_worker.py"


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server.start()


def replay(worker, key, id=None):
    headers = {"Last-Event-ID": id}
    return requests.get(
        f"{worker.url}/replay/{key}", headers=headers, stream=True, timeout=PATIENCE
    )


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_another_worker_resumes_a_recording_and_sees_it_end(redis, ending):
    with listening(WORKER, redis.url) as one, listening(WORKER, redis.url) as other:
        assert requests.post(f"{one.url}/record/k").ok
        with sse_messages(replay(one, "k")) as messages:
            first = next(messages)
        with sse_messages(replay(other, "k", first.id)) as messages:
            second = next(messages)
            assert second.data == "b"
            if ending == "stop":
                assert requests.post(f"{other.url}/stop/k").ok
                one.wait_for("k closed")
            else:
                one.popen.kill()
            with pytest.raises(TransportError, match="connection failed"):
                next(messages)
        with replay(other, "k", second.id) as response:
            assert response.status_code == 410
        assert requests.post(f"{other.url}/record/k").ok


@asynccontextmanager
async def proxy(choose_port, pass_answers):
    """Gives its port. `pass_answers(reader, writer)` returns to cut the connection."""
    handlers = []

    async def relay(from_client, to_client):
        handlers.append(asyncio.current_task())
        from_server, to_server = await asyncio.open_connection("127.0.0.1", choose_port())

        async def pass_requests():
            with suppress(ConnectionError):
                while data := await from_client.read(2**16):
                    to_server.write(data)
            to_server.close()

        handlers.append(asyncio.ensure_future(pass_requests()))
        with suppress(ConnectionError):
            await pass_answers(from_server, to_client)
        to_client.close()

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]
    await asyncio.gather(*handlers)


@pytest.mark.parametrize("store", ["memory", "redis"])
def test_readers_that_are_cut_at_random_bytes_get_every_message_once(request, store):
    rng, texts = random.Random(21), [f"№ {number}\nof many" for number in range(150)]
    url, cuts = request.getfixturevalue("redis").url if store == "redis" else "", []

    async def cut(from_server, to_client):
        to_client.write(await from_server.readuntil(b"\n\n"))  # the head and the position
        left = rng.randrange(1500)
        while left and (data := await from_server.read(left)):
            to_client.write(data)
            left -= len(data)
        cuts.append(left)

    async def read(session, port, placed):
        policy = RetryPolicy(initial=0.001, maximum=0.01)
        url = f"http://127.0.0.1:{port}/follow/k"
        async with subscribe(session, url, policy=policy) as feed:
            placed.release()
            return [(await anext(feed)).data for _ in texts]

    async def main(workers):
        placed = asyncio.Semaphore(0)
        async with (
            proxy(lambda: rng.choice(workers).port, cut) as port,
            aiohttp.ClientSession() as session,
        ):
            readers = asyncio.gather(*(read(session, port, placed) for _ in range(50)))
            for _ in range(50):
                await placed.acquire()
            for start in range(0, len(texts), 3):
                url = f"{rng.choice(workers).url}/publish/k"
                (await session.post(url, json=texts[start : start + 3])).close()
            assert await readers == [texts] * 50

    with ExitStack() as stack:
        asyncio.run(
            main([stack.enter_context(listening(WORKER, url)) for _ in range(1 + bool(url))])
        )
    assert cuts.count(0) > 200


def test_while_redis_is_down_nothing_looks_like_an_end(redis):
    async def main():
        async with staged(redis) as stage:
            hub = await stage.hub(lease=1)
            await hub.record("k", producer := Producer("a"))
            follower, replayer = await stage.follow(hub), await stage.read(hub.replay("k"))
            await replayer.take(1)
            redis.kill()
            assert await follower.outcome() == (200, [], "broken")
            assert await replayer.outcome() == (200, ["a"], "broken")
            await producer.closed.wait()
            for attempt in (hub.publish("k", "a"), hub.record("j", giving()), hub.stop("k")):
                with pytest.raises(TransportError, match="Redis failed"):
                    await attempt
            early, late = [await stage.read(hub.replay("k"), head_timeout=t) for t in (0, 9)]
            assert [(await r.outcome())[::2] for r in (early, late)] == [
                (200, "broken"),
                (503, "clean"),
            ]
            redis.start()
            assert await (await stage.follow(hub, id=follower.id)).outcome() == GONE
            follower = await stage.follow(hub)
            await hub.publish("k", "b")
            assert await follower.take(1) == ["b"]

    asyncio.run(main())


def test_later_messages_do_not_hide_those_that_redis_has_lost(redis):
    async def main():
        async with staged(redis) as stage:
            hub, other = await stage.hub(), await stage.hub()
            reader = await stage.follow(hub)
            await hub.record("whole", giving("a"))
            await stage.replay(hub, "whole")
            await hub.publish("k", "kept")
            redis.ask("SAVE")
            await hub.publish("k", "lost")
            await reader.take(2)
            redis.kill()
            redis.start()
            for text in "abc":
                await other.publish("k", text)
            for message in reader.messages[:2]:
                assert await (await stage.follow(other, id=message.id)).outcome() == GONE
            assert await reader.outcome() == (200, ["kept", "lost"], "broken")
            assert await stage.replay(other, "whole") == (200, ["a"], "clean")

    asyncio.run(main())


def test_a_recording_whose_last_write_is_lost_is_broken(redis):
    async def main():
        async with staged(redis) as stage:
            hub = await stage.hub()
            await hub.record("k", producer := Producer("a", "b"))
            reader = await stage.read(hub.replay("k"))
            await reader.take(2)
            redis.ask("XDEL", "sse:v1:{recording:k}:log", reader.id)
            producer.go.set()
            assert await stage.replay(hub) == (200, ["a"], "broken")

    asyncio.run(main())


def test_a_write_whose_answer_is_lost_is_not_stored_twice(redis):
    answers = itertools.count()
    retrying = {"retry": Retry(NoBackoff(), 3), "retry_on_error": [RedisConnectionError]}

    async def lose_some(from_server, to_client):
        while data := await from_server.read(2**16):
            if (
                data in (b"$-1\r\n", b"_\r\n", b":1\r\n", b"$4\r\nopen\r\n")
                and next(answers) % 2 == 0
            ):
                return
            to_client.write(data)

    async def main():
        async with proxy(lambda: redis.port, lose_some) as port, staged(redis) as stage:
            reader = await stage.follow(steady := await stage.hub())
            redis.url, stage.options = f"redis://127.0.0.1:{port}", retrying
            hub = await stage.hub()
            for text in "abc":
                await hub.publish("k", text)
            await hub.record("k", producer := Producer("a", "b"))
            await (await stage.read(steady.replay("k"))).take(2)
            producer.go.set()
            assert await stage.replay(steady) == (200, ["a", "b"], "clean")
            assert await reader.take(3) == list("abc") and next(answers) > 8

    asyncio.run(main())


def test_readers_add_no_connections_or_reads_and_outlast_the_socket_timeout(redis):
    def scripts():
        return redis.ask("INFO", "commandstats")["cmdstat_eval"]["calls"]

    async def main():
        async with staged(redis, socket_timeout=0.2) as stage:
            hub = await stage.hub(lease=100, keep_for=1000)
            readers = [await stage.follow(hub, key) for key in ["k"] * 30 + list("abcdefgh")]
            idle = await stage.read(hub.follow("k"), keep_alive=0.25)
            await idle.until(lambda: idle.body.count(b"keep-alive") == 2)
            before = scripts()
            await hub.publish("k", "a")
            assert [await reader.take(1) for reader in readers[:30]] == [["a"]] * 30
            assert scripts() - before == 2 and len(redis.ask("CLIENT LIST")) == 3
            await hub.record("}", giving(*"a" * 500))
            await stage.replay(hub, "}")
            assert scripts() - before < 100
            assert len({key_slot(key) for key in redis.ask("KEYS", "*recording*")}) == 1

    anyio.run(main)


def test_keys_of_version_1_open(redis):
    """Never change these: they are what a released worker has written."""
    server, now = redis.ask("INFO", "server")["run_id"][:8], redis.ask("TIME")[0] * 1000
    for id, message in (("1-5", ""), ("2-6", "data: a\n\n")):
        redis.ask("XADD", "sse:v1:{feed:a%20b}:log", id, "m", message, "t", now, "s", server)
        redis.ask("XADD", "sse:v1:{recording:a%20b}:log", id, "m", message or "{}")
    redis.ask("SET", "sse:v1:{recording:a%20b}:state", "finished")

    async def main():
        async with staged(redis) as stage:
            hub = await stage.hub()
            assert await (await stage.follow(hub, "a b", "1-5")).take(1) == ["a"]
            assert await stage.replay(hub, "a b") == (200, ["a"], "clean")

    asyncio.run(main())


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The environment of a worker that runs 00c55ba, which wrote version 1 of the keys."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", "00c55ba"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the project's history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return os.environ | {"PYTHONPATH": str(folder)}


@pytest.mark.parametrize("writes", ["old", "new"])
def test_in_a_deploy_old_and_new_workers_read_and_stop_each_other(redis, release, writes):
    with listening(WORKER, redis.url, env=release) as old, listening(WORKER, redis.url) as new:
        one, other = (old, new) if writes == "old" else (new, old)
        with sse_messages(requests.get(f"{other.url}/follow/k", stream=True)) as feed:
            assert requests.post(f"{one.url}/publish/k", json=["a", "b"]).ok
            first, second = itertools.islice(feed, 2)
        resumed = requests.get(
            f"{one.url}/follow/k", headers={"Last-Event-ID": first.id}, stream=True
        )
        with sse_messages(resumed) as feed:
            assert next(feed) == second
        for _ in range(2):
            assert requests.post(f"{one.url}/record/k").ok
            with sse_messages(replay(other, "k")) as messages:
                assert [next(messages).data, next(messages).data] == ["a", "b"]
                assert requests.post(f"{other.url}/stop/k").ok
                with pytest.raises(TransportError):
                    next(messages)
            one, other = other, one


def test_a_source_waits_while_redis_takes_nothing(redis):
    given = itertools.count()

    async def flood():
        while next(given) < 10_000:
            yield "a" * 1000

    async def main():
        async with staged(redis) as stage:
            await (await stage.hub(lease=100)).record("k", flood())
            redis.ask("CLIENT PAUSE", 100_000, "WRITE")
            await anyio.wait_all_tasks_blocked()
            assert next(given) < 1000
            redis.ask("CLIENT UNPAUSE")

    anyio.run(main)


def test_a_full_redis_refuses_a_recording_and_keeps_the_last(redis):
    async def main():
        async with staged(redis) as stage:
            hub = await stage.hub()
            await hub.record("k", giving("kept"))
            await stage.replay(hub)
            redis.ask("CONFIG SET", "maxmemory", 1)
            for attempt in (hub.record("k", giving("b")), hub.publish("k", "b")):
                with pytest.raises(TransportError, match="memory"):
                    await attempt
            assert await stage.replay(hub) == (200, ["kept"], "clean")

    anyio.run(main)


def test_an_evicted_lease_is_a_break_and_no_end(redis):
    """Which is why the manual asks for `noeviction`."""

    async def main():
        async with staged(redis) as stage:
            hub = await stage.hub()
            await hub.record("k", Producer("a"))
            await (reader := await stage.read(hub.replay("k"))).take(1)
            redis.ask("CONFIG SET", "maxmemory-policy", "volatile-ttl", "maxmemory", 1)
            redis.ask("CONFIG SET", "maxmemory", 0)
            assert await reader.outcome() == (200, ["a"], "broken")

    anyio.run(main)


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_manuals_acl_is_enough_and_nothing_is_printed(redis, protocol, capfd):
    rules = re.search(r"ACL SETUSER .*?(?=\n```)", (ROOT / "docs/hub.md").read_text("utf-8"), re.S)
    redis.ask(*rules[0].split())

    async def main():
        async with staged(redis, username="sse", password="PASSWORD", protocol=protocol) as stage:
            hub = await stage.hub()
            reader = await stage.follow(hub)
            await hub.publish("k", "a")
            assert await reader.take(1) == ["a"]
            await hub.record("k", Producer("a"))
            await hub.stop("k")
            await hub.record("k", giving("b"))
            assert await stage.replay(hub) == (200, ["b"], "clean")

    anyio.run(main)
    refused = [entry for entry in redis.ask("ACL LOG") if "client|" not in str(entry)]
    assert (refused, capfd.readouterr().out) == ([], "")


def test_a_reader_that_is_far_behind_is_served_page_by_page(redis):
    async def main():
        async with staged(redis) as stage:
            hub = await stage.hub()
            await hub.record("k", giving(*["a" * 50_000] * 400))
            assert len((await stage.replay(hub))[1]) == 400
            before = redis.ask("INFO", "stats")["total_net_output_bytes"]
            async with aclosing(hub.replay("k")) as chunks:
                while not await anext(chunks):
                    pass
            assert redis.ask("INFO", "stats")["total_net_output_bytes"] - before < 2_000_000

    anyio.run(main)


def test_a_short_part_of_the_chaos_run(redis):
    tally = asyncio.run(chaos.run(redis, seed=28, rounds=12, faults=chaos.SHORT_FAULTS))
    assert tally["whole recordings"] and tally["resumes"] and tally["faults"] == 12
