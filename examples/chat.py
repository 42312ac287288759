"""A chat page with tools, which survives a reload, a restart and many tabs.

Run it and open the URL that it prints. A real server's key is read from OPENAI_API_KEY.
"""

import argparse
import json
import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx2
import standin
from chat_store import Chat, Store
from common import run_app, server_arguments
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import FileResponse
from redis import Redis, RedisError
from redis import asyncio as async_redis
from tool_loop import MOST_TURNS, WEATHER, run_tool

from sse_core import RecordingExistsError
from sse_core.llm import ApprovalRequest, Reply, ToolResult, UiRequest
from sse_core.transports.asyncio import sse_event_stream
from sse_core.transports.hub import Hub
from sse_core.transports.redis import RedisHub
from sse_core.transports.starlette import sse_response

EMAIL = {
    "name": "send_email",
    "description": "Send an email to the user",
    "parameters": {"type": "object", "properties": {"text": {"type": "string"}}},
}
TOOLS = [{"type": "function", "function": tool} for tool in (WEATHER, EMAIL)]
CUT_OFF = "The reply was cut off. Please try again."


class Run:
    """The answer to one request: the agent's loop, and the saves before and after it."""

    def __init__(self, chat: Chat, body: Any, store: Store, hub: Hub) -> None:
        self.request = UiRequest("vercel", body, saved=chat.history)
        self.encoder = self.request.encoder()
        self.chat, self.store, self.hub, self.last_reply = chat, store, hub, Reply()
        chat.history = self.request.history
        self.first_id = chat.history.to_ui("vercel")[-1]["id"]

    async def items(self, upstream: httpx2.AsyncClient, model: str) -> AsyncIterator[Any]:
        history = self.chat.history
        await self.save(CUT_OFF, is_running=True)  # which stands if the server is killed
        for call in self.request.approved:
            yield ToolResult(call, "Sent. (This example only pretends.)")
        for _ in range(MOST_TURNS):
            for call in history.open_calls:
                yield ApprovalRequest(call) if call.name == EMAIL["name"] else run_tool(call)
            if history.open_calls:
                return
            body = {"model": model, "messages": history.to_messages("openai-chat"), "tools": TOOLS}
            async with (
                upstream.stream(
                    "POST", "/chat/completions", json=body | {"stream": True}
                ) as answer,
                sse_event_stream(answer, idle_timeout=120) as stream,
            ):
                async for item in stream.items():
                    yield item
            self.last_reply = stream.reply
            if not history.open_calls:
                return
        for call in history.open_calls:
            yield ToolResult(call, "The model has used too many tools in a row.", failed=True)

    async def end(self) -> None:
        self.chat.notices.pop(self.first_id, None)
        await self.save(self.notice(), is_running=False)

    def notice(self) -> str | None:
        reply = self.last_reply
        if self.encoder.error:
            return str(json.loads(self.encoder.error_body())["error"]["message"])
        if reply.finish_reason not in ("stop", "tool_calls", None):
            return "The model ended its reply early, so it may be incomplete."
        is_empty = reply.done and not (reply.text.strip() or reply.refusal or reply.tool_calls)
        return "The model sent an empty reply." if is_empty else None

    async def save(self, notice: str | None, is_running: bool) -> None:
        if notice:
            self.chat.notices[self.chat.history.to_ui("vercel")[-1]["id"]] = notice
        self.chat.is_running = is_running
        self.store.save(self.chat)
        await self.hub.publish(self.chat.id, str(self.chat.revision))


def only_our_page(request: Request) -> None:
    """Or a page of another site could spend the key."""
    if request.headers.get("origin") not in (None, str(request.base_url).rstrip("/")):
        raise HTTPException(403, "another site may not use this chat")


def make_app() -> FastAPI:
    settings = json.loads(os.environ["CHAT_SETTINGS"])
    headers = {"Authorization": f"Bearer {settings['key']}"} if settings["key"] else {}
    upstream = httpx2.AsyncClient(base_url=settings["url"], headers=headers, timeout=120)
    hub = RedisHub(async_redis.Redis.from_url(settings["redis"])) if settings["redis"] else Hub()
    store = Store(settings["database"])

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
    @app.get("/chats/{id}")
    async def load(id: UUID) -> dict[str, Any]:
        chat = store.load(str(id))
        about = {"revision": chat.revision, "running": chat.is_running, "notices": chat.notices}
        return about | {
            "messages": chat.history.to_ui("vercel"),
            "standin": not settings["base_url"],
        }

    @app.post("/chats/{id}")
    async def send(id: UUID, body: dict[str, Any]) -> None:
        try:
            run = Run(store.load(str(id)), body, store, hub)
        except ValueError as problem:
            raise HTTPException(400, str(problem)) from None
        try:
            await hub.record(
                str(id), run.items(upstream, settings["model"]), run.encoder, on_end=run.end
            )
        except RecordingExistsError:
            raise HTTPException(409, "a reply is still being written") from None

    @app.get("/chats/{id}/news")
    async def news(id: UUID) -> Response:
        async def revision() -> str:
            return str(store.load(str(id)).revision)

        return sse_response(hub.follow(str(id), snapshot=revision))

    @app.api_route("/chats/{id}/run", methods=["GET", "HEAD"])
    async def open_run(id: UUID, after: str | None = None) -> Response:
        return sse_response(hub.replay(str(id), after, only_open=True))

    @app.post("/chats/{id}/stop")
    async def stop(id: UUID) -> None:
        await hub.stop(str(id))

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 picks a free one (default: 8080)")
    parser.add_argument("--redis", metavar="URL", help="run two workers that share this Redis")
    parser.add_argument("--database", default="chats.sqlite3", help="(default: chats.sqlite3)")
    args = server_arguments(parser)
    try:
        Store(args.database)
        if args.redis:
            Redis.from_url(args.redis, socket_timeout=5).ping()
    except sqlite3.Error as problem:
        parser.error(f"cannot use the database {args.database}: {problem}")
    except (ValueError, RedisError) as problem:
        parser.error(f"--redis needs a running Redis, such as redis://127.0.0.1:6379: {problem}")
    with standin.serve(args.base_url, delay=0.15) as url:
        os.environ["CHAT_SETTINGS"] = json.dumps(vars(args) | {"url": url})  # for the workers
        run_app("chat:make_app", args.port, factory=True, workers=2 if args.redis else 1)


if __name__ == "__main__":
    main()
