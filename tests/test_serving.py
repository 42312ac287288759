"""`sse_response` under real servers, read by real clients."""

import itertools
import json
import signal
import socket
from contextlib import contextmanager, nullcontext

import httpx
import pytest
import requests
from helpers import ROOT
from processes import free_port, listening, program, started
from server import PATIENCE

from sse_core import Comment, RetryPolicy, SseMessage, SseParser, TransportError
from sse_core.transports.httpx import sse_event_stream, sse_messages, subscribe

SCRIPT = ROOT / "tests" / "served.py"
DIALECTS = ["openai-chat", "anthropic", "openai-responses", "gemini"]
SETUPS = [
    "uvicorn bare",
    "uvicorn starlette",
    "uvicorn middleware",
    "hypercorn bare",
    "hypercorn middleware",
    "hypercorn starlette h2",
    "daphne bare",
    "daphne middleware",
    "uvicorn+django zipped",
    "uvicorn+django middleware",
    "daphne+django zipped",
    "aiohttp bare",
    "aiohttp-cancelling bare",
]
tokens = (f"t{number}t" for number in itertools.count())


class Site:
    def __init__(self, process, stack, client):
        self.process, self.stack, self.client = process, stack, client

    @property
    def server(self):
        return self.process.popen.args[2]

    def url(self, source):
        self.token = next(tokens)
        return f"{self.process.url}/{self.stack}/{source}/{self.token}"

    def get(self, source, method="GET", **options):
        return self.client.stream(method, self.url(source), params={"options": json.dumps(options)})

    def open_gate(self):
        requests.get(f"{self.process.url}/open/{self.token}")

    def wait_for(self, word):
        self.process.wait_for(f"{self.token} {word}")

    def leave(self, response):
        """httpx does not reset an HTTP/2 stream that is closed."""
        response.close()
        self.client.close()


@contextmanager
def visiting(process, stack, h2=False):
    once = httpx.Limits(max_keepalive_connections=0)  # a server may close one after an exception
    with httpx.Client(http1=not h2, http2=bool(h2), timeout=PATIENCE, limits=once) as client:
        yield Site(process, stack, client)


@pytest.fixture(scope="module", params=SETUPS)
def setup(request):
    server, *how = request.param.split()
    with listening(SCRIPT, server) as process:
        yield process, *how


@pytest.fixture
def site(setup):
    with visiting(*setup) as site:
        yield site


@pytest.fixture(scope="module")
def uvicorn():
    with listening(SCRIPT, "uvicorn") as process:
        yield process


def items_in(response):
    parser = SseParser()
    for chunk in response.iter_bytes():
        parser.feed(chunk)
        yield from parser.items()


def test_each_kind_of_item_arrives_as_it_was(site):
    with site.get("every_kind", headers={"X-Mine": "1", "Cache-Control": "private"}) as response:
        assert list(items_in(response)) == [
            SseMessage("a\n\ndata: é\u2028"),
            SseMessage("b", "named", "7"),
            Comment("c"),
            Comment("d"),
            SseMessage("e", id="7"),
        ]
    headers = response.headers
    assert (headers["x-mine"], headers["cache-control"]) == ("1", "private")
    assert headers["content-type"].startswith("text/event-stream")
    assert headers["x-accel-buffering"] == "no" and "content-encoding" not in headers
    if site.stack != "bare":
        assert dict(response.cookies) == {"one": "1", "two": "2"}
    if site.stack != "bare" and "django" not in site.server:
        site.wait_for("background")


def test_a_failure_before_the_head_is_a_status(site):
    for source, options, status in [
        ("refuses", {}, 429),
        ("reply_refuses", {"dialect": "anthropic"}, 429),
        ("gives_a_dict", {}, 500),
    ]:
        with site.get(source, **options) as response:
            assert response.status_code == status


def test_a_failure_after_the_head_is_never_a_clean_end(site):
    with site.get("fails") as response:
        messages = sse_messages(response)
        assert next(messages).data == "a"
        site.open_gate()
        with pytest.raises(TransportError):
            next(messages)


def test_silence_brings_the_head_and_keep_alives(site):
    with site.get("late", head_timeout=0.01, keep_alive=0.01) as response:
        items = items_in(response)
        assert list(itertools.islice(items, 3)) == [Comment("keep-alive")] * 3
        site.open_gate()
        assert [item for item in items if type(item) is SseMessage] == [SseMessage("a")]


