"""Events, their stored form, and folding them into a reply."""

import json
import pickle
from typing import get_args

import pytest
from helpers import ROOT

from sse_core import HttpStatusError
from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    Extra,
    ReasoningDelta,
    RefusalDelta,
    Reply,
    StreamEvent,
    StreamStart,
    ToolCall,
    ToolCallDelta,
    ToolCallStart,
    Usage,
    event_from_json,
    event_to_json,
)

# Users have stored these lines. Add to the list; never change an entry.
STORED = [
    ('{"type":"stream_start","id":"c1","model":null}', StreamStart("c1", None)),
    ('{"type":"content_delta","text":"é\\n","choice":0}', ContentDelta("é\n")),
    ('{"type":"reasoning_delta","text":"a","choice":1}', ReasoningDelta("a", 1)),
    ('{"type":"refusal_delta","text":"no","choice":0}', RefusalDelta("no")),
    (
        '{"type":"tool_call_start","index":0,"id":null,"name":"f","choice":0}',
        ToolCallStart(0, None, "f"),
    ),
    ('{"type":"tool_call_delta","index":0,"arguments":"{","choice":0}', ToolCallDelta(0, "{")),
    ('{"type":"extra","kind":"k","data":[{"a":1}],"choice":0}', Extra("k", [{"a": 1}])),
    (
        '{"type":"done","finish_reason":"stop","raw_finish_reason":"STOP","usage":'
        '{"input_tokens":1,"output_tokens":2,"cached_tokens":null,"reasoning_tokens":0,'
        '"raw":{"n":1}},"output":[{"role":"model"}],"other_finish_reasons":{"1":"length"}}',
        Done("stop", "STOP", Usage(1, 2, None, 0, {"n": 1}), [{"role": "model"}], {1: "length"}),
    ),
    (
        '{"type":"error","kind":"provider","message":"m","code":500,"usage":null}',
        Error("provider", "m", 500),
    ),
]


@pytest.mark.parametrize(("line", "event"), STORED)
def test_the_stored_form(line, event):
    assert event_to_json(event) == line
    assert event_from_json(line) == event
    assert event_from_json(line[:-1].encode() + b',"later":1}\r\n') == event
    with pytest.raises(AttributeError):
        setattr(event, event.__match_args__[0], None)


def test_lines_that_the_first_release_stored():
    lines = (ROOT / "tests" / "data" / "stored-v1" / "events.jsonl").read_text("utf-8").splitlines()
    events = [event_from_json(line) for line in lines]
    for line, event in zip(lines, events, strict=True):
        assert json.loads(event_to_json(event)).items() >= json.loads(line).items()
    reply = Reply.from_events(events)
    assert (reply.text, reply.reasoning) == ("café ☕ 🌊", "Hm, yes.")
    assert reply.tool_calls == [ToolCall("a", "f", '{"x":"é"}'), ToolCall("b", "f", "{}")]
    assert len(reply.to_messages()[0]["content"]) == 4


def test_every_event_has_a_stored_form():
    assert {type(event) for _, event in STORED} == set(get_args(StreamEvent))


@pytest.mark.parametrize("line", ["", "{}", '{"type":"new"}', '{"type":"content_delta"}'])
def test_what_is_no_event_is_a_value_error(line):
    with pytest.raises(ValueError, match="not a stream event"):
        event_from_json(line)


def test_an_exception_can_be_passed_on():
    refusal = pickle.loads(pickle.dumps(HttpStatusError(429, {}, b"slow\n\x1b down")))
    assert Error.from_exception(refusal) == Error("transport", "HTTP 429: slow \\u001b down", 429)
    assert Error.from_exception(TimeoutError()) == Error("transport", "TimeoutError")


def test_a_reply_can_be_read_at_any_moment():
    reply = Reply()
    assert (reply.text, reply.tool_calls, reply.usage, reply.error) == ("", [], None, None)
    for text in ("a", "b", "c"):
        reply.add(ContentDelta(text))
        reply.add(ContentDelta("other", choice=1))
        assert reply.text.endswith(text)
    reply.add(Error("truncated", "cut", usage=Usage(1)))
    assert (reply.text, reply.error.kind, reply.usage.input_tokens) == ("abc", "truncated", 1)


def test_arguments_are_parsed_but_never_guessed():
    assert [ToolCall("a", "f", text).json() for text in ("", " ", "null")] == [{}, {}, {}]
    assert ToolCall("a", "f", '{"a": [1]}').json() == {"a": [1]}
    with pytest.raises(ValueError, match="'f' are not valid JSON"):
        ToolCall("a", "f", '{"a": [1').json()
