"""What the examples share: options, sending a request, and printing a model's words safely."""

import argparse
import http.client
import json
import os
import re
import socket
import sys
import urllib.error
import urllib.request
from contextlib import suppress
from typing import Any

from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    ReasoningDelta,
    StreamItem,
    ToolCallDelta,
    ToolCallStart,
)

REQUEST: dict[str, Any] = {
    "model": "standin-tools",
    "messages": [{"role": "user", "content": "café ☕ naïve"}],
    "stream": True,
}


def server_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parse the command line, with --base-url and --model added and the key as `.key`."""
    parser.add_argument(
        "--base-url", help="such as https://api.openai.com/v1 (default: a stand-in)"
    )
    parser.add_argument("--model", default="standin", help="the model's name (default: standin)")
    args = parser.parse_args()
    if args.base_url and not args.base_url.startswith(("http://", "https://")):
        parser.error("--base-url must start with http:// or https://")
    args.key = os.environ.get("OPENAI_API_KEY", "").strip() if args.base_url else ""
    if not (args.key.isascii() and args.key.isprintable()):
        parser.error("OPENAI_API_KEY has a character that cannot be sent in a header")
    return args


def post(
    base_url: str, key: str, body: object, path: str = "/chat/completions"
) -> http.client.HTTPResponse | urllib.error.HTTPError:
    headers = {"Content-Type": "application/json", "User-Agent": "sse-core-example"}
    request = urllib.request.Request(base_url + path, json.dumps(body).encode(), headers)
    if path == "/messages":
        request.add_header("anthropic-version", "2023-06-01")
    if key and (path == "/messages" or path.startswith("/models/")):
        request.add_unredirected_header(
            "x-api-key" if path == "/messages" else "x-goog-api-key", key
        )
    elif key:
        request.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        response: http.client.HTTPResponse = urllib.request.urlopen(request, timeout=120)
    except urllib.error.HTTPError as refusal:
        return refusal  # a response too: the stream turns it into HttpStatusError
    return response


def run_app(app: Any, port: int, **options: Any) -> None:
    """Print the URL, and serve an ASGI app there with uvicorn."""
    import uvicorn

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError):
        sys.exit(f"Port {port} is in use or not allowed. Choose another with --port.")
    with listener, suppress(KeyboardInterrupt):
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
        if options.get("workers", 1) > 1:
            uvicorn.run(app, fd=listener.fileno(), log_level="warning", **options)
        else:
            uvicorn.Server(uvicorn.Config(app, log_level="warning", **options)).run([listener])


def say(text: str, end: str = "\n") -> None:
    """Print at once. A server's text must not be able to send the terminal commands."""
    print(
        re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "", text),
        end=end,
        flush=True,
    )


class Printer:
    """Prints events as they come, with a label wherever the kind of content changes."""

    def __init__(self) -> None:
        self.label = ""

    def show(self, event: StreamItem) -> None:
        match event:
            case ReasoningDelta(text):
                self.write("reasoning", text)
            case ContentDelta(text):
                self.write("answer", text)
            case ToolCallStart(index, name=name):
                self.write(f"call {index}", f"{name} ")
            case ToolCallDelta(index, arguments):
                self.write(f"call {index}", arguments)
            case Done(finish_reason):
                self.write("done", f"{finish_reason}\n")
            case Error(kind, message):
                self.write("error", f"{kind}: {message}\n")

    def write(self, label: str, text: str) -> None:
        if label != self.label:
            say(("\n" if self.label else "") + f"  {label + ':':11}", end="")
            self.label = label
        say(text, end="")
