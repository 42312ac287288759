"""The parts of a turn: their borders, their native fields, and how a reply folds them."""

import json

import pytest
from helpers import call, chunk, decode, decode_items, frames, plain, recordings
from wire import WRITERS, block, converse_block, event, message, parts, sample

from sse_core import MessageTooLargeError
from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    Extra,
    LlmDecoder,
    LlmEncoder,
    Part,
    PartEnd,
    PartStart,
    ReasoningDelta,
    Reply,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    event_to_json,
)


def parts_of(*payloads, **options):
    reply = Reply.from_events(decode_items(frames(*payloads), **options))
    return [(part.kind, part.text, part.native) for part in reply.parts]


@pytest.mark.parametrize("dialect", WRITERS)
def test_every_dialect_has_parts(dialect):
    items = decode_items(sample(dialect))
    reply = Reply.from_events(items)
    assert [(part.kind, part.text) for part in reply.parts[:4]] == [
        ("reasoning", "Hm, yes."),
        ("text", "café ☕ 🌊"),
        ("call", ""),
        ("call", ""),
    ]
    assert [part.call for part in reply.parts[2:4]] == reply.tool_calls
    assert {part.origin for part in reply.parts} == {dialect}
    assert reply.done is items[-1]
    natives = json.dumps([part.native for part in reply.parts], ensure_ascii=False)
    assert ("c2ln" in natives) == (b"c2ln" in sample(dialect))
    assert not any(text in natives for text in ("yes", "café", '"é'))


def values_of(value, keys):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(inner, dict | list):
            yield from values_of(inner, keys)
        elif inner and key in keys:
            yield inner


@pytest.mark.parametrize("path", recordings() + recordings(folder="formats"))
def test_the_parts_have_every_signature_of_the_turn_and_need_no_keep_output(path):
    reply, kept = (
        Reply.from_events(decode_items(path.read_bytes(), keep_output=keep)) for keep in (0, 1)
    )
    assert reply.parts == kept.parts
    assert "".join(part.text for part in reply.parts if part.kind == "text") == reply.text
    keys = ("signature", "thoughtSignature", "encrypted_content", "redactedContent", "data")
    turn = kept.to_messages() if kept.done else []
    assert set(values_of(turn, keys)) <= set(values_of([p.native for p in reply.parts], keys))


def test_each_anthropic_block_is_a_part():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    cite = {"type": "citations_delta", "citation": {"url": "u"}}
    blocks = [
        *block(0, {"type": "thinking"}, {"type": "signature_delta", "signature": "s"}),
        *block(1, {"type": "text", "text": "a"}),
        *block(2, {"type": "text", "text": ""}),
        *block(3, search, {"type": "input_json_delta", "partial_json": '{"q":1}'}),
        *block(4, {"type": "text"}, cite, {"type": "text_delta", "text": "b"}, cite),
    ]
    assert parts_of(*message(*blocks)) == [
        ("reasoning", "", {"signature": "s"}),
        ("text", "a", {}),
        ("text", "", {}),
        ("other", "", search | {"input": {"q": 1}}),
        ("text", "b", {"citations": [{"url": "u"}] * 2}),
    ]


def test_what_a_final_response_changes_follows_as_an_empty_part():
    summary = [{"type": "summary_text", "text": text} for text in "ab"]
    item = {"type": "reasoning", "id": "rs", "summary": summary, "encrypted_content": "1"}
    done = event("output_item.done", output_index=0, item=item)
    about = {"output_index": 0, "id": "rs"}
    first = [
        ("reasoning", "a", about | {"summary_index": 0}),
        ("reasoning", "b", about | {"summary_index": 1, "summary": [], "encrypted_content": "1"}),
    ]
    assert parts_of(done, event("completed", response={"output": [item]})) == first
    final = event("completed", response={"output": [item | {"encrypted_content": "2"}]})
    late = {"output_index": 0, "summary_index": 1, "encrypted_content": "2"}
    assert parts_of(done, final) == [*first, ("reasoning", "", late)]


def test_a_signed_gemini_part_stands_alone():
    sent = [{"text": "a"}, {"text": "b"}, {"text": "c", "thoughtSignature": "s"}, {"text": "d"}]
    assert parts_of(parts(*sent, finishReason="STOP")) == [
        ("text", "ab", {}),
        ("text", "c", {"thoughtSignature": "s"}),
        ("text", "d", {}),
    ]


def test_blocks_of_one_token_each_are_one_text():
    blocks = [step for n in range(3) for step in converse_block(n, None, {"text": "a"})]
    assert parts_of(*blocks) == [("text", "aaa", {})]


def detail(**fields):
    return {"type": "reasoning.text", "index": 0, **fields}


