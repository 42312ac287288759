"""What the next request needs, and the client's next step, survive the encoder."""

import json

import pytest
from helpers import decode_items, frames
from msgspec.structs import replace
from test_encoder import PROVIDERS, START, correction, encode, read_back

from sse_core import HttpStatusError
from sse_core.llm import (
    ContentDelta,
    Done,
    Error,
    Extra,
    LlmEncoder,
    PartEnd,
    PartStart,
    ReasoningDelta,
    Reply,
    ToolCall,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
    Usage,
)

CALL_ITEMS = (ToolCallStart, ToolCallDelta, ToolCallEnd)
CITATION = {"type": "char_location", "cited_text": "sunny", "document_index": 0}
TURNS = {
    "anthropic": {
        "type": "message",
        "role": "assistant",
        "stop_reason": "tool_use",
        "content": [
            {"type": "thinking", "thinking": "one", "signature": "SIG1"},
            {"type": "redacted_thinking", "data": "SIG2"},
            {"type": "thinking", "thinking": "two", "signature": "SIG3"},
            {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"q": "a"}},
            {"type": "text", "text": "sunny", "citations": [CITATION]},
            {"type": "text", "text": "warm"},
            {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}},
        ],
    },
    "openai-responses": {
        "object": "response",
        "status": "completed",
        "output": [
            {
                **{"id": "rs_1", "type": "reasoning", "encrypted_content": "SIG1"},
                "summary": [{"type": "summary_text", "text": text} for text in ("one", "two")],
            },
            {
                **{"id": "msg_1", "type": "message", "role": "assistant", "phase": "commentary"},
                "status": "completed",
                "content": [
                    {"type": "output_text", "text": "sunny", "annotations": [], "logprobs": []}
                ],
            },
            {
                **{"id": "fc_1", "type": "function_call", "call_id": "c", "name": "f"},
                **{"arguments": '{"a":1}', "status": "completed"},
            },
        ],
    },
    "gemini": {
        "candidates": [
            {
                "finishReason": "STOP",
                "content": {
                    "role": "model",
                    "parts": [
                        {"text": "one", "thought": True},
                        {"text": "sunny", "thoughtSignature": "SIG1"},
                        {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
                        {
                            "functionCall": {"name": "f", "args": {"a": 1}},
                            "thoughtSignature": "SIG2",
                        },
                    ],
                },
            }
        ]
    },
}


def items_of(dialect):
    return decode_items(json.dumps(TURNS[dialect]).encode())


def turn(body):
    return Reply.from_events(decode_items(body, keep_output=True, strict=True)).to_messages()


def deltas(body):
    payloads = [json.loads(line[6:]) for line in body.split(b"\n") if line.startswith(b"data: {")]
    return [choice["delta"] for payload in payloads for choice in payload["choices"]]


def part(kind, origin, *content, index=None, **native):
    return [PartStart(kind, origin, index=index), *content, PartEnd(kind, origin, native, 0, index)]


@pytest.mark.parametrize("dialect", TURNS)
def test_an_edited_reply_keeps_the_rest_of_its_turn(dialect):
    edited = [
        replace(item, text=item.text.replace("sunny", "rainy"))
        if isinstance(item, ContentDelta)
        else item
        for item in items_of(dialect)
    ]
    original = json.dumps(TURNS[dialect]).replace('"text": "sunny"', '"text": "rainy"')
    assert turn(encode(dialect, edited)) == turn(original.encode())


@pytest.mark.parametrize("dialect", TURNS)
def test_a_dropped_call_is_gone_whole_and_the_stop_is_normal(dialect):
    body = encode(dialect, [i for i in items_of(dialect) if not isinstance(i, CALL_ITEMS)])
    reply = Reply.from_events(decode_items(body))
    assert (reply.tool_calls, reply.finish_reason) == ([], "stop")
    assert b"SIG1" in body and b"fc_1" not in body


@pytest.mark.parametrize("origin", TURNS)
@pytest.mark.parametrize("dialect", TURNS)
def test_a_signature_never_goes_into_another_providers_field(origin, dialect):
    assert (b"SIG" in encode(dialect, items_of(origin))) == (origin == dialect)


def test_chat_carries_signatures_where_clients_hand_them_back():
    def details(origin):
        found = deltas(encode("openai-chat", items_of(origin)))
        assert "".join(d.get("reasoning_content", "") for d in found) in ("one\n\ntwo", "one")
        entries = [entry for delta in found for entry in delta.get("reasoning_details", ())]
        return [(e["format"], e.get("text"), e.get("signature") or e["data"]) for e in entries]

    claude = "anthropic-claude-v1"
    assert details("anthropic") == [
        (claude, "one", "SIG1"),
        (claude, None, "SIG2"),
        (claude, "two", "SIG3"),
    ]
    assert details("openai-responses") == [("openai-responses-v1", None, "SIG1")]
    assert details("gemini") == [("google-gemini-v1", None, "SIG1")]
    fragments = [d for d in deltas(encode("openai-chat", items_of("gemini"))) if "tool_calls" in d]
    assert fragments[0]["tool_calls"][0]["extra_content"] == {
        "google": {"thought_signature": "SIG2"}
    }


