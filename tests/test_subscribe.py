"""Reconnecting, through every adapter that offers it."""

import email.utils
import random
import ssl
import threading
import time

import anyio
import pytest
import trustme
import urllib3
from clients import AIOHTTP, ASYNC, LIBRARIES, REQUESTS, drain, happened

from sse_core import (
    HttpStatusError,
    MessageTooLargeError,
    NotEventStreamError,
    RetryPolicy,
    SseError,
    SseMessage,
    StreamTimeoutError,
    TransportError,
    encode_message,
)
from sse_core.llm import Error

pytestmark = pytest.mark.clients(LIBRARIES)
QUICK = RetryPolicy(initial=0.001, maximum=0.002)


class Enough(Exception):
    """Raised from on_retry, so that a test sees a wait without sitting through it."""


def in_turn(server, *answers):
    """Each answer is a body, a status, or the arguments of `respond` as a dict. Then comes 204."""

    def script(exchange):
        answer = [*answers, 204][len(server.exchanges) - 1]
        if isinstance(answer, int):
            answer = {"status": answer, "framing": 0, "body": b""}
        exchange.respond(**answer) if isinstance(answer, dict) else exchange.respond(answer)

    return server(script)


def sent_id(exchange):
    return exchange.headers.get("last-event-id", "").encode("latin-1").decode()


async def test_every_message_arrives_once_and_in_order(client, server):
    messages = [SseMessage(f"{n} é\n🌊\n", id=f"№{n}") for n in range(1000)]
    encoded = [encode_message(m.data, id=m.id).replace(b"\n", b"\r\n") for m in messages]
    rng, causes, cuts = random.Random(7), [], set()

    @server
    def url(exchange):
        start = int(sent_id(exchange)[1:] or -1) + 1
        if start == len(messages) or rng.random() < 0.1:
            exchange.respond(b"", 204 if start == len(messages) else 503, framing=0)
            return
        body = b"".join(encoded[start:])[: rng.randrange(600)]
        cuts.add(body[-1:])
        exchange.start(framing=rng.choice(["chunked", "close", "gzip"]))
        exchange.send(body)
        rng.choice([exchange.end, exchange.reset, lambda: None])()

    def on_retry(delay, cause):
        causes.append(cause)
        if len(causes) % 40 == 10:
            server.refuse_connections()
            server.drop_connections()
        elif len(causes) % 40 == 12:
            server.listen()

    async with client.subscribe(url, policy=QUICK, on_retry=on_retry) as feed:
        assert await drain(feed) == messages
        assert feed.last_event_id == "№999"
    assert {type(cause) for cause in causes} == {type(None), HttpStatusError, TransportError}
    assert cuts >= {b"\r", b"\n"} and max(cuts) >= b"\xc0"  # the first byte of a character


async def test_the_request_and_the_id_that_the_consumer_was_given(client, server):
    url = in_turn(server, b"data: a\n\nid: 2\ndata: b\n\nid: 3\n\nid: 4\ndata: cut", b"id\n\n")
    options = {"method": "POST", "json": {}, "headers": {"Cache-Control": "no-store"}}
    async with client.subscribe(url, last_event_id="1", policy=QUICK, **options) as feed:
        assert [(message.id, feed.last_event_id) async for message in feed] == [
            ("1", "1"),
            ("2", "3"),
        ]
    assert [sent_id(exchange) for exchange in server.exchanges] == ["1", "3", ""]
    for exchange in server.exchanges:
        assert (exchange.method, exchange.body) == ("POST", b"{}")
        assert exchange.headers["accept"] == "text/event-stream"
        assert exchange.headers.get_all("cache-control") == ["no-store"]


@pytest.mark.parametrize(
    ("id", "sent"),
    [
        ("  a b\t", "a b"),
        ("é\u2028\x85x: y", "é\u2028\x85x: y"),
        ("\x0ba\x1b", "1"),
        ("x" * 100_000, "1"),
    ],
    ids=["spaces", "wide", "controls", "long"],
)
async def test_no_id_breaks_the_next_request(client, server, id, sent):
    url = in_turn(server, encode_message("a", id="1") + encode_message("b", id=id))
    assert len(await drain(client.subscribe(url, policy=QUICK))) == 2
    assert sent_id(server.exchanges[1]) == sent and "x" not in server.exchanges[1].headers


