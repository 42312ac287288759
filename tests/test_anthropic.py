import json

import pytest
from helpers import decode, frames, reply_to
from wire import SAMPLE, anthropic, block, message, sample

from sse_core.llm import Extra, ToolCall

TOOL = {"type": "tool_use", "id": "a", "name": "f", "input": {}}


def fragment(text):
    return {"type": "input_json_delta", "partial_json": text}


def test_the_turn_keeps_order_signatures_and_server_tools():
    redacted = {"type": "redacted_thinking", "data": "eA=="}
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    result = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    citation = {"type": "web_search_result_location", "encrypted_index": "eQ=="}
    events = [
        *block(0, redacted),
        *block(
            1, {"type": "thinking", "thinking": ""}, {"type": "signature_delta", "signature": "s"}
        ),
        *block(2, search, fragment('{"q":'), fragment("1}")),
        *block(3, result),
        *block(4, {"type": "text", "text": ""}),
        *block(
            5,
            {"type": "text", "text": "a"},
            {"type": "citations_delta", "citation": citation},
            {"type": "text_delta", "text": "b"},
        ),
        *block(6, {"type": "compaction", "content": None}, {"type": "x_delta", "content": "c"}),
    ]
    reply = reply_to(*message(*events), keep_output=True)
    searched, compaction = search | {"input": {"q": 1}}, {"type": "compaction", "content": "c"}
    assert (reply.text, reply.tool_calls, reply.finish_reason) == ("ab", [], "stop")
    assert reply.extras == [
        Extra("redacted_thinking", redacted),
        Extra("signature", "s"),
        Extra("server_tool_use", searched),
        Extra("web_search_tool_result", result),
        Extra("citation", citation),
        Extra("compaction", compaction),
    ]
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    text = {"type": "text", "text": "ab", "citations": [citation]}
    content = [redacted, thinking, searched, result, text, compaction]
    assert reply.to_messages() == [{"role": "assistant", "content": content}]


def test_input_that_comes_whole():
    whole = TOOL | {"input": {"x": 1}}
    for payloads in (message(*block(0, whole)), message(content=[whole])):
        assert reply_to(*payloads).tool_calls == [ToolCall("a", "f", '{"x":1}')]


def test_cut_off_input_is_never_completed():
    reply = reply_to(
        *message(*block(0, TOOL, fragment('{"x": "y')), reason="max_tokens"), keep_output=True
    )
    assert (reply.tool_calls, reply.finish_reason) == (
        [ToolCall("a", "f", '{"x": "y', False)],
        "length",
    )
    assert reply.to_messages()[0]["content"] == [TOOL]


def test_a_block_marked_incomplete_is_reported_and_left_out_of_the_turn():
    reply = reply_to(*message(*block(0, TOOL, fragment("{"), incomplete=True)), keep_output=True)
    assert reply.extras[-1] == Extra("incomplete_block", {"type": "tool_use", "id": "a"})
    assert reply.tool_calls == []
    assert reply.to_messages() == []


def test_a_cut_inside_a_server_tool_hands_over_what_came():
    *events, _ = block(0, TOOL | {"type": "mcp_tool_use"}, fragment('{"x'))
    reply = reply_to(*events)
    assert (reply.extras[0].data["partial_json"], reply.error.kind) == ('{"x', "truncated")


def test_the_type_may_be_only_in_the_event_line():
    lines = [f"event: {p.pop('type')}\ndata: {json.dumps(p)}\n\n" for p in anthropic(SAMPLE)]
    assert decode("".join(lines).encode()) == decode(sample("anthropic"))


@pytest.mark.parametrize(
    ("word", "reason"), [("refusal", "content_filter"), ("pause_turn", "pause_turn")]
)
def test_finish_reasons_and_cached_tokens(word, reason):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 10, "cache_creation_input_tokens": 100}
    done = decode(frames(*message(reason=word, usage=usage)))[-1]
    assert (done.finish_reason, done.raw_finish_reason) == (reason, word)
    assert (done.usage.input_tokens, done.usage.cached_tokens) == (111, 10)
