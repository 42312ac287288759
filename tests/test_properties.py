"""Seeded and quick here. `make fuzz` runs the same properties at random for ten minutes."""

import contextlib
import copy
import itertools
import json
import re
from typing import get_args, get_origin

import msgspec
import pytest
import reference
from helpers import assert_legal, cases, decode, decode_items, frames, plain
from hypothesis import given
from hypothesis import strategies as st
from wire import FRAMINGS, SAMPLE, WRITERS, Script, aws_frame, payloads_for, sample

from sse_core import MessageTooLargeError, SseMessage, SseParser, encode_message
from sse_core.llm import (
    Done,
    Error,
    LlmDecoder,
    Reply,
    ToolCallEnd,
    event_from_json,
    event_to_json,
    parse_chat_chunk,
)
from sse_core.llm._dialects import bedrock_converse, ollama
from sse_core.llm._dialects.anthropic import read as anthropic
from sse_core.llm._dialects.openai_chat.content import Chunk, WireCall
from sse_core.llm._dialects.openai_responses import read as responses

TOKENS = [
    *(b"data: a\n\n", b"event: e\ndata: b\n\n", b"data: c\r\n\r\n", b"id: 1\ndata: d\n\n"),
    *(b"data", b"data: ", b"event: ", b"id: ", b"retry: ", b"error:", b":", b" ", b"7", b"\0"),
    *(b"\n", b"\n\n", b"\r", b"\r\n", b"\xef\xbb\xbf", "é🌊\u2028".encode(), b"\xf0\x9f"),
    *(b"{", b"}", b"[DONE]", b'data: {"choices":[{"delta":{"content":"a"}}]}\n\n'),
]
sse_bytes = st.lists(st.sampled_from(TOKENS) | st.binary(max_size=3), max_size=30).map(b"".join)


@st.composite
def cut(draw, whole):
    """At random places, and half of the time after each blank line, where the shortcuts apply."""
    places = draw(st.sets(st.integers(0, len(whole)), max_size=8))
    if isinstance(whole, bytes) and draw(st.booleans()):
        places |= {end.end() for end in re.finditer(rb"\n\r?\n", whole)}
    edges = [0, *sorted(places), len(whole)]
    return [whole[start:end] for start, end in itertools.pairwise(edges)]


def parse(chunks, **options):
    parser, items = SseParser(**options), []
    try:
        for chunk in chunks:
            parser.feed(chunk)
            items += parser.items()
    except MessageTooLargeError:
        items.append("too large")
    return items, parser.last_event_id, parser.retry


@given(sse_bytes.flatmap(cut), st.booleans())
def test_any_bytes_parse_as_the_reference_does(chunks, per_line):
    assert parse(chunks, per_line=per_line) == reference.parse(b"".join(chunks), per_line)


@given(sse_bytes.flatmap(cut), st.integers(1, 40))
def test_the_limit_does_not_depend_on_the_chunking(chunks, limit):
    bytewise = [bytes([byte]) for byte in b"".join(chunks)]
    assert parse(chunks, max_message_size=limit) == parse(bytewise, max_message_size=limit)


one_line = st.text(st.characters(codec="utf-8", exclude_characters="\r\n\0"))


@given(st.lists(st.tuples(st.text(), one_line.filter(bool), one_line), max_size=4))
def test_encoding_then_parsing_is_the_identity(fields):
    chunks = [encode_message(data, event=event, id=id) for data, event, id in fields]
    expected = [SseMessage(re.sub("\r\n?", "\n", data), event, id) for data, event, id in fields]
    assert parse(chunks)[0] == expected


@given(sse_bytes.flatmap(cut))
def test_any_bytes_decode_legally_whatever_the_chunking(chunks):
    assert decode(chunks) == decode([bytes([byte]) for byte in b"".join(chunks)])


