"""Memory stays bounded."""

import itertools
import subprocess
import sys
import tracemalloc
import zlib

import pytest
from clients import LIBRARIES, drain
from helpers import call, frames
from packaging.version import Version
from wire import block, event, parts

from sse_core import MessageTooLargeError, SseParser
from sse_core.llm import LlmDecoder
from sse_core.transports import sse_event_stream, sse_messages

CAPPED = """
import itertools, resource
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from sse_core.transports import sse_messages
list(sse_messages(itertools.chain([{start!r}], itertools.repeat({unit!r} * 1000))))
"""
ENDLESS = [(b"data: ", b"x" * 60), (b"", b"data: " + b"x" * 60 + b"\n"), (b":", b"x" * 60)]
BOUNDED_FROM = {"requests": "2", "httpx2": "2.12", "aiohttp": "3.14.1"}


def peak_memory(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
@pytest.mark.parametrize(("start", "unit"), ENDLESS, ids=["line", "data lines", "comment"])
def test_endless_input_is_refused_under_two_gibibytes(start, unit):
    code = CAPPED.format(start=start, unit=unit)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MessageTooLargeError" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("unit", [b"xy", b"data:xy\n"])
def test_tiny_pieces_take_no_more_than_the_limit(unit):
    def flood():
        parser = SseParser(max_message_size=100_000)
        with pytest.raises(MessageTooLargeError):
            for _ in range(100_000):
                parser.feed(unit)
                parser.next_event()

    assert peak_memory(flood) < 130_000


@pytest.mark.parametrize("read", [sse_messages, sse_event_stream])
def test_nothing_grows_with_the_length_of_a_stream(read):
    noise = b': ping\nid: 1\nstray\n{"stray":\ndata: junk\n\ndata: {"choices": []}\n\n'

    def follow(times):
        return peak_memory(lambda: all(read(itertools.repeat(noise, times))))

    # tracemalloc counts the whole process, so a run also pays for whatever happens once during it:
    # an import, a cache, a table that is resized. Real growth shows in every run.
    assert min(follow(5000) for _ in range(3)) < follow(1000) + 20_000


# Closing gives up on httpx's generators after a moment, which a busy machine spends on the rest.
@pytest.mark.filterwarnings("ignore:Async generator:ResourceWarning")
@pytest.mark.clients([client for client in LIBRARIES if client.library.__name__ in BOUNDED_FROM])
async def test_a_compressed_body_stays_bounded(client, server):
    if Version(client.library.__version__) < Version(BOUNDED_FROM[client.library.__name__]):
        pytest.skip("this version expands a whole read at once")
    packer = zlib.compressobj(wbits=31)
    body = b"".join(packer.compress(b"x" * 2**20) for _ in range(50)) + packer.flush()
    url = server.responding(body, framing=len(body), content_encoding="gzip")
    tracemalloc.start()
    try:
        with pytest.raises(MessageTooLargeError):
            await drain(await client.messages(url, max_message_size=2**20))
        assert tracemalloc.get_traced_memory()[1] < 15 * 2**20
    finally:
        tracemalloc.stop()


BIG = "x" * 2**20
GROWING = {
    "nameless arguments": lambda n: call(0, arguments=BIG),
    "arguments": lambda n: call(0, "a", "f", BIG),
    "name fragments": lambda n: call(0, name=f"{n}{BIG}"),
    "choices": lambda n: {"choices": [{"index": n * 2000 + i} for i in range(2000)]},
    "usage keys": lambda n: {"choices": [], "usage": {f"{n}": BIG}},
    "open blocks": lambda n: next(block(n, {"type": "novel", "data": BIG})),
    "block deltas": lambda n: list(block(0, {"type": "x"}, {"type": "x", "a": BIG}))[bool(n)],
    "items": lambda n: event("output_item.added", item={"type": "novel", "data": BIG}),
    "partialArgs": lambda n: parts(
        {
            "functionCall": {
                "partialArgs": [{"jsonPath": f"$.k{n}", "stringValue": BIG}],
                "willContinue": True,
            }
        }
    ),
}


@pytest.mark.parametrize("kind", GROWING)
def test_all_that_a_decoder_holds_back_has_one_limit(kind):
    decoder = LlmDecoder(max_message_size=2**21)
    with pytest.raises(MessageTooLargeError, match="unfinished parts"):
        for number in range(70):
            decoder.feed(frames(GROWING[kind](number)))
            list(decoder)
    assert number > 60


def test_calls_that_have_ended_do_not_count_towards_the_limit():
    decoder = LlmDecoder()
    for number in range(70):
        decoder.feed(frames(call(number, f"{number}", "f", f'{{"a":"{BIG}"}}')))
        assert list(decoder.items())[-1].call.complete
