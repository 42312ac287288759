"""A chat page with a tool loop, which survives a reload and can be stopped from any tab.

Run it and open the URL that it prints. A real server's key is read from OPENAI_API_KEY.
"""

import argparse
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

import httpx2
import standin
from common import run_app, server_arguments
from fastapi import Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import FileResponse
from pydantic import BaseModel
from redis.asyncio import Redis
from tool_loop import MOST_TURNS, WEATHER, run_tool

from sse_core import RecordingExistsError
from sse_core.llm import Error, ToolResult, UiEncoder
from sse_core.transports.asyncio import sse_event_stream
from sse_core.transports.hub import Hub
from sse_core.transports.redis import RedisHub
from sse_core.transports.starlette import sse_response

LastEventId = Annotated[str | None, Header()]


class Part(BaseModel):
    type: str
    text: str
    title: str = ""


class Turn(BaseModel):
    role: Literal["user", "assistant"]
    parts: list[Part]


async def run(upstream: httpx2.AsyncClient, model: str, turns: list[Turn]) -> AsyncIterator[Any]:
    """The agent's loop. It begins with the chat so far, so that a replay shows the whole page."""
    yield {"type": "data-turns", "data": [turn.model_dump() for turn in turns]}
    texts = ((t.role, "".join(p.text for p in t.parts if p.type == "text")) for t in turns)
    messages: list[Any] = [{"role": role, "content": text} for role, text in texts if text]
    tools = [{"type": "function", "function": WEATHER}]
    body = {"model": model, "messages": messages, "tools": tools, "stream": True}
    for _ in range(MOST_TURNS):
        async with (
            upstream.stream("POST", "/chat/completions", json=body) as response,
            sse_event_stream(response, keep_output=True, idle_timeout=120) as stream,
        ):
            async for item in stream.items():
                yield item
        if not (stream.reply.done and stream.reply.tool_calls):
            return
        messages += stream.reply.to_messages()
        for call in stream.reply.tool_calls:
            output = run_tool(call)
            yield ToolResult(call, output, failed=output.startswith("error:"))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
    yield Error("agent", f"still calling tools after {MOST_TURNS} turns")


def only_our_page(request: Request) -> None:
    """Or a page of another site could spend the key."""
    if request.headers.get("origin") not in (None, str(request.base_url).rstrip("/")):
        raise HTTPException(403, "another site may not use this chat")


def make_app() -> FastAPI:
    settings = json.loads(os.environ["CHAT_SETTINGS"])
    headers = {"Authorization": f"Bearer {settings['key']}"} if settings["key"] else {}
    upstream = httpx2.AsyncClient(base_url=settings["base_url"], headers=headers, timeout=120)
    hub = RedisHub(Redis.from_url(settings["redis"])) if settings["redis"] else Hub()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with upstream, hub:
            yield

    app = FastAPI(lifespan=lifespan, dependencies=[Depends(only_our_page)])
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @app.get("/")
    async def page() -> Response:
        return FileResponse(Path(__file__).with_name("chat.html"))

    # Whoever knows a chat's random id may use it. With accounts, put the user in each key.
    @app.post("/chats/{id}")
    async def ask(id: UUID, turns: list[Turn]) -> None:
        try:
            await hub.record(str(id), run(upstream, settings["model"], turns), UiEncoder("vercel"))
        except RecordingExistsError:
            raise HTTPException(409, "a reply is still being written") from None
        await hub.publish(str(id), "a new run")

    @app.get("/chats/{id}/news")
    async def news(id: UUID) -> Response:
        return sse_response(hub.follow(str(id)))

    @app.get("/chats/{id}/run")
    async def latest_run(id: UUID, last_event_id: LastEventId = None) -> Response:
        return sse_response(hub.replay(str(id), last_event_id))

    @app.post("/chats/{id}/stop")
    async def stop(id: UUID) -> None:
        await hub.stop(str(id))

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one (default: 8080)")
    parser.add_argument("--redis", metavar="URL", help="run two workers that share this Redis")
    args = server_arguments(parser)
    with standin.serve(args.base_url, delay=0.15) as base_url:
        os.environ["CHAT_SETTINGS"] = json.dumps(vars(args) | {"base_url": base_url})  # for workers
        run_app("chat:make_app", args.port, factory=True, workers=2 if args.redis else 1)


if __name__ == "__main__":
    main()
