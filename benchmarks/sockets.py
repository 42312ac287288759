"""The client's CPU per token over a loopback socket, where each token is a read of its own."""

import asyncio
import ssl
import urllib.request
from collections.abc import AsyncIterable, Callable, Iterable
from functools import partial
from typing import Any

import aiohttp
import feeder
import httpx2
import inputs
import openai
import requests
import sdks
import trio
from measure import print_table, race, times

from sse_core import transports
from sse_core.transports import aiohttp as for_aiohttp
from sse_core.transports import anyio as for_anyio
from sse_core.transports import asyncio as for_asyncio
from sse_core.transports import httpx as for_httpx
from sse_core.transports import requests as for_requests
from sse_core.transports import trio as for_trio

TOKENS, PAUSE_MICROSECONDS = 2000, 250
TLS = ssl.create_default_context()  # unused, but httpx would load certificates for each client
MODES = ("events", "messages", "floor")
TEXT = "".join(inputs.tokens(TOKENS))
BODY = inputs.generate("openai-chat", TOKENS)
# The modes answer in different terms, so each is checked against what was sent.
EXPECTED = {"events": TEXT, "messages": len(inputs.by_message(BODY)), "floor": len(BODY)}
reads: list[int] = []


def consume(
    mode: str, adapter: Any, response: Any, chunks: Callable[[], Iterable[bytes]]
) -> object:
    if mode == "events":
        return "".join(adapter.sse_event_stream(response).text())
    if mode == "messages":
        return sum(1 for _ in adapter.sse_messages(response))
    sizes = [len(chunk) for chunk in chunks()]
    reads.append(len(sizes))
    return sum(sizes)


async def consume_async(
    mode: str, adapter: Any, response: Any, chunks: Callable[[], AsyncIterable[bytes]]
) -> object:
    if mode == "events":
        return "".join([text async for text in adapter.sse_event_stream(response).text()])
    if mode == "messages":
        return sum([1 async for _ in adapter.sse_messages(response)])
    sizes = [len(chunk) async for chunk in chunks()]
    reads.append(len(sizes))
    return sum(sizes)


def with_urllib(url: str, mode: str) -> object:
    with urllib.request.urlopen(url, b"") as response:
        return consume(
            mode, transports, response, lambda: iter(partial(response.read1, 2**16), b"")
        )


def with_requests(url: str, mode: str) -> object:
    """The floor makes the adapter's call, the only one that is prompt for every kind of body."""
    with requests.post(url, stream=True) as response:
        read = partial(response.raw.read1, 2**16, decode_content=True)
        return consume(mode, for_requests, response, lambda: iter(read, b""))


def with_iter_content(url: str, mode: str) -> object:
    with requests.post(url, stream=True) as response:
        return consume(mode, for_requests, response, lambda: response.iter_content(None))


def with_httpx(url: str, mode: str) -> object:
    with httpx2.stream("POST", url, verify=TLS) as response:
        return consume(mode, for_httpx, response, response.iter_bytes)


async def with_aiohttp(url: str, mode: str) -> object:
    async with aiohttp.ClientSession() as session, session.post(url) as response:
        return await consume_async(mode, for_aiohttp, response, response.content.iter_any)


async def with_async_httpx(adapter: Any, url: str, mode: str) -> object:
    async with httpx2.AsyncClient(verify=TLS) as client, client.stream("POST", url) as response:
        return await consume_async(mode, adapter, response, response.aiter_bytes)


def with_openai(url: str) -> str:
    with openai.OpenAI(
        api_key="none", base_url=url, http_client=httpx2.Client(verify=TLS)
    ) as client:
        stream = client.chat.completions.create(model="m", messages=sdks.MESSAGES, stream=True)
        return "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)


CLIENTS: dict[str, Callable[[str, str], object]] = {
    "urllib": with_urllib,
    "requests": with_requests,
    "requests, floor by `iter_content`": with_iter_content,
    "httpx2": with_httpx,
    "aiohttp": lambda url, mode: asyncio.run(with_aiohttp(url, mode)),
    "asyncio, httpx2": lambda url, mode: asyncio.run(with_async_httpx(for_asyncio, url, mode)),
    "trio, httpx2": lambda url, mode: trio.run(with_async_httpx, for_trio, url, mode),
    "anyio on asyncio, httpx2": lambda url, mode: asyncio.run(
        with_async_httpx(for_anyio, url, mode)
    ),
}


def checked(runner: Callable[[], object], expected: object) -> None:
    if runner() != expected:
        raise AssertionError("the client did not read what was sent")


def run(rounds: int) -> None:
    rows = []
    with feeder.running() as server:
        url = f"{server}/{TOKENS}/{PAUSE_MICROSECONDS}/1"
        for name, client in CLIENTS.items():
            reads.clear()
            runners = {m: partial(checked, partial(client, url, m), EXPECTED[m]) for m in MODES}
            usual = race(runners, rounds)
            events, messages, floor = (usual[mode] * 1e6 / TOKENS for mode in MODES)
            share, separate = (messages - floor) / events, min(reads) / EXPECTED["messages"]
            ratio = times(events / floor)
            rows.append([name, floor, events, ratio, f"{share:.0%}", f"{separate:.2f}"])
        sdk = race({"sdk": partial(checked, partial(with_openai, url), TEXT)}, rounds)["sdk"]
        rows.append(["the openai SDK instead", "-", sdk * 1e6 / TOKENS, *"---"])
    heading = ["Client", "Floor", "To text", "Over the floor", "Framing's share", "Reads per token"]
    print_table("Client CPU over a socket, in µs per token", heading, rows)
