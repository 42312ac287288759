"""Stream a reply with aiohttp."""

import asyncio

import aiohttp
import standin
from common import REQUEST, Printer

from sse_core.transports.aiohttp import sse_event_stream


async def main(url: str) -> None:
    printer = Printer()
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=None, sock_read=60)) as session,
        session.post(url, json=REQUEST) as response,
        sse_event_stream(response) as stream,
    ):
        async for event in stream:
            printer.show(event)


if __name__ == "__main__":
    with standin.serve() as base_url:
        asyncio.run(main(f"{base_url}/chat/completions"))