JSON_TOKENS = [
    *(b'{"response":"a","done":false}', b'{"done":true,"response":""}', b'{"error":"x"}', b"{}"),
    *(b"{", b"}", b"[", b"]", b",", b'"', b"\\", b"\n", b"\r", b" ", b"x", b"\xef\xbb\xbf"),
    *(b'{"response":', b"data: ", b"[DONE]", b"\n\n"),
]
AWS_TOKENS = [
    aws_frame(b'{"delta":{"text":"a"}}', event_type="contentBlockDelta"),
    aws_frame(b'{"stopReason":"end_turn"}', event_type="messageStop"),
    aws_frame(b'{"bytes":"e30=!"}', event_type="chunk"),
    aws_frame(b"{", event_type="metadata"),
    aws_frame(b"", b"\x01a\x09"),
    b"\0",
]


@pytest.mark.parametrize("tokens", [JSON_TOKENS, AWS_TOKENS], ids=["json", "aws"])
@given(data=st.data(), limit=st.sampled_from([40, 120, 1000]), strict=st.booleans())
def test_the_other_framings_do_not_depend_on_the_chunking(tokens, data, limit, strict):
    def outcome(chunks):
        decoder, events = LlmDecoder(strict=strict, max_message_size=limit), []
        for chunk in chunks:
            decoder.feed(chunk)
        decoder.close()
        with contextlib.suppress(MessageTooLargeError):
            events.extend(decoder)
            assert_legal(events)
        return events

    body = b"".join(data.draw(st.lists(st.sampled_from(tokens), max_size=12)))
    assert outcome(data.draw(cut(body))) == outcome([bytes([byte]) for byte in body])


def json_values(keys, text):
    leaves = st.none() | st.booleans() | st.integers(-2, 2) | st.floats(allow_nan=False) | text
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=5,
    )


@st.composite
def scripts(draw):
    def pieces(text):
        return [piece for piece in draw(cut(text)) if piece]

    arguments = st.dictionaries(st.text(max_size=3), st.integers() | st.text(), max_size=3)
    calls = [
        (f"id{n}", draw(st.sampled_from("fg")), pieces(json.dumps(draw(arguments))))
        for n in range(draw(st.integers(0, 3)))
    ]
    return Script(pieces(draw(st.text())), pieces(draw(st.text())), calls)


@pytest.mark.parametrize("dialect", WRITERS)
@given(scripts(), st.sampled_from(list(FRAMINGS)), st.data())
def test_a_reply_survives_every_wire_format(dialect, script, framing, data):
    body = FRAMINGS[framing](payloads_for(dialect, script))
    reply = Reply.from_events(decode(data.draw(cut(body))))
    assert (reply.reasoning, reply.text) == ("".join(script.reasoning), "".join(script.text))
    calls = [(id, name, json.loads("".join(pieces))) for id, name, pieces in script.calls]
    assert [(call.id, call.name, call.json()) for call in reply.tool_calls] == calls
    assert reply.finish_reason == ("tool_calls" if calls else "stop")
    usage = reply.usage
    assert (usage.input_tokens, usage.output_tokens) == (3, 4)
    assert reply.id == (None if dialect in ("bedrock-converse", "ollama") else "c1")
    assert reply.model == (None if dialect in ("bedrock-converse", "cohere") else "m")


@pytest.mark.parametrize(
    ("dialect", "framing"),
    [*((dialect, None) for dialect in WRITERS), *(("gemini", framing) for framing in FRAMINGS)],
)
def test_a_cut_at_any_byte_is_a_failure_or_the_whole_reply(dialect, framing):
    body = FRAMINGS[framing](payloads_for(dialect)) if framing else sample(dialect)
    whole = Reply.from_events(decode(body))
    for end in range(len(body)):
        events = decode(body[:end])
        reply = Reply.from_events(events)
        assert whole.text.startswith(reply.text) and whole.reasoning.startswith(reply.reasoning)
        if isinstance(events[-1], Done):
            assert (reply.text, reply.tool_calls) == (whole.text, whole.tool_calls)
        else:
            assert reply.error.kind == "truncated"


