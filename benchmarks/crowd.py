"""A thousand streams at once. Each client runs in a fresh process, for its peak memory."""

import asyncio
import gc
import subprocess
import sys
import time
import tracemalloc
from typing import Any

import feeder
import inputs
from measure import print_table

from sse_core.llm import LlmDecoder

STREAMS, TOKENS, PAUSE_MICROSECONDS = 1000, 100, 100_000
TEXT = "".join(inputs.tokens(TOKENS))


# Each client imports its own libraries, so that it is not charged for the others' memory.
def on_aiohttp(url: str) -> Any:
    import aiohttp

    from sse_core.transports.aiohttp import sse_event_stream

    async def one(session: aiohttp.ClientSession) -> str:
        return (await sse_event_stream(await session.post(url)).collect()).text

    async def main() -> list[str]:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(one(session) for _ in range(STREAMS)))

    return lambda: asyncio.run(main())


def httpx_client() -> Any:
    import httpx2

    return httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None), timeout=None)


def on_trio(url: str) -> Any:
    import trio

    from sse_core.transports.trio import sse_event_stream

    client, texts = httpx_client(), []

    async def one() -> None:
        async with client.stream("POST", url) as response:
            texts.append((await sse_event_stream(response).collect()).text)

    async def main() -> list[str]:
        async with client, trio.open_nursery() as nursery:
            for _ in range(STREAMS):
                nursery.start_soon(one)
        return texts

    return lambda: trio.run(main)


def on_openai(url: str) -> Any:
    import openai

    client = openai.AsyncOpenAI(
        api_key="none", base_url=url, http_client=httpx_client(), timeout=None
    )
    create = client.chat.completions.create

    async def one() -> str:
        stream = await create(model="m", messages=[], stream=True)
        return "".join([c.choices[0].delta.content or "" async for c in stream if c.choices])

    async def main() -> list[str]:
        async with client:
            return await asyncio.gather(*(one() for _ in range(STREAMS)))

    return lambda: asyncio.run(main())


CLIENTS = {
    "sse-core on aiohttp": on_aiohttp,
    "sse-core on trio, httpx2": on_trio,
    "the async openai SDK": on_openai,
}


def mebibytes(field: str) -> float:
    """From /proc, since the figure of getrusage is inherited from the parent process."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1024


def measure_here(name: str, url: str) -> None:
    feeder.allow_many_sockets()
    read_all = CLIENTS[name](url)
    start = time.process_time()
    texts = read_all()
    seconds = time.process_time() - start
    if texts != [TEXT] * STREAMS:
        raise AssertionError("the client did not read what was sent")
    print(seconds, mebibytes("VmHWM"))


def decoder_size(dialect: str) -> int:
    """The bytes that one decoder holds between two messages of a reply."""
    messages = inputs.by_message(inputs.generate(dialect, 50))[:30]

    def midway() -> LlmDecoder:
        decoder = LlmDecoder()
        for message in messages:
            decoder.feed(message)
            list(decoder)
        return decoder

    midway()  # fills the caches that all decoders share
    tracemalloc.start()
    decoders = [midway() for _ in range(200)]
    gc.collect()
    size = tracemalloc.get_traced_memory()[0] // len(decoders)
    tracemalloc.stop()
    return size


def run(rounds: int) -> None:
    figures: dict[str, list[tuple[float, ...]]] = {name: [] for name in CLIENTS}
    with feeder.running() as server:
        url = f"{server}/{TOKENS}/{PAUSE_MICROSECONDS}/{STREAMS}"
        for name in list(CLIENTS) * min(rounds, 2):
            printed = subprocess.check_output([sys.executable, __file__, name, url])
            figures[name].append(tuple(map(float, printed.split())))
    rows = ([name, min(runs)[0], round(min(runs)[1])] for name, runs in figures.items())
    title = f"{STREAMS:,} streams at once, of {TOKENS} tokens each"
    print_table(title, ["Client", "CPU, s", "Peak memory, MiB"], rows)
    sizes = ((dialect, decoder_size(dialect)) for dialect in inputs.WRITERS)
    print_table("A decoder between messages", ["Dialect", "Bytes"], sizes)


if __name__ == "__main__":
    measure_here(*sys.argv[1:])
