"""A gateway that serves chat completions and Messages from one chat upstream, and meters both.

It answers streamed and whole requests, from anyone who can reach it. Of a Messages request it takes
only plain text. The upstream's key is read from OPENAI_API_KEY.
"""

import argparse
import logging
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import httpx2
import standin
from common import run_app, server_arguments
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from sse_core import SseError
from sse_core.llm import (
    Error,
    LlmEncoder,
    PartEnd,
    PartStart,
    Reply,
    StreamItem,
    StreamStart,
    Usage,
)
from sse_core.transports.asyncio import sse_event_stream
from sse_core.transports.starlette import sse_response

log = logging.getLogger("gateway")
Json = dict[str, Any]
# The upstream's own text is about our key, and a 401 would tell the client that theirs is wrong.
NOT_SIGNED_IN = Error("gateway", "the gateway could not sign in to its upstream")


def chat_request(request: Json) -> Json:
    """Translate a Messages request. What this cannot translate is an error, not dropped."""

    def text(content: Any) -> str:
        return content if isinstance(content, str) else "".join(block["text"] for block in content)

    kept = {key: request[key] for key in ("model", "max_tokens", "temperature") if key in request}
    if others := request.keys() - {*kept, "system", "messages", "stream", "metadata"}:
        raise HTTPException(400, f"this gateway cannot translate {', '.join(sorted(others))}")
    system = [{"role": "system", "content": request["system"]}] if request.get("system") else []
    turns = [*system, *request["messages"]]
    return kept | {"messages": [{"role": t["role"], "content": text(t["content"])} for t in turns]}


async def ask(
    client: httpx2.AsyncClient, body: Json, meter: "Meter"
) -> AsyncGenerator[StreamItem, None]:
    """One reply's items. A failure of any kind is its last item."""
    body = body | {"stream": True, "stream_options": {"include_usage": True}}
    try:
        async with (
            client.stream("POST", "/chat/completions", json=body) as upstream,
            sse_event_stream(upstream, idle_timeout=300) as stream,
        ):
            meter.reply = stream.reply
            async for item in stream.items():
                yield item
    except (SseError, httpx2.HTTPError) as failure:
        yield Error.from_exception(failure)


async def relay(
    client: httpx2.AsyncClient, body: Json, models: list[str], meter: "Meter"
) -> AsyncIterator[StreamItem]:
    """The first model's reply, or the next one's if it fails before the client has had content."""
    for attempt, model in enumerate(models, 1):
        held: list[StreamItem] = []
        async with aclosing(ask(client, body | {"model": model}, meter)) as items:
            async for item in items:
                if isinstance(item, Error):
                    may_help = item.retryable or item.category == "quota"
                    if may_help and meter.first_content is None and attempt < len(models):
                        break
                    if item.category == "auth" or item.status in (401, 403):
                        item = NOT_SIGNED_IN
                elif not isinstance(item, (StreamStart, PartStart, PartEnd)):
                    meter.first_content = meter.first_content or time.monotonic()
                held.append(item)
                while held and (meter.first_content or isinstance(item, Error)):
                    yield held.pop(0)
            else:
                return


class Meter:
    def __init__(self, encoder: LlmEncoder) -> None:
        self.reply, self.encoder, self.began = Reply(), encoder, time.monotonic()
        self.first_content: float | None = None

    async def note(self) -> None:
        reply, error = self.reply, self.encoder.error
        usage, ending = reply.usage or Usage(), error.kind if error else reply.finish_reason
        log.info(
            "%r, %s input and %s output tokens, %d characters, first token after %s",
            "unfinished" if ending in ("stopped", None) else ending,
            usage.input_tokens,
            usage.output_tokens,
            len(reply.text),
            f"{self.first_content - self.began:.3f} s" if self.first_content else "never",
        )


def refuse(request: Request, exc: Exception) -> Response:
    """In a shape that both SDKs read."""
    error = {"type": "invalid_request_error", "message": getattr(exc, "detail", "")}
    return JSONResponse({"type": "error", "error": error}, getattr(exc, "status_code", 400))


async def complete(request: Request) -> Response:
    state, is_translated = request.state, request.url.path.endswith("/messages")
    # No page of another site can send this type unasked, and so spend the key.
    if not request.headers.get("content-type", "").startswith("application/json"):
        raise HTTPException(415, "the content type must be application/json")
    try:
        asked = {"model": state.args.model} | await request.json()
        body = chat_request(asked) if is_translated else asked
        wants_usage = bool((asked.get("stream_options") or {}).get("include_usage"))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise HTTPException(400, "the body must be JSON, with messages of plain text") from None
    if body.get("n") not in (None, 1) or body.get("logprobs"):
        raise HTTPException(400, "this gateway gives one choice, and no log probabilities")
    encoder = LlmEncoder("anthropic" if is_translated else "openai-chat", include_usage=wants_usage)
    meter = Meter(encoder)
    items = relay(state.client, body, [body["model"], *state.args.fallback_model], meter)
    if asked.get("stream"):
        return sse_response(items, encoder, keep_alive=state.args.keep_alive, on_end=meter.note)
    answer = encoder.whole([item async for item in items])
    await meter.note()
    if not (error := encoder.error):
        return Response(answer, media_type="application/json")
    headers = {"x-should-retry": str(error.retryable).lower()}
    if error.retry_after is not None:
        headers["retry-after"] = str(math.ceil(error.retry_after))
    return Response(answer, error.status, headers, "application/json")


def make_app(base_url: str, args: argparse.Namespace) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[Json]:
        headers = {"Authorization": f"Bearer {args.key}"} if args.key else {}
        async with httpx2.AsyncClient(base_url=base_url, headers=headers, timeout=300) as client:
            yield {"client": client, "args": args}

    paths = "/v1/chat/completions", "/v1/messages"
    routes = [Route(path, complete, methods=["POST"]) for path in paths]
    return Starlette(routes=routes, exception_handlers={HTTPException: refuse}, lifespan=lifespan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one (default: 8080)")
    parser.add_argument("--keep-alive", type=float, default=10, help="seconds (default: 10)")
    parser.add_argument("--fallback-model", action="append", default=[], help="to try next")
    args = server_arguments(parser)
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    with standin.serve(args.base_url) as base_url:
        run_app(make_app(base_url, args), args.port)


if __name__ == "__main__":
    main()
