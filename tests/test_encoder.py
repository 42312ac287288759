"""Writing replies, read back by our own decoder."""

import json
import tracemalloc

import pytest
from helpers import cases, decode, decode_items, plain, recordings
from hypothesis import given
from hypothesis import strategies as st
from test_properties import cut, damaged_streams, frames

from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    Extra,
    LlmEncoder,
    ReasoningDelta,
    RefusalDelta,
    Reply,
    StreamStart,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    Usage,
    event_from_json,
    event_to_json,
)

PROVIDERS = ["openai-chat", "anthropic", "openai-responses", "gemini"]
START = ToolCallStart(0, "a", "f")


def encode(dialect, items, **options):
    return b"".join(map(LlmEncoder(dialect, **options).encode, items))


def read_back(dialect, *items, **options):
    return Reply.from_events(decode(encode(dialect, items, **options), strict=True))


def correction(reason, index=0, **more):
    return Extra("tool_call_correction", {"index": index, "reason": reason, **more})


@st.composite
def replies(draw):
    """Legal events, with texts and calls interleaved in any way."""
    kinds = st.sampled_from([ContentDelta, ReasoningDelta, RefusalDelta])
    lanes = [[kind(text)] for kind, text in draw(st.lists(st.tuples(kinds, st.text(min_size=1))))]
    for _ in range(draw(st.integers(0, 3))):
        arguments = draw(st.none() | st.dictionaries(st.text(), st.integers() | st.text()))
        pieces = [] if arguments is None else filter(None, draw(cut(json.dumps(arguments))))
        lanes.append([None, *pieces])
    events, numbers = [StreamStart("r", "m")], {}
    for lane in draw(st.permutations([n for n, steps in enumerate(lanes) for _ in steps])):
        step = lanes[lane].pop(0)
        if step is None:
            numbers[lane] = len(numbers)
            step = ToolCallStart(numbers[lane], f"id{lane}", "f")
        events.append(ToolCallDelta(numbers[lane], step) if isinstance(step, str) else step)
    reason = draw(
        st.sampled_from(["tool_calls" if numbers else "stop", "length", "content_filter"])
    )
    return [
        *events,
        Done(reason, usage=Usage(10, 7, draw(st.integers(0, 10)), draw(st.integers(0, 7)))),
    ]


def carried(reply, dialect):
    calls = [(call.id, call.name, call.complete and call.json()) for call in reply.tool_calls]
    if dialect == "gemini":
        calls = [call for call in calls if call[2] is not False]
    texts = (reply.text, reply.refusal)
    if dialect in ("anthropic", "gemini"):
        texts = sorted("".join(texts))  # a refusal is written as text
    usage = reply.usage
    counts = (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.reasoning_tokens)
    return reply.id, reply.model, texts, reply.reasoning, calls, reply.finish_reason, counts


@pytest.mark.parametrize("dialect", [*PROVIDERS, "events"])
@given(replies(), st.booleans())
def test_any_legal_events_read_back_as_the_same_reply(dialect, events, with_ends):
    items = decode_items(encode("events", events)) if with_ends else events
    assert carried(read_back(dialect, *items), dialect) == carried(
        Reply.from_events(events), dialect
    )


@pytest.mark.parametrize("dialect", PROVIDERS)
@given(damaged_streams(), st.booleans())
def test_no_call_becomes_runnable_and_no_failure_a_success(dialect, texts, with_ends):
    items = decode_items(frames(*texts))
    before, after = (
        Reply.from_events(items),
        read_back(dialect, *(items if with_ends else plain(items))),
    )
    assert after.error or not before.error
    if after.finish_reason in ("stop", "tool_calls"):
        assert all(call.complete for call in before.tool_calls)
        assert [c.name for c in after.tool_calls] == [c.name for c in before.tool_calls]


BODIES = [
    pytest.param(case["body"].encode(), id=case["name"])
    for case in cases("quirks") + cases("trust")
]


@pytest.mark.parametrize("source", BODIES + recordings() + recordings(folder="formats"))
def test_our_own_form_carries_everything(source):
    items = decode_items(
        source if isinstance(source, bytes) else source.read_bytes(), keep_output=True
    )
    lines = "".join(event_to_json(event) + "\n" for event in plain(items)).encode()
    for body in (encode("events", items), lines):
        assert list(map(event_to_json, decode(body))) == lines.decode().split("\n")[:-1]
    written = encode("events", items).decode().split("\n\n")[:-1]
    assert [event_to_json(event_from_json(line[6:])) + "\n" for line in written] == [
        line + "\n" for line in lines.decode().split("\n")[:-1]
    ]
    read_again = decode_items(encode("events", items))
    assert Reply.from_events(read_again).parts == Reply.from_events(items).parts


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_events_made_by_hand(dialect):
    text = "\n\ndata: [DONE]\r\n\u2028\x85\ud83c"
    events = [ContentDelta(text), ContentDelta("other", 1), ToolCallStart(5, None, "f"), Done()]
    first, second = (read_back(dialect, *events, model="mine") for _ in range(2))
    assert (first.text, first.model) == (text[:-1] + "\ufffd", "mine")
    assert (first.finish_reason, first.tool_calls[0].json()) == ("tool_calls", {})
    assert len({first.id, second.id, first.tool_calls[0].id, second.tool_calls[0].id, None}) == 5
    body = encode(dialect, events).decode()
    assert body.splitlines() == body.split("\n")[:-1]


