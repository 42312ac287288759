"""`Redactor`, against `re.sub` and in every writer's bytes."""

import json
import random
import re

import pytest
from helpers import decode_items, frames, recordings
from test_encoder import START, correction
from test_writing_parts import items_of, part
from wire import WRITERS, Script

from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    Extra,
    History,
    LlmEncoder,
    PartEnd,
    PartStart,
    ReasoningDelta,
    Redactor,
    Reply,
    ToolCallDelta,
    UiEncoder,
)

PATTERNS = [
    r"ab",
    r"a{2,4}",
    r"\bab?\b",
    r"(?<=b)a(?!b)",
    r"^a",
    r"b$",
    r"(?m)^ ?",
    r"a?",
    r"(a)(b)|\Z",
]


def redacted(items, *arguments, **options):
    redactor = Redactor(*arguments, **options)
    return [each for item in items for each in redactor.feed(item)] + redactor.close()


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_text_is_what_re_sub_gives_however_it_is_cut(pattern):
    rng = random.Random(pattern)
    for _ in range(300):
        replacement = rng.choice(["", r"<\g<0>>", r"\g<0>"])
        redactor, texts, out, others = Redactor(pattern, replacement, 5), ["", ""], [], []
        for _ in range(rng.randrange(2, 25)):
            choice, piece = rng.randrange(2), "".join(rng.choices("aab \n", k=rng.randint(1, 4)))
            texts[choice] += piece
            out += redactor.feed(ContentDelta(piece, choice))
            if not choice and rng.random() < 0.3:
                others += (more := [Extra("a", 1), PartEnd("text"), PartStart("text")])
                out += [each for item in more for each in redactor.feed(item)]
        out += redactor.feed(Done())
        for choice, text in enumerate(texts):
            assert Reply.from_events(out, choice).text == (
                text and re.sub(pattern, replacement, text)
            )
        assert [item for item in out if type(item) is not ContentDelta] == [*others, Done()]


def test_it_holds_little_back_also_of_text_with_no_spaces():
    redactor, given = Redactor(r"\d{4}", "", max_length=20), 0
    for count in range(1, 500):
        given += sum(len(delta.text) for delta in redactor.feed(ContentDelta("字")))
        assert count - given <= 80


@pytest.mark.parametrize("path", recordings() + recordings(folder="formats"))
def test_a_hidden_phrase_is_in_no_writers_bytes_and_the_rest_is_as_it_was(path):
    items = decode_items(path.read_bytes(), keep_output=True)
    before, untouched = Reply.from_events(items), Reply.from_events(redacted(items, "\0\0", ""))
    assert [(p.kind, p.text, p.call) for p in untouched.parts] == [
        (p.kind, p.text, p.call) for p in before.parts
    ]
    text = f"{before.text}\n{before.reasoning}"
    for phrase in re.findall(r"[A-Za-z]{3,} [A-Za-z]{4,}", text)[:40:13]:
        hidden = redacted(items, phrase, "[hidden]", calls=True)
        assert Reply.from_events(hidden).text == before.text.replace(phrase, "[hidden]")
        for encoder in (
            *map(LlmEncoder, [*list(WRITERS)[:4], "events"]),
            *map(UiEncoder, ["vercel", "ag-ui"]),
        ):
            assert phrase.encode() not in b"".join(map(encoder.encode, hidden))
        assert phrase not in repr(hidden) and "'token'" not in repr(hidden)


@pytest.mark.parametrize("is_whole", [False, True])
def test_only_a_thought_that_it_changed_loses_its_signature(is_whole):
    blocks = [
        {"type": "thinking", "thinking": "x" * 200 + word, "signature": word.upper()}
        for word in ("one", "two")
    ]
    items = decode_items(
        json.dumps(
            {
                "type": "message",
                "content": [*blocks, {"type": "text", "text": "a"}],
                "stop_reason": "end_turn",
            }
        ).encode()
    )
    if not is_whole:
        items = decode_items(b"".join(map(LlmEncoder("anthropic").encode, items)))
    hidden = redacted(items, "one", "[hidden]")
    assert "ONE" not in repr(hidden) and "TWO" in repr(hidden)
    (history := History()).add(Reply.from_events(hidden))
    assert history.to_messages("anthropic")[0]["content"][:-1] == blocks[1:]


def test_a_late_signature_goes_with_its_thought():
    items = [
        *part("reasoning", "anthropic", ReasoningDelta("one")),
        *part("text", "anthropic", ContentDelta("a")),
    ]
    items += part("reasoning", "anthropic", signature="SIG")
    assert "SIG" not in repr(redacted(items, "one", "")) and "SIG" in repr(
        redacted(items, "two", "")
    )
    assert "SIG1" in repr(redacted(items_of("gemini"), "SIG", ""))


def test_calls_are_covered_only_when_asked_and_stay_runnable():
    script = Script([], [], [("a", "f", ['{"ann": "an', '\\u006e", "n": 1.10}'])])
    items = decode_items(frames(*WRITERS["openai-chat"](script)))
    assert redacted(items, "ann", '"') == items
    (call,) = Reply.from_events(redacted(items, "ann", '"', calls=True)).tool_calls
    assert call.complete and call.arguments == '{"ann": "\\"", "n": 1.10}'
    cut = [
        START,
        ToolCallDelta(0, '{"a": "ann'),
        correction("replaced", arguments='["ann"]'),
        Error("provider", "ann"),
    ]
    assert "ann" not in repr(redacted(cut, "ann", "", calls=True))
