"""One suite for both stores. A reader is an `sse_response`, called as a server would call it."""

import functools
import inspect
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

import anyio
import pytest
import trio.testing
from redis.asyncio import Redis
from server import PATIENCE
from test_serving_in_process import Source, giving

from sse_core import (
    HttpStatusError,
    RecordingExistsError,
    SseMessage,
    SseParser,
    TransportError,
)
from sse_core.llm import ContentDelta, Done, LlmEncoder, Reply, sse_event_stream_from_buffer
from sse_core.transports._runtime.asyncio import running_loop
from sse_core.transports.asgi import sse_response
from sse_core.transports.hub import Hub
from sse_core.transports.redis import RedisHub


class Reader:
    def __init__(self):
        self.parser, self.body, self.status, self.ending = SseParser(), b"", None, None
        self.messages, self.changed, self.may_read = [], anyio.Event(), anyio.Event()
        self.may_read.set()

    async def run(self, source, **options):
        await sse_response(source, **options)({"type": "http"}, anyio.sleep_forever, self.send)
        self.ending = self.ending or "broken"
        self.changed.set()

    async def send(self, message):
        await self.may_read.wait()
        self.status = self.status or message["status"]
        self.body += message.get("body", b"")
        self.parser.feed(message.get("body", b""))
        self.messages += self.parser
        self.ending = None if message.get("more_body", True) else "clean"
        self.changed.set()

    async def until(self, condition):
        while not condition():
            self.changed = anyio.Event()
            await self.changed.wait()

    async def take(self, count):
        await self.until(lambda: len(self.messages) >= count or self.ending)
        return [message.data for message in self.messages]

    async def outcome(self):
        await self.until(lambda: self.ending)
        return self.status, [message.data for message in self.messages], self.ending

    @property
    def id(self):
        return self.parser.last_event_id


class Stage:
    def __init__(self, group, stack, redis, client_options):
        self.group, self.stack, self.redis, self.options = group, stack, redis, client_options

    @property
    def is_trio(self):
        return not running_loop()

    async def new_hub(self, **options):
        if not self.redis:
            return Hub(**options)
        client = Redis.from_url(self.redis.url, **self.options)
        return RedisHub(await self.stack.enter_async_context(client), **options)

    async def hub(self, **options):
        return await self.stack.enter_async_context(await self.new_hub(**options))

    async def read(self, source, **options):
        reader = Reader()
        self.group.start_soon(functools.partial(reader.run, source, **options))
        await reader.until(lambda: reader.status)
        return reader

    async def follow(self, hub, key="k", id=None):
        reader = await self.read(hub.follow(key, id))
        await reader.until(lambda: reader.id or reader.ending)
        return reader

    async def replay(self, hub, key="k", id=None):
        return await (await self.read(hub.replay(key, id))).outcome()


@asynccontextmanager
async def staged(redis, **client_options):
    tasks = len(anyio.get_running_tasks())
    with anyio.fail_after(PATIENCE):
        async with anyio.create_task_group() as group, AsyncExitStack() as stack:
            yield Stage(group, stack, redis, client_options)
    assert len(anyio.get_running_tasks()) == tasks


def on_each_store(test):
    @pytest.mark.parametrize("store", ["asyncio", "trio", "redis", "redis decoding"])
    def run(store, request):
        redis = request.getfixturevalue("redis") if "redis" in store else None
        more = [request.getfixturevalue(n) for n in list(inspect.signature(test).parameters)[1:]]

        async def main():
            async with staged(redis, decode_responses="decoding" in store) as stage:
                await test(stage, *more)

        if redis:
            redis.ask("FLUSHALL")
        anyio.run(main, backend="trio" if store == "trio" else "asyncio")
        if redis:
            assert all(redis.ask("PTTL", key) != -1 for key in redis.ask("KEYS", "*"))

    return run


class Producer:
    """A source that gives its items, and then waits to be told what to do."""

    def __init__(self, *items):
        self.items, self.go, self.closed, self.failure = items, anyio.Event(), anyio.Event(), None

    async def __aiter__(self):
        try:
            for item in self.items:
                yield item
            await self.go.wait()
            if self.failure:
                raise self.failure
        finally:
            self.closed.set()


GONE = (410, [], "clean")
NOTHING = (204, [], "clean")


@on_each_store
async def test_a_follower_gets_exactly_the_rest_after_any_id(stage):
    hub, key = await stage.hub(), "}k {é\ud800"
    await hub.publish(key, "before")
    first = await stage.follow(hub, key)
    start, texts = first.id, ["a\n\nid: 9", "", "é"]
    for text in texts:
        await hub.publish(key, SseMessage(text, "named", "mine"))
    assert await first.take(3) == texts and first.messages[0].event == "named"
    for number, id in reversed([*enumerate([start, *(m.id for m in first.messages[:2])])]):
        assert await (await stage.follow(hub, key, id)).take(3 - number) == texts[number:]