@pytest.mark.parametrize(
    ("answer", "failure"),
    [
        (404, HttpStatusError),
        (401, HttpStatusError),
        ({"body": b"<html>", "content_type": "text/html"}, NotEventStreamError),
        (b"data: " + b"x" * 100, MessageTooLargeError),
    ],
)
async def test_other_failures_are_raised_for_good(client, server, answer, failure):
    feed = client.subscribe(in_turn(server, answer), policy=QUICK, max_message_size=50)
    for _ in range(2):
        with pytest.raises(failure):
            await feed.anext()
    assert len(server.exchanges) == 1


async def test_mistakes_of_the_caller_are_not_retried(client):
    with pytest.raises((ValueError, TransportError)):
        await client.subscribe("no-scheme").anext()
    with pytest.raises(ValueError, match="last_event_id"):
        client.subscribe("", last_event_id="1\r\nx: y")
    with pytest.raises(TypeError, match="subscribe needs"):
        client.adapter.subscribe("a URL", "")


async def test_a_bad_certificate_is_not_retried(client, server):
    def on_retry(delay, cause):
        raise Enough(cause)

    url = server.use_tls(trustme.CA())
    await client.close()
    await client.open(tls=ssl.create_default_context())
    with pytest.raises(TransportError, match=r"(?i)certificate"):
        await client.subscribe(url, on_retry=on_retry).anext()


async def test_the_attempt_limit_resets_on_progress_and_raises_the_last_error(client, server):
    url = in_turn(server, 500, 429, b"data: a\n\n", b": no progress\n", 502, 503)
    seen, policy = [], RetryPolicy(0.001, 1, attempts=3)
    with pytest.raises(HttpStatusError, match="503"):
        await drain(client.subscribe(url, policy=policy, on_retry=lambda d, _: seen.append(d)))
    for delay, least in zip(seen, [0.001, 0.002, 0.001, 0.002, 0.004], strict=True):
        assert least <= delay <= least * 1.5
    server.refuse_connections()
    server.drop_connections()
    with pytest.raises(TransportError) as caught:
        await client.subscribe(url, policy=policy).raise_for_status()
    assert caught.value.__cause__ is not None


async def test_headers_are_refreshed_and_a_401_is_retried_once(client, server):
    def headers():
        return {"Authorization": str(len(server.exchanges))}

    async def async_headers():
        return headers()

    url, messages = in_turn(server, 401, b"data: a\n\n", 401, 401), []
    feed = client.subscribe(
        url, headers=async_headers if client.is_async else headers, policy=QUICK
    )
    with pytest.raises(HttpStatusError, match="401"):
        await drain(feed, messages)
    assert [exchange.headers["authorization"] for exchange in server.exchanges] == list("0123")
    assert len(messages) == 1


@pytest.mark.parametrize(
    ("answer", "least", "most"),
    [
        (lambda: {"body": b"retry: 4000\n"}, 4, 6),
        (lambda: {"body": b"retry: 90000\n"}, 90, 135),
        (lambda: {"body": b"retry: 999999999\n"}, 3600, 3600),
        (lambda: {"retry_after": 120}, 120, 120),
        (lambda: {"retry_after": "9" * 400}, 3600, 3600),
        (lambda: {"retry_after": "soon"}, 1, 1.5),
        (lambda: {"retry_after": email.utils.formatdate(time.time() + 900, usegmt=True)}, 700, 900),
        (
            lambda: {
                "retry_after": "Sun Nov  6 08:51:00 1994",
                "date": "Sun, 06 Nov 1994 08:50:00 GMT",
            },
            60,
            60,
        ),
    ],
)
async def test_the_server_sets_the_wait(client, server, answer, least, most):
    def on_retry(delay, cause):
        raise Enough(delay)

    fields = answer()
    url = in_turn(server, fields if "body" in fields else {"body": b"", "status": 503} | fields)
    with pytest.raises(Enough) as caught:
        await client.subscribe(url, on_retry=on_retry).anext()
    assert least <= caught.value.args[0] <= most


async def test_silence_reconnects_but_pings_do_not(client, server):
    causes = []

    @server
    def url(exchange):
        exchange.start()
        if len(server.exchanges) == 1:
            exchange.send(b"data: a\n\n")
            exchange.ping(seconds=0.8)
        exchange.send(b"data: b\n\n")
        exchange.stall()

    options = {"idle_timeout": 0.5, "on_retry": lambda _, cause: causes.append(type(cause))}
    async with client.subscribe(url, policy=QUICK, **options) as feed:
        assert [(await feed.anext()).data for _ in range(3)] == ["a", "b", "b"]
    assert causes == [StreamTimeoutError]


