"""What the hub costs its server, beside sse-starlette with a queue for each client."""

import shutil
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import feeder
import requests
from measure import print_table, times
from redis import Redis
from serving import clients, costs, read_messages, server, usual, wait_for_heads

LOADS = {
    "200 readers, a message each 15 ms": (200, 100, "&pause=0.015"),
    "The same, ten messages at a time": (200, 300, "&pause=0.015&burst=10"),
}
SIZES = {"200 readers, 300 messages": (200, 300), "2,000 readers": (2000, 300)}
SIZES["3,000 messages"] = (200, 3000)


@contextmanager
def redis_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            next(line for line in process.stdout if b"Ready to accept" in line)
            yield f"redis://127.0.0.1:{port}"
        finally:
            process.kill()


def per_message(port: int, way: str, readers: int, count: int, query: str) -> float:
    url = f"http://127.0.0.1:{port}/publish/{way}?count={count}{query}"
    with clients(port, way, readers) as connections:
        wait_for_heads(connections)
        before = costs(port)[0]
        (publisher := threading.Thread(target=requests.post, args=[url])).start()
        read_messages(connections, count)
        publisher.join()
        return (costs(port)[0] - before) * 1e6 / readers / count


def growth() -> None:
    rows = []
    for title, (readers, count) in SIZES.items():
        with server() as port:
            before = costs(port)[2]
            cost = min(
                per_message(port, "hub", readers, count, "&pause=0.015&burst=10") for _ in "12"
            )
            rows.append([title, cost * readers * count / 1e6, costs(port)[2] - before])
    rows = [[*row, times(row[1] / rows[0][1])] for row in rows]
    print_table("The hub's growth", ["Load", "CPU, s", "Added memory, MiB", "CPU"], rows)


def recording(port: int, url: str) -> None:
    rows = []
    with Redis.from_url(url) as redis:
        for title, count, query in [("Each 15 ms", 200, "&pause=0.015"), ("Ready", 20_000, "")]:
            before = costs(port)[0]
            redis.flushall()
            redis.config_resetstat()
            requests.post(f"http://127.0.0.1:{port}/record?count={count}{query}").raise_for_status()
            scripts = redis.info("commandstats")["cmdstat_eval"]
            worker = (costs(port)[0] - before) * 1e6 / count
            rows.append([title, count, scripts["calls"], worker, scripts["usec"] / count])
    print_table(
        "Recording to Redis",
        ["Messages", "Count", "Scripts", "Worker's µs each", "Redis's µs each"],
        rows,
    )


def run(rounds: int) -> None:
    if not shutil.which("redis-server"):
        print("Not timed: the hubs, since there is no redis-server.\n")
        return
    feeder.allow_many_sockets()
    with redis_server() as url, server() as port, server(url) as on_redis:
        ways = {"`Hub`": (port, "hub"), "`RedisHub`": (on_redis, "hub"), "Queues": (port, "queues")}
        rows = []
        for title, load in LOADS.items():
            runners = {name: partial(per_message, *way, *load) for name, way in ways.items()}
            *ours, theirs = usual(runners, rounds).values()
            rows.append([title, *ours, theirs, *(times(theirs / cost) for cost in ours)])
        print_table(
            "The hub, in µs per message and reader", ["Load", *ways, "Lead", "On Redis"], rows
        )
        recording(on_redis, url)
    growth()
