"""Replies whose own bytes show that a payload was lost, repeated or moved."""

import itertools
import json

import pytest
from helpers import DONE, call, chunk, decode, decode_items, frames, recordings, reply_to
from hypothesis import given
from hypothesis import strategies as st
from test_properties import scripts
from wire import WRITERS, Script, block, event, message, parts

from sse_core import MessageTooLargeError
from sse_core.llm import ContentDelta, Done, Extra, Reply, ToolCall, event_from_json, event_to_json
from sse_core.transports import sse_event_stream

BLOCKS = ["anthropic", "bedrock-converse", "cohere", "gemini-interactions"]
TOOL = {"type": "tool_use", "id": "a", "name": "f", "input": {}}


def faults(payloads, place):
    before, (this, *after) = payloads[:place], payloads[place:]
    yield "drop", [*before, *after]
    yield "repeat", [*before, this, this, *after]
    yield "swap", [*before, *after[:1], this, *after[1:]]


def can_show(dialect, fault, moved):
    """The table in docs/guarantees.md. `moved` are the payloads that the fault touched."""
    text = json.dumps(moved[0] if fault != "swap" else moved)
    if dialect == "openai-responses":
        return True
    if dialect in ("gemini", "ollama"):
        return fault == "repeat" or not ("functionCall" in text or "tool_calls" in text)
    pieces = [
        payload
        for payload in moved[: 1 + (fault == "swap")]
        if any(
            key in json.dumps(payload) for key in ('"arguments": "', "partial_json", '"input": "')
        )
        and '"name": "' not in json.dumps(payload)
    ]
    return len(pieces) < 1 + (fault == "swap")


@pytest.mark.parametrize("dialect", WRITERS)
@given(scripts(), st.data())
def test_no_done_has_a_wrong_or_a_lost_call_where_the_format_shows_it(dialect, script, data):
    payloads = list(WRITERS[dialect](script))
    true = [(id, name, json.loads("".join(pieces))) for id, name, pieces in script.calls]
    place = data.draw(st.integers(0, len(payloads) - 1))
    for fault, damaged in faults(payloads, place):
        reply = reply_to(*damaged, strict=True)
        if reply.done and can_show(dialect, fault, payloads[place : place + 2]):
            assert sorted(c.id for c in reply.tool_calls) == [id for id, _, _ in true], fault
            assert all((c.id, c.name, c.json()) in true for c in reply.tool_calls if c.complete)
        if reply.done and dialect == "openai-responses":
            assert reply.text.strip() == "".join(script.text).strip()


@pytest.mark.parametrize("path", recordings() + recordings(folder="formats"))
def test_no_recording_is_called_damaged(path):
    body = path.read_bytes()
    if path.stem != "openrouter-tool-2":  # whose bytes really are damaged
        assert not getattr(decode(body)[-1], "skipped_payloads", 0)
        assert decode(body, strict=True) == decode(body)


@pytest.mark.parametrize("dialect", ["openai-chat", *BLOCKS])
@pytest.mark.parametrize("pieces", [['{"y":', "2}"], []])
def test_a_call_that_lost_its_start_is_a_damaged_payload(dialect, pieces, caplog):
    if not pieces and dialect in ("openai-chat", "bedrock-converse"):
        pieces = [" 1"]  # these leave no trace of a call with no fragment
    script = Script([], [], [("a", "f", ["{}"]), ("b", "lost", pieces)])
    payloads = [p for p in WRITERS[dialect](script) if "lost" not in json.dumps(p)]
    assert reply_to(*payloads).skipped_payloads == len(caplog.records) == 1
    assert "was lost" in reply_to(*payloads, strict=True).error.message


@pytest.mark.parametrize("dialect", BLOCKS)
def test_a_start_that_comes_again_makes_no_second_call(dialect):
    payloads = list(WRITERS[dialect](Script([], [], [("a", "rm", ['{"x":1}'])])))
    first = next(n for n, payload in enumerate(payloads) if '"rm"' in json.dumps(payload))
    for place in range(first + 1, first + 4):
        reply = reply_to(*payloads[:place], payloads[first], *payloads[place:], strict=True)
        assert (reply.tool_calls, reply.error) == ([ToolCall("a", "rm", '{"x":1}')], None)


def test_calls_with_one_id_and_one_index_stay_apart_if_each_has_input():
    deltas = ({"type": "input_json_delta", "partial_json": f'{{"x":{n}}}'} for n in (1, 2))
    reply = reply_to(*message(*(step for delta in deltas for step in block(0, TOOL, delta))))
    assert [tool_call.json() for tool_call in reply.tool_calls] == [{"x": 1}, {"x": 2}]