@pytest.mark.clients(ASYNC)
@pytest.mark.parametrize("moment", ["head", "error body", "wait", "read"])
async def test_cancelling_at_any_moment(client, server, moment):
    reached = threading.Event()

    @server
    def url(exchange):
        if moment == "wait":
            exchange.respond(b"", 503, "close")
            return
        if moment != "head":
            exchange.start(503 if moment == "error body" else 200)
        reached.set()
        exchange.stall()

    async def follow():
        async with client.subscribe(
            url, policy=RetryPolicy(999, 999), on_retry=lambda *_: reached.set()
        ) as feed:
            await drain(feed)

    async with anyio.create_task_group() as group:
        group.start_soon(follow)
        assert await happened(reached)
        await anyio.wait_all_tasks_blocked()
        group.cancel_scope.cancel()
    assert await happened(server.hung_up)


@pytest.mark.clients([REQUESTS, *ASYNC])
async def test_closing_ends_a_wait(client, server):
    waiting = threading.Event()
    options = {"policy": RetryPolicy(999, 999), "on_retry": lambda *_: waiting.set()}
    feed = client.adapter.subscribe(client.session, in_turn(server, 503), **options)
    async with anyio.create_task_group() as group:
        if client.is_async:
            group.start_soon(drain, feed)
        else:
            group.start_soon(anyio.to_thread.run_sync, list, feed)
        assert await happened(waiting)
        await client.wrap(feed).aclose()
    assert len(server.exchanges) == 1


def as_the_client_needs(client, function):
    async def coroutine_function():
        await anyio.lowlevel.checkpoint()
        return function()

    return coroutine_function if client.is_async else function


async def test_the_url_is_refreshed_and_each_connection_is_announced(client, server):
    url, seen = in_turn(server, 401, 404, b"retry: 1\ndata: a\n\n", b"data: b\n\n"), []
    feed = client.subscribe(
        as_the_client_needs(client, lambda: f"{url}{len(server.exchanges)}"),
        on_connect=as_the_client_needs(client, lambda: seen.append("connected")),
        retry_statuses=[404],
        policy=QUICK,
    )
    async for message in feed:
        seen.append(message.data)
    assert (seen, feed.retry) == (["connected", "a", "connected", "b"], 1)
    assert [exchange.path for exchange in server.exchanges] == [f"/{n}" for n in range(5)]


async def test_a_failure_in_on_connect_closes_the_connection(client, server):
    def on_connect():
        raise Enough

    with pytest.raises(Enough):
        await client.subscribe(server.stalling(b""), on_connect=on_connect).__aenter__()
    assert await happened(server.hung_up)


async def test_an_id_in_the_headers_is_only_where_to_start(client, server):
    url = in_turn(server, b"data: a\n\n", b"id:\ndata: b\n\n")
    await drain(client.subscribe(url, headers={"Last-Event-ID": "7"}, policy=QUICK))
    assert [sent_id(exchange) for exchange in server.exchanges] == ["7", "7", ""]


RESUMING = {"method": "POST", "resume_method": "GET", "json": {}, "policy": QUICK}


@pytest.mark.parametrize(
    ("answers", "start", "methods"),
    [
        ([503, b"id: 1\n\n", 503], "", ["POST", "POST", "GET", "GET"]),
        ([], "1", ["GET"]),
        ([b"data: a\n\n"], "", ["POST"]),
    ],
)
async def test_resuming_by_another_method(client, server, answers, start, methods):
    await drain(client.subscribe(in_turn(server, *answers), last_event_id=start, **RESUMING))
    sent = [(e.method, e.body, "content-type" in e.headers) for e in server.exchanges]
    assert sent == [(m, b"{}" if m == "POST" else b"", m == "POST") for m in methods]


@pytest.mark.parametrize("accepted", [True, False])
async def test_a_request_that_may_have_run_is_not_sent_again(client, server, accepted):
    url = server(lambda exchange: accepted and exchange.start())
    server.refuse_connections()  # at first, which is safe to try again
    with pytest.raises(TransportError):
        await drain(client.subscribe(url, on_retry=lambda *_: server.listen(), **RESUMING))
    assert len(server.exchanges) == 1


async def test_a_connection_with_only_heartbeats_is_progress(client, server):
    @server
    def url(exchange):
        exchange.start(200 if len(server.exchanges) < 3 else 404)
        exchange.ping(seconds=0.1)
        exchange.end()

    with pytest.raises(HttpStatusError, match="404"):
        await drain(client.subscribe(url, policy=RetryPolicy(0.001, 0.002, attempts=1)))


