"""What a response costs its server, beside the ready-made ones. Needs Linux."""

import asyncio
import selectors
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import feeder
import requests
from measure import OURS, print_table, race, times
from sse_starlette import EventSourceResponse

from sse_core.transports.asgi import sse_response

WAYS = {
    OURS: "ours",
    "bare ASGI": "bare",
    "`StreamingResponse`": "streaming",
    "sse-starlette": "sse-starlette",
    "FastAPI's": "fastapi/",
}
LOADS = {
    "One client, 20,000 messages that are ready": (1, 20_000, ""),
    "200 clients, a message each 15 ms": (200, 100, "&pause=0.015"),
}
SCOPE = {"type": "http", "method": "GET", "headers": [], "asgi": {"version": "3.0"}}
IDLE, SHORT = 2000, 500


@contextmanager
def server(*arguments: str) -> Iterator[int]:
    """Gives its port."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        script, fd = Path(__file__).with_name("serving_app.py"), listener.fileno()
        with subprocess.Popen([sys.executable, script, str(fd), *arguments], pass_fds=[fd]) as app:
            try:
                yield listener.getsockname()[1]
            finally:
                app.kill()


def costs(port: int) -> list[float]:
    """The server's CPU time, its memory and its peak memory."""
    return requests.get(f"http://127.0.0.1:{port}/costs").json()


@contextmanager
def clients(port: int, path: str, count: int) -> Iterator[list[socket.socket]]:
    with ExitStack() as stack:
        connect = partial(socket.create_connection, ("127.0.0.1", port))
        connections = [stack.enter_context(connect()) for _ in range(count)]
        for connection in connections:
            connection.sendall(f"GET /{path} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        yield connections


def wait_for_heads(connections: list[socket.socket]) -> None:
    for connection in connections:
        if not connection.recv(2**16).startswith(b"HTTP/1.1 200"):
            raise AssertionError("the server refused")


def read_messages(connections: list[socket.socket], count: int) -> None:
    """Each message has one mark."""
    left = dict.fromkeys(connections, count)
    with selectors.DefaultSelector() as selector:
        for connection in connections:
            selector.register(connection, selectors.EVENT_READ, connection)
        while selector.get_map():
            if not (ready := selector.select(30)):
                raise AssertionError("messages are missing")
            for connection in (key.data for key, _ in ready):
                if not (data := connection.recv(2**18)):
                    raise AssertionError("a stream was broken off")
                left[connection] -= data.count(b"~")
                if not left[connection]:
                    selector.unregister(connection)


def usual(runners: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """As `measure.race`, for runners that give their own cost."""
    runs = [[runner() for runner in runners.values()] for _ in range(rounds + 1)][1:]
    first = median(run[0] for run in runs)
    return {name: first * median(run[n] / run[0] for run in runs) for n, name in enumerate(runners)}


def per_message(port: int, way: str, readers: int, count: int, query: str) -> float:
    before = costs(port)[0]
    with clients(port, f"{way}?count={count}{query}", readers) as connections:
        read_messages(connections, count)
    return (costs(port)[0] - before) * 1e6 / readers / count


def idle_kibibytes(way: str) -> float:
    with server() as port:
        per_message(port, way, 1, 10, "")
        before = costs(port)[1]
        with clients(port, f"{way}?count=1&pause=1000", IDLE) as connections:
            wait_for_heads(connections)
            return (costs(port)[1] - before) * 1024 / IDLE


async def answer_many(sse_response: Callable[..., Any]) -> None:
    async def source() -> AsyncIterator[str]:
        yield "a"

    async def send(message: object) -> None:
        pass

    for _ in range(SHORT):
        await sse_response(source())(SCOPE, asyncio.Event().wait, send)


def short_responses(rounds: int) -> None:
    """In process, since a server's own work would hide the difference."""
    ways = {OURS: sse_response, "sse-starlette": EventSourceResponse}
    runners = {name: lambda way=way: asyncio.run(answer_many(way)) for name, way in ways.items()}
    row = [seconds * 1e6 / SHORT for seconds in race(runners, rounds).values()]
    print_table("A response of one message, in µs", ways, [row])


def run(rounds: int) -> None:
    short_responses(rounds)
    feeder.allow_many_sockets()
    figures = {}
    with server() as port:
        for title, load in LOADS.items():
            runners = {name: partial(per_message, port, way, *load) for name, way in WAYS.items()}
            figures[f"{title}, µs"] = usual(runners, min(rounds, 9))
    idle = {name: idle_kibibytes(way) for name, way in WAYS.items()}
    figures[f"Each of {IDLE:,} idle connections, KiB"] = idle
    rows = ([t, *f.values(), times(f["sse-starlette"] / f[OURS])] for t, f in figures.items())
    print_table("Serving", ["Load", *WAYS, "Lead on sse-starlette"], rows)