def test_a_gemini_call_in_pieces_needs_its_last_one_and_starts_once():
    start = parts({"functionCall": {"name": "f", "willContinue": True}})
    values = {"partialArgs": [{"jsonPath": "$.a", "numberValue": 1}]}
    stop = parts(finishReason="STOP")
    twice = reply_to(start, start, parts({"functionCall": values}), stop)
    assert twice.tool_calls == [ToolCall(None, "f", '{"a":1}')]
    unended = reply_to(start, parts({"functionCall": values | {"willContinue": True}}), stop)
    assert [tool_call.complete for tool_call in unended.tool_calls] == [False]


@pytest.mark.parametrize("item_ids", [("1", "2"), ("1", "1"), (None, None)])
def test_responses_calls_that_share_an_id_keep_their_arguments(item_ids):
    items = [
        {"type": "function_call", "id": id, "call_id": "c", "name": "f", "arguments": f"[{n}]"}
        for n, id in enumerate(item_ids)
    ]
    steps = [
        event(f"output_item.{step}", output_index=n, item=item)
        for n, item in enumerate(items)
        for step in ("added", "done")
    ]
    reply = reply_to(*steps, event("completed", response={"output": items}))
    assert ([c.json() for c in reply.tool_calls], reply.extras) == ([[0], [1]], [])


ITEM = {"type": "function_call", "id": "i", "name": "f"}


@pytest.mark.parametrize(
    "payloads",
    [
        [call(0, None, "f", '{"x"'), call(0, "k", None, ":1}")],
        [call(0, None, "f", '{"x"'), call(0, "k", "f", ":1}")],
        [call(0, None, "f", '{"x":1}'), call(0, "k")],
        [
            event("output_item.added", item=ITEM),
            event("function_call_arguments.delta", delta='{"x":1}'),
            event("output_item.done", item=ITEM | {"call_id": "k"}),
        ],
    ],
)
def test_an_id_that_comes_late_is_kept(payloads):
    events = decode(frames(*payloads) + DONE, keep_output=True)
    reply = Reply.from_events(event_from_json(event_to_json(event)) for event in events)
    assert reply.tool_calls == [ToolCall("k", "f", '{"x":1}')]
    assert '"k"' in json.dumps(reply.to_messages())


@pytest.mark.parametrize(
    ("payloads", "cause"),
    [
        (["[DONE]"], "marker alone"),
        ([{"type": "ping"}, {"type": "message_stop"}], "marker alone"),
        ([chunk("tool_calls", content="a")], "has none"),
        (list(message(reason="tool_use")), "has none"),
    ],
)
def test_a_reply_that_contradicts_itself(payloads, cause):
    error = reply_to(*payloads).error
    assert error.kind == "malformed" and cause in error.message


@pytest.mark.parametrize(
    ("reason", "complete"),
    [("tool_use", True), ("pause_turn", True), (None, False), ("new", False)],
)
def test_only_a_reason_known_to_be_clean_completes_a_call_with_no_text(reason, complete):
    reply = reply_to(*message(*block(0, TOOL), reason=reason))
    assert (reply.error, [c.complete for c in reply.tool_calls]) == (None, [complete])


def test_in_chat_no_reason_is_clean_too():
    assert reply_to(call(0, "a", "f"), "[DONE]").tool_calls == [ToolCall("a", "f")]


@pytest.mark.parametrize("reason", ["steered", "novel", "stop"])
def test_an_incomplete_response_is_incomplete_for_any_reason(reason):
    done = reply_to(event("incomplete", response={"incomplete_details": {"reason": reason}})).done
    assert (done.finish_reason, done.raw_finish_reason) == ("incomplete", reason)


@pytest.mark.parametrize(
    ("start", "deltas", "skipped"),
    [
        (True, ["Do", " not", " go 🌊"], 0),
        (True, ["\nDo", " not", " go \ud83c", "\udf0a", " " * 200], 0),
        (True, ["Do", " not"], 0),
        (False, [" go 🌊"], 0),
        (True, [" go 🌊"], 1),
        (False, ["Do", " go 🌊"], 1),
        (True, [" not", "Do", " go 🌊"], 1),
        (True, ["Do", "not", " go 🌊"], 1),
    ],
)
@pytest.mark.parametrize("restated_in", ["part", "response"])
def test_an_answer_must_add_up_unless_the_stream_was_resumed(start, deltas, skipped, restated_in):
    text = "Do not go 🌊"
    payloads = [event("created")] * start + [event("output_text.delta", delta=d) for d in deltas]
    output = [{"type": "message", "content": [{"type": "output_text", "text": text}]}]
    if restated_in == "part":
        payloads, output = [*payloads, event("output_text.done", text=text)], []
    reply = reply_to(*payloads, event("completed", response={"output": output}))
    assert reply.skipped_payloads == skipped


