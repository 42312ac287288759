"""Stream a reply on anyio, with httpx2 as the client."""

import anyio
import httpx2
import standin
from common import REQUEST, Printer

from sse_core.transports.anyio import sse_event_stream


async def main(url: str) -> None:
    printer = Printer()
    async with (
        httpx2.AsyncClient(timeout=60) as client,
        client.stream("POST", url, json=REQUEST) as response,
        sse_event_stream(response) as stream,
    ):
        async for event in stream:
            printer.show(event)


if __name__ == "__main__":
    with standin.serve() as base_url:
        anyio.run(main, f"{base_url}/chat/completions")
