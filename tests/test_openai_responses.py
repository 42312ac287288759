import itertools

import pytest
from helpers import decode, frames, reply_to
from wire import SAMPLE, event, responses

from sse_core.llm import Error, Extra, ReasoningDelta, ToolCall

CALLS = [ToolCall("a", "f", '{"x":"é"}'), ToolCall("b", "f", "{}")]
STAGES = ("deltas", "part done", "item done", "final")


def stage(payload):
    kind = payload["type"]
    if kind.endswith(".done"):
        return "item done" if "output_item" in kind else "part done"
    return "deltas" if kind.endswith(".delta") else None


def message(*content):
    return {"type": "message", "role": "assistant", "content": list(content)}


def completed(*output, **response):
    return event("completed", response={"output": list(output), **response})


@pytest.mark.parametrize("fault", ["none", "no index", "index 0", "new ids", "neither"])
@pytest.mark.parametrize(
    "stages", [c for n in range(1, 5) for c in itertools.combinations(STAGES, n)], ids="+".join
)
def test_content_counts_once_whichever_statements_of_it_come(stages, fault):
    payloads = [p for p in responses(SAMPLE) if stage(p) in (None, *stages)]
    if "final" not in stages:
        payloads[-1]["response"]["output"] = []
    for number, payload in enumerate(payloads):
        if fault in ("no index", "neither"):
            payload.pop("output_index", None)
        if fault == "index 0":
            payload["output_index"] = 0
        if fault in ("new ids", "neither"):
            payload["item_id"] = f"id{number}"
    reply = reply_to(*payloads, keep_output=True)
    assert (reply.reasoning, reply.text, reply.tool_calls) == ("Hm, yes.", "café ☕ 🌊", CALLS)
    reasoning, answer, *calls = reply.to_messages()
    assert reasoning["summary"] == [{"type": "summary_text", "text": "Hm, yes."}]
    assert answer["content"] == [{"type": "output_text", "text": "café ☕ 🌊"}]
    assert [ToolCall(c["call_id"], c["name"], c["arguments"]) for c in calls] == CALLS


@pytest.mark.parametrize(("whole", "text"), [("abcd", "abcd"), ("xyz!", "ab"), ("a", "ab")])
def test_a_restatement_adds_only_what_continues_the_deltas(whole, text):
    delta, final = (
        event("output_text.delta", delta="ab"),
        message({"type": "output_text", "text": whole}),
    )
    assert reply_to(delta, completed(final)).text == text
    assert reply_to(delta, event("output_text.done", text=whole), completed(final)).text == text


def test_reasoning_restated_as_a_summary_counts_once():
    final = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "ab"}]}
    assert reply_to(event("reasoning_text.delta", delta="ab"), completed(final)).reasoning == "ab"


def test_extras_come_once():
    first, second = {"type": "url_citation", "url": "1"}, {"type": "url_citation", "url": "2"}
    answer = message({"type": "output_text", "text": "a", "annotations": [first, second]})
    search = {"type": "web_search_call", "id": "ws", "status": "completed"}
    reasoning = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "c2ln"}
    reply = reply_to(
        event("output_item.done", output_index=0, item=reasoning),
        event("mcp_call.failed", error={"message": "the tool's failure"}),
        event("image_generation_call.partial_image", partial_image_b64="eA=="),
        event("output_item.done", output_index=1, item=search),
        event("output_text.annotation.added", output_index=2, annotation=first),
        completed(reasoning | {"encrypted_content": None}, search, answer),
        keep_output=True,
    )
    assert reply.extras == [
        Extra("encrypted_content", "c2ln"),
        Extra("partial_image", "eA=="),
        Extra("web_search_call", search),
        Extra("annotation", first),
        Extra("annotation", second),
    ]
    assert reply.to_messages() == [reasoning, search, answer]


def test_refusals_and_custom_tools():
    custom = {"type": "custom_tool_call", "call_id": "a", "name": "sql", "input": "SELECT 1"}
    reply = reply_to(
        event("refusal.delta", delta="No"),
        event("output_item.added", item=custom | {"input": ""}),
        event("custom_tool_call_input.delta", delta="SELECT"),
        completed(message({"type": "refusal", "refusal": "No"}), custom),
    )
    assert (reply.refusal, reply.tool_calls) == (
        "No",
        [ToolCall("a", "sql", "SELECT 1", custom=True)],
    )


def test_endings():
    details = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    assert reply_to(event("incomplete", response=details)).finish_reason == "length"
    error = {"code": "busy", "message": "no"}
    for failure in (event("failed", response={"error": error}), {"type": "error", **error}):
        assert reply_to(event("created"), failure).error == Error("provider", "no", "busy")


def test_a_further_summary_part_is_marked():
    summary = [{"type": "summary_text", "text": text} for text in "ab"]
    deltas = [event("reasoning_summary_text.delta", summary_index=n, delta="ab"[n]) for n in (0, 1)]
    for before in (deltas, []):
        events = decode(frames(*before, completed({"type": "reasoning", "summary": summary})))
        mark = Extra("summary_part", {"summary_index": 1})
        assert events[1:-1] == [ReasoningDelta("a"), mark, ReasoningDelta("b")]
