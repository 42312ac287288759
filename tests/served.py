"""Sources that misbehave in each way, served by a real server: `python served.py SERVER FD`.

A request is /STACK/SOURCE/TOKEN?options=JSON. A source says what happens to it on standard output,
after its token, and may wait at a gate that the request /open/TOKEN opens.
"""

import asyncio
import json
import socket
import sys
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from functools import partial

import anyio
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.routing import Mount, Route

from sse_core import Comment, HttpStatusError, SseMessage
from sse_core.llm import ContentDelta, Done, Error, LlmEncoder, StreamStart, ToolCallStart
from sse_core.transports import asgi, starlette

gates = defaultdict(anyio.Event)
variable = ContextVar("variable")
busy = HTTPException(429)


def say(token, word):
    print(token, word, flush=True)


@asynccontextmanager
async def saving(token):
    try:
        yield
    finally:
        with anyio.CancelScope(shield=sys.argv[1] == "hypercorn"):  # which runs on trio
            await anyio.lowlevel.checkpoint()
            say(token, "closed")


async def every_kind(token):
    reset = variable.set(1)
    with anyio.move_on_after(100):
        yield "a\r\n\ndata: é\u2028"
        yield SseMessage("b", "named", "7")
        yield Comment("c\nd")
        yield b"data: "
        yield b"e\n\n"
    variable.reset(reset)


async def refuses(token):
    raise busy
    yield


async def fails(token):
    yield "a"
    await gates[token].wait()
    raise busy


async def gives_a_dict(token):
    yield {"data": "a"}


async def silent(token):
    async with saving(token):
        yield "a"
        await gates[token].wait()
        yield "b"


async def late(token):
    async with saving(token):
        say(token, "began")
        await gates[token].wait()
        yield "a"


async def half(token):
    yield b"data: a\r\n"
    with anyio.move_on_after(0.1):  # time for ten keep-alives
        await gates[token].wait()
    yield b"data: b\r\n\r\n"
    await gates[token].wait()


async def flood(token):
    async with saving(token):
        with anyio.CancelScope():
            while True:
                yield "a" * 1000


async def resuming(token, last_id):
    first = int(last_id or 0) + 1
    yield b"retry: 1\n\n"
    for number in (first, first + 1):
        yield SseMessage(str(number), id=str(number))
    raise busy


async def reply(token):
    """Slow before each event, and it saves its usage after the last."""
    try:
        for item in (StreamStart("r", "m"), ContentDelta("café"), Done("stop")):
            await anyio.sleep(0.04)
            yield item
    finally:
        await gates[token].wait()
        say(token, "saved")


async def passed_reply(token):
    encoder = LlmEncoder("openai-chat")
    async for item in reply(token):
        yield encoder.encode(item)


async def silent_reply(token):
    async with saving(token):
        yield ContentDelta("a")
        await gates[token].wait()
        yield Done("stop")


def scripted(*steps):
    async def source(token):
        async with saving(token):
            for step in steps:
                if isinstance(step, Exception):
                    raise step
                yield step
            if isinstance(step, ToolCallStart):
                await anyio.sleep_forever()

    return source


slow_down = b'{"error": {"message": "slow down"}}'
upstream_refuses = scripted(HttpStatusError(429, {"Retry-After": "7"}, slow_down))
too_long = scripted(StreamStart(), Error("provider", "too long", "context_length_exceeded"))
reply_refuses = scripted(StreamStart(), busy)
cut_reply = scripted(ContentDelta("a"))
crashing_reply = scripted(ContentDelta("a"), KeyError("secret"))
unwritable = scripted(ContentDelta("a"), ToolCallStart(0, "c", "f", custom=True))


async def save(token):
    say(token, "saving")
    await anyio.sleep(0.05)  # time in which to be cancelled
    say(token, "saved at the end")


async def stubborn(token):
    """It swallows one cancellation, as `wait_for` can."""
    async with saving(token):
        yield "a"
        with suppress(asyncio.CancelledError):
            await anyio.sleep_forever()
        await anyio.sleep_forever()


async def looks_done(token):
    async with saving(token):
        yield "[DONE] step 1 of 3"
        await anyio.sleep_forever()


async def after_the_signal(request_token):
    """For a handler: wait until the server no longer accepts connections."""
    say(request_token, "asked")
    while True:
        try:
            socket.create_connection(ADDRESS).close()
        except ConnectionError:
            return
        await anyio.sleep(0.01)