@pytest.mark.parametrize("dialect", WRITERS)
@pytest.mark.parametrize("fields", ["", "event: e\n", "event: e\nid: 1\n", "id: 1\nevent: e\n"])
def test_a_lost_line_end_never_loses_content_silently(dialect, fields):
    body = "".join(f"{fields}data: {json.dumps(p)}\n\n" for p in payloads_for(dialect)).encode()
    whole = Reply.from_events(decode(body))
    assert whole.text and not (whole.error or whole.skipped_payloads)
    for end in re.finditer(rb"\n", body):
        reply = Reply.from_events(decode(body[: end.start()] + body[end.end() :]))
        content = [(r.text, r.reasoning, r.tool_calls) for r in (reply, whole)]
        assert reply.error or reply.skipped_payloads or content[0] == content[1]


def assert_no_wrong_call(items, script):
    true = {id: json.loads("".join(pieces)) for id, _, pieces in script.calls}
    stored = Reply.from_events(event_from_json(event_to_json(event)) for event in plain(items))
    assert stored.tool_calls == Reply.from_events(items).tool_calls
    for call in (*stored.tool_calls, *(item.call for item in items if type(item) is ToolCallEnd)):
        assert not call.complete or call.json() == true[call.id]


@pytest.mark.parametrize("dialect", WRITERS)
@given(scripts(), st.data())
def test_no_call_is_complete_with_other_arguments_than_the_true_ones(dialect, script, data):
    texts = [p if p == "[DONE]" else json.dumps(p) for p in WRITERS[dialect](script)]
    body = frames(*texts)
    assert_no_wrong_call(decode_items(body[: data.draw(st.integers(0, len(body)))]), script)
    place = data.draw(st.integers(0, len(texts) - 1))
    texts[place] = texts[place][: data.draw(st.integers(1, len(texts[place]) - 1))]
    assert_no_wrong_call(decode_items(frames(*texts)), script)


def payloads_of(case):
    payloads = []
    for text in re.findall(r"^data: (\{.*\})$", case["body"], re.MULTILINE):
        with contextlib.suppress(ValueError):
            payloads.append(json.loads(text))
    return payloads


STREAMS = [list(writer(SAMPLE)) for writer in WRITERS.values()] * 10
STREAMS += filter(None, map(payloads_of, cases("quirks") + cases("trust")))
# Every word of the formats, so that damage also lands on the fields that the samples lack.
WORDS = """annotations audio citations citations_delta content custom data delta encrypted_content
    error extra_content functionCall function_call id index input jsonPath logprobs message name
    partialArgs partial_json reasoning reasoning_details refusal server_tool_use signature
    stringValue summary text thinking thoughtSignature type usage willContinue
    toolUse toolResult reasoningContent citation redactedContent tool_calls function arguments step
    image source response $.a[0] <think>"""
words = st.sampled_from([*WORDS.split(), "", "\ud83c", "\udf0a"])


def places_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


@st.composite
def damaged_streams(draw):
    payloads = copy.deepcopy(draw(st.sampled_from(STREAMS)))
    for _ in range(draw(st.integers(1, 6))):
        places = list(places_in(payloads))
        if not places:
            break
        parent, key = places[draw(st.integers(0, len(places) - 1))]
        match draw(st.sampled_from(["delete", "retype", "repeat", "add"])):
            case "delete":
                del parent[key]
            case "repeat" if isinstance(parent, list):
                parent.insert(draw(st.integers(0, len(parent))), copy.deepcopy(parent[key]))
            case "add" if isinstance(parent, dict):
                parent[draw(words)] = draw(json_values(words, words))
            case _:
                parent[key] = draw(json_values(words, words))
    return [payload if payload == "[DONE]" else json.dumps(payload) for payload in payloads]


flags = st.fixed_dictionaries(
    dict.fromkeys(["strict", "allow_unfinished", "think_tags", "keep_output"], st.booleans())
)


@given(damaged_streams(), flags)
def test_damaged_streams_give_a_legal_sequence(texts, options):
    events = decode([frames(text) for text in texts], **options)
    for event in (*events, *(event for text in texts for event in parse_chat_chunk(text))):
        assert type(event_from_json(event_to_json(event))) is type(event)


