"""A local model server that needs no key, and is deliberately unkind.

It sends one word per event with keep-alive comments between, and cuts every event into two writes,
inside a multi-byte character where there is one. The request's "model" picks the reply:

    standin          how many messages it received, and the last one verbatim
    standin-tools    the same, with reasoning before it and a tool call after it
    standin-empty    a complete reply with nothing in it
    standin-error    a few words, then an error inside the stream
    standin-busy     HTTP 429

If a request offers "tools", a question about the weather or an email gets reasoning and a call.
It serves /v1/chat/completions, /v1/messages, /v1/responses and Gemini's streamGenerateContent.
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

from sse_core.llm import LlmEncoder
from sse_core.transports import sse_event_stream

Json = dict[str, Any]
FORMATS = {
    "/chat/completions": "openai-chat",
    "/messages": "anthropic",
    "/responses": "openai-responses",
    ":streamGenerateContent": "gemini",
}


def words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def text_in(value: Any) -> str:
    """Of a message in any format."""
    if isinstance(value, dict):
        names = ("content", "parts", "text", "output", "functionResponse", "response")
        return "".join(text_in(value[name]) for name in names if name in value)
    return "".join(map(text_in, value)) if isinstance(value, list) else str(value or "")


def call_for(request: Json, last: Json) -> tuple[str, Json] | None:
    question, tools = text_in(last), str(request.get("tools"))
    if request.get("model") == "standin-tools":
        return "get_weather", {"city": "São Paulo"}
    if re.search("'tool'|tool_result|call_output|functionResponse", repr(last)):
        return None
    if "send_email" in tools and "mail" in question.lower():
        return "send_email", {"text": question}
    if "get_weather" in tools and "weather" in question.lower():
        city = re.search(r" in ([\w ]+)", question)
        return "get_weather", {"city": city[1] if city else "São Paulo"}
    return None


def payloads(request: Json) -> Iterator[Json]:
    model = request.get("model", "standin")
    messages = request.get("input") or request.get("contents") or request["messages"]
    messages = [{"content": messages}] if isinstance(messages, str) else messages
    call = call_for(request, last := messages[-1])
    count = "1 message" if len(messages) == 1 else f"{len(messages)} messages"
    answer = [] if model == "standin-empty" else words(f"I got {count}. The last: {text_in(last)}")

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {"id": "standin-1", "model": model, "choices": [choice]}

    yield chunk({"role": "assistant", "content": ""})
    if call:
        thought = "Echo it, then ask for the sky." if call[0] == "get_weather" else "Send it."
        yield from (chunk({"reasoning_content": word}) for word in words(thought))
    for number, word in enumerate(answer):
        if model == "standin-error" and number == 3:
            yield {"error": {"message": "the stand-in failed, as asked", "code": "standin_error"}}
            return
        yield chunk({"content": word})
    if call:
        start = {
            "index": 0,
            "id": "call_1",
            "type": "function",
            "function": {"name": call[0]},
        }
        yield chunk({"tool_calls": [start]})
        for word in words(json.dumps(call[1], ensure_ascii=False)):
            yield chunk({"tool_calls": [{"index": 0, "function": {"arguments": word}}]})
    yield chunk({}, "tool_calls" if call else "stop")
    prompt = sum(len(words(text_in(message))) for message in messages)
    yield {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": len(answer)}}


def writes(request: Json, format: str = "openai-chat") -> Iterator[bytes]:
    """The body, as the pieces in which it is written."""
    if format != "openai-chat":
        items = sse_event_stream(payloads(request)).items()
        return unkindly(data.decode() for data in map(LlmEncoder(format).encode, items) if data)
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
        format = next((FORMATS[end] for end in FORMATS if end in self.path), None)
        try:
            request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            pieces = list(writes(request, format or "openai-chat"))
        except (ValueError, LookupError, TypeError, AttributeError):
            self.refuse(400, 'the body must be JSON with "messages", each with a role and content')
            return
        if not format:
            self.refuse(404, f"the stand-in serves only {', '.join(FORMATS)}")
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