def test_finished_replies_in_unusual_forms():
    flat = event("completed", status="completed", usage={"output_tokens": 5})
    ollama = {"message": {"content": "a"}, "done_reason": "stop", "eval_count": 5}
    success = {"code": "Success", "message": "success", "usage": {"completion_tokens": 5}}
    for payloads in ([flat], [ollama], [chunk("stop"), success]):
        reply = reply_to(*payloads)
        assert (reply.finish_reason, reply.usage.output_tokens) == ("stop", 5)


def test_a_function_may_read_what_only_looks_like_an_error():
    def read(payload, event):
        yield Done("stop") if "end" in payload else ContentDelta(payload["t"])

    assert reply_to({"t": "a", "detail": "x"}, {"end": 1, "detail": "x"}, dialect=read).done
    failed = reply_to({"t": "a", "detail": "x"}, {"code": 7, "message": "no"}, dialect=read)
    assert (failed.text, failed.error.message) == ("a", "no")


def test_a_functions_extra_may_be_false():
    extras = [Extra("a", 0), Extra("b", {"safe": False}), Extra("c", None)]
    assert reply_to({"a": 1}, dialect=lambda *_: [*extras, Done("stop")]).extras == extras


def test_each_agents_words_are_marked():
    deltas = [
        event("output_text.delta", output_index=n, delta=text, agent={"agent_name": f"scout{n}"})
        for n, text in ((0, "a"), (0, "b"), (1, "c"), (0, "d"))
    ]
    items = decode_items(frames(*deltas))
    said = [
        e.data["agent_name"] if type(e) is Extra else e.text for e in decode(frames(*deltas))[1:-1]
    ]
    assert said == ["scout0", "a", "b", "scout1", "c", "scout0", "d"]
    agents = [part.native["agent"]["agent_name"] for part in Reply.from_events(items).parts]
    assert agents == ["scout0", "scout1", "scout0"]


def test_all_that_is_billed_is_counted():
    steps = [
        {"type": kind, "input_tokens": 10, "cache_creation_input_tokens": 100, "output_tokens": 1}
        for kind in ("compaction", "advisor_message", "message")
    ]
    usage = reply_to(*message(usage=steps[2] | {"iterations": steps})).usage
    assert (usage.input_tokens, usage.cache_write_tokens, usage.output_tokens) == (330, 300, 6)


@pytest.mark.parametrize(
    "payload",
    [
        chunk()
        | {"usage": {"prompt_tokens": 9, "prompt_tokens_details": {"cache_write_tokens": 8}}},
        event("done", usage={"input_tokens": 9, "input_tokens_details": {"cache_write_tokens": 8}}),
        {"messageStart": {}, "metadata": {"usage": {"inputTokens": 1, "cacheWriteInputTokens": 8}}},
    ],
)
def test_cache_writes_are_a_share_of_the_input(payload):
    steps = [{key: value} for key, value in payload.items()] if "metadata" in payload else [payload]
    last = decode(frames(*steps))[-1]
    assert (last.usage.input_tokens, last.usage.cache_write_tokens) == (9, 8)
    assert event_from_json(event_to_json(last)) == last


@pytest.mark.parametrize(
    "payload",
    [
        {"choices": [{}] * 10_001},
        {"choices": [None] * 10_001},
        {
            "choices": [
                {"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "1"}}] * 10_001}}
            ]
        },
        {"candidates": [{"content": {"parts": [{}] * 101}}] * 100},
        event("completed", response={"output": [{}] * 10_001}),
    ],
)
def test_a_crowded_payload_is_refused(payload):
    for before in ([], [chunk(content="a")]):
        assert "more than 10000 choices" in reply_to(*before, payload).error.message


def test_long_log_probabilities_are_no_crowd():
    logprobs = {"content": [{"token": "a"}] * 20_000}
    assert reply_to({"choices": [{"logprobs": logprobs, "finish_reason": "stop"}]}).done


@pytest.mark.parametrize("field", ["content", "reasoning", "signature"])
def test_a_streams_reply_has_a_limit_past_which_bytes_still_pass(field):
    piece = frames(chunk(**{field: "x" * 2**22}))
    with pytest.raises(MessageTooLargeError, match="the reply") as caught:
        sse_event_stream(itertools.repeat(piece, 70)).collect()
    assert caught.value.reply.parts
    stream = sse_event_stream(itertools.repeat(piece, 70))
    assert sum(1 for _ in stream.iter_bytes()) == 70
    assert "the reply" in stream.reply.error.message


@pytest.mark.parametrize("start", [b"      ,", b" " * 70_000])
def test_detection_does_not_depend_on_the_cuts(start):
    body = b'{"choices":[{"message":{"content":"a"},"finish_reason":"stop"}]}'
    start = start.replace(b"  ", b" \n")
    whole = decode(start + body, max_message_size=200)
    assert whole == decode([start[:-1], start[-1:], body], max_message_size=200)
