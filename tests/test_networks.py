"""Cuts, stalls, floods and cancellation, through every adapter."""

import asyncio
import itertools
import random
import select
import socket
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import h2.config
import h2.connection
import pytest
import trustme
from clients import AIOHTTP, ALL, ASYNC, LIBRARIES, URLLIB, drain, happened
from helpers import DONE, chunk, decode, frames
from server import PATIENCE
from wire import sample

from sse_core import HttpStatusError, RetryPolicy, SseError, StreamTimeoutError, TransportError
from sse_core.llm import Done, Error, Reply
from sse_core.transports import sse_event_stream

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
        monkeypatch.setattr(f"sse_core.transports._client.drivers.{driver}.DRAIN_SECONDS", PATIENCE)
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
        monkeypatch.setattr(f"sse_core.transports._client.drivers.{driver}.ERROR_BODY_SECONDS", 0.3)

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


@pytest.mark.clients(ASYNC)
@pytest.mark.parametrize("chunks", [[b":\n" * 100_000], [b":\n"] * 1000], ids=["large", "many"])
async def test_reads_that_never_wait_let_other_tasks_run(client, chunks):
    order = []

    async def other():
        order.append("other")

    async with anyio.create_task_group() as group:
        group.start_soon(other)
        await client.adapter.sse_event_stream([*chunks, frames(chunk("stop"))]).collect()
        order.append("read")
    assert order == ["other", "read"]


@pytest.mark.clients(ASYNC)
async def test_reads_that_never_wait_meet_their_deadline(client):
    async def pings():
        while True:
            yield b": ping\n"

    with pytest.raises(StreamTimeoutError):
        await client.adapter.sse_event_stream(pings(), idle_timeout=0.05).collect()


async def test_a_reset_is_no_timeout_because_the_caller_is_handling_one(client, server):
    stream = await client.events(server(lambda exchange: (exchange.start(), exchange.send(WORD))))
    try:
        raise TimeoutError("another")
    except TimeoutError:
        with pytest.raises(TransportError, match="connection failed"):
            await stream.collect()


@pytest.mark.clients([client for client in ALL if not client.is_async])
@pytest.mark.parametrize("status", [200, 429])
async def test_where_no_thread_can_start(client, server, monkeypatch, status):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    stream = await client.events(server.responding(WORD + DONE, status))
    with monkeypatch.context() as patch, suppress(HttpStatusError):
        patch.setattr(threading.Thread, "start", refuse)
        await stream.collect()
    assert stream.reply.text == ("word " if status == 200 else "")


@pytest.mark.clients([c for c in LIBRARIES if not c.is_async and c.library.__name__ != "requests"])
async def test_a_stalled_error_body_on_http2_is_bounded(client, monkeypatch):
    monkeypatch.setattr("sse_core.transports._client.drivers.sync.ERROR_BODY_SECONDS", 0.3)

    def serve():
        peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        peer.initiate_connection()
        with listener.accept()[0] as connection:
            while not peer.streams:
                peer.receive_data(connection.recv(2**16))
            peer.send_headers(1, [(":status", "503")])
            peer.send_data(1, b"busy")
            connection.sendall(peer.data_to_send())
            given_up.wait(PATIENCE)

    given_up = threading.Event()
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        client.library.Client(http1=False, http2=True, timeout=None) as session,
        ThreadPoolExecutor() as pool,
    ):
        served = pool.submit(serve)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with pytest.raises(HttpStatusError, match="busy"):
            next(client.adapter.subscribe(session, url, policy=RetryPolicy(attempts=1)))
        assert not served.done()
        given_up.set()


def test_a_close_between_any_two_lines_leaves_exactly_one_ending():
    """Stands in for another thread, which may run at any such moment."""

    def read(moment):
        stream, lines, endings = sse_event_stream([WORD + DONE]), itertools.count(), []

        def trace(frame, event, argument):
            if "transports" in frame.f_code.co_filename and next(lines) == moment:
                stream.close()
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            endings.extend(event for event in stream if isinstance(event, Done))
        except TransportError as failure:
            endings.append(failure)
        finally:
            sys.settrace(before)
        return endings, next(lines)

    outcomes = [read(moment)[0] for moment in range(read(None)[1])]
    assert {tuple(map(type, endings)) for endings in outcomes} == {(Done,), (TransportError,)}
