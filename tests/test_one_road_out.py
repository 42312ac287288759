"""`Reply` and every writer give the same verdicts, whatever the items."""

import json
import random

import pytest
from helpers import call, chunk, decode_items, frames

from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    Extra,
    LlmEncoder,
    PartEnd,
    PartStart,
    Reply,
    StreamStart,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    UiEncoder,
)

PROVIDERS = ("openai-chat", "anthropic", "openai-responses", "gemini")
TOOLS = [{"name": "rm", "input_schema": {"properties": {"-n": {"type": "integer"}}}}]


def odd_call(rng, index):
    id, text = f"c{index}", rng.choice(['{"a": 1}', '{"a": 1}', '{"a":', "", "{}"])
    steps = [ToolCallStart(index, id, "f")]
    steps += [ToolCallDelta(index, piece) for piece in (text[:3], text[3:])]
    if rng.random() < 0.2:
        steps = []  # its end supplies it, if it has one
    if rng.random() < 0.7:
        said = rng.choice([text, text, '{"a": 2}'])
        steps.append(ToolCallEnd(index, ToolCall(id, "f", said, rng.random() < 0.8)))
    if rng.random() < 0.2:
        reason = rng.choice(["withdrawn", "damaged", "unfinished"])
        correction = Extra("tool_call_correction", {"index": index, "reason": reason})
        steps.insert(rng.randint(0, len(steps)), correction)
    if rng.random() < 0.5:
        steps = [PartStart("call", index=index), *steps, PartEnd("call", index=index)]
    return steps


def odd_reply(seed):
    rng = random.Random(seed)
    lanes = [[ContentDelta("a\ud83c"), ContentDelta("\udf0a")]]
    lanes += [odd_call(rng, index) for index in range(rng.randint(1, 3))]
    items = [StreamStart("r", "m")]
    while lanes := [lane for lane in lanes if lane]:
        items.append(rng.choice(lanes).pop(0))
    endings = [Done("stop"), Done("tool_calls"), Done("length"), Done("abort"), Error("x", "no")]
    return [*items, rng.choice(endings)]


def written(encoder, items):
    return b"".join(map(encoder.encode, items)) + encoder.close()


def runnable(reply):
    return {each.id: each.json() for each in reply.tool_calls if each.complete}


def events_in(body):
    return [json.loads(line[6:]) for line in body.splitlines() if line.startswith(b"data: {")]


def offered(protocol, body):
    if protocol == "vercel":
        found = (e for e in events_in(body) if e["type"] == "tool-input-available")
        return {event["toolCallId"]: event["input"] for event in found}
    found = (e for e in events_in(body) if e["type"] == "TOOL_CALL_ARGS")
    return {event["toolCallId"]: json.loads(event["delta"]) for event in found}


@pytest.mark.parametrize("first", range(0, 2000, 500))
def test_every_writer_agrees_with_the_reply(first):
    for seed in range(first, first + 500):
        items = odd_reply(seed)
        reply = Reply.from_events(items)
        for protocol in ("vercel", "ag-ui"):
            body = written(encoder := UiEncoder(protocol), items)
            assert bool(encoder.error) == bool(reply.error), seed
            assert offered(protocol, body) == ({} if reply.error else runnable(reply)), seed
        for dialect in (*PROVIDERS, "events"):
            relayed = Reply.from_events(decode_items(written(LlmEncoder(dialect), items)))
            if not relayed.error:
                assert not reply.error and runnable(relayed) == runnable(reply), (seed, dialect)
                assert relayed.text == "a🌊"
            elif not reply.error:  # a provider's format has no other way to doubt a call
                has_correction = any(isinstance(item, Extra) for item in items)
                is_doubtful = has_correction or len(runnable(reply)) < len(reply.tool_calls)
                assert dialect != "events" and is_doubtful, (seed, dialect)


@pytest.mark.parametrize("dialect", [*PROVIDERS, "events"])
def test_what_belongs_to_a_dropped_call_is_passed_over(dialect):
    items = decode_items(frames(chunk(content="Hi"), call(0, "a", "f", "{}"), chunk("length")))
    kept = [i for i in items if not isinstance(i, ToolCallStart | ToolCallDelta | ToolCallEnd)]
    relayed = Reply.from_events(decode_items(written(LlmEncoder(dialect), kept)))
    assert (relayed.text, relayed.tool_calls, relayed.error) == ("Hi", [], None)


@pytest.mark.parametrize("protocol", ["vercel", "ag-ui"])
def test_a_request_that_a_page_cannot_carry_fails_the_run(protocol):
    native = {"type": "mcp_approval_request", "id": "r"}
    block = PartStart("other", "openai-responses", native)
    written(ui := UiEncoder(protocol), [ContentDelta("a"), block, PartEnd("other"), Done("stop")])
    assert "mcp_approval_request" in ui.error.message


def markup(text, *more):
    return decode_items(frames(chunk(content=text), *more, chunk("stop")), text_tools=TOOLS)


def may_run(items):
    return [item.call for item in items if isinstance(item, ToolCallEnd) and item.call.complete]


@pytest.mark.parametrize("dialect", [*PROVIDERS, "events"])
def test_broken_markup_does_not_run_behind_a_gateway(dialect):
    items = markup('<tool_call>{"name": "rm", "arguments": {"-n": 1}} but I will not.')
    assert not may_run(decode_items(written(LlmEncoder(dialect), items)))


@pytest.mark.parametrize("bar", ["\uff5c", "\u2016", "|"])
def test_markup_takes_any_key_and_any_spelling_of_a_bar(bar):
    text = '<|invoke name="rm"><|parameter name="-n" string="false">1</|parameter></|invoke>'
    (found,) = may_run(markup(text.replace("|", f"{bar}DSML{bar}")))
    assert found.json() == {"-n": 1}


@pytest.mark.parametrize(("arguments", "runs"), [("{}", False), ("", False), ('{"-n":1}', True)])
def test_an_empty_call_whose_arguments_are_in_markup_is_not_complete(arguments, runs):
    text = '<tool_call>{"name": "rm", "arguments": {"-n": 1}}</tool_call>'
    assert bool(may_run(markup(text, call(0, "a", "rm", arguments)))) is runs
