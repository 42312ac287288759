"""A worker with a hub: `python hub_worker.py REDIS_URL FD`, where "" is for memory."""

import socket
import sys
from contextlib import asynccontextmanager

import anyio
from redis.asyncio import Redis
from served import run, say
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from sse_core.transports.hub import Hub
from sse_core.transports.redis import RedisHub
from sse_core.transports.starlette import sse_response

hub = RedisHub(Redis.from_url(sys.argv[1]), lease=1) if sys.argv[1] else Hub()


async def two_and_silence(key):
    try:
        yield "a"
        yield "b"
        await anyio.sleep_forever()
    finally:
        say(key, "closed")


async def act(request):
    verb, key = request.path_params["verb"], request.path_params["key"]
    if verb in ("follow", "replay"):
        return sse_response(getattr(hub, verb)(key, request.headers.get("last-event-id")))
    if verb == "publish":
        for text in await request.json():
            await hub.publish(key, text)
    else:
        await (hub.stop(key) if verb == "stop" else hub.record(key, two_and_silence(key)))
    return Response()


@asynccontextmanager
async def lifespan(app):
    async with hub:
        yield


app = Starlette(routes=[Route("/{verb}/{key}", act, methods=["GET", "POST"])], lifespan=lifespan)
run("uvicorn", socket.socket(fileno=int(sys.argv[2])), app)