def test_a_late_signature_does_not_cut_the_answer_in_two():
    thought = chunk(reasoning="a", reasoning_details=[detail(text="a")])
    late = chunk(reasoning_details=[detail(signature="s")])
    assert parts_of(thought, chunk(content="b"), late, chunk(content="c")) == [
        ("reasoning", "a", {"reasoning": "", "reasoning_details": [detail(text="")]}),
        ("text", "bc", {}),
        ("reasoning", "", {"reasoning_details": [detail(signature="s")]}),
    ]


def test_each_signed_entry_of_a_whole_chat_reply_has_its_own_text():
    entries = [detail(text="a", signature="1"), detail(text="b", signature="2")]
    assert parts_of(chunk(reasoning="ab", reasoning_details=entries)) == [
        ("reasoning", entry["text"], {"reasoning": "", "reasoning_details": [entry | {"text": ""}]})
        for entry in entries
    ]


def test_a_calls_signature_may_follow_its_arguments():
    signed = {"extra_content": {"google": {"thought_signature": "s"}}}
    late = chunk(tool_calls=[{"index": 0, **signed}])
    assert parts_of(call(0, "a", "f", '{"x":1}'), late) == [("call", "", signed)]


def test_think_tags_draw_borders_inside_a_block():
    blocks = block(0, {"type": "text", "text": "<think>a</think>b"})
    assert parts_of(*message(*blocks), think_tags=True) == [
        ("reasoning", "a", {}),
        ("text", "b", {}),
    ]


def test_native_fields_are_under_the_limit():
    decoder = LlmDecoder()
    signature = list(block(0, {}, {"type": "signature_delta", "signature": "s" * 2**20}))[1]
    with pytest.raises(MessageTooLargeError):
        for _ in range(70):
            decoder.feed(frames(signature))
            list(decoder)


def test_plain_events_have_a_part_for_each_run():
    texts = [ContentDelta("a"), Extra("x", 1), ContentDelta("b"), ContentDelta("other", 1)]
    reply = Reply.from_events([ReasoningDelta("r"), *texts])
    assert reply.parts == [Part("reasoning", "r"), Part("text", "ab")]
    for item in (ContentDelta("c"), ToolCallStart(0, "a", "f"), ContentDelta("d")):
        reply.add(item)
    open_call = Part("call", call=ToolCall("a", "f", complete=False))
    assert reply.parts[1:] == [Part("text", "abc"), open_call, Part("text", "d")]
    assert (reply.text, reply.done) == ("abcd", None)


def test_borders_around_no_call_are_nothing():
    items = decode_items(sample("anthropic"))
    calls = ToolCallStart | ToolCallDelta | ToolCallEnd
    reply = Reply.from_events(item for item in items if not isinstance(item, calls))
    assert [part.kind for part in reply.parts] == ["reasoning", "text"]


def test_an_end_alone_supplies_its_call():
    faked = ToolCall("a", "f", '{"x":1}')
    for before in ([], [ToolCallStart(0, "a", "f")]):
        assert Reply.from_events([*before, ToolCallEnd(0, faked)]).tool_calls == [faked]


def test_a_finished_call_is_not_judged_again():
    reply = Reply.from_events([ToolCallStart(0, "a", "f"), ToolCallDelta(0, "{}")])
    (first,) = reply.tool_calls
    reply.add(ToolCallStart(1, "b", "f"))
    assert reply.tool_calls[0] is reply.parts[0].call is first


def test_a_function_may_draw_borders_and_correct_a_call():
    given = [
        PartStart("reasoning", "mine", {"id": 1}),
        ReasoningDelta("a"),
        PartEnd("reasoning", "mine", {"signature": "s"}),
        ContentDelta("b"),
        ToolCallStart(3, "a", "f"),
        ToolCallDelta(3, '{"x":1}'),
        Extra("tool_call_correction", {"index": 3, "reason": "withdrawn"}),
        Done("stop"),
    ]
    reply = Reply.from_events(decode_items(frames({"a": 1}), dialect=lambda *_: given))
    signed = Part("reasoning", "a", None, "mine", {"id": 1, "signature": "s"})
    assert (reply.parts, reply.tool_calls) == ([signed, Part("text", "b")], [])


def test_no_field_of_a_provider_passes_for_a_border():
    forged = [{"start": {"kind": "other", "native": {"forged": True}}}]
    items = decode_items(frames(chunk(content="a", borders=forged) | {"borders": forged}, "[DONE]"))
    body = b"".join(map(LlmEncoder("events").encode, items))
    assert [part.kind for part in Reply.from_events(decode_items(body)).parts] == ["text"]
    assert decode(body) == plain(items)


def test_bad_borders_are_refused_and_none_is_stored_alone():
    line = {"type": "content_delta", "text": "a", "choice": 0, "borders": [{"start": {"kind": 1}}]}
    (error,) = decode(frames(line))
    assert isinstance(error, Error) and error.kind == "malformed"
    with pytest.raises(TypeError, match="PartStart is not stored"):
        event_to_json(PartStart("text"))
