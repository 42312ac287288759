"""Cuts, stalls, floods and cancellation, through every adapter."""

import asyncio
import random
import select
import ssl
import threading

import anyio
import pytest
import trustme
from clients import AIOHTTP, ALL, ASYNC, LIBRARIES, URLLIB, drain, happened
from helpers import DONE, chunk, decode, frames
from server import PATIENCE
from wire import sample

from sse_core import HttpStatusError, SseError, StreamTimeoutError, TransportError
from sse_core.llm import Done, Error, Reply

WORD = frames(chunk(content="word "))


@pytest.mark.parametrize("dialect", ["openai-chat", "gemini"])
async def test_a_cut_anywhere_is_one_failure_or_the_whole_reply(client, server, dialect):
    body, rng = sample(dialect), random.Random(3)
    whole = Reply.from_events(decode(body))
    for end in [*rng.sample(range(len(body)), 12), len(body) - 2, len(body)]:

        @server
        def url(exchange, end=end):
            exchange.start(framing="close" if end % 2 else "chunked")
            exchange.send(body[:end])

        stream, endings = await client.events(url), []
        try:
            async for event in stream:
                endings += [event] if isinstance(event, Done | Error) else []
        except SseError as failure:
            endings.append(failure)
        (ending,) = endings
        assert stream.reply.text == Reply.from_events(decode(body[:end])).text
        if isinstance(ending, Done):
            assert (stream.reply.text, stream.reply.tool_calls) == (whole.text, whole.tool_calls)


@pytest.mark.parametrize("framing", ["chunked", "gzip"])
async def test_a_slow_consumer_gets_all_that_arrived_before_a_cut(client, server, framing):
    if (client, framing) == (URLLIB, "gzip"):
        pytest.skip("urllib neither asks for compression nor undoes it")
    begun = threading.Event()

    @server
    def url(exchange):
        exchange.start(framing=framing)
        exchange.send(WORD)
        assert begun.wait(PATIENCE)
        for _ in range(19):
            exchange.send(WORD)

    stream = await client.events(url)
    await stream.anext()
    begun.set()
    assert await happened(server.hung_up)
    while client is AIOHTTP and not client.response.content.exception():
        await anyio.lowlevel.checkpoint()  # until it has seen the cut
    with pytest.raises(TransportError) as caught:
        await stream.collect()
    assert caught.value.reply.text == "word " * 20


@pytest.mark.parametrize("ahead", [False, True])
async def test_a_stalled_consumer_stalls_the_server(client, server, ahead):
    if ahead and not client.is_async:
        pytest.skip("read_ahead is for async code")
    stalled, big = threading.Event(), b"data: " + b"x" * 30_000 + b"\n\n"

    @server
    def url(exchange):
        exchange.start()
        for _ in range(3000):  # 90 MB, far more than the kernel buffers
            if not select.select([], [exchange.connection], [], 0.2)[1]:
                stalled.set()
                break
            exchange.send(big)
        exchange.stall()

    stream = await client.messages(url)
    async with client.adapter.read_ahead(stream) if ahead else stream as messages:
        await anext(messages)
        assert await happened(stalled)
    assert await happened(server.hung_up)


@pytest.mark.clients([client for client in ALL if client.drains])
async def test_twenty_replies_share_one_connection(client, server, monkeypatch):
    for driver in ("sync", "asynchronous"):  # so that a busy machine cannot fail the test
        monkeypatch.setattr(f"sse_core.transports._drivers.{driver}.DRAIN_SECONDS", PATIENCE)
    delivered = threading.Semaphore(0)

    @server
    def url(exchange):
        exchange.start()
        exchange.send(WORD + DONE)
        assert delivered.acquire(timeout=PATIENCE)
        exchange.end()

    for number in range(20):
        async with await client.events(url) as stream:
            async for event in stream:
                if isinstance(event, Done):
                    delivered.release()
                    if number % 2:
                        break
    assert len(server.connections) == 1


@pytest.mark.parametrize("afterwards", ["ping", "stall"])
async def test_the_drain_gives_up_on_a_body_that_goes_on(client, server, afterwards):
    @server
    def url(exchange):
        exchange.start()
        exchange.send(WORD + DONE)
        getattr(exchange, afterwards)()

    assert (await (await client.events(url, timeout=None)).collect()).text == "word "
    assert await happened(server.hung_up)


@pytest.mark.clients(LIBRARIES)
@pytest.mark.parametrize("ending", [b"", DONE], ids=["left early", "drained"])
async def test_closing_a_silent_tls_connection(client, server, tmp_path, ending):
    authority, tls = trustme.CA(), ssl.create_default_context()
    tls.file = str(tmp_path / "authority.pem")  # requests takes a file, not a context
    authority.cert_pem.write_to_path(tls.file)
    authority.configure_trust(tls)
    server.use_tls(authority)
    await client.close()
    await client.open(tls)
    async with await client.events(server.stalling(WORD + ending), timeout=None) as stream:
        assert await anext(stream.text()) == "word "
        if ending:
            await stream.collect()
    assert await happened(server.hung_up)


@pytest.mark.clients(ASYNC)
async def test_closing_from_another_task_ends_a_read(client, server):
    stream = await client.events(server.stalling(WORD), timeout=None)

    async def consume():
        with pytest.raises(TransportError, match="closed before the end"):
            await stream.collect()

    async with anyio.create_task_group() as group:
        group.start_soon(consume)
        await anyio.wait_all_tasks_blocked()
        await stream.aclose()
    assert await happened(server.hung_up)


