"""Whole conversations between the real npm clients and the manual's backend. Run by `make npm`."""

import itertools
import json
import subprocess
import threading
from contextlib import ExitStack

import pytest
import requests
from helpers import ROOT, decode_items, frames, recordings
from server import PATIENCE
from strict import CHECKERS
from test_recipes import RECIPES, serving
from wire import WRITERS, Script

from sse_core.llm import History, UiRequest

CLIENTS = {"ai6": "vercel", "ai7": "vercel", "ag-ui": "ag-ui"}
SIGNING = ["anthropic", "openai-responses", "gemini"]
TOOLS = {"Weather?": "get_weather", "Mail!": "send_email", "Where?": "locate"}


@pytest.fixture(scope="module")
def step():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", ROOT / "build/npm/converse.mjs"], **pipes) as node:

        def step(*words):
            print(json.dumps(words), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield step


class Model:
    """Calls the tool that the last message asks for, always under one id. It can be held up."""

    def __init__(self, format):
        self.format, self.requests, self.go = format, [], threading.Event()
        self.go.set()

    def __call__(self, exchange):
        self.requests.append(messages := json.loads(exchange.body)["messages"])
        calls = [
            ("c", name, ['{"a":', "1}"]) for ask, name in TOOLS.items() if ask in str(messages[-1])
        ]
        script = Script(["Hm"], [f"Reply {len(self.requests)}", "."], calls)
        payloads = list(WRITERS[self.format](script))
        cut = next(n for n, payload in enumerate(payloads) if "Reply" in str(payload)) + 1
        exchange.start()
        exchange.send(frames(*payloads[:cut]))
        self.go.wait(PATIENCE)
        exchange.send(frames(*payloads[cut:]))
        exchange.end()


@pytest.fixture
def backend(server, tmp_path):
    with ExitStack() as stack:

        def start(protocol, model):
            code = RECIPES["chat_app.py"].replace("http://127.0.0.1:8000/v1", server(model))
            code = code.replace('PROTOCOL = "vercel"', f"PROTOCOL = {protocol!r}")
            (tmp_path / "chat_app.py").write_text(code.replace("openai-chat", model.format))
            return f"http://127.0.0.1:{stack.enter_context(serving('chat_app', tmp_path))}/api/chat"

        yield start


@pytest.mark.parametrize("reloads", [False, True])
@pytest.mark.parametrize(("page", "format"), list(itertools.product(CLIENTS, SIGNING)))
def test_a_whole_conversation(step, backend, page, format, reloads):
    url = backend(CLIENTS[page], model := Model(format))
    step("open", page, url, "chat")

    def check(seen):
        assert (seen.get("error"), seen["messages"]) == (None, requests.get(f"{url}/chat").json())
        if reloads:
            step("open", page, url, "chat")
            assert step("resume")["messages"] == seen["messages"]

    script = [("send", "Weather?"), ("send", "Where?"), ("answer", "Oslo"), ("send", "Mail!")]
    script += [("approve", True), ("send", "Mail!"), ("approve", False), ("send", "Hi")]
    for words in [*script, ("edit", "Hello"), ("regenerate",)]:
        check(step(*words))
    model.go.clear()
    step("begin", "send", "Slowly")
    step("shows", f"Reply {len(script) + 4}")
    assert requests.post(f"{url}/chat/stop").ok
    check(step("finish"))
    model.go.set()
    check(step("send", "Thanks"))
    for messages in model.requests:
        text, names = CHECKERS[format](messages)
    last = json.dumps(messages)
    assert names == ["get_weather", "locate", "send_email", "send_email"] and "Reply 12" in text
    assert [last.count(word) for word in ("Oslo", "Sent.", "denied", "Hello", '"Hi"')] == [
        1,
        1,
        1,
        1,
        0,
    ]
    assert last.count("c2ln") >= 9


@pytest.mark.parametrize("page", ["ai6", "ai7"])
def test_a_reload_in_a_continued_message_keeps_its_parts_and_runs_no_tool(step, backend, page):
    url = backend("vercel", model := Model("anthropic"))
    step("open", page, url, "chat")
    runs = step("send", "Where?")["toolRuns"]
    model.go.clear()
    step("begin", "answer", "Oslo")
    step("shows", "Reply 2")
    step("open", page, url, "chat")
    step("begin", "resume")
    step("shows", "Reply 2")
    model.go.set()
    seen = step("finish")
    assert (seen["messages"], seen["toolRuns"]) == (requests.get(f"{url}/chat").json(), runs)


@pytest.mark.parametrize("page", ["ai7", "ag-ui"])
@pytest.mark.parametrize("path", recordings() + recordings(folder="formats"))
def test_to_ui_is_what_the_client_built_from_a_recording(step, server, page, path):
    def answer(exchange):
        if not exchange.body:
            return exchange.respond(b"[]")
        chats.append(chat := UiRequest(CLIENTS[page], json.loads(exchange.body), History()))
        encoder, data = chat.encoder(usage=True, sources=True), {"type": "data-a", "data": 1}
        items = decode_items(path.read_bytes())
        items.insert(len(items) // 2, data) if page != "ag-ui" else None
        return exchange.respond(b"".join([*map(encoder.encode, items), encoder.close()]))

    chats = []
    step("open", page, server(answer), "chat")
    assert step("send", "Hi")["messages"] == chats[0].history.to_ui(CLIENTS[page])