def test_a_keep_alive_never_cuts_a_message(site):
    with site.get("half", keep_alive=0.01) as response:
        items = items_in(response)
        assert [next(items), next(items)] == [SseMessage("a\nb"), Comment("keep-alive")]
        site.leave(response)


@pytest.mark.parametrize("source", ["silent", "flood", "looks_done"])
def test_a_client_that_leaves_stops_the_source_which_can_still_await(site, source):
    with site.get(source) as response:
        next(items := items_in(response))
        assert requests.get(f"{site.process.url}/open/another").ok  # so it starves nobody
        site.leave(response)
        items.close()
    site.wait_for("closed")


def test_a_source_that_swallows_its_cancellation_is_cancelled_again(site):
    with site.get("stubborn", send_timeout=0.2) as response:
        next(items := items_in(response))
        site.leave(response)
        items.close()
    site.wait_for("closed")


@pytest.mark.parametrize("how", ["ends", "fails", "leaves"])
def test_on_end_is_awaited_once_after_the_source_is_closed(site, how):
    with site.get("fails" if how == "fails" else "silent", on_end=True) as response:
        next(items := items_in(response))
        site.leave(response) if how == "leaves" else site.open_gate()
        with pytest.raises(httpx.TransportError) if how == "fails" else nullcontext():
            items.close() if how == "leaves" else list(items)
    site.wait_for("saved at the end")
    said = [line.split()[1] for line in site.process.said if line.startswith(site.token)]
    assert said == ["closed", "saving", "saved"][how == "fails" :]


@contextmanager
def raw_request(site, source, options):
    path = httpx.URL(site.url(source), params={"options": json.dumps(options)}).raw_path
    with socket.create_connection(("127.0.0.1", site.process.port), PATIENCE) as connection:
        connection.sendall(b"GET %b HTTP/1.1\r\nHost: a\r\n\r\n" % path)
        yield connection


def test_a_client_that_leaves_before_the_head_stops_the_source(site):
    with raw_request(site, "late", {"head_timeout": 100}):
        site.wait_for("began")
    site.wait_for("closed")


def test_a_client_that_stops_reading_is_dropped(site):
    if "hypercorn" in site.process.popen.args:
        pytest.skip("on trio, hypercorn shields its writes")
    if "daphne" in site.server:
        pytest.skip("daphne takes every write at once")
    with raw_request(site, "flood", {"send_timeout": 0.1}) as connection:
        site.wait_for("closed")
        tail = b""
        with pytest.raises((EOFError, ConnectionResetError)):
            while chunk := connection.recv(2**20):
                tail = (tail + chunk)[-9:]
            raise EOFError
    assert not tail.endswith(b"\r\n0\r\n\r\n")


def test_a_head_request_ends(site):
    with site.get("silent", "HEAD") as response:
        assert (response.status_code, response.read()) == (200, b"")
        site.wait_for("closed")


def test_subscribe_resumes_after_each_break(site):
    with subscribe(site.client, site.url("resuming"), policy=RetryPolicy(initial=0.001)) as feed:
        assert [message.data for message in itertools.islice(feed, 5)] == list("12345")


@pytest.mark.parametrize("source", ["reply", "passed_reply"])
def test_usage_is_saved_after_the_client_has_hung_up(site, source):
    options = {"dialect": "openai-chat"} if source == "reply" else {}
    with site.get(source, **options) as response:
        assert b"[DONE]" in next(chunk for chunk in response.iter_bytes() if b"[DONE]" in chunk)
        site.leave(response)
    requests.get(f"{site.process.url}/open/another")  # by now the server has seen it leave
    site.open_gate()
    site.wait_for("saved")


@pytest.mark.parametrize("source", ["cut_reply", "crashing_reply", "unwritable"])
def test_under_an_encoder_a_late_failure_is_the_formats_error(site, source):
    with site.get(source, dialect="anthropic") as response:
        body = response.read()
    *_, text, error = sse_event_stream(response)
    assert (text.text, error.kind) == ("a", "provider") and b"secret" not in body
    site.wait_for("closed")
    if source == "crashing_reply":
        site.process.wait_for("KeyError: 'secret'")


def test_under_an_encoder_an_early_failure_is_a_status(site):
    with site.get("upstream_refuses", dialect="anthropic") as response:
        assert json.loads(response.read())["error"]["type"] == "rate_limit_error"
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert response.headers["content-type"] == "application/json"


