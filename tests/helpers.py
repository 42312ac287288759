"""Ways to cut, write and read streams, shared by the tests."""

import json
import os
import random
from pathlib import Path

import pytest

from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    Extra,
    LlmDecoder,
    PartEnd,
    PartStart,
    ReasoningDelta,
    RefusalDelta,
    Reply,
    StreamEvent,
    StreamStart,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    event_to_json,
)

ROOT = Path(__file__).parent.parent
STREAMS = ROOT.parent / "shared" / "streams"
DONE = b"data: [DONE]\n\n"


def cases(name):
    return json.loads((ROOT / "tests" / "data" / f"{name}.json").read_bytes())


def recordings(dialect="*", folder="recorded"):
    """Parameters for the recordings of real providers, which are read in place."""
    if not STREAMS.is_dir():
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI needs the recordings, and there are none at {STREAMS}")
        return [pytest.param(None, marks=pytest.mark.skip(f"no recordings at {STREAMS}"))]
    paths = sorted(p for p in (STREAMS / folder).glob(f"{dialect}/*") if p.suffix != ".json")
    return [pytest.param(path, id=f"{path.parent.name}/{path.stem}") for path in paths]


def about(recording):
    return json.loads(recording.with_suffix(".json").read_bytes())


def pieces(body, size):
    return [body[i : i + size] for i in range(0, len(body), size)]


def random_pieces(body, seed, longest=40):
    rng, start = random.Random(seed), 0
    while start < len(body):
        end = start + rng.randint(1, longest)
        yield body[start:end]
        start = end


def chunkings(body):
    """Whole, byte by byte, and every two-way split."""
    yield [body]
    yield pieces(body, 1)
    for cut in range(1, len(body)):
        yield [body[:cut], body[cut:]]


def frames(*payloads):
    texts = (p if isinstance(p, str) else json.dumps(p) for p in payloads)
    return "".join(f"data: {text}\n\n" for text in texts).encode()


def chunk(finish_reason=None, index=0, **delta):
    choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
    return {"id": "c1", "model": "m", "choices": [choice]}


def call(index=None, id=None, name=None, arguments=None):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": index, "id": id, "function": function}])


def decode_items(chunks, **options):
    decoder, items = LlmDecoder(**options), []
    for piece in [chunks] if isinstance(chunks, bytes) else chunks:
        decoder.feed(piece)
        items += decoder.items()
    decoder.close()
    items += decoder.items()
    assert_legal(plain(items))
    assert_calls_end_once(items)
    assert_parts_are_bordered(items)
    return items


def without_borders(items):
    return [item for item in items if not isinstance(item, PartStart | PartEnd)]


def plain(items):
    return [item for item in items if isinstance(item, StreamEvent)]


def decode(chunks, **options):
    return plain(decode_items(chunks, **options))


def reply_to(*payloads, **options):
    return Reply.from_events(decode(frames(*payloads), **options))


def assert_legal(events):
    *content, last = events
    assert isinstance(last, Done | Error)
    if content or isinstance(last, Done):
        assert isinstance(content.pop(0), StreamStart)
    started = {}
    for event in content:
        assert not isinstance(event, StreamStart | Done | Error)
        if isinstance(event, ContentDelta | ReasoningDelta | RefusalDelta):
            assert isinstance(event.text, str) and event.text
        elif isinstance(event, ToolCallStart):
            assert event.index == started.get(event.choice, 0) and event.name
            started[event.choice] = event.index + 1
        elif isinstance(event, ToolCallDelta):
            assert event.index < started.get(event.choice, 0) and event.arguments
    for event in events:
        event_to_json(event)  # refuses text that is not encodable


def assert_calls_end_once(items):
    """Each end says what a reply folded from the plain events does, unless corrected later."""
    starts, ends, corrected = set(), {}, set()
    for item in items:
        match item:
            case ToolCallStart(index, choice=choice):
                starts.add((choice, index))
            case ToolCallEnd(index, ended, choice):
                assert (choice, index) in starts and (choice, index) not in ends
                ends[choice, index] = ended
            case ToolCallDelta(index, _, choice):
                assert (choice, index) not in ends or (choice, index) in corrected
            case Extra("tool_call_correction", {"index": index, "reason": reason}, choice):
                if reason == "withdrawn" or (choice, index) in ends:
                    corrected.add((choice, index))
            case Extra("tool_call_id", {"index": index}, choice) if (choice, index) in ends:
                corrected.add((choice, index))
    assert starts == set(ends) and not isinstance(items[-1], ToolCallEnd)
    for choice in {choice for choice, _ in starts}:
        calls = Reply.from_events(plain(items), choice).tool_calls
        assert calls == Reply.from_events(items, choice).tool_calls
        assert all(ends[key] in calls for key in starts - corrected if key[0] == choice)


def assert_parts_are_bordered(items):
    kinds = {ContentDelta: "text", ReasoningDelta: "reasoning", RefusalDelta: "refusal"}
    shown, calls = {}, set()
    assert isinstance(items[0], StreamStart | Error)
    for item in items:
        match item:
            case PartStart("call", choice=choice, index=index):
                assert (choice, index) not in calls
                calls.add((choice, index))
            case PartEnd("call", choice=choice, index=index):
                calls.remove((choice, index))
            case ToolCallStart(index, choice=choice) | ToolCallEnd(index, choice=choice):
                assert (choice, index) in calls
            case PartStart(kind, choice=choice):
                assert choice not in shown
                shown[choice] = kind
            case PartEnd(kind, choice=choice):
                assert shown.pop(choice) == kind
            case _ if type(item) in kinds:
                assert shown[item.choice] == kinds[type(item)]
    assert not shown and not calls


def assert_expected(events, expect):
    """Compare with the `expect` of a quirk or a recording."""
    reply = Reply.from_events(events)
    found = {
        "text": reply.text,
        "reasoning": reply.reasoning,
        "refusal": reply.refusal,
        "tool_calls": [describe_call(tool_call) for tool_call in reply.tool_calls],
        "error": reply.error and reply.error.kind,
        "finish_reason": None if reply.error else events[-1].raw_finish_reason,
        "input_tokens": reply.usage and reply.usage.input_tokens,
        "output_tokens": reply.usage and reply.usage.output_tokens,
        "neutral_finish_reason": reply.finish_reason,
        "skipped_payloads": reply.skipped_payloads,
        "to_messages": "to_messages" in expect and reply.to_messages(),
        "namespaces": [tool_call.namespace for tool_call in reply.tool_calls],
        "extras": [k for k in expect.get("extras", ()) if k in {e.kind for e in reply.extras}],
    }
    assert {key: found[key] for key in expect} == expect


def describe_call(tool_call):
    try:
        arguments = {"arguments": tool_call.json()}
    except ValueError:
        arguments = {"arguments_raw": tool_call.arguments}
    return {"id": tool_call.id, "name": tool_call.name, **arguments}