@pytest.mark.parametrize("afterwards", ["flood", "ping", "stall"])
async def test_an_error_body_is_bounded(client, server, afterwards, monkeypatch):
    if (client, afterwards) == (URLLIB, "stall"):
        pytest.skip("only its own timeout ends a read of urllib's")
    for driver in ("sync", "asynchronous"):
        monkeypatch.setattr(f"sse_core.transports._drivers.{driver}.ERROR_BODY_SECONDS", 0.3)

    @server
    def url(exchange):
        exchange.start(500)
        exchange.send(b"It broke ")
        getattr(exchange, afterwards)()

    with pytest.raises(HttpStatusError, match="It broke") as caught:
        await (await client.events(url, timeout=None)).collect()
    assert len(caught.value.body) <= 2**16 and len(str(caught.value)) < 600
    assert await happened(server.hung_up)


@pytest.mark.parametrize("kind", ["events", "messages"])
async def test_pings_do_not_hold_off_the_idle_timeout(client, server, kind):
    @server
    def url(exchange):
        exchange.start()
        exchange.send(WORD)
        exchange.ping()

    items = []
    with pytest.raises(StreamTimeoutError, match="idle_timeout"):
        await drain(await getattr(client, kind)(url, idle_timeout=0.2), items)
    assert items and await happened(server.hung_up)


async def test_time_in_the_consumer_is_not_idle_time(client, server):
    dawdled = threading.Event()

    @server
    def url(exchange):
        exchange.start()
        exchange.send(WORD)
        assert dawdled.wait(PATIENCE)
        exchange.send(b": ping\n")
        exchange.send(WORD + DONE)
        exchange.end()

    stream = await client.events(url, idle_timeout=0.4)
    await stream.anext()
    await anyio.sleep(0.5)  # the slowness under test
    dawdled.set()
    assert (await stream.collect()).text == "word word "


@pytest.mark.clients(ASYNC)
@pytest.mark.parametrize("way", ["with", "bare", "idle_timeout", "read_ahead"])
@pytest.mark.parametrize(
    ("body", "status"), [(b"", 200), (WORD, 200), (b"no", 500), (WORD + DONE, 200)], ids=range(4)
)
@pytest.mark.parametrize("native", [False, True], ids=["scope", "task"])
async def test_cancelling_leaves_nothing_behind(client, server, way, body, status, native):
    if native and client.backend == "trio":
        pytest.skip("trio cancels only by scope")
    options = {"idle_timeout": PATIENCE} if way == "idle_timeout" else {}
    stream = await client.events(server.stalling(body, status), **options)

    async def consume():
        if way == "bare":
            await drain(stream)
        else:
            async with (
                client.adapter.read_ahead(stream) if way == "read_ahead" else stream as items
            ):
                await drain(items)
        await anyio.sleep_forever()

    if native:
        task = asyncio.ensure_future(consume())
        await anyio.wait_all_tasks_blocked()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
    else:
        async with anyio.create_task_group() as group:
            group.start_soon(consume)
            await anyio.wait_all_tasks_blocked()
            group.cancel_scope.cancel()
    assert await happened(server.hung_up)
    if DONE not in body:
        with pytest.raises(TransportError):  # and never a clean end
            await drain(stream)


@pytest.mark.clients(
    [client for client in ASYNC if client.adapter.__name__.endswith(("trio", "anyio"))]
)
async def test_buffered_items_do_not_outlive_a_cancel(client, server):
    stream, seen = await client.messages(server.stalling(WORD * 50)), 0
    with anyio.CancelScope() as scope:
        async for _ in stream:
            seen += 1
            scope.cancel()
    assert seen == 1 and await happened(server.hung_up)


@pytest.mark.clients(ASYNC)
async def test_read_ahead_holds_exactly_its_capacity(client):
    made, finalised = [], []

    async def numbers():
        try:
            while True:
                made.append(len(made))
                yield made[-1]
        finally:
            finalised.append(True)

    async with client.adapter.read_ahead(numbers()) as items:
        for taken in range(3):
            await anyio.wait_all_tasks_blocked()
            assert len(made) == 16 + taken
            assert await anext(items) == taken
    assert finalised
    with pytest.raises(TransportError, match="left before"):
        await drain(items)


@pytest.mark.clients(ASYNC)
async def test_read_ahead_hands_on_failures_as_themselves(client, server):
    @server
    def url(exchange):
        exchange.start()
        exchange.send(WORD * 5)

    words = []
    with pytest.raises(TransportError):
        async with client.adapter.read_ahead((await client.events(url)).text(), 2) as items:
            await drain(items, words)
    assert words == ["word "] * 5
    with pytest.raises(KeyError):
        async with client.adapter.read_ahead(await client.events(server.stalling(WORD))):
            raise KeyError
    with pytest.raises(ValueError, match="capacity"):
        async with client.adapter.read_ahead(await client.events(url), 0):
            pass


@pytest.mark.clients(ASYNC)
async def test_a_wait_on_read_ahead_can_time_out_without_loss(client, server):
    timed_out = threading.Event()

    @server
    def url(exchange):
        exchange.start()
        assert timed_out.wait(PATIENCE)
        exchange.send(WORD + DONE)
        exchange.end()

    async with client.adapter.read_ahead(await client.events(url)) as events:
        with anyio.move_on_after(0.01):
            await anext(events)
        timed_out.set()
        assert await drain(events) == decode(WORD + DONE)
