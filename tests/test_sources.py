"""The sources that are particular to one adapter."""

import asyncio
import io
import os
import threading

import aiohttp
import anyio
import httpx2
import pytest
import requests
import trio
from clients import AIOHTTP, ASYNC, LIBRARIES, drain
from helpers import DONE, chunk, decode, frames
from server import PATIENCE

from sse_core import SseMessage, StreamTimeoutError, TransportError, transports
from sse_core.transports import aiohttp as for_aiohttp
from sse_core.transports import asyncio as for_asyncio
from sse_core.transports import httpx as for_httpx
from sse_core.transports import requests as for_requests
from sse_core.transports import trio as for_trio

HELLO = frames(chunk(content="Hi"))
BODY = HELLO + DONE
NOT_AIOHTTP = [client for client in ASYNC if client is not AIOHTTP]


class Plugged:
    """A user's own source."""

    def __init__(self, *chunks):
        self.chunks, self.closed = list(chunks), 0

    def read_chunk(self):
        if isinstance(self.chunks[0], BaseException):
            raise self.chunks[0]
        return self.chunks.pop(0)

    def close(self):
        self.closed += 1


class AsyncPlugged:
    def __init__(self, source):
        self._source = source

    async def read_chunk(self):
        return self._source.read_chunk()

    async def aclose(self):
        self._source.close()


async def test_a_users_source_is_pulled_and_closed_once(client):
    fault = LookupError("gone")
    source = Plugged(HELLO, HELLO, fault)
    plugged = AsyncPlugged(source) if client.is_async else source
    async with client.wrap(client.adapter.sse_event_stream(plugged)) as stream:
        await stream.anext()
        assert len(source.chunks) == 2
        with pytest.raises(TransportError, match="gone") as caught:
            await stream.collect()
        assert source.closed == 1
    assert (source.closed, caught.value.__cause__, caught.value.reply.text) == (1, fault, "HiHi")


def test_an_interrupted_read_closes_and_is_not_the_end():
    source = Plugged(HELLO, KeyboardInterrupt())
    stream = transports.sse_event_stream(source)
    with pytest.raises(KeyboardInterrupt):
        stream.collect()
    assert source.closed == 1
    with pytest.raises(TransportError, match="KeyboardInterrupt"):
        stream.collect()


def test_an_empty_chunk_of_an_iterable_is_not_the_end():
    chunks = (piece for piece in (b"", bytearray(HELLO), b"", memoryview(DONE), b"unread"))
    assert list(transports.sse_event_stream(chunks)) == decode(BODY)
    assert chunks.gi_frame is None  # closed


@pytest.mark.parametrize("buffering", [0, -1])
def test_a_pipe_is_read_promptly(buffering):
    read_end, write_end = os.pipe()
    with open(write_end, "wb", 0) as writer, open(read_end, "rb", buffering) as reader:
        writer.write(b"data: a\r\r")
        with transports.sse_messages(reader) as messages:
            assert next(messages) == SseMessage("a")
        assert reader.closed


def test_a_file_that_has_only_read_is_read_promptly():
    class LikeBoto3(io.IOBase):
        unread = io.BytesIO(b"data: a\n\n")

        def read(self, size):
            data = self.unread.read(size)
            assert len(data) == size, "this would have blocked"
            return data

    assert transports.sse_messages(LikeBoto3()).next() == SseMessage("a")


@pytest.mark.clients(NOT_AIOHTTP)
async def test_a_raw_byte_stream(client, server):
    @server
    def _(exchange):
        exchange.connection.sendall(BODY)
        exchange.stall()

    if client.adapter is for_trio:
        socket = await trio.open_tcp_stream("127.0.0.1", server.port)
        await socket.send_all(b"GET /\r\n\r\n")
    elif client.adapter is for_asyncio:
        socket, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(b"GET /\r\n\r\n")
    else:
        socket = await anyio.connect_tcp("127.0.0.1", server.port)
        await socket.send(b"GET /\r\n\r\n")
    assert await drain(client.adapter.sse_event_stream(socket)) == decode(BODY)
    if client.adapter is for_asyncio:
        writer.close()
        await writer.wait_closed()
    assert server.hung_up.wait(PATIENCE)


@pytest.mark.clients(ASYNC)
async def test_a_list_of_chunks_or_payloads(client):
    for source in ([HELLO, b"", DONE], (chunk(content="Hi"), {}, chunk("stop"))):
        assert (await client.adapter.sse_event_stream(source).collect()).text == "Hi"
    with pytest.raises(TypeError, match="must be bytes"):
        await client.adapter.sse_event_stream(["text"]).collect()


