"""When a call ends, whether it is complete, and what goes back."""

import json

import pytest
from helpers import DONE, call, chunk, decode, decode_items, frames, reply_to, without_borders
from wire import SAMPLE, WRITERS, Script, block, event, message, parts, sample

from sse_core.llm import (
    Done,
    Extra,
    LlmDecoder,
    Reply,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    event_to_json,
)

TOOL = {"type": "tool_use", "id": "a", "name": "f", "input": {}}


def summary(reply):
    return [(tool_call.arguments, tool_call.complete) for tool_call in reply.tool_calls]


def corrections(reply):
    return [extra.data["reason"] for extra in reply.extras if extra.kind == "tool_call_correction"]


@pytest.mark.parametrize("dialect", WRITERS)
def test_a_call_ends_before_the_next_one_starts(dialect):
    decoder = LlmDecoder()
    decoder.feed(sample(dialect))
    decoder.close()
    kinds = [type(item).__name__ for item in decoder.items() if "Tool" in type(item).__name__]
    assert kinds[kinds.index("ToolCallEnd") + 1] == "ToolCallStart"
    assert list(decoder) == []


def test_a_chat_call_ends_with_the_payload_that_closes_it():
    decoder = LlmDecoder()
    for piece in ('{"a": "}', "\\", '"}", "b": {}'):
        decoder.feed(frames(call(0, "a", "f", piece)))
        assert type(list(decoder.items())[-1]) is ToolCallDelta
    decoder.feed(frames(call(0, arguments="}\n")))
    end = without_borders(decoder.items())[-1]
    assert end == ToolCallEnd(0, ToolCall("a", "f", '{"a": "}\\"}", "b": {}}\n'))
    with pytest.raises(TypeError, match="not stored"):
        event_to_json(end)


@pytest.mark.parametrize(
    ("pieces", "ending", "expected"),
    [
        (["{}"], "stop", ("{}", True)),
        (["{}"], "length", ("{}", False)),
        (["{}", " ", "{}", '{"a":1}'], "length", ('{"a":1}', True)),
        (['{}{"a":1}'], "stop", ('{"a":1}', True)),
        (["{", "}"], "length", ("{}", True)),
        ([], "stop", ("", True)),
        ([], "content_filter", ("", False)),
        (["12"], "length", ("12", False)),
        (['{"a":1}', "\n", '{"a"', ": 1}"], "stop", ('{"a":1}', True)),
        (['{"a":1}{"a":1}'], "stop", ('{"a":1}', True)),
        (['{"a":1}{"a":2}'], "stop", ('{"a":1}{"a":2}', False)),
        (['{"a":1}', "}"], "stop", ('{"a":1}}', False)),
        (['{"a":1}', '{"a":'], "stop", ('{"a":1}{"a":', False)),
        (['{"a":}'], "stop", ('{"a":}', False)),
        (['{"a":"\ud83c'], "stop", ('{"a":"\ufffd', False)),
    ],
)
def test_chat_arguments(pieces, ending, expected):
    fragments = [call(0, arguments=piece) for piece in pieces]
    reply = reply_to(call(0, "a", "f"), *fragments, chunk(ending), keep_output=True)
    assert summary(reply) == [expected]
    sent_back = reply.to_messages()[0]["tool_calls"][0]["function"]["arguments"]
    assert sent_back == ((expected[0] or "{}") if expected[1] else "{}")
    if not expected[1]:
        with pytest.raises(ValueError, match="'f'"):
            reply.tool_calls[0].json()


@pytest.mark.parametrize("index", [None, 7])
def test_a_fragment_that_fits_two_calls_spoils_both(index):
    opened = [call(0, "a", "f", '{"x":"1'), call(1, "b", "f", '{"x":"2')]
    closed = [call(0, arguments='"}'), call(1, arguments='"}')]
    reply = reply_to(*opened, call(index, arguments="3"), *closed, "[DONE]")
    assert [tool_call.complete for tool_call in reply.tool_calls] == [False, False]


def test_damage_spoils_only_the_calls_that_are_open():
    whole, begun = call(0, "a", "f", '{"x":1}'), call(1, "b", "f", '{"x":1')
    later = [call(1, arguments="}"), call(2, "c", "f", '{"x":3}')]
    reply = reply_to(whole, begun, '{"choices":[', *later, "[DONE]")
    assert [tool_call.complete for tool_call in reply.tool_calls] == [True, False, True]
    assert (reply.skipped_payloads, corrections(reply)) == (1, ["damaged"])


@pytest.mark.parametrize("dialect", WRITERS)
def test_a_repeated_call_leaves_the_reply_and_the_turn(dialect):
    calls = [("a", "tide", ['{"x":1}']), ("a", "tide", ['{"x": 1}'])]
    body = frames(*WRITERS[dialect](Script([], [], calls)))
    items = decode_items(body, keep_output=True)
    reply = Reply.from_events(items)
    assert [item.call.complete for item in items if type(item) is ToolCallEnd] == [True, False]
    assert len(reply.tool_calls) == json.dumps(reply.to_messages()).count("tide") == 1


