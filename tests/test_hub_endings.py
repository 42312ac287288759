"""How a recording ends: `on_end`, `stop`, `grace` and the limits."""

import tracemalloc

import anyio
import pytest
from test_hub import GONE, NOTHING, Producer, on_each_store, staged
from test_serving_in_process import BACKENDS, call, giving

from sse_core import MessageTooLargeError, RecordingExistsError
from sse_core.llm import ContentDelta, Done, LlmEncoder, UiEncoder
from sse_core.transports.asgi import sse_response
from sse_core.transports.hub import Hub


class Saver:
    """An `on_end` that waits to be let go."""

    def __init__(self, failure=None):
        self.began, self.go, self.saves, self.failure = anyio.Event(), anyio.Event(), 0, failure

    async def __call__(self):
        self.began.set()
        await self.go.wait()
        self.saves += 1
        if self.failure:
            raise self.failure


@on_each_store
async def test_stop_returns_after_the_sources_finally_and_on_end(stage):
    hub, save, seen = await stage.hub(), Saver(), []
    await hub.record("k", producer := Producer("a"), on_end=save)
    await (await stage.read(hub.replay("k"))).take(1)

    async def stop():
        await hub.stop("k")
        seen.append(save.saves)

    async with anyio.create_task_group() as group:
        group.start_soon(stop)
        group.start_soon(stop)
        await save.began.wait()
        assert producer.closed.is_set()
        with pytest.raises(RecordingExistsError):
            await hub.record("k", giving(), on_end=(refused := Saver()))
        save.go.set()
    assert seen == [1, 1] and not refused.began.is_set()


@on_each_store
async def test_a_page_gets_its_ending_after_on_end_and_a_failure_if_that_raises(stage, caplog):
    hub = await stage.hub()
    for failure, last in ((None, "finish"), (KeyError("secret"), "error")):
        items = giving(ContentDelta("a"), Done("stop"))
        await hub.record("k", items, UiEncoder("vercel"), on_end=(save := Saver(failure)))
        reader = await stage.read(hub.replay("k"))
        await save.began.wait()
        await reader.until(lambda reader=reader: b"text-delta" in reader.body)
        assert b"[DONE]" not in reader.body
        save.go.set()
        await reader.outcome()
        assert f'"type":"{last}"'.encode() in reader.body and b"secret" not in reader.body
    assert "secret" in caplog.text and b'"finishReason":"stop"' not in reader.body


@on_each_store
async def test_a_terminal_event_waits_for_nothing_and_stop_then_cancels_nothing(stage):
    hub, save, steps = await stage.hub(), Saver(), []

    async def source():
        yield Done("stop")
        await save.go.wait()
        steps.append("after the reply")

    await hub.record("k", source(), LlmEncoder("openai-chat"), on_end=save)
    reader = await stage.read(hub.replay("k"))
    await reader.until(lambda: b"[DONE]" in reader.body)
    async with anyio.create_task_group() as group:
        group.start_soon(hub.stop, "k")
        await hub.publish("another", "so that the stop has arrived")
        save.go.set()
    assert (steps, save.saves) == (["after the reply"], 1)


@on_each_store
async def test_a_closing_hub_gives_grace_and_waits_for_on_end(stage):
    for grace, ending in ((1000, "clean"), (0, "broken")):
        (save := Saver()).go.set()
        async with await stage.new_hub(grace=grace) as hub:
            await hub.record("k", producer := Producer("a"), on_end=save)
            await (reader := await stage.read(hub.replay("k"))).take(1)
            if grace:
                stage.group.start_soon(let_go_once_closing, hub, producer)
        assert (save.saves, await reader.outcome()) == (1, (200, ["a"], ending))


async def let_go_once_closing(hub, producer):
    with pytest.raises(Exception, match="closing"):
        while True:
            await hub.record("another", giving())
            await hub.stop("another")
    producer.go.set()


@on_each_store
async def test_only_open_passes_over_a_recording_that_has_ended(stage):
    hub = await stage.hub()
    await hub.record("k", producer := Producer("a", "b"))
    reader = await stage.read(hub.replay("k", only_open=True))
    producer.go.set()
    assert await reader.outcome() == (200, ["a", "b"], "clean")
    assert await (await stage.read(hub.replay("k", only_open=True))).outcome() == NOTHING
    rest = await stage.read(hub.replay("k", reader.messages[0].id, only_open=True))
    assert await rest.outcome() == (200, ["b"], "clean")


@on_each_store
async def test_the_next_recording_takes_no_ending_from_the_readers_of_the_last(stage):
    hub = await stage.hub()
    other = await stage.hub() if stage.redis else hub
    await hub.record("k", Producer(ContentDelta("a")), LlmEncoder("anthropic"))
    await (reader := await stage.read(other.replay("k"))).take(1)
    await hub.stop("k")
    await hub.record("k", Producer("new"))
    assert (await reader.outcome())[2] == "clean" and b"event: error" in reader.body


@on_each_store
async def test_a_generator_may_pass_a_replay_on_and_a_late_status_breaks_it(stage):
    hub = await stage.hub()
    await hub.record("k", giving("a"))

    async def passing(id, *first):
        for item in first:
            yield item
        async for chunk in hub.replay("k", id):
            yield chunk

    assert await (await stage.read(passing(None, "hi"))).outcome() == (200, ["hi", "a"], "clean")
    assert await (await stage.read(passing("9-9"))).outcome() == GONE
    assert await (await stage.read(passing("9-9", "hi"))).outcome() == (200, ["hi"], "broken")


@BACKENDS
def test_a_cancelled_response_still_awaits_on_end(backend):
    async def main():
        async with anyio.create_task_group() as outer:
            save = Saver()

            async def respond(task_status):
                with anyio.CancelScope() as scope:
                    task_status.started(scope)
                    await call(sse_response(giving("a"), on_end=save))
                assert save.saves == 1

            scope = await outer.start(respond)
            await save.began.wait()
            scope.cancel()
            await anyio.wait_all_tasks_blocked()
            save.go.set()

    anyio.run(main, backend=backend)


def test_a_response_whose_on_end_raises_has_no_clean_end(caplog):
    async def save():
        raise KeyError("the database")

    assert anyio.run(call, sse_response(giving("a"), on_end=save))[-1]["more_body"]
    assert "the database" in caplog.text


def test_a_full_hub_drops_what_has_ended_before_it_refuses_a_write():
    async def main():
        async with staged(None) as stage:
            hub = await stage.hub(max_size=100_000)
            await hub.record("ended", giving("a" * 40_000))
            await stage.replay(hub, "ended")
            await hub.record("open", Producer("a" * 70_000))
            await (await stage.read(hub.replay("open"))).take(1)
            assert await stage.replay(hub, "ended") == NOTHING
            reader = await stage.follow(hub)
            start = reader.id
            for count in range(1, 9):
                await hub.publish("k", "a" * 10_000)
                assert len(await reader.take(count)) == count
            assert await (await stage.follow(hub, id=start)).outcome() == GONE
            with pytest.raises(MessageTooLargeError, match="max_size"):
                await hub.publish("k", "a" * 40_000)
            await hub.record("more", Producer("a", "a" * 40_000))
            assert await stage.replay(hub, "more") == (200, ["a"], "broken")

    anyio.run(main)


def test_max_size_counts_keys_too():
    async def main():
        async with Hub(max_size=200_000) as hub:
            tracemalloc.start()
            for number in range(5000):
                await hub.publish(f"key {number}", "a")
            return tracemalloc.get_traced_memory()[0]

    try:
        assert anyio.run(main) < 600_000
    finally:
        tracemalloc.stop()
