"""The npm clients read what we write, from a loopback server. Run by `make npm`."""

import json
import subprocess

import pytest
from helpers import ROOT, decode_items, recordings
from test_encoder import START, encode

from sse_core.llm import ContentDelta, Done, Error, Reply, ToolCallDelta

CLIENTS = {
    "openai_chat": "openai-chat",
    "vercel_chat": "openai-chat",
    "vercel_compatible": "openai-chat",
    "openai_responses": "openai-responses",
    "vercel_responses": "openai-responses",
    "anthropic": "anthropic",
    "vercel_anthropic": "anthropic",
    "genai": "gemini",
    "vercel_google": "gemini",
}
RECORDINGS = recordings() + recordings(folder="formats")


@pytest.fixture(scope="module")
def node():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", ROOT / "build/npm/read.mjs"], **pipes) as process:
        yield process


@pytest.fixture
def read(node, server):
    def read(client, body, **request):
        request |= {"client": client, "url": server.responding(body)}
        print(json.dumps(request), file=node.stdin, flush=True)
        return json.loads(node.stdout.readline())

    return read


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("path", RECORDINGS)
def test_a_client_reads_the_reply_that_we_read(read, client, path):
    items = decode_items(path.read_bytes())
    body = encode(CLIENTS[client], items)
    ours, written = (Reply.from_events(found) for found in (items, decode_items(body)))
    seen = read(client, body, tools=[call.name for call in ours.tool_calls])
    assert bool(seen["error"]) == bool(written.error), seen["error"]
    if written.error or any(call.custom for call in ours.tool_calls):
        return
    whole = [(call.name, call.json()) for call in ours.tool_calls if call.complete]
    assert [(name, json.loads(text)) for name, text in seen["calls"][: len(whole)]] == whole
    assert seen["text"] == ours.text + ours.refusal


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("ending", [Error("truncated", "cut"), Done("tool_calls")])
def test_a_client_fails_at_a_cut_call(read, client, ending):
    items = [ContentDelta("a"), START, ToolCallDelta(0, '{"a": "b'), ending]
    seen = read(client, encode(CLIENTS[client], items), tools=["f"])
    assert seen["error"] and not seen["calls"]
