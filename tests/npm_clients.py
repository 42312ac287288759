"""The npm clients read what we write, from a loopback server. Run by `make npm`."""

import json
import subprocess

import pytest
from helpers import ROOT, decode_items, recordings
from test_encoder import START, encode
from test_ui import RUNS, write

from sse_core.llm import ContentDelta, Done, Error, LlmEncoder, Reply, ToolCallDelta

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
# Vercel shows a compaction as text, and refuses Xiaomi's form of a citation.
AS_THE_ORIGINAL = [
    ("anthropic-compaction-1", "vercel_anthropic"),
    ("xiaomi-citations-1", "vercel_chat"),
]
PAGES = {"use_chat": "vercel", "ag_ui": "ag-ui"}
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


@pytest.mark.parametrize("sdk", CLIENTS)
@pytest.mark.parametrize("path", RECORDINGS)
def test_a_client_reads_the_reply_that_we_read(read, sdk, path):
    items = decode_items(path.read_bytes())
    body = encode(CLIENTS[sdk], items)
    ours, written = (Reply.from_events(found) for found in (items, decode_items(body)))
    seen = read(sdk, body, tools=[call.name for call in ours.tool_calls])
    if (path.stem, sdk) in AS_THE_ORIGINAL:
        original = read(sdk, path.read_bytes())
        assert original["error"] if seen["error"] else original["text"] == seen["text"]
        return
    assert bool(seen["error"]) == bool(written.error), seen["error"]
    if written.error or any(call.custom for call in ours.tool_calls):
        return
    whole = [(call.name, call.json()) for call in ours.tool_calls if call.complete]
    assert [(name, json.loads(text)) for name, text in seen["calls"][: len(whole)]] == whole
    assert seen["text"] == ours.text + ours.refusal


@pytest.mark.parametrize("sdk", CLIENTS)
@pytest.mark.parametrize("ending", [Error("truncated", "cut"), Done("tool_calls")])
def test_a_client_fails_at_a_cut_call(read, sdk, ending):
    items = [ContentDelta("a"), START, ToolCallDelta(0, '{"a": "b'), ending]
    seen = read(sdk, encode(CLIENTS[sdk], items), tools=["f"])
    assert seen["error"] and not seen["calls"]


@pytest.mark.parametrize("sdk", CLIENTS)
def test_a_client_passes_over_keep_alives(read, sdk):
    encoder = LlmEncoder(CLIENTS[sdk])
    items = (ContentDelta("a"), ContentDelta("b"), Done("stop"))
    seen = read(sdk, b"".join(encoder.keep_alive * 3 + encoder.encode(item) for item in items))
    assert (seen["text"], seen["error"]) == ("ab", None)


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize("path", RECORDINGS)
def test_a_page_shows_the_reply_that_we_read(read, page, path):
    items = decode_items(path.read_bytes())
    ours, seen = Reply.from_events(items), read(page, write(PAGES[page], items))
    has_failed = bool(ours.error or ours.skipped_payloads)
    is_blank = not (ours.text or ours.tool_calls) and "other" in {part.kind for part in ours.parts}
    is_blank &= not any(part.get("type") == "file" for part in seen["turn"])
    assert (seen["text"], seen["reasoning"]) == (ours.text + ours.refusal, ours.reasoning)
    assert seen["is_whole"] and bool(seen["error"]) == (has_failed or is_blank), seen["error"]
    whole = [call for call in ours.tool_calls if call.complete and not has_failed]
    for (name, text), call in zip(seen["calls"], whole, strict=True):
        assert name == call.name
        assert text == call.arguments if call.custom else json.loads(text) == call.json()


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize("run", RUNS)
def test_a_page_shows_a_run(read, page, run):
    items, expected = RUNS[run]
    seen = read(page, write(PAGES[page], items, between=b": keep-alive\n\n"))
    assert seen["is_whole"] and [name for name, _ in seen["calls"]] == expected.get("offered", [])
    assert (seen["text"], seen["error"]) == (expected.get("text", ""), expected.get("error"))
    results = (result for result in seen["results"] if not result.startswith("The "))  # ours
    assert sorted(results) == sorted(expected.get("results", []))
