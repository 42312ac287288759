"""One suite for every adapter, on real loopback sockets."""

import pickle
import threading

import pytest
from clients import URLLIB, drain, happened
from helpers import DONE, call, chunk, decode, decode_items, frames, random_pieces
from server import PATIENCE

from sse_core import (
    EmptyReplyError,
    HttpStatusError,
    MessageTooLargeError,
    NotEventStreamError,
    ReplyError,
    SseMessage,
    StreamTimeoutError,
    TransportError,
)
from sse_core.llm import ContentDelta, Done, Error, ToolCall

FIRST = frames(chunk(role="assistant", content="café "))
REST = frames(chunk(content="☕"), chunk(index=1, content="other"), chunk("stop")) + DONE
PAGE = b"<html>\n<body>Please sign in</body>\n</html>"


@pytest.mark.parametrize("framing", ["chunked", "close"])
async def test_the_same_events_everywhere(client, server, framing):
    long_line = chunk(reasoning="é" * 300_000)
    body = FIRST + frames(long_line, call(0, "a", "f", "{}")) + REST

    @server
    def url(exchange):
        exchange.start(framing=framing)
        for piece in (*random_pieces(body[:300], 1), body[300:]):
            exchange.send(piece)
        exchange.end()

    async with await client.events(url) as stream:
        assert await drain(stream) == decode(body)
        assert await drain(stream) == []
    assert stream.reply.text == "café ☕"


@pytest.mark.parametrize("framing", ["chunked", "close", "gzip", len(FIRST + REST)])
async def test_a_word_is_delivered_before_the_next_is_sent(client, server, framing):
    if (client, framing) == (URLLIB, "gzip"):
        pytest.skip("urllib neither asks for compression nor undoes it")
    delivered = threading.Event()

    @server
    def url(exchange):
        exchange.start(framing=framing)
        exchange.send(FIRST)
        assert delivered.wait(PATIENCE)
        exchange.send(REST)
        exchange.end()

    async with await client.events(url) as stream:
        words = stream.text()
        assert await anext(words) == "café "
        delivered.set()
        assert await drain(words) == ["☕"]


@pytest.mark.parametrize("kind", ["events", "messages"])
@pytest.mark.parametrize("way", ["__aenter__", "anext", "raise_for_status"])
async def test_an_http_error_brings_the_providers_message(client, server, kind, way):
    body = b'{"error": {"message": "Slow down"}}'
    url = server.responding(body, 429, content_type="application/json", retry_after=3)
    stream = await getattr(client, kind)(url)
    with pytest.raises(HttpStatusError, match=r"429.*Slow down") as caught:
        await getattr(stream, way)()
    error = caught.value
    assert (error.status, error.body, error.headers["Retry-After"]) == (429, body, "3")


async def test_an_html_page(client, server):
    url = server.responding(PAGE, content_type="text/html")
    (error,) = await drain(await client.events(url))
    assert error.kind == "malformed" and "Please sign in" in error.message
    with pytest.raises(NotEventStreamError, match="text/html"):
        await (await client.messages(url)).__aenter__()
    with pytest.raises(NotEventStreamError, match="Please sign in"):
        await drain(await client.messages(url, check_content_type=False))


@pytest.mark.parametrize("declared", [None, "Text/Event-Stream; charset=latin-1"])
async def test_messages(client, server, declared):
    url = server.responding("id: 1\nevent: t\ndata: é\n\ndata: cut".encode(), content_type=declared)
    async with await client.messages(url) as messages:
        assert await drain(messages) == [SseMessage("é", "t", "1")]


async def test_the_bytes_decide_whatever_the_content_type(client, server):
    url = server.responding(FIRST + REST, content_type="application/json")
    assert (await (await client.events(url)).collect()).text == "café ☕"


async def test_a_reply_that_stops_early(client, server):
    url = server.responding(FIRST)
    *_, text, error = await drain(await client.events(url))
    assert text == ContentDelta("café ") and error.kind == "truncated"
    words = []
    with pytest.raises(ReplyError, match="truncated"):
        await drain((await client.events(url)).text(), words)
    assert words == ["café "]
    with pytest.raises(ReplyError) as caught:
        await (await client.events(url)).collect()
    assert caught.value.reply.text == "café "
    assert await drain((await client.events(url, allow_unfinished=True)).text()) == ["café "]


@pytest.mark.parametrize("framing", ["chunked", 10_000])
@pytest.mark.parametrize("ending", [b"", frames(chunk("stop"))], ids=["early", "after the reason"])
async def test_a_cut_connection_fails_after_all_that_arrived(client, server, framing, ending):
    @server
    def url(exchange):
        exchange.start(framing=framing)
        exchange.send(FIRST + frames(call(0, "a", "f")) + ending)

    stream, events = await client.events(url), []
    for _ in range(2):
        with pytest.raises(TransportError) as caught:
            await drain(stream, events)
    assert not any(isinstance(event, Done | Error) for event in events)
    assert caught.value.__cause__ is not None
    reply = caught.value.reply
    assert (reply.text, reply.tool_calls) == ("café ", [ToolCall("a", "f", complete=False)])


