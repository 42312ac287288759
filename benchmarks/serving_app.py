"""The server of the serving benchmarks, under uvicorn: `python serving_app.py FD [REDIS_URL]`.

GET /WAY?count=&pause= streams that many messages in that way. The ways "hub" and "queues"
stream what POST /publish/WAY, with the same query and &burst=, gives them.
"""

import asyncio
import itertools
import socket
import sys
import time
from contextlib import asynccontextmanager

import feeder
import uvicorn
from crowd import mebibytes
from fastapi import FastAPI, sse
from redis.asyncio import Redis
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route

from sse_core.transports.hub import Hub
from sse_core.transports.redis import RedisHub
from sse_core.transports.starlette import sse_response

TEXT = '{"id":"chatcmpl-1","choices":[{"index":0,"delta":{"content":" word"}}],"mark":"~"}'
hub = RedisHub(Redis.from_url(sys.argv[2])) if sys.argv[2:] else Hub()
queues = set()


async def texts(count, pause=0, make=str):
    for _ in range(int(count)):
        if pause:
            await asyncio.sleep(float(pause))
        yield make(TEXT)


def framed(text):
    return f"data: {text}\n\n".encode()


def bare(request):
    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": []})
        async for data in texts(**request.query_params, make=framed):
            await send({"type": "http.response.body", "body": data, "more_body": True})
        await send({"type": "http.response.body"})

    return app


async def from_queue():
    queues.add(queue := asyncio.Queue())
    try:
        yield {"comment": "here"}
        while True:
            yield await queue.get()
    finally:
        queues.remove(queue)


WAYS = {
    "bare": bare,
    "ours": lambda request: sse_response(texts(**request.query_params), head_timeout=0.2),
    "streaming": lambda request: StreamingResponse(texts(**request.query_params, make=framed)),
    "sse-starlette": lambda request: EventSourceResponse(texts(**request.query_params)),
    "hub": lambda request: sse_response(hub.follow("k")),
    "queues": lambda request: EventSourceResponse(from_queue()),
}
fastapi = FastAPI()


@fastapi.get("/", response_class=sse.EventSourceResponse)
async def fastapis_own(count: int, pause: float = 0):
    async for event in texts(count, pause, make=lambda text: sse.ServerSentEvent(raw_data=text)):
        yield event


async def stream(request):
    return WAYS[request.path_params["way"]](request)


async def publish(request):
    query, numbers = dict(request.query_params), itertools.count()
    burst = range(int(query.pop("burst", 1)))
    async for text in texts(int(query["count"]) // len(burst), query["pause"]):
        if request.path_params["way"] == "queues":
            for message in [{"id": str(next(numbers)), "data": text} for _ in burst]:
                for queue in queues:
                    queue.put_nowait(message)
        else:
            await asyncio.gather(*(hub.publish("k", text) for _ in burst))
    return Response()


async def record(request):
    has_ended = asyncio.Event()

    async def note_end():
        has_ended.set()

    await hub.record("k", texts(**request.query_params), on_end=note_end)
    await has_ended.wait()
    await hub.stop("k")  # which waits for the last write
    return Response()


async def costs(request):
    return JSONResponse([time.process_time(), mebibytes("VmRSS"), mebibytes("VmHWM")])


@asynccontextmanager
async def lifespan(app):
    async with hub:
        yield


routes = [Route("/costs", costs), Route("/record", record, methods=["POST"])]
routes += Route("/publish/{way}", publish, methods=["POST"]), Mount("/fastapi", fastapi)
app = Starlette(routes=[*routes, Route("/{way}", stream)], lifespan=lifespan)
feeder.allow_many_sockets()
uvicorn.Server(uvicorn.Config(app, log_level="critical")).run(
    [socket.socket(fileno=int(sys.argv[1]))]
)
