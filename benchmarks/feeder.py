"""The server of the socket benchmarks, as a process of its own.

POST /TOKENS/MICROSECONDS/STREAMS/... waits for that many requests, then sends each a chat reply,
one message per write, pausing after each round of writes.
"""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import parse_headers

import inputs

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n"
HEAD += b"connection: close\r\n\r\n"


@contextmanager
def running() -> Iterator[str]:
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def allow_many_sockets() -> None:
    import resource  # not on Windows, where only these benchmarks are lost

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))


def accept(listener: socket.socket) -> tuple[socket.socket, list[int]]:
    connection, _ = listener.accept()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with connection.makefile("rb") as file:
        path = file.readline().split()[1]
        file.read(int(parse_headers(file).get("content-length", 0)))
    connection.sendall(HEAD)
    return connection, [int(number) for number in path.split(b"/")[1:4]]


def serve(listener: socket.socket) -> None:
    first, (tokens, pause, streams) = accept(listener)
    connections = [first, *(accept(listener)[0] for _ in range(streams - 1))]
    for message in (*inputs.by_message(inputs.generate("openai-chat", tokens)), b""):
        for connection in connections:
            with suppress(ConnectionError):  # a client may leave at [DONE]
                connection.sendall(b"%x\r\n%s\r\n" % (len(message), message))
        time.sleep(pause / 1e6)
    for connection in connections:
        connection.close()


if __name__ == "__main__":
    allow_many_sockets()
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        while True:
            serve(listener)