@pytest.mark.parametrize("origin", TURNS)
def test_a_signature_finds_its_way_home_through_chat(origin):
    body = encode(origin, decode_items(encode("openai-chat", items_of(origin))))
    for signature in (b"SIG1", b"SIG2", b"SIG3"):
        assert (signature in body) == (signature.decode() in json.dumps(TURNS[origin]))


@pytest.mark.parametrize("dialect", ["anthropic", "openai-responses"])
def test_parts_stay_apart_where_the_format_has_blocks(dialect):
    origin = "anthropic" if dialect != "anthropic" else "openai-responses"
    written = Reply.from_events(decode_items(encode(dialect, items_of(origin))))
    assert [p.text for p in written.parts if p.kind == "reasoning" and p.text] == ["one", "two"]


def test_a_late_signature_goes_back_to_its_thought():
    items = [
        *part("reasoning", "anthropic", ReasoningDelta("one")),
        *part("reasoning", "anthropic", signature="SIG"),
        Done("stop"),
    ]
    thought = {"type": "thinking", "thinking": "one", "signature": "SIG"}
    *_, done = decode_items(encode("anthropic", items), keep_output=True)
    assert done.output[0]["content"] == [thought]


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_what_the_client_must_act_on_is_carried_or_an_error(dialect):
    def error_after(*blocks):
        items = [item for block in blocks for item in part("other", "openai-responses", **block)]
        return read_back(dialect, ContentDelta("a"), *items, Done("stop")).error

    shell = {"type": "shell_call", "id": "s", "call_id": "c"}
    for block in (shell, {"type": "mcp_approval_request", "id": "m"}):
        error = error_after(block)
        assert error is None if dialect == "openai-responses" else block["type"] in error.message
    assert error_after(shell, shell | {"type": "shell_call_output"}) is None
    assert error_after({"type": "web_search_call", "id": "w"}) is None


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_a_reply_of_which_nothing_is_carried_is_an_error(dialect):
    image = part("other", "gemini", inlineData={"mimeType": "image/png", "data": "AAAA"})
    for before in ([], [ReasoningDelta("a")]):
        error = read_back(dialect, *before, *image, Done("stop")).error
        assert error is None if dialect == "gemini" else "inlineData" in error.message
    assert read_back(dialect, ReasoningDelta("a"), *image, Done("length")).error is None
    assert read_back(dialect, *image, START, Done("stop")).error is None
    assert "damaged" in read_back(dialect, Done("stop", skipped_payloads=1)).error.message


@pytest.mark.parametrize("dialect", [*PROVIDERS, "events"])
def test_close_ends_a_cut_reply_in_an_error(dialect):
    cut, whole = LlmEncoder(dialect), LlmEncoder(dialect)
    body = cut.encode(ContentDelta("a"))
    assert cut.error is None
    assert Reply.from_events(decode_items(body + cut.close())).error.kind != "truncated" or (
        dialect == "events"
    )
    assert (cut.error.category, cut.close()) == ("connection", b"")
    assert whole.encode(Done("stop")) and (whole.close(), whole.error) == (b"", None)


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_the_encoder_shows_an_error_of_its_own_and_then_writes_nothing(dialect):
    encoder = LlmEncoder(dialect)
    for item in (START, ToolCallDelta(0, "{"), correction("damaged")):
        encoder.encode(item)
    assert (encoder.error.kind, encoder.encode(ContentDelta("a"))) == ("malformed", b"")
    assert encoder.close() == b""


def test_chat_can_leave_out_the_chunk_with_no_choices():
    done = [Done("stop", usage=Usage(1, 2))]
    assert b'"choices":[]' in encode("openai-chat", done)
    assert b'"choices":[]' not in encode("openai-chat", done, include_usage=False)


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic", "openai-responses"])
def test_cache_writes_are_written(dialect):
    usage = read_back(dialect, Done("stop", usage=Usage(10, 1, 2, cache_write_tokens=3))).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.cache_write_tokens) == (10, 2, 3)