@pytest.mark.clients([client for client in LIBRARIES if client is not AIOHTTP])
async def test_a_hook_that_raises_for_the_status_changes_nothing(client, server):
    async def async_hook(response):
        response.raise_for_status()

    hooks = client.session.hooks if client is REQUESTS else client.session.event_hooks
    hooks["response"].append(async_hook if client.is_async else lambda r, **_: r.raise_for_status())
    with pytest.raises(HttpStatusError, match="403"):
        await drain(client.subscribe(in_turn(server, 500, b"data: a\n\n", 403), policy=QUICK))


@pytest.mark.parametrize("idle_timeout", [None, 0.1])
async def test_a_timeout_in_the_clients_own_form(client, server, idle_timeout):
    timeout = urllib3.Timeout(connect=5, read=0.1) if client is REQUESTS else 0.1
    options = {"timeout": timeout, "idle_timeout": idle_timeout, "policy": RetryPolicy(attempts=1)}
    with pytest.raises(StreamTimeoutError):
        await drain(client.subscribe(server.stalling(b""), **options))


@pytest.mark.parametrize("fault", ["refused", "bad head", "bad header", "echo"])
async def test_no_secret_reaches_a_message(client, server, fault):
    @server
    def url(exchange):
        if fault == "echo":
            exchange.respond(f"no {exchange.path} for {exchange.headers['x-key']}".encode(), 404)
        else:
            exchange.connection.sendall(b"not http\r\n\r\n")

    if fault == "refused":
        server.refuse_connections()
    url = url.replace("//", "//me:SECRET@") + "feed?key=SECRET"
    headers = {"x-key": "SECRET\n" if fault == "bad header" else "Bearer SECRET"}
    with pytest.raises((SseError, ValueError)) as caught:
        await drain(client.subscribe(url, headers=headers, policy=RetryPolicy(attempts=1)))
    assert "SECRET" not in Error.from_exception(caught.value).message


async def test_what_the_caller_is_handling_is_no_part_of_a_fault(client, server):
    causes = []
    options = {"policy": RetryPolicy(0, 0, attempts=2), "on_retry": lambda _, c: causes.append(c)}
    server.refuse_connections()
    try:
        raise ssl.SSLCertVerificationError("another host's")
    except ssl.SSLError:
        with pytest.raises(TransportError):
            await drain(client.subscribe(server.url, **options))
    assert len(causes) == 1


@pytest.mark.clients(ASYNC)
@pytest.mark.parametrize("body", ["whole", "stalled"])
async def test_a_cancelled_read_does_not_skip_the_wait(client, server, body):
    answered = threading.Event()

    @server
    def url(exchange):
        exchange.start(429, 0 if body == "whole" else 9, retry_after=60)
        answered.set()
        exchange.stall()

    async with anyio.create_task_group() as group:
        feed = client.subscribe(url, policy=QUICK)
        group.start_soon(drain, feed)
        assert await happened(answered)
        await anyio.wait_all_tasks_blocked()
        group.cancel_scope.cancel()
    for _ in range(3):
        with anyio.move_on_after(0.02):
            await feed.anext()
    await feed.aclose()
    assert len(server.exchanges) == 1


@pytest.mark.clients(ASYNC)
@pytest.mark.parametrize("how", ["close", "cancel"])
async def test_leaving_while_the_head_is_awaited(client, server, how):
    asked = threading.Event()
    feed = client.subscribe(server(lambda exchange: (asked.set(), exchange.stall())), **RESUMING)
    async with anyio.create_task_group() as group:
        group.start_soon(drain, feed)
        assert await happened(asked)
        await feed.aclose() if how == "close" else group.cancel_scope.cancel()
    assert await happened(server.hung_up)
    if how == "cancel":
        with pytest.raises(TransportError, match="interrupted"):
            await feed.anext()
    assert len(server.exchanges) == 1


@pytest.mark.parametrize(
    ("waits", "retry", "least", "most"),
    [
        (0, None, 1, 1.5),
        (3, None, 8, 12),
        (10**6, None, 20, 30),
        (0, 0, 0.1, 0.15),
        (2, 0, 0.4, 0.61),
        (0, 25_000, 25, 30),
        (0, 10**600, 30, 30),
    ],
    ids=range(7),
)
def test_the_policy(waits, retry, least, most):
    delays = {RetryPolicy().delay(waits, retry) for _ in range(100)}
    assert least * 0.999 <= min(delays) and max(delays) <= most * 1.001
    assert (len(delays) > 1) == (least < most)


@pytest.mark.parametrize(
    "bad", [{"initial": -1}, {"maximum": float("nan")}, {"attempts": 0}, {"max_server_retry": -1}]
)
def test_a_bad_policy(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        RetryPolicy(**bad)