@pytest.mark.parametrize("dialect", [*PROVIDERS, "events"])
def test_a_failure_keeps_its_message_and_usage_and_is_the_end(dialect):
    error = Error("provider", "no", 429, Usage(3, 4))
    assert read_back(dialect, error).error.message == "no"
    reply = read_back(dialect, ContentDelta("a"), error)
    assert (reply.text, reply.error.message, reply.usage.output_tokens) == ("a", "no", 4)
    with pytest.raises(ValueError, match="has ended"):
        encode(dialect, [error, Done()])


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_a_call_that_is_not_complete_is_cut_or_an_error(dialect):
    cut_off = [START, ToolCallDelta(0, '{"a":')]
    reply = read_back(dialect, *cut_off, Done("length"))
    assert reply.finish_reason == "length" and not any(c.complete for c in reply.tool_calls)
    damaged = [START, correction("damaged"), ToolCallDelta(0, "{}"), ContentDelta("a")]
    for events in (cut_off, damaged):
        assert "the call of f" in read_back(dialect, *events, Done("tool_calls")).error.message


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_a_correction_is_an_error_only_after_the_bytes_have_gone_out(dialect):
    begun = [START, ToolCallDelta(0, '{"a":1}')]
    replaced = read_back(dialect, *begun, correction("replaced", arguments='{"a":2}'), Done())
    withdrawn = read_back(dialect, *begun, correction("withdrawn"), Done())
    if dialect == "gemini":
        assert (replaced.tool_calls[0].json(), withdrawn.tool_calls) == ({"a": 2}, [])
    else:
        assert replaced.error and withdrawn.error


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_input_that_is_no_plain_object(dialect):
    twice = read_back(dialect, START, ToolCallDelta(0, json.dumps('{"a":1}')), Done())
    assert twice.tool_calls[0].arguments == '{"a":1}'
    for start in (START, ToolCallStart(0, "a", "f", custom=True)):
        reply = read_back(dialect, start, ToolCallDelta(0, "[1]"), Done())
        if dialect == "openai-responses" or (dialect == "openai-chat" and not start.custom):
            assert (reply.tool_calls[0].arguments, reply.tool_calls[0].custom) == (
                "[1]",
                start.custom,
            )
        else:
            assert reply.error


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_bytes_are_held_back_only_where_the_format_must_wait(dialect):
    encoder = LlmEncoder(dialect)
    events = [ContentDelta("a"), START, ToolCallDelta(0, '{"a":'), ToolCallStart(1, "b", "g")]
    events += [ContentDelta("b"), ToolCallDelta(0, "1}")]
    written = "".join("+" if encoder.encode(event) else "-" for event in events)
    assert written == {"anthropic": "+++--+", "gemini": "+---++"}.get(dialect, "++++++")


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic", "events"])
def test_an_encoder_does_not_grow(dialect):
    encoder = LlmEncoder(dialect)
    whole = ToolCall("a", "f", '{"a":"%s"}' % ("b" * 50_000))
    assert encoder.encode(StreamStart())
    tracemalloc.start()
    assert all(encoder.encode(ContentDelta("word")) for _ in range(5000))
    for item in (START, ToolCallDelta(0, whole.arguments), ToolCallEnd(0, whole)):
        encoder.encode(item)
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 5000


def test_what_an_encoder_holds_has_a_limit():
    encoder, piece = LlmEncoder("openai-chat"), ToolCallDelta(0, "1," * 2**19)
    encoder.encode(START)
    failed = [b'"error"' in encoder.encode(piece)[-300:] for _ in range(70)]
    assert failed.index(True) == 63  # the 64th MiB


def test_mistakes_of_the_caller_are_named():
    with pytest.raises(ValueError, match="openai-chat"):
        LlmEncoder("ollama")
    with pytest.raises(TypeError, match="only events"):
        encode("gemini", ["text"])
    with pytest.raises(ValueError, match="no ToolCallStart"):
        encode("gemini", [ToolCallDelta(0, "{}")])


@pytest.mark.parametrize("dialect", PROVIDERS)
@pytest.mark.parametrize(
    ("late", "cause"),
    [
        (ToolCallDelta(0, "junk"), "went on after its end"),
        (ToolCallEnd(0, ToolCall("a", "f", complete=False)), "is not complete"),
        (correction("extended"), "was extended"),
    ],
)
def test_what_spoils_a_call_that_has_gone_out_is_an_error(dialect, late, cause):
    begun = [START, ToolCallDelta(0, '{"a":1}'), ContentDelta("x")]
    assert cause in read_back(dialect, *begun, late, Done()).error.message
    assert read_back(dialect, *begun, ToolCallDelta(0, " "), Done()).error is None


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_a_finish_reason_that_is_a_failure_is_written_as_one(dialect):
    assert '"abort"' in read_back(dialect, ContentDelta("a"), Done("abort")).error.message


@pytest.mark.parametrize("dialect", PROVIDERS)
@pytest.mark.parametrize("text", ['{"a":NaN}', '{"a":' + "[" * 200 + "]" * 200 + "}", '{"a":1,}'])
def test_the_encoder_judges_a_call_as_a_reply_does(dialect, text):
    events = [START, ToolCallDelta(0, text), Done("tool_calls")]
    (judged,) = Reply.from_events(events).tool_calls
    for items in (events, [*events[:2], ToolCallEnd(0, judged), events[2]]):
        assert (read_back(dialect, *items).error is None) == judged.complete


def test_responses_keeps_alive_with_an_event_once_it_has_started():
    encoder = LlmEncoder("openai-responses")
    before, _ = encoder.keep_alive, encoder.encode(ContentDelta("a"))
    assert before.startswith(b":") and encoder.keep_alive.startswith(b"event: keepalive")