@on_each_store
async def test_an_id_that_is_not_kept_is_gone(stage):
    hub = await stage.hub(max_messages=2)
    other, reader = await stage.follow(hub, "other"), await stage.follow(hub)
    for count, text in enumerate("abcd", 1):
        await hub.publish("k", text)
        await reader.take(count)
    a, b, _, d = (message.id for message in reader.messages)
    junk = ["x", "last", "first", "$", "0-0", "-1", "9" * 5000, f"0{d}", f"{d}\n", "٣-٣", "99-1", 5]
    for id in (a, other.id, d[:-1], *junk):
        assert await (await stage.follow(hub, id=id)).outcome() == GONE
        assert await stage.replay(hub, id=id) == GONE
    assert await (await stage.follow(hub, id=b)).take(2) == ["c", "d"]
    assert reader.ending is None
    with pytest.raises(HttpStatusError, match="410"):
        _ = [chunk async for chunk in hub.follow("k", a)]


@on_each_store
async def test_a_reader_that_falls_behind_is_broken_off_and_slows_no_one(stage):
    hub = await stage.hub(max_messages=16)
    slow, quick = await stage.follow(hub), await stage.follow(hub)
    slow.may_read, texts = anyio.Event(), list(map(str, range(200)))
    for text in texts:
        await hub.publish("k", text)
    assert await quick.take(200) == texts
    slow.may_read.set()
    _, got, ending = await slow.outcome()
    assert (got, ending) == (texts[: len(got)], "broken") and len(got) < 200


def test_messages_expire_but_a_silent_feed_and_an_open_recording_stay():
    async def main():
        async with staged(None) as stage:
            hub = await stage.hub(keep_for=2)
            await hub.record("open", producer := Producer("a"))
            reader = await stage.follow(hub)
            start = reader.id
            await hub.publish("k", "a")
            await hub.record("ended", giving("a"))
            assert await reader.take(1) == (await stage.replay(hub, "ended"))[1] == ["a"]
            clock.jump(3)
            assert await stage.replay(hub, "ended") == NOTHING
            assert await (await stage.follow(hub, id=start)).outcome() == GONE
            await hub.publish("k", "b")
            assert await reader.take(2) == ["a", "b"]
            producer.go.set()
            assert await stage.replay(hub, "open") == (200, ["a"], "clean")

    trio.run(main, clock=(clock := trio.testing.MockClock()))


def test_on_redis_old_messages_are_trimmed_and_a_reader_renews_its_feed(redis):
    """Redis's clock cannot be moved, so the feed is given a message that is old already."""
    feed, run_id = "sse:v1:{feed:old}:log", redis.ask("INFO", "server")["run_id"]
    for id in ("1-5", "2-5"):
        redis.ask("XADD", feed, id, "m", "data: a\n\n", "t", 0, "s", run_id[:8])

    async def main():
        async with staged(redis) as stage:
            hub = await stage.hub(keep_for=1000, lease=500)
            assert await (await stage.follow(hub, "old", "1-5")).outcome() == GONE
            reader = await stage.follow(hub, "old", "2-5")
            assert 500 < redis.ask("TTL", feed) <= 1000
            await hub.publish("old", "b")
            assert await reader.take(1) == ["b"]
            await hub.record("open", Producer())
            await hub.record("ended", giving("a"))
            await stage.replay(hub, "ended")
            ended, open = (
                redis.ask("TTL", f"sse:v1:{{recording:{k}}}:log") for k in ("ended", "open")
            )
            assert 500 < ended <= 1000 < open

    anyio.run(main)


@on_each_store
async def test_a_recording_is_kept_whole_and_replayed_from_any_id(stage):
    hub = await stage.hub(max_messages=2)
    assert await stage.replay(hub) == NOTHING
    texts = list(map(str, range(2500)))
    await hub.record("k", producer := Producer(b"id: x\r\nda", b"ta: 0\r\n\r\n: c\n\n", *texts[1:]))
    live = await stage.read(hub.replay("k"))
    assert await live.take(2500) == texts
    with pytest.raises(RecordingExistsError):
        await hub.record("k", refused := Source([]))
    producer.go.set()
    assert (await live.outcome())[2] == "clean" and refused.closed
    for number in (2498, 700, 0):
        rest = await stage.replay(hub, id=live.messages[number].id)
        assert rest == (200, texts[number + 1 :], "clean")
    assert await stage.replay(hub, id=live.id) == NOTHING
    await hub.record("k", giving("new"))
    assert await stage.replay(hub, id=live.messages[0].id) == GONE
    assert await stage.replay(hub) == (200, ["new"], "clean")


