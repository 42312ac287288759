"""`UiEncoder`. The real clients read these same runs in npm_clients.py."""

import json
import subprocess
import sys

import pytest
from helpers import decode_items, frames
from hypothesis import given
from test_encoder import START, correction
from test_properties import damaged_streams
from test_writing_parts import items_of, part

from sse_core import SseParser
from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    ReasoningDelta,
    RefusalDelta,
    Reply,
    StreamStart,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolResult,
    UiEncoder,
)

PROTOCOLS = pytest.mark.parametrize("protocol", ["vercel", "ag-ui"])
CALL, NO_ID = ToolCall("a", "f", '{"n":1}'), [ToolCall(None, "f", f'{{"n":{n}}}') for n in (0, 1)]
CALLING = [StreamStart(), START, ToolCallDelta(0, CALL.arguments), Done("tool_calls")]
ANSWER = [StreamStart(), ReasoningDelta("hm"), ContentDelta("a"), RefusalDelta("b"), Done("stop")]
CUT = [START, ToolCallDelta(0, '{"n":')]
IMAGE = [*part("other", "gemini", inlineData={}), Done("stop")]
WAS_CUT, WENT_WRONG = "The reply was cut off. Please try again.", "Something went wrong."
RUNS = {
    "the browser runs the call": (CALLING, {"offered": ["f"]}),
    "one id in two replies": (
        [*CALLING, ToolResult(CALL, None), *CALLING, ToolResult(CALL, "no", True), *ANSWER],
        {"text": "ab", "results": ["null", "no"]},
    ),
    "calls with no id, answered out of order": (
        [
            *(ToolCallEnd(index, call) for index, call in enumerate(NO_ID)),
            *(Done("tool_calls"), ToolResult(NO_ID[1], {"n": 1}), ToolResult(NO_ID[0], "zero")),
        ],
        {"results": ["zero", '{"n":1}']},
    ),
    "a result before its reply's end": (
        [*CALLING[:3], ToolResult(CALL, "early"), ContentDelta("a"), Done("tool_calls")],
        {"text": "a", "results": ["early"]},
    ),
    "a result after the next reply": (
        [*CALLING, *ANSWER, ToolResult(CALL, "late")],
        {"text": "ab", "results": ["late"]},
    ),
    "a call that is cut by length": ([*CUT, Done("length")], {}),
    "a cut call gets an answer": (
        [*CUT, Done("length"), ToolResult(ToolCall("a", "f", '{"n":', False), "cut", True)],
        {"results": ["cut"]},
    ),
    "a call that is withdrawn": ([*CALLING[:3], correction("withdrawn"), Done()], {}),
    "an end that contradicts its deltas": ([*CALLING[:3], ToolCallEnd(0, NO_ID[0]), Done()], {}),
    "a call that no browser can parse": ([START, ToolCallDelta(0, '{"n":NaN}'), Done()], {}),
    "a whole call in a cut reply": (CALLING[:3], {"error": WAS_CUT}),
    "a second reply that is cut": ([*ANSWER, *ANSWER[:3]], {"text": "aba", "error": WAS_CUT}),
    "a reply begins inside another": ([*ANSWER[:3], *ANSWER], {"text": "a", "error": WAS_CUT}),
    "no reply": ([], {"error": WAS_CUT}),
    "an error": (
        [ContentDelta("a"), Error("provider", "secret", "context_length_exceeded")],
        {"text": "a", "error": "The conversation is too long."},
    ),
    "a lost payload": ([*CALLING[:3], Done(skipped_payloads=1)], {"error": WENT_WRONG}),
    "a failure as the finish reason": ([Done("abort")], {"error": WENT_WRONG}),
    "nothing to show": (IMAGE, {"error": WENT_WRONG}),
    "nothing to show at first": ([*IMAGE, *ANSWER], {"text": "ab"}),
    "a cut emoji, and another choice": (
        [ContentDelta("\ud83d"), ContentDelta("\ude00"), ContentDelta("b", 1), Done()],
        {"text": "😀"},
    ),
}


def write(protocol, items, between=b"", **options):
    encoder = UiEncoder(protocol, **options)
    return b"".join([*(between + encoder.encode(item) for item in items), encoder.close()])


def events_in(body):
    parser = SseParser()
    parser.feed(body)
    return [message.json() for message in parser if message.data != "[DONE]"]


def shown(body):
    """As a page would fold it."""
    seen, calls, results = {"text": ""}, {}, {}
    for event in events_in(body):
        match event["type"]:
            case "text-delta" | "TEXT_MESSAGE_CONTENT":
                seen["text"] += event["delta"]
            case "tool-input-available" | "TOOL_CALL_START":
                assert event["toolCallId"] not in calls
                calls[event["toolCallId"]] = event.get("toolName") or event["toolCallName"]
            case "tool-output-available" | "tool-output-error" | "TOOL_CALL_RESULT":
                text = event.get("content") or event.get("errorText") or event["output"]
                compact = json.dumps(text, separators=(",", ":"))
                results[event["toolCallId"]] = text if isinstance(text, str) else compact
            case "error" | "RUN_ERROR":
                seen["error"] = event.get("errorText") or event["message"]
    assert ("error" in seen) != (event["type"] in ("finish", "RUN_FINISHED"))
    seen["offered"] = [name for id, name in calls.items() if id not in results]
    seen["results"] = [results[id] for id in calls | results if id in results]
    return {key: value for key, value in seen.items() if value}


