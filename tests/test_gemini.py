import json

import pytest
from helpers import decode, frames, reply_to
from wire import parts

from sse_core.llm import Error, Extra, ToolCall

STOP = parts(finishReason="STOP")


def partial(path, **value):
    function = {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}
    return parts({"functionCall": function})


OPEN = parts({"functionCall": {"name": "f", "willContinue": True}, "thoughtSignature": "s"})


def test_the_turn_joins_plain_text_and_nothing_else():
    signed = {"text": "e", "thoughtSignature": "s"}
    code = {"executableCode": {"language": "PYTHON", "code": "1"}}
    image = {"inlineData": {"mimeType": "image/png", "data": "eA=="}}
    thoughts = [{"text": text, "thought": True} for text in "ab"]
    sent = [
        *thoughts,
        {"text": "c"},
        {"text": "d"},
        signed,
        {"text": ""},
        code,
        image,
        {"text": "f"},
    ]
    last = parts(finishReason="STOP", groundingMetadata={"webSearchQueries": ["q"]})
    reply = reply_to(*map(parts, sent), last, keep_output=True)
    assert (reply.reasoning, reply.text) == ("ab", "cdef")
    kinds = ["thoughtSignature", "executableCode", "inlineData", "groundingMetadata"]
    assert [extra.kind for extra in reply.extras] == kinds
    kept = [{"text": "ab", "thought": True}, {"text": "cd"}, signed, code, image, {"text": "f"}]
    assert reply.to_messages() == [{"role": "model", "parts": kept}]


def test_partial_arguments():
    reply = reply_to(
        OPEN,
        partial("$.a.b", stringValue='"\ud83c', willContinue=True),
        partial("$.a.b", stringValue="\udf0a"),
        partial("$.list[0].n", numberValue=0),
        partial("$.list[999999999]", boolValue=False),
        partial("$.a['x.y']", nullValue="NULL_VALUE"),
        parts({"functionCall": {}}),
        parts({"functionCall": {"name": "g"}}),
        STOP,
        keep_output=True,
    )
    args = {"a": {"b": '"🌊', "x.y": None}, "list": [{"n": 0}, False]}
    assert [(call.name, call.json()) for call in reply.tool_calls] == [("f", args), ("g", {})]
    assert reply.finish_reason == "tool_calls"
    assert reply.to_messages()[0]["parts"] == [
        {"functionCall": {"name": "f", "args": args}, "thoughtSignature": "s"},
        {"functionCall": {"name": "g"}},
    ]


@pytest.mark.parametrize("ending", [[], [parts(finishReason="MAX_TOKENS")]])
def test_cut_off_arguments_stay_cut_off(ending):
    reply = reply_to(OPEN, partial("$.a", stringValue="x}", willContinue=True), *ending)
    assert reply.tool_calls == [ToolCall(None, "f", '{"a":"x}', complete=False)]


def test_filters():
    for reason, extras in (("STOP", []), ("OTHER", [Extra("finishMessage", "why")])):
        assert reply_to(parts(finishReason=reason, finishMessage="why")).extras == extras
    ratings = [{"category": "HARM_CATEGORY_HARASSMENT", "blocked": True}]
    reply = reply_to(parts(finishReason="SAFETY", safetyRatings=ratings))
    assert (reply.finish_reason, reply.extras) == (
        "content_filter",
        [Extra("safetyRatings", ratings)],
    )
    blocked = reply_to({"promptFeedback": {"blockReason": "OTHER", "blockReasonMessage": "no"}})
    assert blocked.error == Error("provider", "the prompt was blocked (OTHER): no", "OTHER")


@pytest.mark.parametrize(("total", "outputs"), [(13, 3), (15, 5), (None, 5)])
def test_a_count_that_is_left_out_lives_on_unless_the_total_says_zero(total, outputs):
    first = {"promptTokenCount": 10, "candidatesTokenCount": 2}
    last = {"promptTokenCount": 10, "thoughtsTokenCount": 3, "totalTokenCount": total}
    reply = reply_to(parts() | {"usageMetadata": first}, STOP | {"usageMetadata": last})
    assert reply.usage.output_tokens == outputs


@pytest.mark.parametrize("indent", [None, 2])
def test_a_forgotten_alt_sse_is_read_all_the_same(indent):
    payloads = [parts({"text": "a"}), STOP]
    assert decode(json.dumps(payloads, indent=indent).encode()) == decode(frames(*payloads))


@pytest.mark.parametrize(
    ("number", "reason"), [(1, "stop"), (2, "length"), (7, "content_filter"), (10, None)]
)
def test_a_finish_reason_as_a_number(number, reason):
    reply = reply_to(parts({"text": "a"}, finishReason=number))
    assert (reply.finish_reason, bool(reply.error)) == (reason, not reason)
