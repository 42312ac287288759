"""What a server would hide: a response's own tasks, and the caller's mistakes."""

import gc
import itertools
import signal

import anyio
import pytest
from helpers import DONE, chunk, frames

from sse_core import SseMessage
from sse_core.llm import ContentDelta, Done, LlmEncoder
from sse_core.transports.anyio import sse_event_stream
from sse_core.transports.asgi import sse_response

BACKENDS = pytest.mark.parametrize("backend", ["asyncio", "trio"])


async def giving(*items):
    for item in items:
        yield item


async def call(app, receive=anyio.sleep_forever):
    sent = []

    async def send(message):
        await anyio.lowlevel.checkpoint()
        sent.append(message)

    await app({"type": "http", "method": "GET"}, receive, send)
    return sent


class Source:
    def __init__(self, items):
        self.items, self.closed = iter(items), 0

    def __aiter__(self):
        return self

    async def __anext__(self):
        await anyio.lowlevel.checkpoint()
        return next(self.items, None) or await anext(giving())

    async def aclose(self):
        await anyio.lowlevel.checkpoint()
        self.closed += 1


@BACKENDS
@pytest.mark.parametrize("how", ["the server cancels", "the client leaves"])
@pytest.mark.parametrize("dialect", [None, "anthropic"])
def test_an_end_at_any_await_closes_the_source_and_leaves_no_task(backend, how, dialect):
    async def ends_early(turns):
        source = Source([ContentDelta("a"), Done()] if dialect else ["a", "b"])
        app, gone = sse_response(source, dialect and LlmEncoder(dialect)), anyio.Event()
        tasks, handlers, sent = len(anyio.get_running_tasks()), signal.getsignal(signal.SIGINT), []

        async def receive():
            await gone.wait()
            return {"type": "http.disconnect"}

        async def respond():
            sent.extend(await call(app, receive))

        async with anyio.create_task_group() as group:
            group.start_soon(respond)
            for _ in range(turns):
                await anyio.lowlevel.checkpoint()
            gone.set() if how == "the client leaves" else group.cancel_scope.cancel()
        assert (source.closed, len(anyio.get_running_tasks())) == (1, tasks)
        assert signal.getsignal(signal.SIGINT) is handlers
        return not sent or sent[0]["status"] != 200 or sent[-1].get("more_body", True)

    async def main():
        for turns in itertools.count(2):
            if not await ends_early(turns):
                assert turns > 6
                return

    gc.collect()  # or another test's generators could be finalised here, each in a task
    anyio.run(main, backend=backend)


@BACKENDS
def test_a_sources_own_timeout_during_a_send_waits_on_trio_and_is_a_break_on_asyncio(backend):
    async def source():
        with anyio.CancelScope() as scope:
            scope.cancel()
            yield "a"

    sent = anyio.run(call, sse_response(source()), backend=backend)
    bodies = [message["body"] for message in sent[1:]]
    assert bodies == ([b"data: a\n\n", b""] if backend == "trio" else [])


@BACKENDS
def test_a_source_that_hangs_after_its_reply_is_closed_in_the_end(backend):
    async def source():
        yield Done("stop")
        await anyio.sleep_forever()

    app = sse_response(source(), LlmEncoder("anthropic"), send_timeout=0.05)
    assert anyio.run(call, app, backend=backend)[-1]["more_body"] is False


@BACKENDS
def test_a_relay_is_one_line(backend):
    signed = {"reasoning_details": [{"type": "reasoning.encrypted", "data": "SIG", "index": 0}]}
    upstream = Source([frames(chunk(**signed), chunk("stop", content="a")) + DONE])
    app = sse_response(sse_event_stream(upstream), LlmEncoder("openai-chat"))
    body = b"".join(message["body"] for message in anyio.run(call, app, backend=backend)[1:])
    assert b"SIG" in body and body.endswith(DONE) and upstream.closed


def test_a_response_ends_although_its_receive_swallows_a_cancellation():
    swallowed = []

    async def receive():
        try:
            await anyio.sleep_forever()
        except anyio.get_cancelled_exc_class() as cancellation:
            if swallowed:
                raise
            swallowed.append(cancellation)
        return {"type": "http.request"}

    assert anyio.run(call, sse_response(giving("a")), receive) and swallowed


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"source": ["a"]}, TypeError, "async def"),
        ({"source": giving}, TypeError, "call or await it"),
        ({"encoder": "anthropic"}, TypeError, "LlmEncoder"),
        ({"headers": {"a": "b\r\nc: d"}}, ValueError, "line break"),
        ({"headers": {"a\n": "b"}}, ValueError, "line break"),
        ({"headers": {"a": 1}}, TypeError, "must be str"),
        ({"keep_alive": 0}, ValueError, "keep_alive"),
        ({"head_timeout": -1}, ValueError, "head_timeout"),
    ],
)
def test_a_wrong_argument_is_named_at_once(arguments, error, words):
    with pytest.raises(error, match=words):
        sse_response(**{"source": Source([])} | arguments)


@pytest.mark.parametrize(
    ("items", "error", "words"),
    [
        ([ContentDelta("a")], TypeError, "pass an encoder"),
        ([SseMessage({"a": 1})], TypeError, "must be a str"),
        ([SseMessage("a", "b\ndata: c")], ValueError, "line break"),
        ([b"data: a", "b"], ValueError, "in the middle of a message"),
    ],
)
def test_a_wrong_item_is_named(items, error, words):
    with pytest.raises(error, match=words):
        anyio.run(call, sse_response(giving(*items)))


def test_a_response_and_an_encoder_serve_once():
    app = sse_response(giving(Done()), encoder := LlmEncoder("gemini"))
    anyio.run(call, app)
    with pytest.raises(RuntimeError, match="one request"):
        anyio.run(call, app)
    with pytest.raises(ValueError, match="a new one"):
        sse_response(Source([]), encoder)


@pytest.mark.parametrize("count", [100, 127, 128])
def test_ready_items_share_a_write_and_none_waits_for_the_next(count):
    bodies = []

    async def main():
        has_all = anyio.Event()

        async def source():
            for burst in (0, 1):
                for number in range(count * 5):
                    yield str(number)
                await has_all.wait() if not burst else None
            raise KeyError

        async def send(message):
            bodies.append(message.get("body", b""))
            if bodies[-1].endswith(b"data: %d\n\n" % (count * 5 - 1)):
                has_all.set()

        with pytest.raises(KeyError):
            await sse_response(source(), keep_alive=None)(
                {"type": "http"}, anyio.sleep_forever, send
            )

    anyio.run(main)
    assert b"".join(bodies) == b"".join(b"data: %d\n\n" % n for n in range(count * 5)) * 2
    assert len(bodies) < count * 5