@pytest.mark.parametrize(("ending", "kind"), [(DONE[:-2], Done), (b'{"error": "no"}', Error)])
async def test_a_cut_after_the_last_word_is_no_second_ending(client, server, ending, kind):
    @server
    def url(exchange):
        exchange.start()
        exchange.send(FIRST + ending)

    assert isinstance((await drain(await client.events(url)))[-1], kind)


async def test_the_clients_own_timeout(client, server):
    url = server.stalling(FIRST)
    with pytest.raises(StreamTimeoutError) as caught:
        await (await client.events(url, timeout=0.3)).collect()
    assert caught.value.reply.text == "café "


async def test_an_empty_reply_is_no_answer(client, server):
    url = server.responding(frames(chunk("stop", refusal="I won't")))
    with pytest.raises(EmptyReplyError, match="I won't"):
        await drain((await client.events(url)).text())
    assert (await (await client.events(url)).collect()).refusal == "I won't"
    url = server.responding(frames(call(0, "a", "f")) + DONE)
    assert await drain((await client.events(url)).text()) == []


@pytest.mark.parametrize("how", ["break", "exception", "close"])
async def test_leaving_early_closes_the_connection(client, server, how):
    url = server.stalling(FIRST + FIRST)
    stream = await client.events(url)
    if how == "close":
        await stream.anext()
        await stream.aclose()
        await stream.aclose()
    else:
        try:
            async with stream:
                async for _ in stream.text():
                    if how == "break":
                        break
                    raise KeyError
        except KeyError:
            assert how == "exception"
    assert await happened(server.hung_up)
    with pytest.raises(TransportError, match="closed before the end"):
        await stream.collect()


@pytest.mark.parametrize("kind", ["events", "messages"])
async def test_an_endless_line_is_refused_and_closed(client, server, kind):
    @server
    def url(exchange):
        exchange.start()
        exchange.send(FIRST + b"data: ")
        for _ in range(10_000):
            exchange.send(b"x" * 10_000)

    items = []
    with pytest.raises(MessageTooLargeError, match="max_message_size"):
        await drain(await getattr(client, kind)(url, max_message_size=1000), items)
    assert len(items) == (2 if kind == "events" else 1)
    assert await happened(server.hung_up)


async def test_items_and_events_share_one_queue(client, server):
    body = frames(call(0, "a", "f", '{"x":1}'), call(1, "b", "f", '{"x":2}')) + DONE
    stream = await client.events(server.responding(body))
    first = [await stream.anext() for _ in range(4)]  # past the first call's end
    assert first == decode(body)[:4]
    items = decode_items(body)
    assert await drain(stream.items()) == items[items.index(first[-1]) + 1 :]


@pytest.mark.parametrize("way", ["cut", "left"])
async def test_usage_that_arrived_can_be_billed(client, server, way):
    @server
    def url(exchange):
        exchange.start()
        exchange.send(frames(chunk(content="a") | {"usage": {"prompt_tokens": 7}}))

    async with await client.events(url) as stream:
        await stream.anext()
        if way == "cut":
            with pytest.raises(TransportError) as caught:
                await stream.collect()
            assert Error.from_exception(caught.value).usage.input_tokens == 7
    assert pickle.loads(pickle.dumps(stream.reply)).usage.input_tokens == 7


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (b": hello\n" + FIRST + REST + b"after the marker", None),
        (FIRST, "truncated"),
        (PAGE, "malformed"),
        (FIRST + b"data: " + b"x" * 2000 + b"\n\n" + REST, "malformed"),
    ],
    ids=["whole", "cut", "foreign", "too large"],
)
async def test_the_body_passes_untouched_while_the_reply_fills(client, server, body, error):
    url = server.responding(body, framing="chunked" if client is URLLIB else "gzip")
    async with await client.events(url, max_message_size=1000) as stream:
        assert b"".join(await drain(stream.iter_bytes())) == body
    assert (stream.reply.error and stream.reply.error.kind) == error
    assert stream.reply.text.startswith("café ") or body == PAGE


async def test_passing_bytes_keeps_the_streams_failures(client, server):
    with pytest.raises(HttpStatusError):
        await drain((await client.events(server.responding(b"no", 500))).iter_bytes())

    @server
    def url(exchange):
        exchange.start()
        exchange.send(FIRST)
        exchange.ping(seconds=0.8)

    with pytest.raises(TransportError, match="connection failed") as caught:  # and not a timeout
        await drain((await client.events(url, idle_timeout=0.5)).iter_bytes())
    assert caught.value.reply.text == "café "


async def test_a_stream_is_read_in_one_way(client, server):
    async with await client.events(server.stalling(FIRST)) as stream:
        await stream.anext()
        with pytest.raises(ValueError, match="not both"):
            stream.iter_bytes()
    async with await client.events(server.stalling(FIRST)) as stream:
        assert await anext(stream.iter_bytes()) == FIRST
        with pytest.raises(ValueError, match="not both"):
            await stream.anext()


async def test_closing_the_text_closes_the_source(client, server):
    await (await client.events(server.stalling(FIRST))).text().aclose()
    assert await happened(server.hung_up)


async def test_messages_show_the_servers_retry(client, server):
    async with await client.messages(server.responding(b"retry: 5\ndata: a\n\n")) as messages:
        assert (messages.retry, len(await drain(messages)), messages.retry) == (None, 1, 5)