def ask_sdk(dialect, url, **options):
    sdks = pytest.importorskip("sdks", exc_type=ModuleNotFoundError)
    query = {"options": json.dumps(options | {"dialect": dialect})}
    settings = {"base_url": url, "api_key": "none", "max_retries": 0, "default_query": query}
    ask = {"model": "m", "messages": sdks.MESSAGES}
    if dialect == "gemini":
        with sdks.httpx2.Client() as http:
            http.event_hooks["request"] = [
                lambda request: setattr(request, "url", request.url.copy_merge_params(query))
            ]
            client = sdks.genai.Client(
                api_key="none", http_options={"base_url": url, "httpx_client": http}
            )
            chunks = client.models.generate_content_stream(model="m", contents="Hi")
            return "".join(chunk.text or "" for chunk in chunks)
    if dialect == "anthropic":
        with (
            sdks.anthropic.Anthropic(**settings) as client,
            client.messages.stream(**ask, max_tokens=1) as stream,
        ):
            return stream.get_final_text()
    with sdks.openai.OpenAI(**settings) as client:
        if dialect == "openai-chat":
            with client.chat.completions.stream(**ask) as stream:
                return stream.get_final_completion().choices[0].message.content
        with client.responses.stream(model="m", input="Hi") as stream:
            return stream.get_final_response().output_text


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_sdk_takes_the_keep_alives_and_the_errors(uvicorn, dialect):
    site = Site(uvicorn, "starlette", None)
    assert ask_sdk(dialect, site.url("reply"), head_timeout=0, keep_alive=0.01) == "café"
    site.open_gate()
    site.wait_for("saved")
    for source, status, words in [
        ("upstream_refuses", 429, "slow down"),
        ("too_long", 400, "long"),
    ]:
        with pytest.raises(Exception, match=words) as raised:
            ask_sdk(dialect, site.url(source))
        assert (getattr(raised.value, "status_code", None) or raised.value.code) == status


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("server", ["uvicorn", "uvicorn+django", "aiohttp"])
def test_at_shutdown_a_feed_is_broken_off_and_a_reply_may_finish(server, number):
    with (
        listening(SCRIPT, server) as process,
        visiting(process, "bare") as site,
        site.get("reply", dialect="anthropic", head_timeout=0) as reply,
        site.get("silent", on_end=True) as feed,
    ):
        requests.get(f"{process.url}/open/{reply.url.path.rpartition('/')[2]}")
        messages = sse_messages(feed)
        next(messages)
        process.popen.send_signal(number)
        with pytest.raises(TransportError):
            next(messages)
        assert sse_event_stream(reply).collect().text == "café"
        site.wait_for("closed")
        site.wait_for("saved at the end")
        process.popen.wait(PATIENCE)


@pytest.mark.parametrize("server", ["uvicorn", "aiohttp"])
def test_a_feed_that_opens_after_the_signal_does_not_hold_the_server(server):
    with (
        listening(SCRIPT, server) as process,
        visiting(process, "bare") as site,
        socket.create_connection(("127.0.0.1", process.port)) as connection,
    ):
        path = httpx.URL(site.url("silent")).raw_path
        connection.sendall(b"GET %b?wait=1 HTTP/1.1\r\nHost: a\r\n\r\n" % path)
        site.wait_for("asked")
        process.popen.terminate()
        site.wait_for("closed")
        process.popen.wait(PATIENCE)


NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}
http {
    access_log off; gzip on; gzip_types *; gzip_min_length 1; gzip_proxied any;
    client_body_temp_path a; proxy_temp_path b; fastcgi_temp_path c; uwsgi_temp_path d;
    scgi_temp_path e;
    server { listen 127.0.0.1:%d; location / { proxy_pass %s; proxy_http_version 1.1; } }
}
"""


def test_behind_nginx_a_message_arrives_at_once_and_a_break_is_one(uvicorn, tmp_path):
    port = free_port()
    (tmp_path / "nginx.conf").write_text(NGINX % (port, uvicorn.url))
    command = [program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with started(*command) as nginx, visiting(uvicorn, "starlette") as site:
        nginx.wait_for("getrlimit")  # which it logs once it listens
        url = site.url("fails").replace(str(uvicorn.port), str(port))
        with site.client.stream("GET", url) as response:
            messages = sse_messages(response)
            assert (next(messages).data, response.headers["content-encoding"]) == ("a", "gzip")
            site.open_gate()
            with pytest.raises(TransportError):
                next(messages)