@PROTOCOLS
@pytest.mark.parametrize("run", RUNS)
def test_a_run(protocol, run):
    assert shown(write(protocol, RUNS[run][0])) == RUNS[run][1]


@PROTOCOLS
@given(damaged_streams())
def test_only_done_offers_a_call_and_only_a_complete_one(protocol, texts):
    *items, last = decode_items(frames(*texts))
    reply, encoder = Reply.from_events([*items, last]), UiEncoder(protocol)
    before = b"".join(map(encoder.encode, items))
    assert b'"tool-input-available"' not in before and b'"TOOL_CALL_START"' not in before
    seen = shown(before + encoder.encode(last) + encoder.close())
    whole = [] if encoder.error else [call.name for call in reply.tool_calls if call.complete]
    assert seen.get("offered", []) == whole and ("error" in seen) >= bool(reply.error)


def metadata(items):
    events = events_in(write("vercel", items))
    return [(e["type"], e["providerMetadata"]) for e in events if "providerMetadata" in e]


def test_signatures_go_under_the_keys_of_vercels_providers():
    assert [fields["anthropic"] for _, fields in metadata(items_of("anthropic"))] == [
        {"signature": "SIG1"},
        {"redactedData": "SIG2"},
        {"signature": "SIG3"},
    ]
    assert metadata(items_of("gemini")) == [
        ("text-end", {"google": {"thoughtSignature": "SIG1"}}),
        ("tool-input-available", {"google": {"thoughtSignature": "SIG2"}}),
    ]
    *_, thought, text, call = (f["openai"] for _, f in metadata(items_of("openai-responses")))
    assert thought == {"itemId": "rs_1", "reasoningEncryptedContent": "SIG1"}
    assert (text, call) == ({"itemId": "msg_1", "phase": "commentary"}, {"itemId": "fc_1"})


@PROTOCOLS
def test_a_late_signature_goes_to_its_thought_or_its_call(protocol):
    detail = {
        "type": "reasoning.encrypted",
        "format": "google-gemini-v1",
        "id": "a",
        "data": "SIG2",
    }
    items = [
        *part("reasoning", "anthropic", ReasoningDelta("one")),
        *part("text", "anthropic", ContentDelta("a")),
        *part("reasoning", "anthropic", signature="SIG1"),
        *part("reasoning", "openai-chat", reasoning_details=[detail]),
        *CALLING[1:],
    ]
    events = events_in(write(protocol, items))

    def id_with(word):
        (event,) = (event for event in events if f"'{word}'" in repr(event))
        return next(event[k] for k in ("id", "messageId", "entityId", "toolCallId") if k in event)

    assert (id_with("SIG1"), id_with("SIG2")) == (id_with("one"), "a")


def test_own_events_ids_and_errors_as_asked():
    own, error = {"type": "CUSTOM", "name": "n", "value": None}, Error("provider", "secret")
    body = write("ag-ui", [own, error], thread_id="t", run_id="r", show_errors=True)
    assert events_in(body) == [
        {"type": "RUN_STARTED", "threadId": "t", "runId": "r", "protocolVersion": "1.0"},
        own,
        {"type": "RUN_ERROR", "message": "secret", "code": "unknown"},
    ]
    start = {"type": "start", "messageId": "m"}
    assert events_in(write("vercel", [start, Done()]))[:2] == [start, {"type": "start-step"}]


@PROTOCOLS
def test_what_is_held_has_a_limit(protocol):
    encoder = UiEncoder(protocol)
    for item in [START, *[ToolCallDelta(0, "1" * 2**24)] * 5]:
        encoder.encode(item)
    assert "more than" in encoder.error.message and encoder.close() == b""


@pytest.mark.parametrize(
    ("items", "error", "words"),
    [
        (["text"], TypeError, "not a str"),
        ([{"data": 1}], ValueError, "type"),
        ([ToolResult(NO_ID[0], "a")], ValueError, "no call of this run"),
        ([ToolResult("a", "a")], TypeError, "needs a ToolCall"),
        ([START, ToolResult(CALL, object())], TypeError, "object"),
        ([ToolCallDelta(0, "{}")], ValueError, "no ToolCallStart"),
        ([Error("provider", "a"), Done()], ValueError, "has ended"),
    ],
)
def test_a_mistake_is_named(items, error, words):
    with pytest.raises(error, match=words):
        write("vercel", items)


def test_it_is_imported_only_when_used():
    code = "import sys, sse_core.llm; assert 'sse_core.llm._ui_encoder' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
