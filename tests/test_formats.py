"""The framings that are not SSE, whole replies, and a format of the user's own."""

import json
import struct
import subprocess
import sys
import zlib

import pytest
from helpers import DONE, chunk, decode, decode_items, frames, recordings, reply_to, without_borders
from wire import (
    SAMPLE,
    WRITERS,
    Script,
    as_converse,
    as_lines,
    aws_frame,
    converse_block,
    payloads_for,
)

from sse_core import MessageTooLargeError
from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    LlmDecoder,
    Reply,
    StreamStart,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    Usage,
)
from sse_core.transports import sse_event_stream

SHORT = as_converse(payloads_for("bedrock-converse", Script([], ["a"], [])))
START = aws_frame(b"{}", event_type="messageStart")


def test_no_flipped_bit_passes():
    for bit in range(len(SHORT) * 8):
        damaged = bytearray(SHORT)
        damaged[bit // 8] ^= 1 << bit % 8
        assert decode(bytes(damaged))[-1].kind == "malformed"


def test_aws_failures():
    exception = aws_frame(b'{"message":"no"}', message_type="exception", exception_type="busy")
    error = aws_frame(b"", message_type="error", error_code="busy", error_message="no")
    for failure in (exception, error):
        assert decode(START + failure)[-1] == decode(failure)[-1] == Error("provider", "no", "busy")


@pytest.mark.parametrize("before", [b"", START])
def test_a_huge_frame_is_refused_at_once(before):
    lengths = struct.pack(">II", 2**32 - 1, 0)
    decoder = LlmDecoder()
    decoder.feed(before + lengths + struct.pack(">I", zlib.crc32(lengths)))
    with pytest.raises(MessageTooLargeError):
        list(decoder)


def test_headers_of_every_type_are_passed_over_as_botocore_does():
    sizes = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 6: 2, 8: 8, 9: 16}
    headers = b"".join(b"\x01%c%c%s" % (97 + kind, kind, bytes(n)) for kind, n in sizes.items())
    frame = aws_frame(b'{"delta":{"text":"a"}}', headers, event_type="contentBlockDelta")
    assert ContentDelta("a") in decode(frame)
    buffer = pytest.importorskip("botocore.eventstream").EventStreamBuffer()
    buffer.add_data(frame)
    assert next(buffer).headers[":event-type"] == "contentBlockDelta"


@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize("keep", [1, 12, -2])
def test_a_damaged_line_costs_only_itself(place, keep):
    lines = as_lines(payloads_for("ollama")).splitlines()
    lines[place] = lines[place][:keep]
    reply = Reply.from_events(decode(b"\n".join(lines)))
    if keep == 1:  # this looks like the start of a value of many lines, which never closes
        assert reply.error
    else:
        assert (reply.skipped_payloads, len(reply.tool_calls)) == (1, 2)


@pytest.mark.parametrize("junk", [b'{"status": "ok"}\n', b"{oops\n", b"[INFO] hello\n", b"\r\r"])
def test_sse_after_a_line_of_junk_is_read_promptly(junk):
    decoder = LlmDecoder(strict=True)
    decoder.feed(junk + frames(chunk(content="a")))
    assert list(decoder) == [StreamStart("c1", "m"), ContentDelta("a")]


def test_an_array_must_close_and_hold_objects():
    array = json.dumps(payloads_for("gemini")).encode()
    assert decode(array[:-1])[-1].kind == "truncated"
    assert decode(array[:-1] + b", oops\n]")[-1].kind == "malformed"


@pytest.mark.parametrize("path", recordings("whole", "formats"))
def test_a_whole_reply_has_a_turn_and_is_nothing_when_cut(path):
    body = path.read_bytes().strip()
    assert Reply.from_events(decode(body, keep_output=True)).done.output
    assert decode(body[:-1], allow_unfinished=True)[-1].kind == "truncated"
    if "converse" in path.stem or "anthropic" in path.stem:
        whole = json.loads(body)
        (turn,) = decode(body, keep_output=True)[-1].output
        assert turn["content"] == (whole.get("content") or whole["output"]["message"]["content"])


def test_a_whole_response_that_is_still_running_is_not_done():
    body = json.dumps({"object": "response", "status": "queued", "output": []}).encode()
    assert decode(body)[-1].kind == "truncated"


CALLS = [("a", {"x": "é"}), ("b", {})]
TEXT, THOUGHT = "café ☕ 🌊", "Hm, yes."
TURNS = {
    "bedrock-converse": {
        "role": "assistant",
        "content": [
            {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "c2ln"}}},
            {"text": TEXT},
            *({"toolUse": {"toolUseId": id, "name": "f", "input": args}} for id, args in CALLS),
        ],
    },
    "ollama": {
        "role": "assistant",
        "content": TEXT,
        "thinking": THOUGHT,
        "tool_calls": [{"id": id, "function": {"name": "f", "arguments": a}} for id, a in CALLS],
    },
    "cohere": {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": THOUGHT}, {"type": "text", "text": TEXT}],
        "tool_calls": [
            {"id": id, "type": "function", "function": {"name": "f", "arguments": "".join(pieces)}}
            for id, _, pieces in SAMPLE.calls
        ],
    },
    "gemini-interactions": [
        {"type": "thought", "signature": "c2ln", "summary": [{"type": "text", "text": THOUGHT}]},
        {"type": "model_output", "content": [{"type": "text", "text": TEXT}]},
        *({"type": "function_call", "id": id, "name": "f", "arguments": a} for id, a in CALLS),
    ],
}