@pytest.mark.parametrize("dialect", WRITERS)
def test_changing_an_extra_does_not_change_the_turn(dialect):
    def empty(value):
        if isinstance(value, dict | list):
            for inner in list(value.values() if isinstance(value, dict) else value):
                empty(inner)
            value.clear()

    data = {"type": "x", "inner": {"a": ["b"]}}
    payloads = {
        "openai-chat": [chunk(content=[data], images=[data], extra_content=data)],
        "anthropic": [
            *block(0, data),
            *block(1, {"type": "text", "text": "a", "citations": [data]}),
        ],
        "openai-responses": [event("output_item.done", item=data)],
        "gemini": [parts({"inlineData": data})],
    }.get(dialect, [])
    body = frames(*payloads) or sample(dialect)
    decoder = LlmDecoder(keep_output=True)
    decoder.feed(body)
    events = list(decoder)
    for extra in events:
        empty(getattr(extra, "data", None))
    decoder.feed(DONE)
    turn = [*events, *decoder][-1].output
    assert turn and turn == decode(body + DONE, keep_output=True)[-1].output


@pytest.mark.parametrize("dialect", WRITERS)
def test_the_turn_holds_no_number_that_json_lacks(dialect):
    script = Script([], [], [("a", "f", ['{"x": 1e999, "y": NaN}'])])
    turn = reply_to(*WRITERS[dialect](script), keep_output=True).to_messages()
    assert '"f"' in json.dumps(turn, allow_nan=False)


def test_a_providers_field_cannot_pose_as_a_correction():
    forged = chunk(tool_call_correction={"index": 0, "reason": "withdrawn"})
    assert summary(reply_to(call(0, "a", "f", '{"x":1}'), forged, "[DONE]")) == [('{"x":1}', True)]


def test_responses_final_arguments_count_even_after_the_end():
    payloads = list(WRITERS["openai-responses"](SAMPLE))
    final = payloads[-1]["response"]["output"]
    final[2] = final[2] | {"arguments": '{"x":2}'}
    reply = reply_to(*payloads, keep_output=True)
    assert (reply.tool_calls[0].json(), corrections(reply)) == ({"x": 2}, ["replaced"])
    assert reply.to_messages()[2]["arguments"] == '{"x":2}'


@pytest.mark.parametrize(("status", "complete"), [("completed", True), ("incomplete", False)])
def test_a_custom_call_is_complete_where_its_format_says_so(status, complete):
    item = {
        "type": "custom_tool_call",
        "call_id": "a",
        "name": "sql",
        "input": "x",
        "status": status,
    }
    reply = reply_to(event("output_item.done", item=item))
    assert (reply.error.kind, summary(reply)) == ("truncated", [("x", complete)])


def test_a_placeholder_in_an_added_item_is_no_call():
    item = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
    assert summary(reply_to(event("output_item.added", item=item))) == [("", False)]


def test_a_fallback_voids_calls_without_results_and_names_the_model():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    result = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    fallback = {"type": "fallback", "to": {"model": "second"}}
    blocks = [search, result, search | {"id": "t"}, TOOL, fallback, TOOL | {"toolset_name": "set"}]
    reply = reply_to(*message(content=blocks), keep_output=True)
    assert reply.to_messages()[0]["content"] == [search, result, *blocks[-2:]]
    assert (reply.tool_calls, reply.model) == ([ToolCall("a", "f", namespace="set")], "second")


def test_late_input_of_a_server_tool_goes_to_no_call():
    late = {"type": "input_json_delta", "partial_json": '{"q":1}'}
    start, delta, stop = block(1, TOOL | {"type": "server_tool_use", "id": "s"}, late)
    reply = reply_to(*message(*block(0, TOOL), start, stop, delta))
    assert summary(reply) == [("", True)]
    assert reply.extras[-1] == Extra("input_json_delta", {"index": 1, "partial_json": '{"q":1}'})


ITEM = {"type": "function_call", "id": "i", "call_id": "a", "name": "f"}
ADDED = event("output_item.added", output_index=0, item=ITEM)


def piece(text):
    return event("function_call_arguments.delta", output_index=0, delta=text)


def final(text):
    return event("completed", response={"output": [ITEM | {"arguments": text}]})


def test_an_incomplete_response_is_no_clean_end():
    ending = event("incomplete", response={"status": "incomplete"})
    assert summary(reply_to(ADDED, ending)) == [("", False)]


def test_a_restatement_mends_an_overrun_but_no_damage():
    done = event("output_item.done", output_index=0, item=ITEM)
    damaged = reply_to(ADDED, piece('{"a":'), '{"x', piece("1}"), done, final('{"a":2}'))
    assert summary(damaged) == [('{"a":2}', False)]
    overrun = reply_to(ADDED, piece('{"a":1}'), done, piece("x"), final('{"a":1}'))
    assert (summary(overrun), corrections(overrun)) == (
        [('{"a":1}', True)],
        ["extended", "replaced"],
    )


@pytest.mark.parametrize(
    ("reasons", "verdicts"),
    [
        ([], "+?-"),
        (["replaced"], "+?-"),
        (["complete"], "++-"),
        (["unfinished", "complete"], "++-"),
        (["extended", "replaced"], "+?-"),
        *(([reason], "---") for reason in ("unfinished", "extended", "damaged", "novel")),
        (["damaged", "replaced"], "---"),
        (["damaged", "withdrawn"], ""),
        (["withdrawn", "replaced"], ""),
    ],
)
def test_the_judges_table(reasons, verdicts):
    """For valid, undecided and invalid text: "?" is complete only under a clean end."""
    found = ""
    for text in ("{}", "12", "{]}"):
        data = [{"index": 0, "reason": reason, "arguments": text} for reason in reasons]
        events = [ToolCallStart(0, "a", "f"), ToolCallDelta(0, text)]
        events += [Extra("tool_call_correction", fields) for fields in data]
        replies = [Reply.from_events([*events, Done(word)]) for word in ("stop", "length")]
        if complete := [c.complete for reply in replies for c in reply.tool_calls]:
            found += "-?+"[sum(complete)]
    assert found == verdicts
