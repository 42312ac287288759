"""What holds across the dialects, the chat dialect's turn, and think tags."""

import itertools
import json
import tracemalloc

import pytest
from helpers import call, chunk, decode, frames, reply_to
from wire import SAMPLE, WRITERS, Script, sample

from sse_core.llm import ContentDelta, Extra, LlmDecoder, ReasoningDelta, Reply


@pytest.mark.parametrize("dialect", WRITERS)
def test_unknown_events_and_fields_change_nothing(dialect):
    payloads = [{"type": "ping"}]
    for payload in WRITERS[dialect](SAMPLE):
        payloads += [{"type": "novelty", "message": "hello", "code": 1}, {"type": "response.novel"}]
        payloads += [payload if payload == "[DONE]" else payload | {"novel": {"a": [1]}}]
    del payloads[2]  # it would decide the dialect
    assert decode(frames(*payloads), strict=True) == decode(sample(dialect))


@pytest.mark.parametrize(("written", "forced"), list(itertools.permutations(WRITERS, 2)))
def test_the_wrong_dialect_is_an_error(written, forced):
    (error,) = decode(sample(written), dialect=forced)
    assert error.kind == "malformed" and forced in error.message


@pytest.mark.parametrize("dialect", WRITERS)
def test_without_keep_output_the_decoder_does_not_grow(dialect):
    many = ["word "] * 2000
    payloads = [frames(p) for p in WRITERS[dialect](Script(many, many, []))]
    decode(sample(dialect))  # fills the caches
    decoder, sizes = LlmDecoder(), []
    tracemalloc.start()
    try:
        for number, payload in enumerate(payloads):
            decoder.feed(payload)
            list(decoder)
            if number % 500 == 499:
                sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert max(sizes) - sizes[0] < 5000


def test_to_messages_says_what_is_missing():
    body = sample("openai-chat")
    for reply, cause in [
        (Reply.from_events(decode(body)), "keep_output"),
        (Reply.from_events(decode(body[:300], keep_output=True)), "Done"),
        (Reply.from_events(decode(body, keep_output=True), choice=1), "choice 0"),
    ]:
        with pytest.raises(ValueError, match=cause):
            reply.to_messages()


def test_the_chat_turn():
    def detail(**fields):
        return {"type": "reasoning.text", "index": 0, **fields}

    encrypted = {"type": "reasoning.encrypted", "index": 0, "data": "eA=="}
    signed = {"google": {"thought_signature": "s"}}
    reply = reply_to(
        chunk(reasoning="a", reasoning_details=[detail(text="a", signature="")]),
        chunk(reasoning="b", reasoning_details=[detail(text="b")]),
        chunk(reasoning_details=[detail(signature="s"), detail(text="c"), encrypted, encrypted]),
        chunk(index=1, content="other"),
        call(0, "a", "f", "{"),
        chunk(tool_calls=[{"index": 0, "function": {"arguments": "}"}, "extra_content": signed}]),
        "[DONE]",
        keep_output=True,
    )
    reply.to_messages()[0].clear()  # the caller's copy
    function = {"name": "f", "arguments": "{}"}
    assert reply.to_messages() == [
        {
            "role": "assistant",
            "content": None,
            "reasoning": "ab",
            "reasoning_details": [
                detail(text="ab", signature="s"),
                detail(text="c"),
                encrypted,
                encrypted,
            ],
            "tool_calls": [
                {"id": "a", "type": "function", "function": function, "extra_content": signed}
            ],
        }
    ]


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses"])
def test_a_call_without_arguments_goes_back_with_an_empty_object(dialect):
    reply = reply_to(*WRITERS[dialect](Script([], [], [("a", "f", [])])), keep_output=True)
    assert '"arguments": "{}"' in json.dumps(reply.to_messages())


def test_chat_content_in_parts_goes_back_in_parts():
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    payloads = [chunk(content=c) for c in ([thinking("a")], [thinking("b")], "c", "d")]
    (message,) = reply_to(*payloads, "[DONE]", keep_output=True).to_messages()
    assert message["content"] == [thinking("ab"), {"type": "text", "text": "cd"}]


def test_chat_content_without_a_neutral_form_is_extra():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    fields = {"annotations": [{"url": "u"}], "audio": {"data": "eA=="}, "images": [image]}
    first = chunk(content=[image], channel="final", empty={"a": None}, **fields) | {
        "citations": ["u"]
    }
    first["choices"][0]["logprobs"] = {"content": [{"token": "a"}]}
    assert reply_to(first, chunk() | {"citations": ["u"]}, "[DONE]").extras == [
        Extra("image_url", image),
        *itertools.starmap(Extra, fields.items()),
        Extra("logprobs", {"content": [{"token": "a"}]}),
        Extra("citations", ["u"]),
    ]


@pytest.mark.parametrize(
    ("content", "reasoning", "text"),
    [
        ("<think>a < b</think>\nc", "a < b", "\nc"),
        ("\n<think></think><think>a</think>", "", "<think>a</think>"),
        ("<think>a</</thi", "a</</thi", ""),
        ("a<think>b</think>", "", "a<think>b</think>"),
        (" <thing>", "", " <thing>"),
        ("<thin", "", "<thin"),
    ],
)
def test_think_tags_wherever_they_are_cut(content, reasoning, text):
    for i, j in itertools.combinations_with_replacement(range(len(content)), 2):
        payloads = [chunk(content=piece) for piece in (content[:i], content[i:j], content[j:])]
        reply = reply_to(*payloads, "[DONE]", think_tags=True, keep_output=True)
        assert (reply.reasoning, reply.text) == (reasoning, text)
        assert reply.to_messages()[0]["content"] == content


def test_think_tags_hold_back_only_what_could_be_a_tag():
    decoder = LlmDecoder(think_tags=True)
    decoder.feed(frames(chunk(role="assistant")))
    list(decoder)
    for piece, events in [
        ("<thi", []),
        ("nk>a<b</", [ReasoningDelta("a<b")]),
        ("p", [ReasoningDelta("</p")]),
        ("</think><", [ContentDelta("<")]),
    ]:
        decoder.feed(frames(chunk(content=piece)))
        assert list(decoder) == events


THINK, UNOPENED = ("<think>", "</think>"), ("", "</think>")


@pytest.mark.parametrize(
    ("tags", "deltas", "text"),
    [
        (THINK, [("Add ", "<think>\nAdd "), ("up", "up"), ("", "</think>Six")], "Six"),
        (THINK, [("", "<think>Add up</think>"), ("Add up", "Six")], "Six"),
        (UNOPENED, [("Add ", "Add "), ("up", "up</th"), ("", "ink>Six")], "Six"),
        (UNOPENED, [("Add up", ""), ("", "Add"), ("", " up</think>Six")], "Six"),
        (UNOPENED, [("Add up", ""), ("", "Add"), ("", "ing gives six")], "Adding gives six"),
        (UNOPENED, [("Add up", ""), ("", "Add")], "Add"),
        (("[THINK]", "[/THINK]"), [("", "[THINK]Add up[/"), ("", "THINK]Six")], "Six"),
    ],
)
def test_reasoning_in_tags_and_in_its_own_field_counts_once(tags, deltas, text):
    payloads = [chunk(reasoning=field, content=content) for field, content in deltas]
    reply = reply_to(*payloads, "[DONE]", think_tags=tags)
    assert (reply.reasoning, reply.text) == ("Add up", text)


def test_think_tags_need_a_closing_tag():
    with pytest.raises(ValueError, match="think_tags"):
        LlmDecoder(think_tags=("<think>", ""))
