"""A gateway that serves chat completions and Messages from one chat upstream, and meters both.

Chat is passed through untouched, and Messages is translated. It takes streamed requests of plain
text, from anyone who can reach it. The upstream's key is read from OPENAI_API_KEY.
"""

import argparse
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
import standin
from common import run_app, server_arguments
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from sse_core import HttpStatusError, SseError
from sse_core.llm import Error, LlmEncoder, Reply, Usage
from sse_core.transports.asyncio import sse_event_stream
from sse_core.transports.starlette import sse_response

log = logging.getLogger("gateway")
Json = dict[str, Any]


def chat_request(request: Json) -> Json:
    """Translate a Messages request. Content that is not text is a KeyError."""

    def text(content: Any) -> str:
        return content if isinstance(content, str) else "".join(block["text"] for block in content)

    system = [{"role": "system", "content": request["system"]}] if request.get("system") else []
    turns = [*system, *request["messages"]]
    kept = {key: request[key] for key in ("model", "max_tokens", "temperature") if key in request}
    return kept | {"messages": [{"role": t["role"], "content": text(t["content"])} for t in turns]}


async def relay(
    client: httpx2.AsyncClient, body: Json, to: LlmEncoder | None
) -> AsyncIterator[Any]:
    """Items for the encoder, or without one the upstream's own bytes."""
    body = {"stream_options": {"include_usage": True}} | body | {"stream": True}
    began, first_token = time.monotonic(), None
    async with (
        client.stream("POST", "/chat/completions", json=body) as upstream,
        sse_event_stream(upstream, idle_timeout=300, strict=True) as stream,
    ):
        reply, error = stream.reply, None
        try:
            async for piece in stream.items() if to else stream.iter_bytes():
                if first_token is None and (reply.text or reply.reasoning):
                    first_token = time.monotonic() - began
                yield piece
        except SseError as failure:
            error = Error.from_exception(failure)
        finally:
            meter(reply, error or (to.error if to else reply.error), first_token)
    if to and error:
        yield error
    elif not to and (error := error or reply.error) and error.kind != "provider":
        yield b"\n\n" + LlmEncoder("openai-chat").encode(error)  # or a cut reply would look whole


def meter(reply: Reply, error: Error | None, first_token: float | None) -> None:
    usage = reply.usage or Usage()
    log.info(
        "%r, %s input and %s output tokens, %d characters, first token after %s",
        error.kind if error else reply.finish_reason or "unfinished",
        usage.input_tokens,
        usage.output_tokens,
        len(reply.text),
        "never" if first_token is None else f"{first_token:.3f} s",
    )


def refuse(request: Request, exc: Exception) -> Response:
    """For a failure before the head, in a shape that both SDKs read."""
    if isinstance(exc, HttpStatusError):
        passed = {k: exc.headers[k] for k in ("content-type", "retry-after") if k in exc.headers}
        return Response(exc.body, exc.status, passed)
    error = {
        "type": "api_error",
        "message": getattr(exc, "detail", "the upstream cannot be reached"),
    }
    return JSONResponse({"type": "error", "error": error}, getattr(exc, "status_code", 502))


async def complete(request: Request) -> Response:
    translated = request.url.path.endswith("/messages")
    # No page of another site can send this type unasked, and so spend the key.
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise HTTPException(415, "the content type must be application/json")
    try:
        body = {"model": request.state.model} | await request.json()
        if body.get("stream") is not True:
            raise HTTPException(400, 'this gateway serves only "stream": true')
        body = chat_request(body) if translated else body
    except (ValueError, LookupError, TypeError):
        raise HTTPException(400, "the body must be JSON, with messages of plain text") from None
    encoder = LlmEncoder("anthropic") if translated else None
    source, keep_alive = relay(request.state.client, body, encoder), request.state.keep_alive
    return sse_response(
        source, encoder, keep_alive=keep_alive, head_timeout=10, finish_at_shutdown=True
    )


def make_app(base_url: str, key: str, model: str, keep_alive: float) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[Json]:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        async with httpx2.AsyncClient(base_url=base_url, headers=headers, timeout=300) as client:
            yield {"client": client, "model": model, "keep_alive": keep_alive}

    routes = [
        Route(p, complete, methods=["POST"]) for p in ("/v1/chat/completions", "/v1/messages")
    ]
    handlers = dict.fromkeys((HTTPException, HttpStatusError, httpx2.HTTPError), refuse)
    return Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one (default: 8080)")
    parser.add_argument("--keep-alive", type=float, default=10, help="seconds (default: 10)")
    args = server_arguments(parser)
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    with standin.serve(args.base_url) as base_url:
        run_app(make_app(base_url, args.key, args.model, args.keep_alive), args.port)


if __name__ == "__main__":
    main()