def arguments(name, token, query, headers):
    options = json.loads(query.get("options", "{}"))
    more = [headers.get("last-event-id")] if name == "resuming" else []
    if options.get("on_end"):
        options["on_end"] = partial(save, token)
    encoder = LlmEncoder(options.pop("dialect")) if "dialect" in options else None
    return {"source": globals()[name](token, *more), "encoder": encoder, **options}


def endpoint(sse_response):
    async def answer(request):
        name, token = request.path_params["name"], request.path_params["token"]
        if "wait" in request.query_params:
            await after_the_signal(token)
        response = sse_response(**arguments(name, token, request.query_params, request.headers))
        if isinstance(response, Response):
            response.set_cookie("one", "1")
            response.set_cookie("two", "2")
            response.background = BackgroundTask(say, token, "background")
        return response

    return [Route("/{name}/{token}{rest:path}", answer, methods=["GET", "POST"])]


async def open_gate(request):
    gates[request.path_params["token"]].set()
    return Response()


async def pass_on(request, call_next):
    return await call_next(request)


def asgi_app():
    zipping = Middleware(GZipMiddleware, minimum_size=1)
    dispatching = Middleware(BaseHTTPMiddleware, dispatch=pass_on)
    stacks = {"starlette": [], "middleware": [dispatching, dispatching, zipping]}
    routes = endpoint(starlette.sse_response)
    mounts = [Mount(f"/{n}", Starlette(routes=routes, middleware=m)) for n, m in stacks.items()]
    bare = Mount("/bare", routes=endpoint(asgi.sse_response))
    return Starlette(routes=[Route("/open/{token}", open_gate), bare, *mounts])


def run_aiohttp(listener, cancels):
    from aiohttp import web

    from sse_core.transports.aiohttp import sse_response

    async def answer(request):
        name, token = request.match_info["name"], request.match_info["token"]
        if "wait" in request.query:
            await after_the_signal(token)
        try:
            return await sse_response(
                request, **arguments(name, token, request.query, request.headers)
            )
        except HTTPException:
            raise web.HTTPTooManyRequests from None

    async def open_gate(request):
        gates[request.match_info["token"]].set()
        return web.Response()

    app = web.Application()
    app.router.add_get("/open/{token}", open_gate)
    app.router.add_route("*", "/bare/{name}/{token:[^/]+}{rest:.*}", answer)
    web.run_app(app, sock=listener, print=None, handler_cancellation=cancels)


def pass_on_in_a_thread(get_response):
    return lambda request: get_response(request)


def django_app():
    """Behind gzip. Under /middleware, there is sync middleware too."""
    from django.conf import settings
    from django.core.asgi import get_asgi_application
    from django.http import HttpResponse
    from django.urls import re_path

    from sse_core.transports.django import sse_response

    async def answer(request, name, token):
        try:
            response = await sse_response(**arguments(name, token, request.GET, request.headers))
        except HTTPException:
            return HttpResponse(status=429)
        response.set_cookie("one", "1")
        response.set_cookie("two", "2")
        return response

    async def open_gate(request, token):
        gates[token].set()
        return HttpResponse()

    globals()["urlpatterns"] = [
        re_path(r"^open/(\w+)", open_gate),
        re_path(r"^\w+/(\w+)/(\w+)", answer),
    ]
    zipping = "django.middleware.gzip.GZipMiddleware"
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], MIDDLEWARE=[zipping])
    plain = get_asgi_application()
    settings.MIDDLEWARE = [zipping, f"{__name__}.pass_on_in_a_thread"]
    threaded = get_asgi_application()

    async def app(scope, receive, send):
        await (threaded if scope["path"].startswith("/middleware") else plain)(scope, receive, send)

    return app


def run(server, listener, app):
    if server == "uvicorn":
        import uvicorn

        config = uvicorn.Config(app, log_level="critical")
        with suppress(KeyboardInterrupt, asyncio.CancelledError):
            uvicorn.Server(config).run([listener])
    elif server == "daphne":
        from daphne.server import Server

        listener.setblocking(False)
        Server(app, [f"fd:fileno={listener.detach()}"], verbosity=0).run()
    elif server == "hypercorn":
        import hypercorn.trio
        import trio

        settings = {"bind": f"fd://{listener.detach()}", "keep_alive_timeout": 0.2}
        trio.run(hypercorn.trio.serve, app, hypercorn.Config.from_mapping(settings))
    else:
        run_aiohttp(listener, cancels=server == "aiohttp-cancelling")


if __name__ == "__main__":
    server, _, django = sys.argv[1].partition("+")
    listener = socket.socket(fileno=int(sys.argv[2]))
    ADDRESS = listener.getsockname()
    run(server, listener, django_app() if django else asgi_app())
