"""A local chat-completions server that needs no key, and is deliberately unkind.

It sends one word per event with keep-alive comments between, and cuts every event into two writes,
inside a multi-byte character where there is one. The request's "model" picks the reply:

    standin          how many messages it received, and the last one verbatim
    standin-tools    the same, with reasoning before it and a tool call after it
    standin-empty    a complete reply with nothing in it
    standin-error    a few words, then an error inside the stream
    standin-busy     HTTP 429

A request that offers "tools" gets reasoning and a call too, until it brings the tool's result.
GET /v1/feed is an endless feed of numbered messages, which honours Last-Event-ID.
"""

import argparse
import itertools
import json
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def payloads(request: Json) -> Iterator[Json]:
    model, messages = request.get("model", "standin"), request["messages"]
    last = messages[-1]
    calls_tool = model == "standin-tools" or (request.get("tools") and last["role"] != "tool")
    count = "1 message" if len(messages) == 1 else f"{len(messages)} messages"
    answer = (
        [] if model == "standin-empty" else words(f"I got {count}. The last: {last['content']}")
    )

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {"id": "standin-1", "model": model, "choices": [choice]}

    yield chunk({"role": "assistant", "content": ""})
    if calls_tool:
        yield from (
            chunk({"reasoning_content": w}) for w in words("Echo it, then ask for the sky.")
        )
    for number, word in enumerate(answer):
        if model == "standin-error" and number == 3:
            yield {"error": {"message": "the stand-in failed, as asked", "code": "standin_error"}}
            return
        yield chunk({"content": word})
    if calls_tool:
        start = {
            "index": 0,
            "id": "call_1",
            "type": "function",
            "function": {"name": "get_weather"},
        }
        yield chunk({"tool_calls": [start]})
        for word in words('{"city": "São Paulo"}'):
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": word}}]})
    yield chunk({}, "tool_calls" if calls_tool else "stop")
    prompt = sum(len(words(str(message.get("content") or ""))) for message in messages)
    yield {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": len(answer)}}


def writes(request: Json) -> Iterator[bytes]:
    """The body, as the pieces in which it is written."""
    texts = (*(json.dumps(p, ensure_ascii=False) for p in payloads(request)), "[DONE]")
    return unkindly(f"data: {data}\n\n" for data in texts)


def unkindly(frames: Iterable[str]) -> Iterator[bytes]:
    for frame in frames:
        event = frame.encode(errors="replace")
        wide = re.search(rb"[\x80-\xff]", event)
        cut = wide.end() if wide else len(event) // 2
        yield from (b": keep-alive\n\n", event[:cut], event[cut:])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # or the two halves would travel together
    server: "Server"

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client may leave at any time
            super().handle()

    def do_POST(self) -> None:
        try:
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            pieces = list(writes(request))
        except (ValueError, LookupError, TypeError, AttributeError):
            self.refuse(400, 'the body must be JSON with "messages", each with a role and content')
            return
        if not self.path.endswith("/chat/completions"):
            self.refuse(404, "the stand-in serves only /v1/chat/completions")
        elif request.get("model") == "standin-busy":
            self.refuse(429, "the stand-in is busy, as asked")
        else:
            self.stream(pieces)

    def do_GET(self) -> None:
        last = self.headers.get("Last-Event-ID", "0")
        if self.path.endswith("/feed") and re.fullmatch("[0-9]{1,18}", last):
            numbers = itertools.count(int(last) + 1)
            self.stream(unkindly(f"id: {n}\ndata: tick № {n}\n\n" for n in numbers))
        else:
            self.refuse(404, "the stand-in's feed is /v1/feed, and its ids are numbers")

    def stream(self, pieces: Iterable[bytes]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in pieces:
            time.sleep(self.server.delay / 3)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def refuse(self, status: int, message: str) -> None:
        body = json.dumps({"error": {"message": message}}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, port: int, delay: float) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.delay = delay
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"


@contextmanager
def serve(base_url: str | None = None, delay: float = 0.03) -> Iterator[str]:
    """Give `base_url`, or without one, run the stand-in in a thread and give its URL."""
    if base_url:
        yield base_url.rstrip("/")
        return
    os.environ["no_proxy"] = "127.0.0.1"  # a proxy could not reach it
    with Server(0, delay) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.base_url
        finally:
            server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--port", type=int, default=8000, help="0 picks a free one (default: 8000)")
    parser.add_argument("--delay", type=float, default=0.03, help="seconds between words")
    args = parser.parse_args()
    with Server(args.port, args.delay) as server, suppress(KeyboardInterrupt):
        print(server.base_url, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
