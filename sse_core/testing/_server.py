"""A provider on loopback, which answers each request with the next script."""

import json
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from email.message import Message
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from .._typing import Self
from ..llm._model.items import retry_headers
from ..llm._model.json import as_object, load_object
from ._script import CUT, Script, Step

_DIALECTS = {
    "/chat/completions": "openai-chat",
    "/messages": "anthropic",
    "/responses": "openai-responses",
    "generatecontent": "gemini",
}


class Request(NamedTuple):
    path: str
    headers: Message
    json: Any


class FakeServer:
    """Serves one script, a list of `fake_reply`'s steps, for each request. Use it in `with`.

    The path tells the format. A number is a pause in seconds, `CUT` breaks the connection, and an
    `Error` that comes first is a bad status. A request that is not streamed gets a whole reply. One
    past the last script gets a 400, and fails the `with` block.
    """

    url: str
    """Such as http://127.0.0.1:41234."""
    requests: list[Request]
    """Those so far, each with `path`, `headers` and `json`."""

    def __init__(self, *scripts: Sequence[Step | float]) -> None:
        for script in scripts:
            if not isinstance(script, list | tuple):
                raise TypeError(f"a script is a list of steps, not a {type(script).__name__}")
            Script(script, "openai-chat", sends_text=True)  # which names a wrong step now
        self.requests, self._scripts, self._problems = [], list(scripts), list[str]()
        self._lock, self._closing = threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self._answer))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *exc_info: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self._problems and not kind:
            raise AssertionError(f"the FakeServer could not answer: {self._problems[0]}")

    def _answer(self, request: Request, handler: "_Handler") -> None:
        path = request.path.partition("?")[0].lower().rstrip("/")
        is_streamed = "streamgenerate" in path or bool(as_object(request.json).get("stream"))
        try:
            script = self._next_script(request, path, is_streamed)
            if is_streamed and not script.refusal:
                handler.respond(200, "text/event-stream", {}, self._paced(list(script.stream())))
                return
            body = script.whole()
        except (ValueError, TypeError) as problem:
            self._problems.append(str(problem))
            body = json.dumps({"error": {"message": str(problem)}}).encode()
            handler.respond(400, "application/json", {}, [body])
            return
        pieces = list(self._paced(it for it in script.steps if isinstance(it, int | float)))
        if CUT in script.steps and not script.refusal:
            handler.respond(200, "application/json", {}, [b"{", CUT])
        else:
            error = script.encoder.error
            headers = retry_headers(error) if error else {}
            handler.respond(
                error.status if error else 200, "application/json", headers, [*pieces, body]
            )

    def _next_script(self, request: Request, path: str, is_streamed: bool) -> Script:
        dialect = next((_DIALECTS[end] for end in _DIALECTS if path.endswith(end)), None)
        with self._lock:
            self.requests.append(request)
            if not dialect:
                raise ValueError(f"no format has the path {request.path}")
            if not self._scripts:
                raise ValueError(f"there is no script for request {len(self.requests)}")
            sends_text = dialect != "gemini" and (is_streamed or dialect != "anthropic")
            return Script(self._scripts.pop(0), dialect, sends_text)

    def _paced(self, pieces: Iterable[object]) -> Iterable[object]:
        for piece in pieces:
            if not isinstance(piece, int | float):
                yield piece
            elif self._closing.wait(piece):
                yield CUT


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def __init__(self, answer: Any, *arguments: Any) -> None:
        self._answer = answer
        with suppress(ConnectionError):  # a client may leave at any time
            super().__init__(*arguments)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode(errors="replace")
        self._answer(Request(self.path, self.headers, load_object(body)), self)

    def respond(
        self, status: int, kind: str, headers: dict[str, str], pieces: Iterable[object]
    ) -> None:
        self.send_response(status)
        fixed = {"content-type": kind, "transfer-encoding": "chunked", "connection": "close"}
        for name, value in (fixed | headers).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in pieces:
            if not isinstance(piece, bytes):
                return
            self.wfile.write(piece and b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass
