import json

import pytest
from helpers import call, chunk, decode, frames, reply_to

from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    Extra,
    LlmDecoder,
    Reply,
    StreamStart,
    ToolCall,
    ToolCallDelta,
    ToolCallStart,
    Usage,
    parse_chat_chunk,
)


def test_the_reply_starts_once_with_the_first_role_or_content():
    filtered = {"id": "", "model": "", "choices": []}
    events = decode(frames(filtered, chunk(content="a"), chunk(role="assistant"), "[DONE]"))
    assert events == [StreamStart("c1", "m"), ContentDelta("a"), Done()]


@pytest.mark.parametrize(
    "surprise",
    [
        {"id": 7, "model": ["m"], "usage": "none", "x_groq": 1},
        {"usage": {"prompt_tokens": "many", "prompt_tokens_details": []}},
        {"choices": [None, {"index": "0", "finish_reason": {}, "delta": {"content": "Hi"}}]},
        {"choices": {"delta": {"content": "Hi", "tool_calls": [3, {"function": "x"}], "role": 1}}},
        {"choices": [{"delta": {"content": "Hi"}, "logprobs": {"content": [float("-inf")]}}]},
    ],
)
def test_a_surprising_field_never_costs_the_text(surprise):
    odd = chunk(content="Hi") | surprise
    assert reply_to(odd, odd, "[DONE]", strict=True).text == "HiHi"


@pytest.mark.parametrize(
    ("choices", "text"),
    [
        ([{"delta": {"content": 0}}, {"delta": {"content": 42}}], "042"),
        ([{"text": "a"}, {"text": "b"}], "ab"),
        ([{"message": {"content": "a"}}], "a"),
        ([{"delta": {"content": "a"}, "text": "a"}, {"message": {"content": "a"}}], "a"),
    ],
)
def test_other_places_for_text(choices, text):
    assert reply_to(*({"choices": [choice]} for choice in choices), "[DONE]").text == text


def test_reasoning_counts_once_wherever_it_is():
    for field in ("reasoning_content", "reasoning", "reasoning_text", "thinking"):
        assert reply_to(*[chunk(**{field: "a"})] * 3, "[DONE]").reasoning == "aaa"
    details = [{"type": "reasoning.text", "text": "a"}]
    assert reply_to(chunk(reasoning_details=details), "[DONE]").reasoning == "a"
    mirrored = chunk(reasoning="a", reasoning_details=details)
    assert reply_to(mirrored, chunk(reasoning_details=details), "[DONE]").reasoning == "a"
    summary = [{"type": "reasoning", "summary": [{"type": "summary_text", "text": "a"}]}]
    assert reply_to(chunk(content=summary), "[DONE]").reasoning == "a"


def test_several_choices():
    second_calls = call(5, "a", "f", "{}")
    second_calls["choices"][0]["index"] = 1
    events = decode(frames(chunk(content="a"), second_calls, chunk("stop", 1), chunk("length")))
    assert events[2] == ToolCallStart(0, "a", "f", choice=1)
    first, second = Reply.from_events(events), Reply.from_events(events, choice=1)
    assert (first.text, first.tool_calls, first.finish_reason) == ("a", [], "length")
    assert (second.text, len(second.tool_calls), second.finish_reason) == ("", 1, "tool_calls")


def test_the_finish_reason_error_is_no_success():
    assert reply_to(chunk("error", content="a"), "[DONE]").error.kind == "provider"
    assert reply_to(chunk("error"), {"error": "why"}).error.message == "why"


def test_usage_takes_the_latest_of_each_field():
    first = {
        "prompt_tokens": 9,
        "completion_tokens": 1,
        "prompt_tokens_details": {"cached_tokens": 4},
    }
    last = {"prompt_tokens": None, "completion_tokens": 5, "prompt_tokens_details": {}}
    reply = reply_to(chunk() | {"usage": first}, {"x_groq": {"usage": last}}, "[DONE]")
    assert reply.usage == Usage(9, 5, 4, None, first | {"completion_tokens": 5})
    assert reply_to(chunk() | {"usage": {}}, "[DONE]").usage is None


@pytest.mark.parametrize(("total", "outputs"), [(15, 5), (18, 8), (None, 5)])
def test_the_total_shows_whether_reasoning_was_counted_apart(total, outputs):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": total}
    usage["completion_tokens_details"] = {"reasoning_tokens": 3}
    assert reply_to({"usage": usage}, "[DONE]").usage.output_tokens == outputs


