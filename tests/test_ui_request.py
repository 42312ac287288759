"""`UiRequest`. npm_conversations.py holds `to_ui` to what the real clients build."""

import copy
import json

import pytest
from helpers import ROOT, decode_items, recordings
from strict import CHECKERS
from test_ui import CALL, CALLING, PROTOCOLS, events_in, shown, write

from sse_core.llm import (
    ApprovalRequest,
    ContentDelta,
    Done,
    Error,
    Extra,
    History,
    PartEnd,
    PartStart,
    Reply,
    StreamStart,
    ToolCall,
    ToolCallEnd,
    ToolResult,
    UiRequest,
    Usage,
)

BODIES = sorted((ROOT.parent / "shared" / "conversations" / "requests").glob("*.json"))


def body_with(*messages, **more):
    return {"id": "chat", "threadId": "chat", "runId": "run", "messages": list(messages), **more}


def user(text, id="u"):
    return {"id": id, "role": "user", "content": text, "parts": [{"type": "text", "text": text}]}


def after(protocol, *items, **options):
    chat = UiRequest(protocol, body_with(user("Hi")), History())
    encoder = chat.encoder(**options)
    return chat.history, b"".join([*map(encoder.encode, items), encoder.close()])


def answering(protocol, history, approved):
    messages = history.to_ui(protocol)
    if protocol == "vercel":
        messages[-1]["parts"][-1] |= {
            "state": "approval-responded",
            "approval": {"approved": approved},
        }
    resume = {"interruptId": "a", "status": "resolved", "payload": {"approved": approved}}
    return body_with(*messages, resume=[resume])


@pytest.mark.parametrize("path", BODIES, ids=lambda path: path.stem)
def test_a_real_request_suits_every_provider(path):
    chat = UiRequest("vercel" if "vercel" in path.stem else "ag-ui", json.loads(path.read_bytes()))
    assert len(chat.approved) == ("granted" in path.stem)
    for target in ("anthropic", "openai-responses", "gemini"):
        CHECKERS[target](messages := chat.history.to_messages(target))
        is_known = path.stem == "vercel-tool-turn-signed-reasoning" and target == "anthropic"
        assert ("SIG_1" in str(messages)) == is_known


def essence(value):
    """The signatures, ids, texts and names in a turn."""
    keys = ("signature", "thoughtSignature", "encrypted_content", "data", "id", "call_id", "name")
    keys += ("thinking", "reasoning_content", "reasoning")
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(inner, dict | list):
            yield from essence(inner) if key not in ("annotations", "citations") else ()
        elif inner and key in keys:
            yield key, inner


@PROTOCOLS
@pytest.mark.parametrize("path", recordings())
def test_a_turn_comes_back_from_the_page(protocol, path):
    reply = Reply.from_events(items := decode_items(path.read_bytes()))
    history, _ = after(protocol, *items)
    back = UiRequest(protocol, body_with(*history.to_ui(protocol))).history
    opaque = [
        p for p in reply.parts if p.kind == "other" and "redacted" not in str(p.native.get("type"))
    ]
    is_plain = "copilot" not in path.stem  # which gives an item a new id in each event
    is_plain = is_plain and reply.done and not (opaque or reply.skipped_payloads)
    is_plain = is_plain and all(call.complete and call.id for call in reply.tool_calls)
    if (is_plain and reply.parts and "content" not in reply.parts[0].native) or (
        is_plain and "responses" in str(path)
    ):
        theirs, ours = (set(essence(h.to_messages(path.parent.name))) for h in (history, back))
        assert {it for it in theirs if it[0] != "encrypted_content"} <= ours
        assert {key for key, _ in theirs} == {key for key, _ in ours}
    assert (
        CHECKERS["gemini"](back.plain().to_messages("gemini"))[0].strip()
        == (reply.text + reply.refusal).strip()
    )


@PROTOCOLS
def test_the_history_has_each_item_as_soon_as_it_is_given(protocol):
    chat = UiRequest(protocol, body_with(user("Hi")))
    encoder = chat.encoder()
    for item, text in [
        (StreamStart("1"), ""),
        (StreamStart("2"), ""),
        *((ContentDelta(t[-1]), t) for t in ("a", "ab", "abc")),
    ]:
        encoder.encode(item)
        assert CHECKERS["anthropic"](chat.history.to_messages("anthropic"))[0] == text


@PROTOCOLS
def test_an_approval_counts_once_and_only_for_what_was_asked(protocol):
    saved, _ = after(protocol, *CALLING, ApprovalRequest(CALL))
    body, before = answering(protocol, saved, True), saved.to_json()
    forged = json.loads(json.dumps(body).replace('"n": 1', '"n": 2').replace(":1}", ":2}"))
    chat = UiRequest(protocol, forged, saved)
    assert chat.approved == [CALL] and saved.to_json() == before and forged != body
    for history in (chat.history, after(protocol, *CALLING)[0], History()):
        with pytest.raises(ValueError, match="nothing new"):
            UiRequest(protocol, body, history)


@PROTOCOLS
@pytest.mark.parametrize("has_saved", [True, False])
def test_a_denied_call_gets_a_failed_result_in_the_history_and_on_the_page(protocol, has_saved):
    saved, _ = after(protocol, *CALLING, ApprovalRequest(CALL))
    chat = UiRequest(protocol, answering(protocol, saved, False), saved if has_saved else None)
    assert chat.approved == chat.history.open_calls == []
    assert chat.history.to_messages("anthropic")[-1]["content"][0]["is_error"]
    assert b"denied" in chat.encoder().encode(ContentDelta("a"))


