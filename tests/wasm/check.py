"""The vectors, the quirks and any recordings, under WebAssembly."""

import json
import sys
from pathlib import Path

from sse_core import SseMessage, SseParser
from sse_core.llm import Reply, sse_event_stream_from_buffer

assert sys.platform == "emscripten"
data = Path("/project/tests/data")

vectors = json.loads((data / "framing.json").read_bytes())
for case in vectors:
    parser = SseParser()
    parser.feed(bytes.fromhex(case["input_hex"]))
    assert list(parser) == [SseMessage(**message) for message in case["events"]], case["name"]

streams = [
    (case["name"], case["body"].encode(), case["expect"])
    for case in json.loads((data / "quirks.json").read_bytes())
] + [
    (path.name, path.read_bytes(), json.loads(path.with_suffix(".json").read_bytes())["expect"])
    for path in Path("/streams").glob("*/*/*")
    if path.suffix != ".json"
]
for name, body, expect in streams:
    reply = Reply.from_events(sse_event_stream_from_buffer(body))
    assert (reply.text, reply.reasoning) == (expect["text"], expect["reasoning"]), name
    calls = [call["name"] for call in expect["tool_calls"]]
    assert [call.name for call in reply.tool_calls] == calls, name
    assert (reply.error and reply.error.kind) == expect["error"], name

print(f"{len(vectors)} vectors and {len(streams)} streams pass on Python {sys.version.split()[0]}")