@pytest.mark.parametrize("dialect", [*PROVIDERS, "events"])
def test_an_end_supplies_arguments_as_the_text_that_they_were(dialect):
    text = '{"a": 1.10, "b": 12345678901234567890123, "c": 1e999}'
    body = encode(dialect, [START, ToolCallEnd(0, ToolCall("a", "f", text)), Done()])
    assert b"1.10" in body and b"12345678901234567890123" in body and b"1e999" in body


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_an_end_that_contradicts_its_deltas_is_an_error(dialect):
    begun = [START, ToolCallDelta(0, '{"a":1}')]
    for between in ([], [ContentDelta("a")]):
        same, other = (ToolCallEnd(0, ToolCall("a", "f", text)) for text in ('{"a":1}', '{"a":2}'))
        assert read_back(dialect, *begun, *between, same, Done()).error is None
        assert (
            "other arguments" in read_back(dialect, *begun, *between, other, Done()).error.message
        )


@pytest.mark.parametrize("dialect", [*PROVIDERS, "events"])
def test_an_emoji_that_is_cut_between_two_deltas_is_joined(dialect):
    texts = [ContentDelta("a\ud83d"), ContentDelta("\ude00"), ReasoningDelta("\ud83d")]
    call = [START, ToolCallDelta(0, '{"a":"\ud83d'), ToolCallDelta(0, '\ude00"}')]
    reply = read_back(dialect, *texts, *call, Done())
    assert (reply.text, reply.reasoning) == ("a😀", "\ufffd")
    assert reply.tool_calls[0].json() == {"a": "😀"}


def test_a_namespace_of_responses_is_no_toolset():
    start = ToolCallStart(0, "a", "f", namespace="crm")
    for origin, is_written in (("openai-responses", False), ("anthropic", True)):
        body = encode("anthropic", [*part("call", origin, start, index=0), Done("tool_calls")])
        assert (b"toolset_name" in body) == is_written


def test_an_id_that_comes_while_its_call_waits_is_used():
    late = Extra("tool_call_id", {"index": 0, "id": "late"})
    items = [ToolCallStart(0, None, "f"), late, Done("tool_calls")]
    assert read_back("gemini", *items).tool_calls[0].id == "late"
    assert (
        read_back("gemini", PartStart("call", "gemini", index=0), *items).tool_calls[0].id == "late"
    )
    assert read_back("openai-chat", *items).tool_calls[0].id.startswith("call_")


def test_other_choices_are_left_out():
    second = [PartStart("text", choice=1), ContentDelta("b", 1), ToolCallStart(0, "b", "g", 1)]
    second += [ToolCallDelta(0, "{", 1)]
    reply = read_back("anthropic", ContentDelta("a"), START, *second, Done("tool_calls"))
    assert (reply.text, [(c.name, c.json()) for c in reply.tool_calls]) == ("a", [("f", {})])


ERRORS = [
    ("rate_limit_exceeded", "Limit 30000 tokens; see your quota", "rate_limit", 429, True),
    ("RESOURCE_EXHAUSTED", "", "rate_limit", 429, True),
    ("ThrottlingException", "Too many tokens", "rate_limit", 429, True),
    ("insufficient_quota", "", "quota", 429, False),
    ("invalid_request_error", "Your credit balance is too low", "quota", 429, False),
    (402, "", "quota", 402, False),
    ("overloaded_error", "", "overloaded", 503, True),
    (529, "", "overloaded", 503, True),
    (None, "server busy, please try again", "overloaded", 503, True),
    ("context_length_exceeded", "", "context_length", 400, False),
    ("invalid_request_error", "prompt is too long: 9 > 8", "context_length", 400, False),
    (400, "This model's maximum context length is 8 tokens", "context_length", 400, False),
    ("content_filter", "", "content_filter", 400, False),
    ("INVALID_ARGUMENT", "", "invalid_request", 400, False),
    ("not_found_error", "", "invalid_request", 404, False),
    ("authentication_error", "", "auth", 401, False),
    ("403", "", "auth", 403, False),
    ("api_error", "", "server", 500, True),
    ("something_new", "it broke", "unknown", 502, False),
]


@pytest.mark.parametrize(("code", "message", "category", "status", "retryable"), ERRORS)
def test_an_error_has_a_category(code, message, category, status, retryable):
    error = Error("provider", message, code)
    assert (error.category, error.status, error.retryable) == (category, status, retryable)


@pytest.mark.parametrize("dialect", PROVIDERS)
@pytest.mark.parametrize("row", [r for r in ERRORS if r[2] not in ("unknown", "content_filter")])
def test_a_category_is_written_in_the_formats_own_word(dialect, row):
    code, message, category, *_ = row
    found = read_back(dialect, Error("provider", message or "no", code)).error.category
    assert found == category or (dialect, category, found) == ("gemini", "quota", "rate_limit")


