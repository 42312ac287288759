"""A gateway that serves chat completions and Messages from one chat upstream, and meters both.

Chat is passed through untouched, and Messages is translated. It takes streamed requests of plain
text, from anyone who can reach it. The upstream's key is read from OPENAI_API_KEY.
"""

import argparse
import logging
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
import standin
import uvicorn
from common import server_arguments
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from sse_core import HttpStatusError, SseError, encode_comment
from sse_core.llm import Error, LlmEncoder, Reply, Usage
from sse_core.transports import AsyncLlmEventStream
from sse_core.transports.anyio import read_ahead, sse_event_stream

log = logging.getLogger("gateway")
Json = dict[str, Any]
Write = Callable[[bytes], Awaitable[None]]


def chat_request(request: Json) -> Json:
    """Translate a Messages request. Content that is not text is a KeyError."""

    def text(content: Any) -> str:
        return content if isinstance(content, str) else "".join(block["text"] for block in content)

    system = [{"role": "system", "content": request["system"]}] if request.get("system") else []
    turns = [*system, *request["messages"]]
    kept = {key: request[key] for key in ("model", "max_tokens", "temperature") if key in request}
    return kept | {"messages": [{"role": t["role"], "content": text(t["content"])} for t in turns]}


def refusal(status: int, message: str) -> Response:
    """In a shape that both SDKs read."""
    return JSONResponse(
        {"type": "error", "error": {"type": "api_error", "message": message}}, status
    )


class Relayed(Response):
    """Asks the upstream, and streams its reply in `dialect`."""

    def __init__(self, request: Request, body: Json, dialect: str) -> None:
        super().__init__()
        self.client: httpx2.AsyncClient = request.state.client
        self.keep_alive: float = request.state.keep_alive
        self.request_body = {"stream_options": {"include_usage": True}} | body | {"stream": True}
        self.dialect = dialect
        self.began = time.monotonic()
        self.first_token: float | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            group.cancel_scope.cancel()  # which closes even a silent upstream

        async with anyio.create_task_group() as group:
            group.start_soon(watch)
            if refused := await self.relay(send):
                await refused(scope, receive, send)
            group.cancel_scope.cancel()

    async def relay(self, send: Send) -> Response | None:
        async def write(data: bytes) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": True})

        try:
            async with (
                self.client.stream("POST", "/chat/completions", json=self.request_body) as upstream,
                sse_event_stream(upstream, idle_timeout=300, strict=True) as stream,
            ):
                headers = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store")]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
                try:
                    await self.pump(stream, write)
                finally:
                    self.meter(stream.reply)
        except HttpStatusError as bad:
            passed = {
                k: bad.headers[k] for k in ("content-type", "retry-after") if k in bad.headers
            }
            return Response(bad.body, bad.status, passed)
        except httpx2.HTTPError as exc:
            return refusal(502, f"the upstream cannot be reached ({type(exc).__name__})")
        await send({"type": "http.response.body"})
        return None

    async def pump(self, stream: AsyncLlmEventStream, write: Write) -> None:
        encoder, passing = LlmEncoder(self.dialect), self.dialect == "openai-chat"
        source: AsyncIterator[Any] = stream.iter_bytes() if passing else stream.items()
        between_messages = True
        try:
            async with read_ahead(source) as pieces:  # a wait on it can time out, and lose nothing
                while True:
                    with anyio.move_on_after(self.keep_alive) as silence:
                        piece = await anext(pieces, None)
                    if silence.cancelled_caught:
                        await write(encode_comment("keep-alive") if between_messages else b"")
                    elif piece is None:
                        break
                    else:
                        if self.first_token is None and (
                            stream.reply.text or stream.reply.reasoning
                        ):
                            self.first_token = time.monotonic() - self.began
                        between_messages = not passing or piece.endswith((b"\n\n", b"\n\r\n"))
                        await write(piece if passing else encoder.encode(piece))
            error = stream.reply.error if passing else None
        except SseError as exc:
            error = Error.from_exception(exc)
        if error and error.kind != "provider":  # or a cut reply would look whole to the client
            await write(b"\n\n" + encoder.encode(error))

    def meter(self, reply: Reply) -> None:
        usage = reply.usage or Usage()
        log.info(
            "%s: %r, %s input and %s output tokens, %d characters, first token after %s",
            self.dialect,
            reply.error.kind if reply.error else reply.finish_reason or "unfinished",
            usage.input_tokens,
            usage.output_tokens,
            len(reply.text),
            "never" if self.first_token is None else f"{self.first_token:.3f} s",
        )


async def complete(request: Request) -> Response:
    translated = request.url.path.endswith("/messages")
    # No page of another site can send this type unasked, and so spend the key.
    if not request.headers.get("content-type", "").startswith("application/json"):
        return refusal(415, "the content type must be application/json")
    try:
        body = {"model": request.state.model} | await request.json()
        if body.get("stream") is not True:
            return refusal(400, 'this gateway serves only "stream": true')
        body = chat_request(body) if translated else body
    except (ValueError, LookupError, TypeError):
        return refusal(400, "the body must be a JSON request with messages of plain text")
    return Relayed(request, body, "anthropic" if translated else "openai-chat")


def make_app(base_url: str, key: str, model: str, keep_alive: float) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[Json]:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        async with httpx2.AsyncClient(base_url=base_url, headers=headers, timeout=300) as client:
            yield {"client": client, "model": model, "keep_alive": keep_alive}

    paths = ("/v1/chat/completions", "/v1/messages")
    return Starlette(
        routes=[Route(p, complete, methods=["POST"]) for p in paths], lifespan=lifespan
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one (default: 8080)")
    parser.add_argument("--keep-alive", type=float, default=10, help="seconds (default: 10)")
    args = server_arguments(parser)
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    with (
        standin.serve(args.base_url) as base_url,
        socket.create_server(("127.0.0.1", args.port)) as listener,
        suppress(KeyboardInterrupt),
    ):
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
        app = make_app(base_url, args.key, args.model, args.keep_alive)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