@pytest.mark.clients(NOT_AIOHTTP)
async def test_an_async_generator_is_finalised(client):
    finalised = []

    async def chunks():
        try:
            for piece in (b"", HELLO, b"", DONE, b"unread"):
                yield piece
        finally:
            await anyio.lowlevel.checkpoint()
            finalised.append(True)

    assert await drain(client.adapter.sse_event_stream(chunks())) == decode(BODY)
    assert finalised


@pytest.mark.clients([AIOHTTP])
async def test_a_response_that_was_already_read(client, server):
    url = server.responding(BODY)
    response = await client.session.get(url)
    await response.read()
    assert await drain(for_aiohttp.sse_event_stream(response)) == decode(BODY)
    assert list(for_requests.sse_event_stream(requests.get(url))) == decode(BODY)
    assert list(for_httpx.sse_event_stream(httpx2.get(url))) == decode(BODY)


def test_a_requests_response_over_bytes_in_memory():
    response = requests.Response()
    response.status_code, response.raw = 200, io.BytesIO(BODY)
    assert list(for_requests.sse_event_stream(response)) == decode(BODY)


@pytest.mark.clients([client for client in LIBRARIES if not client.is_async])
async def test_closing_from_another_thread_ends_a_blocked_read(client, server):
    reading = threading.Event()
    url = server.stalling(HELLO)
    stream = client.adapter.sse_event_stream(await client.get(url, timeout=None))
    closer = threading.Thread(target=lambda: reading.wait(PATIENCE) and stream.close())
    closer.start()
    with pytest.raises(TransportError, match="closed before the end"):
        for _ in stream.text():
            reading.set()
    closer.join()


@pytest.mark.clients([AIOHTTP])
async def test_the_total_timeout_of_aiohttp_is_named(client, server):
    url = server.stalling(b"")
    response = await client.session.get(url, timeout=aiohttp.ClientTimeout(total=0.3))
    with pytest.raises(StreamTimeoutError, match="total=None"):
        await for_aiohttp.sse_event_stream(response).collect()


@pytest.mark.clients([AIOHTTP])
async def test_the_wrong_source_names_the_right_module(client, server):
    url = server.responding(BODY)
    async with client.session.get(url) as from_aiohttp, httpx2.AsyncClient() as async_httpx:
        for adapter, source, advice in [
            (transports, requests.get(url), "use sse_core.transports.requests"),
            (transports, from_aiohttp, "use sse_core.transports.aiohttp"),
            (for_trio, from_aiohttp, "use sse_core.transports.aiohttp"),
            (for_requests, httpx2.get(url), "use sse_core.transports.httpx"),
            (for_trio, httpx2.get(url), "use sse_core.transports.httpx"),
            (for_httpx, await async_httpx.get(url), "use sse_core.transports.anyio"),
            (for_aiohttp, await async_httpx.get(url), "use sse_core.transports.anyio"),
            (for_httpx, httpx2.stream("GET", url), "enter it first"),
            (for_requests, [BODY], "use sse_core.transports$"),
            (transports, AsyncPlugged(None), "use sse_core.transports.anyio"),
            (transports, BODY, "sse_event_stream_from_buffer"),
            (transports, io.StringIO(), "binary mode"),
        ]:
            for function in (adapter.sse_messages, adapter.sse_event_stream):
                with pytest.raises(TypeError, match=advice):
                    function(source)
    with pytest.raises(TypeError, match="must be bytes"):
        list(transports.sse_messages(["data: a\n\n"]))


def test_parsed_payloads_have_no_bytes_to_pass():
    with pytest.raises(TypeError, match="parsed payloads"):
        list(transports.sse_event_stream([chunk(content="Hi")]).iter_bytes())


def test_a_fault_after_an_error_event_is_raised_when_bytes_pass():
    source = Plugged(HELLO + frames({"error": "no"}), OSError("reset"))
    with pytest.raises(TransportError, match="reset"):
        list(transports.sse_event_stream(source).iter_bytes())


@pytest.mark.parametrize("adapter", [transports, for_asyncio, for_trio])
@pytest.mark.parametrize("name", ["sse_event_stream", "sse_messages"])
def test_a_type_error_names_the_function_that_was_called(adapter, name):
    with pytest.raises(TypeError, match=rf"^{name}\(\) got .* 'dialetc'; it takes .*per_line"):
        getattr(adapter, name)([], dialetc="auto")
    with pytest.raises(TypeError, match=rf"^{name}\(\) missing"):
        getattr(adapter, name)()