async def end_early(how, hub, producer):
    if how == "fails":
        producer.failure = KeyError("secret")
        producer.go.set()
    elif how == "is stopped":
        await hub.stop("k")
    await producer.closed.wait() if how != "is closed" else None


@on_each_store
async def test_a_recording_that_ends_early_is_broken_or_ends_in_its_formats_error(stage):
    for how in ("fails", "is stopped", "is closed"):
        for encoder in (None, LlmEncoder("anthropic")):
            async with await stage.new_hub() as hub:
                await hub.record(
                    "k", producer := Producer(ContentDelta("a") if encoder else "a"), encoder
                )
                reader = await stage.read(hub.replay("k"))
                await reader.take(1)
                await end_early(how, hub, producer)
                if how != "is closed":
                    assert await stage.replay(hub) == await reader.outcome()
                    assert await stage.replay(hub, id=reader.id) == (NOTHING if encoder else GONE)
            assert producer.closed.is_set()
            assert (await reader.outcome())[2] == ("clean" if encoder else "broken")
            if encoder:
                reply = Reply.from_events(sse_event_stream_from_buffer(reader.body))
                assert (reply.text, reply.error.kind) == ("a", "provider")
                assert b"secret" not in reader.body


@on_each_store
async def test_after_stop_the_key_is_free_and_a_readers_leaving_stops_nothing(stage):
    hub = await stage.hub()
    await hub.stop("k")
    await hub.record("k", producer := Producer("a"))
    chunks = hub.replay("k")
    while not await anext(chunks):
        pass
    await chunks.aclose()
    with pytest.raises(RecordingExistsError):
        await hub.record("k", giving())
    assert not producer.closed.is_set()
    await hub.stop("k")
    await hub.record("k", giving("b"))
    assert await stage.replay(hub) == (200, ["b"], "clean")


@on_each_store
async def test_a_reply_ends_for_its_readers_while_its_source_finishes(stage):
    hub = await stage.hub()
    await hub.record("k", producer := Producer(Done("stop")), LlmEncoder("openai-chat"))
    assert (await stage.replay(hub))[1][-1] == "[DONE]" and not producer.closed.is_set()
    producer.go.set()


@on_each_store
async def test_a_recording_fails_at_its_limit_or_in_the_middle_of_a_message(stage, caplog):
    hub = await stage.hub(max_recording_size=100)
    await hub.record("k", Producer(*["a" * 40] * 9))
    assert await stage.replay(hub) == (200, ["a" * 40] * 3, "broken")
    await hub.record("k", giving("a", b"data: b"))
    assert await stage.replay(hub) == (200, ["a"], "broken")
    assert "max_recording_size" in caplog.text and "middle of a message" in caplog.text


@on_each_store
async def test_mistakes_are_named_and_a_closed_hub_breaks_off_its_followers(stage):
    hub = await stage.new_hub()
    with pytest.raises(RuntimeError, match="async with") if stage.is_trio else nullcontext():
        await hub.publish("k", "a")
    async with hub:
        reader = await stage.follow(hub)
        for key, message in ((1, "a"), ("k", {"a": 1}), ("k", b"a")):
            with pytest.raises(TypeError):
                await hub.publish(key, message)
        with pytest.raises(TypeError, match="async iterable"):
            await hub.record("k", ["a"])
    assert await reader.outcome() == (200, [], "broken")
    with pytest.raises(TransportError, match="closed"):
        await hub.publish("k", "a")
    with pytest.raises(ValueError, match="max_messages"):
        await stage.new_hub(max_messages=0)


@pytest.mark.filterwarnings("ignore")
def test_the_openai_sdk_reads_a_replay_with_its_keep_alives():
    sdks = pytest.importorskip("sdks", exc_type=ModuleNotFoundError)

    async def main():
        async with staged(None) as stage:
            hub = await stage.hub()
            await hub.record(
                "k", producer := Producer(ContentDelta("a")), LlmEncoder("openai-chat")
            )
            reader = await stage.read(hub.replay("k"), keep_alive=0.01)
            await reader.until(lambda: reader.messages and reader.body.endswith(b"keep-alive\n"))
            producer.go.set()
            await reader.outcome()
            return reader.body

    chunks = sdks.openai_client([anyio.run(main)]).chat.completions
    with pytest.raises(sdks.openai.APIError, match="incomplete"):
        list(chunks.create(model="m", messages=[], stream=True))