@pytest.mark.parametrize("dialect", TURNS)
def test_the_turn(dialect):
    turn = TURNS[dialect] if isinstance(TURNS[dialect], list) else [TURNS[dialect]]
    assert reply_to(*payloads_for(dialect), keep_output=True).to_messages() == turn


def test_a_converse_tool_that_the_server_ran_is_no_call():
    tool = {"toolUseId": "s", "name": "search", "type": "server_tool_use"}
    payloads = [
        *converse_block(0, {"toolUse": tool}, {"toolUse": {"input": '{"q":1}'}}),
        *converse_block(
            1, {"toolResult": {"toolUseId": "s"}}, *[{"toolResult": [{"text": "a"}]}] * 2
        ),
    ]
    reply = reply_to(*payloads, "[DONE]", keep_output=True)
    blocks = [
        {"toolUse": tool | {"input": {"q": 1}}},
        {"toolResult": {"toolUseId": "s", "content": [{"text": "a"}] * 2}},
    ]
    assert [{extra.kind: extra.data} for extra in reply.extras] == blocks
    assert (reply.tool_calls, reply.to_messages()[0]["content"]) == ([], blocks)


@pytest.mark.parametrize(
    ("dialect", "failure"),
    [
        ("bedrock-converse", {"modelStreamErrorException": {"message": "no"}}),
        ("bedrock-converse", {"messageStop": {"stopReason": "malformed_tool_use"}}),
        ("ollama", {"error": "no"}),
        ("cohere", {"type": "message-end", "delta": {"finish_reason": "TIMEOUT"}}),
        ("gemini-interactions", {"event_type": "error", "error": {"message": "no"}}),
        ("gemini-interactions", {"event_type": "interaction.status_update", "status": "failed"}),
    ],
)
def test_a_failure_in_mid_stream(dialect, failure):
    reply = reply_to(*payloads_for(dialect)[:-2], failure)
    assert (reply.text, reply.error.kind) == (TEXT, "provider")


@pytest.mark.parametrize("dialect", WRITERS)
def test_parsed_payloads_read_as_their_bytes_do_and_are_not_changed(dialect):
    payloads, decoder = payloads_for(dialect), LlmDecoder(keep_output=True)
    for payload in payloads:
        decoder.feed_payload(payload)
    decoder.close()
    assert list(decoder) == decode(frames(*payloads), keep_output=True)
    assert payloads == payloads_for(dialect)
    with pytest.raises(TypeError, match="feed_message"):
        decoder.feed_payload("{}")


def own_format(payload, event):
    if "say" in payload:
        yield ContentDelta(payload["say"])
    if "tool" in payload:
        yield from (ToolCallStart(7, "a", payload["tool"]), ToolCallDelta(7, payload["args"]))
    if "end" in payload:
        yield Done(payload["end"], usage=Usage(1, 2))


@pytest.mark.parametrize("framing", [as_lines, lambda payloads: frames(*payloads)])
def test_a_function_gets_the_rules_of_any_dialect(framing):
    pieces = [{"tool": "f", "args": '{"x":'}, {"tool": "f", "args": "1}"}]
    payloads = [{"say": ""}, {"say": "a"}, *pieces, {"end": "end_turn"}, {"say": "b"}]
    assert without_borders(decode_items(framing(payloads), dialect=own_format)) == [
        StreamStart(),
        ContentDelta("a"),
        ToolCallStart(0, "a", "f"),
        *(ToolCallDelta(0, piece["args"]) for piece in pieces),
        ToolCallEnd(0, ToolCall("a", "f", '{"x":1}')),
        Done("tool_calls", usage=Usage(1, 2)),
    ]
    for ending, kind in (
        ([], "truncated"),
        ([{"error": "no"}], "provider"),
        ([{"end": "abort"}], "provider"),
    ):
        assert decode(framing(payloads[:2] + ending), dialect=own_format)[-1].kind == kind
    assert decode(b"<html>", dialect=own_format)[-1].kind == "malformed"


def test_what_a_function_raises_comes_as_itself_after_the_earlier_events():
    stream = sse_event_stream([frames({"say": "a"}, {"tool": "f"}) + DONE], dialect=own_format)
    for _ in range(2):
        with pytest.raises(KeyError, match="args"):
            stream.collect()
    assert stream.reply.text == "a"
    with pytest.raises(TypeError, match="must give events"):
        decode(frames({"a": 1}), dialect=lambda payload, event: ["text"])


def test_a_dialect_is_imported_when_it_is_needed():
    code = "import sys, sse_core.llm; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "_read.dialect" in loaded and "_dialects.ollama" not in loaded