@pytest.mark.parametrize(
    ("fragments", "expected"),
    [
        pytest.param(
            [call(0, "a", "f"), call(1, "b", "g", "{}"), call(0, arguments="[]")],
            [("a", "f", "[]"), ("b", "g", "{}")],
            id="numbered in the wire's order",
        ),
        pytest.param(
            [call(0, "a", "f_"), call(1, "b", "g_"), call(0, name="x"), call(1, name="y")],
            [("a", "f_x", ""), ("b", "g_y", "")],
            id="interleaved names",
        ),
        pytest.param(
            [call(0, "0", "f", "{}"), call(1, "0", "f", "["), call(1, "0", "f", "]")],
            [("0", "f", "{}"), ("0", "f", "[]")],
            id="one id for all",
        ),
        pytest.param(
            [call(None, "a", "f", "["), call(None, "b", "g", "{}"), call(None, "a", None, "]")],
            [("a", "f", "[]"), ("b", "g", "{}")],
            id="interleaved by id",
        ),
        pytest.param(
            [call(0, "", "f", '{"a":1}'), call(0, "", "f", '{"a":2}'), call(0, "", "g")],
            [(None, "f", '{"a":1}'), (None, "f", '{"a":2}'), (None, "g", "")],
            id="whole calls with no id at one index",
        ),
        pytest.param(
            [call(0, None, "f", '{"a":{}'), call(0, None, "f", "}"), call(0, None, "f", "")],
            [(None, "f", '{"a":{}}')],
            id="a restated name with no id",
        ),
        pytest.param(
            [call(0, name="f"), call(0, "a", "f", "{}")], [("a", "f", "{}")], id="a late id"
        ),
        pytest.param(
            [chunk(function_call={"name": "f"}), chunk(function_call={"arguments": "{}"})],
            [(None, "f", "{}")],
            id="function_call",
        ),
        pytest.param(
            [chunk(tool_calls=[{"id": "a", "custom": {"name": "sql", "input": "SELECT"}}])],
            [("a", "sql", "SELECT", True, None, True)],
            id="a custom tool",
        ),
        pytest.param(
            [call(0, "a", "f", '"\ud83c'), call(0, arguments='\udf0a"')],
            [("a", "f", '"🌊"')],
            id="a split character",
        ),
    ],
)
def test_tool_calls(fragments, expected):
    reply = reply_to(*fragments, chunk("stop"))
    assert reply.tool_calls == [ToolCall(*fields) for fields in expected]
    assert reply.finish_reason == "tool_calls"


def test_a_call_starts_with_its_arguments_or_at_its_end():
    decoder = LlmDecoder()
    decoder.feed(frames(chunk(role="assistant"), call(0, "a", "f", "")))
    assert list(decoder) == [StreamStart("c1", "m")]
    decoder.feed(frames(chunk("tool_calls")))
    assert list(decoder) == [ToolCallStart(0, "a", "f")]


def test_a_cut_loses_no_part_of_a_call():
    reply = reply_to(call(0, "a", "f"), call(1, "b", None, "{"))
    assert reply.tool_calls == [ToolCall("a", "f", complete=False)]
    assert reply.extras == [Extra("unnamed_tool_call", {"id": "b", "arguments": "{"})]


@pytest.mark.parametrize(
    ("payload", "events"),
    [
        (chunk(role="assistant", content="a"), [StreamStart("c1", "m"), ContentDelta("a")]),
        (chunk(content="a\ud83c"), [ContentDelta("a\ufffd")]),
        (chunk("stop", content="a"), [ContentDelta("a"), Done("stop", "stop")]),
        (chunk("length"), [Done("length", "length")]),
        (call(3, "a", "f", ""), [ToolCallStart(3, "a", "f")]),
        (call(3, arguments="{"), [ToolCallDelta(3, "{")]),
        ({"error": {"message": "no", "code": 1}}, [Error("provider", "no", 1)]),
        ("[DONE]", [Done()]),
        *((nothing, []) for nothing in ("", "null", "[]", "{", "{}", '{"choices": 1}')),
    ],
)
def test_a_chunk_on_its_own(payload, events):
    data = payload if isinstance(payload, str) else json.dumps(payload)
    assert parse_chat_chunk(data) == parse_chat_chunk(data.encode()) == events