@PROTOCOLS
def test_a_run_that_fails_answers_its_calls_and_ids_are_unique_in_the_chat(protocol):
    saved, body = after(protocol, *CALLING, Error("stopped", "a"))
    assert b"not known" in body and not saved.open_calls
    encoder = UiRequest(protocol, body_with(user("Again", "v")), saved).encoder()
    assert b'"toolCallId":"call_' in b"".join(map(encoder.encode, CALLING))
    with pytest.raises(ValueError, match="no call of this run"):
        encoder.encode(ToolResult(ToolCall("x", "g"), "a"))


@PROTOCOLS
def test_a_page_cannot_rewrite_a_reply(protocol):
    saved, _ = after(protocol, ContentDelta("True"), Done())
    messages = json.loads(json.dumps(saved.to_ui(protocol)).replace("True", "False"))
    chat = UiRequest(protocol, body_with(*messages, user("More", "v")), saved)
    assert "False" not in chat.history.to_json()
    with pytest.raises(ValueError, match="a reply's"):
        UiRequest(protocol, body_with(user("False", messages[1]["id"])), saved)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def tool(**fields):
    part = {"type": "tool-f", "toolCallId": "a", "state": "output-available", **fields}
    return body_with(
        {"id": "m", "role": "assistant", "parts": [{"type": "novel", "text": 5}, part]}
    )


@pytest.mark.parametrize(
    ("protocol", "body", "words"),
    [
        ("vercel", [], "its top"),
        ("vercel", body_with(user(5)), r"messages\[0\].parts\[0\].text"),
        ("vercel", body_with(*[user("a")] * 10_001), "messages.*10000"),
        ("vercel", tool(input=nested(200)), r"parts\[1\].input: nested"),
        ("vercel", tool(output=nested(10**5)), r"messages\[0\]: nested"),
        ("vercel", tool(output="a" * 2**24), "output: it is longer"),
        (
            "vercel",
            body_with(user("") | {"parts": [{"type": "file", "mediaType": "a", "url": "gs://a"}]}),
            "URL",
        ),
        (
            "ag-ui",
            body_with(user([{"type": "image", "source": {"type": "data", "value": "?"}}])),
            r"content\[0\]",
        ),
        ("ag-ui", body_with({"id": "t", "role": "tool", "content": "a"}), "toolCallId"),
        ("ag-ui", body_with(resume=[{}]), r"resume\[0\]"),
    ],
    ids=range(10),
)
def test_a_wrong_request_says_where(protocol, body, words):
    with pytest.raises(ValueError, match=words):
        UiRequest(protocol, body)


def variants(value):
    """With each value in turn replaced by junk."""
    yield from (None, 1, "\ud800", [[]], {"type": {}}, "")
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        for junk in variants(value[key]):
            (changed := copy.copy(value))[key] = junk
            yield changed


@pytest.mark.parametrize("path", BODIES, ids=lambda path: path.stem)
def test_junk_anywhere_is_a_value_error_or_a_sound_history(path):
    protocol = "vercel" if "vercel" in path.stem else "ag-ui"
    for body in variants(json.loads(path.read_bytes())):
        try:
            chat = UiRequest(protocol, body)
            messages = chat.history.to_messages("anthropic")
        except ValueError as problem:
            assert "the request" in str(problem) or "the file" in str(problem)
            continue
        assert History.from_json(chat.history.to_json()).to_messages("anthropic") == messages
        assert chat.encoder().close() and isinstance(chat.history.to_ui(protocol), list)


def test_usage_sources_and_images():
    cite = Extra("citations", ["https://a.test", "javascript:a", "https://a.test"])
    image = {"inlineData": {"mimeType": "image/png", "data": "QQ=="}}
    items = [
        cite,
        Done(usage=Usage(1, 2)),
        PartStart("other", "gemini", image),
        PartEnd("other"),
        Done(usage=Usage(3, 4, 1)),
    ]
    history, body = after("vercel", *items, usage=True, sources=True)
    message = history.to_ui("vercel")[-1]
    assert [part["url"] for part in message["parts"] if "url" in part] == [
        "https://a.test",
        "data:image/png;base64,QQ==",
    ]
    assert events_in(body)[-1]["messageMetadata"] == message["metadata"]
    assert message["metadata"]["usage"]["totalTokens"] == 10
    assert events_in(write("ag-ui", items, usage=True))[-1]["usage"][0]["cachedInputTokens"] == 1


def test_json_that_would_end_use_chats_run_is_withheld():
    call = ToolCall("b", "f", '{"\\u005f_proto__":1}')
    result = ToolResult(CALL, [{"constructor": {"prototype": 1}}])
    history, body = after("vercel", ToolCallEnd(0, CALL), ToolCallEnd(1, call), Done(), result)
    assert "offered" not in shown(body) and not history.open_calls
    assert isinstance(events_in(body)[-3]["output"], str)


@PROTOCOLS
def test_an_ending_of_the_apps_own_is_the_ending(protocol):
    own = {"type": "finish" if protocol == "vercel" else "RUN_FINISHED", "mine": 1}
    *earlier, last = events_in(write(protocol, [ContentDelta("a"), own]))
    assert last == own and own["type"] not in [event["type"] for event in earlier]


@PROTOCOLS
def test_a_run_that_only_goes_on_waiting_has_not_failed(protocol):
    calls = [ToolCall("b", "g", "{}"), CALL]
    items = [*(ToolCallEnd(n, call) for n, call in enumerate(calls)), Done()]
    saved, _ = after(protocol, *items, *map(ApprovalRequest, calls))
    chat = UiRequest(protocol, answering(protocol, saved, False), saved)
    body = (encoder := chat.encoder()).close()
    assert not encoder.error and chat.history.open_calls == calls[:1] and b"denied" in body