def test_a_bad_status_has_a_category_from_its_body():
    def category(status, **error):
        body = frames({"padding": "x" * 3000, "error": error})[6:]
        return Error.from_exception(HttpStatusError(status, {}, body)).category

    assert category(429, message="slow") == "rate_limit"
    assert category(429, message="pay", code="insufficient_quota") == "quota"
    assert category(401, message="key", type="invalid_request_error") == "auth"
    assert Error.from_exception(ConnectionResetError("reset")).category == "connection"
    assert Error("truncated", "cut").retryable and not Error("malformed", "overloaded").retryable


def test_a_signature_that_follows_its_calls_arguments_goes_out_once_and_only_at_home():
    extra = {"extra_content": {"google": {"thought_signature": "SIG"}}}
    content = (START, ToolCallDelta(0, '{"a":1}'))
    for origin in ("openai-chat", "anthropic"):
        body = encode("openai-chat", [*part("call", origin, *content, index=0, **extra), Done()])
        assert body.count(b"SIG") == (origin == "openai-chat")


def test_the_words_of_an_ending_stay_in_their_own_format():
    for origin in ("anthropic", "gemini"):
        items = [*part("text", origin, ContentDelta("a")), Extra("stop_sequence", "END")]
        body = encode("anthropic", [*items, Done("stop", "stop_sequence")])
        assert b'"stop_reason":"stop_sequence"' in body
        assert (b'"END"' in body) == (origin == "anthropic")


def test_a_call_has_not_ended_while_only_its_own_white_space_follows():
    begun = [START, ToolCallDelta(0, '{"a":1}'), ToolCallDelta(0, " ")]
    fix = correction("replaced", arguments='{"a":2}')
    assert read_back("gemini", *begun, fix, Done()).tool_calls[0].json() == {"a": 2}


def test_a_call_has_ended_once_another_goes_on_or_is_corrected():
    def first_goes_out(*items):
        encoder = LlmEncoder("gemini")
        begun = (START, ToolCallStart(1, "b", "g"), ToolCallDelta(0, '{"a":1}'))
        return b'"f"' in b"".join(map(encoder.encode, (*begun, *items)))

    assert first_goes_out(ToolCallDelta(1, "{"))
    for about_another in (
        ToolCallEnd(1, ToolCall("b", "g", "", False)),
        correction("withdrawn", 1),
    ):
        assert first_goes_out(about_another, ContentDelta("a"))


def test_a_call_that_is_doubted_while_it_waits_is_only_cut():
    second = [ToolCallStart(1, "b", "g"), ToolCallDelta(1, "{}"), ContentDelta("a")]
    reply = read_back("gemini", START, *second, correction("unfinished", 1), Done("length"))
    assert (reply.finish_reason, reply.tool_calls) == ("length", [])


def test_what_waited_behind_a_withdrawn_call_goes_out_and_is_no_longer_counted():
    encoder, text = LlmEncoder("gemini"), ContentDelta("a" * 2**24)
    for index in range(5):
        items = [ToolCallStart(index, None, "f"), *part("text", "anthropic", text)]
        assert b"".join(map(encoder.encode, items)) == b""
        assert len(encoder.encode(correction("withdrawn", index))) > 2**24
    assert encoder.error is None


@pytest.mark.parametrize(
    "items",
    [
        lambda big: [ToolCallStart(n, big, "f") for n in range(5)],
        lambda big: (
            [START, *part("text", "anthropic", ContentDelta(big))] + [ContentDelta(big)] * 4
        ),
        lambda big: part("other", "openai-responses", type="shell_call", call_id=big) * 5,
    ],
)
def test_all_that_an_encoder_keeps_is_counted(items):
    encoder = LlmEncoder("gemini")
    for item in items("a" * 2**24):
        encoder.encode(item)
    assert "more than" in encoder.error.message


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_a_call_that_is_doubted_after_it_went_out_fails_even_a_cut_reply(dialect):
    items = [START, ToolCallDelta(0, '{"a":1}'), ContentDelta("a"), correction("unfinished")]
    assert "not complete" in read_back(dialect, *items, Done("length")).error.message


def test_a_whole_call_is_not_lost_when_the_reply_fails_right_after_it():
    reply = read_back("gemini", START, ToolCallDelta(0, '{"a":1}'), Error("truncated", "cut"))
    assert [call.json() for call in reply.tool_calls] == [{"a": 1}] and reply.error


def test_the_order_of_keys_is_no_contradiction_and_only_a_number_may_be_cut():
    end = ToolCallEnd(0, ToolCall("a", "f", '{"b":2,"a":1}'))
    assert not read_back("anthropic", START, ToolCallDelta(0, '{"a":1,"b":2}'), end, Done()).error
    for text, is_complete in (("-12", False), ("[1]", True)):
        reply = Reply.from_events([START, ToolCallDelta(0, text), Done("length")])
        assert reply.tool_calls[0].complete == is_complete