@given(damaged_streams(), flags)
def test_keeping_the_turn_changes_no_event(texts, options):
    kept, other = (decode_items(frames(*texts), **options | {"keep_output": k}) for k in (1, 0))
    if isinstance(done := kept[-1], Done):
        json.dumps(done.output, allow_nan=False)
        kept[-1] = msgspec.structs.replace(done, output=None)
    assert kept == other


def without_shortcuts(texts, **options):
    """A payload with -Infinity in it is one that no msgspec decoder accepts."""
    return decode([frames(re.sub(r"^{(?=.*:)", '{"_": -Infinity, ', t)) for t in texts], **options)


def assert_shortcuts_agree(texts, **options):
    events = decode([frames(text) for text in texts], **options)
    general = without_shortcuts(texts, **options)
    assert events[:-1] == general[:-1]
    if isinstance(events[-1], Error):  # a message may quote the payload
        assert (events[-1].kind, events[-1].code) == (general[-1].kind, general[-1].code)
    else:
        assert events[-1] == general[-1]


@given(damaged_streams(), flags)
def test_the_shortcuts_agree_with_the_general_path(texts, options):
    assert_shortcuts_agree(texts, **options)


def field_paths(annotation, path=()):
    """Where each field of a struct is, also in the structs that it holds."""
    if isinstance(annotation, type) and issubclass(annotation, msgspec.Struct):
        for field in msgspec.structs.fields(annotation):
            yield (*path, field.name)
            yield from field_paths(field.type, (*path, field.name))
    for inner in get_args(annotation):
        yield from field_paths(inner, (*path, 0) if get_origin(annotation) is list else path)


def with_field(payload, path, value):
    parent = payload = copy.deepcopy(payload)
    for step in path[:-1]:
        parent = parent[step] if step == 0 else parent.setdefault(step, {})
    parent[path[-1]] = value
    return payload


SHORTCUTS = {
    "openai-chat": (Chunk, [("choices", 0, "delta", word) for word in WORDS.split()]),
    "anthropic": (anthropic.Event, [("delta", word) for word in WORDS.split()]),
    "openai-responses": (responses.Event, []),
    "ollama": (ollama.Chunk, []),
    "bedrock-converse": (bedrock_converse.Event, [("delta", word) for word in WORDS.split()]),
}
VALUES = [
    "x",
    1,
    True,
    {"status_code": 1},
    ["x"],
    [{"token": "x"}],
    {"message": "x", "prompt_tokens": 9, "total_tokens": 9},
]


@pytest.mark.parametrize("dialect", SHORTCUTS)
@pytest.mark.parametrize("keep_output", [False, True])
def test_no_field_of_a_token_is_lost_to_a_shortcut(dialect, keep_output):
    payload_type, more_paths = SHORTCUTS[dialect]
    payloads = list(WRITERS[dialect](Script([], ["one", "two", "three"], [])))
    assert_no_field_is_lost(payloads, [*field_paths(payload_type), *more_paths], keep_output)


@pytest.mark.parametrize("keep_output", [False, True])
def test_no_field_beside_a_piece_of_arguments_is_lost_to_a_shortcut(keep_output):
    payloads = list(WRITERS["openai-chat"](Script([], [], [("a", "f", ['{"x":"', "two", '"}'])])))
    in_call = [("choices", 0, "delta", "tool_calls", 0, *path) for path in field_paths(WireCall)]
    assert_no_field_is_lost(payloads, in_call + SHORTCUTS["openai-chat"][1], keep_output)


def assert_no_field_is_lost(payloads, paths, keep_output):
    place = next(n for n, payload in enumerate(payloads) if '"two"' in json.dumps(payload))
    payloads[place] = payloads[place].get("contentBlockDelta", payloads[place])  # as AWS frames it
    for path, value in itertools.product(paths, VALUES):
        changed = [*payloads[:place], with_field(payloads[place], path, value)]
        for stream in (changed, changed + payloads[place + 1 :]):
            texts = [p if p == "[DONE]" else json.dumps(p) for p in stream]
            assert_shortcuts_agree(texts, keep_output=keep_output)
