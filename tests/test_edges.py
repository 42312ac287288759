"""Responses that are no feed, requests with an effect, and mistakes of the caller."""

import copy
import gzip
import itertools
import pickle
import subprocess
import sys

import pytest
import requests
from clients import LIBRARIES, drain

from sse_core import HttpStatusError, NotEventStreamError, RetryPolicy, SseMessage
from sse_core.transports import sse_messages

CALL = {"method": "POST", "resume_method": "GET", "policy": RetryPolicy(0.001, attempts=3)}


@pytest.mark.clients(LIBRARIES)
@pytest.mark.parametrize(
    ("status", "listed", "posts"),
    [(500, [], 1), (502, [], 1), (504, [], 1), (504, [504], 3), (429, [], 3), (503, [], 3)],
)
async def test_a_call_is_repeated_only_where_it_had_no_effect(
    client, server, status, listed, posts
):
    url = server.responding(b"{}", status)
    with pytest.raises(HttpStatusError):
        await drain(client.subscribe(url, retry_statuses=listed, **CALL))
    assert len(server.exchanges) == posts


@pytest.mark.clients(LIBRARIES)
async def test_an_answer_in_json_is_kept_within_the_limit(client, server):
    body = b'"%b"' % (b"x" * 300_000)
    url = server.responding(body, content_type="application/json; charset=utf-8")
    for limit in (10**6, 1000):
        with pytest.raises(NotEventStreamError) as caught:
            await drain(client.subscribe(url, max_message_size=limit, **CALL))
        assert pickle.loads(pickle.dumps(caught.value)).body == body[:limit]
    assert len(server.exchanges) == 2


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b'{"type": "ADDED"}\n' * 2, "text/event-stream"),
        (b"<style>\n:root {}\n</style>", None),
        (b"Unauthorized", None),
        (gzip.compress(b"data: a\n\n" * 50, mtime=0), "text/event-stream"),
    ],
)
async def test_a_body_that_is_no_feed(client, server, body, kind):
    with pytest.raises(NotEventStreamError, match="not an event stream") as caught:
        await drain(await client.messages(server.responding(body, content_type=kind)))
    assert caught.value.body == body


def test_endless_json_lines_are_refused():
    with pytest.raises(NotEventStreamError, match="ADDED"):
        next(sse_messages(itertools.repeat(b'{"type": "ADDED"}\n')))


@pytest.mark.parametrize(
    "body", [b"", b": a\n\n", b"\xef\xbb\xbf\n", b"ping: 1\n\n", b"da", b"{}\nid: 1\n\n"]
)
async def test_an_empty_feed_is_clean(client, server, body):
    assert await drain(await client.messages(server.responding(body))) == []


async def test_a_stream_shows_its_unfinished_message(client, server):
    stream = await client.messages(server.responding(b"data: a\n\ndata: b"))
    assert await drain(stream) == [SseMessage("a")]
    assert stream.unfinished == SseMessage("b")


def test_the_status_of_a_client_with_no_adapter_counts():
    class Response(list):
        status_code, headers = 429, {}

    with pytest.raises(HttpStatusError, match="429: slow down"):
        next(sse_messages(Response([b"slow down"])))


@pytest.mark.clients(LIBRARIES)
@pytest.mark.parametrize("option", [{"params": dict}, {"params": 1.5}, {"policy": 3}, {"novel": 1}])
async def test_a_wrong_option_is_a_type_error(client, server, option):
    if option == {"params": 1.5} and client.library is requests:
        option = {"params": [1.5]}  # it sends any other value as it is
    with pytest.raises(TypeError):
        await drain(client.subscribe(server.responding(b"", 204), **option))


@pytest.mark.parametrize("copied", [copy.copy, lambda error: pickle.loads(pickle.dumps(error))])
def test_copied_headers_still_ignore_case(server, copied):
    headers = requests.get(server.responding(b"", 429, Retry_After=7)).headers
    headers = copied(HttpStatusError(429, headers, b"")).headers
    assert (
        headers.get("retry-after") == headers["RETRY-AFTER"] == dict(headers)["Retry-After"] == "7"
    )
    assert "retry-after" in headers and headers.get("other") is None


@pytest.mark.parametrize("flags", [[], ["--messages"]])
@pytest.mark.parametrize("rest", [b"", b"\r\n\r\n", b"\r\n\r\nupstream connect error"])
def test_the_command_reads_the_last_status_line(flags, rest):
    capture = b"HTTP/1.1 200 Connection established\r\n\r\nHTTP/2 503 \r\nserver: x" + rest
    command = [sys.executable, "-m", "sse_core", *flags]
    done = subprocess.run(command, input=capture, capture_output=True)
    assert done.returncode == 1 and b"HTTP 503" in done.stderr
