"""An aiohttp service that relays a model's reply to a browser, as tagged events.

Run it and open the URL that it prints. The key is read from OPENAI_API_KEY.
"""

import argparse
import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import aiohttp
import standin
from aiohttp import web
from common import server_arguments

from sse_core.llm import LlmEncoder, StreamEvent
from sse_core.transports.aiohttp import sse_event_stream, sse_response


class Relay:
    def __init__(self, session: aiohttp.ClientSession, base_url: str, model: str) -> None:
        self.session = session
        self.url = f"{base_url}/chat/completions"
        self.model = model

    async def page(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(Path(__file__).with_name("relay.html"))

    async def reply(self, request: web.Request) -> web.StreamResponse:
        if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            raise web.HTTPForbidden(text="another site may not spend this key")
        events = self.ask(request.query.get("q", ""))
        # An EventSource can read no error that comes as a status, so the head goes out at once.
        return await sse_response(request, events, LlmEncoder("events"), head_timeout=0)

    async def ask(self, question: str) -> AsyncIterator[StreamEvent]:
        messages = [{"role": "user", "content": question}]
        body = {"model": self.model, "messages": messages, "stream": True}
        async with self.session.post(self.url, json=body) as upstream:
            async for event in sse_event_stream(upstream, idle_timeout=120):
                yield event


async def serve(listener: socket.socket, base_url: str, key: str, model: str) -> None:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    timeout = aiohttp.ClientTimeout(total=None, connect=30, sock_read=120)
    async with aiohttp.ClientSession(headers=headers, timeout=timeout) as session:
        relay, app = Relay(session, base_url, model), web.Application()
        app.add_routes([web.get("/", relay.page), web.get("/reply", relay.reply)])
        runner = web.AppRunner(app, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one (default: 8080)")
    args = server_arguments(parser)
    with (
        standin.serve(args.base_url) as base_url,
        socket.create_server(("127.0.0.1", args.port)) as listener,
        suppress(KeyboardInterrupt),
    ):
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
        asyncio.run(serve(listener, base_url, args.key, args.model))


if __name__ == "__main__":
    main()
