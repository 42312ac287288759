"""Stream a reply on trio, with httpx2 as the client."""

import httpx2
import standin
import trio
from common import REQUEST, Printer

from sse_core.transports.trio import sse_event_stream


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
        trio.run(main, f"{base_url}/chat/completions")
