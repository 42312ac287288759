"""The rules that hold whatever the dialect."""

import json

import pytest
from helpers import DONE, chunk, chunkings, decode, frames, reply_to

from sse_core import MessageTooLargeError
from sse_core.llm import ContentDelta, Done, Error, LlmDecoder, Reply, StreamStart

HELLO = frames(chunk(role="assistant", content="Hi"))
STOP = frames(chunk("stop"))


def test_nothing_follows_the_terminal_event():
    decoder = LlmDecoder()
    decoder.feed(HELLO + STOP)
    assert not decoder.finished
    decoder.feed(DONE + HELLO)
    assert decoder.finished
    decoder.feed(HELLO)
    decoder.close()
    decoder.close()
    assert list(decoder) == [StreamStart("c1", "m"), ContentDelta("Hi"), Done("stop", "stop")]


def test_mistakes_of_the_caller_are_named():
    with pytest.raises(ValueError, match="openai-chat"):
        LlmDecoder("openai")
    with pytest.raises(TypeError, match="must be bytes"):
        LlmDecoder().feed("data: x")
    with pytest.raises(TypeError, match="must be str"):
        LlmDecoder().feed_message(b"{}")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"da",
        b": ping\n\n",
        HELLO,
        HELLO + STOP + HELLO[:30],
        *(HELLO + STOP + tail for tail in (b"dat", b"data:", b"data: ", b"event: x\n")),
        HELLO + STOP + b'{\n "error": {\n',
        HELLO + frames(chunk(index=1, content="b")) + STOP,
    ],
)
def test_an_early_close_is_truncation_unless_allowed(body):
    assert decode(body)[-1].kind == "truncated"
    assert isinstance(decode(body, allow_unfinished=True)[-1], Done)


@pytest.mark.parametrize("tail", [b"", b"data: [DO", b"data: [DONE]", b": bye"])
def test_a_close_after_the_finish_reason_is_complete(tail):
    assert decode(HELLO + STOP + tail, strict=True)[-1] == Done("stop", "stop")


def test_a_server_that_sends_no_blank_lines():
    body = (HELLO + STOP + DONE).replace(b"\n\n", b"\n")
    assert decode(body) == decode(body, per_line=True) == decode(HELLO + STOP + DONE)
    decoder = LlmDecoder(per_line=True)
    decoder.feed(HELLO[:-1])
    assert list(decoder)[-1] == ContentDelta("Hi")


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('data: {"error": {"message": "no room", "code": 503, "type": "x"}}\n\n', 503),
        ('data: {"error": {"message": "no room", "code": null, "type": "full"}}\n\n', "full"),
        ('data: {"error": "no room", "error_type": "full"}\n\n', "full"),
        ('data: {"object": "error", "message": "no room", "code": 400}\n\n', 400),
        ('data: {"type": "error", "message": "no room"}\n\n', None),
        ('data: {"code": "full", "message": "no room"}\n\n', "full"),
        ('data: {"errors": [{"message": "no room", "code": 7}]}\n\n', 7),
        ('data: {"choices": [{"error": {"message": "no room", "code": 502}}]}\n\n', 502),
        ('data: {"choices": [], "x_groq": {"error": "no room"}}\n\n', None),
        ('event: error\ndata: {"message": "no room"}\n\n', None),
        ("event: error\ndata: no room\n\n", None),
        ('event: error\ndata: "no room"', None),
        ('error: {"code": 400, "message": "no room"}\n\n', 400),
        ("error: no room", None),
        ('{"detail": "no room"}', None),
        ('{"message": "no room"}\n', None),
        ('[{\n "error": {\n  "code": 429,\n  "message": "no room"\n }\n}\n]', 429),
    ],
)
@pytest.mark.parametrize("before", [b"", HELLO], ids=["alone", "after text"])
def test_a_provider_error_in_any_shape(before, text, code):
    for chunks in chunkings(before + text.encode()):
        *events, error = decode(chunks, allow_unfinished=True)
        assert error == Error("provider", "no room", code)
        assert Reply.from_events(events).text == ("Hi" if before else "")


@pytest.mark.parametrize("nothing", [None, "", {}, False, {"message": None}])
def test_an_empty_error_field_is_no_error(nothing):
    assert reply_to(chunk("stop", content="Hi") | {"error": nothing}).error is None


def test_an_error_keeps_the_text_and_the_usage_beside_it():
    last = chunk(content="Hi") | {"error": {"detail": 1}, "usage": {"prompt_tokens": 3}}
    reply = reply_to(last, "[DONE]")
    assert (reply.text, reply.usage.input_tokens) == ("Hi", 3)
    assert '"detail":1' in reply.error.message


@pytest.mark.parametrize(
    ("body", "start"),
    [
        (b"<!DOCTYPE html>\n<script>\nerror: f(),\ndata: 1\n\n</script>", "<!DOCTYPE html>"),
        (json.dumps({"output": {"text": "Hi"}}).encode(), '{"output"'),
        (b'{"token": "a"}\n' * 3, '{"token"'),
        (b"\x1b[2JBad gateway", "\\u001b[2JBad gateway"),
    ],
)
def test_a_body_that_is_no_event_stream(body, start):
    (error,) = decode(body, allow_unfinished=True)
    assert error.kind == "malformed"
    assert "not an event stream" in error.message and f"starts: {start}" in error.message


def test_an_unknown_format_does_not_pass_as_an_empty_reply():
    (error,) = decode(frames({"response": "Hi"}, "[DONE]"))
    assert error.kind == "malformed" and '"response"' in error.message


@pytest.mark.parametrize("junk", ["oops", "[1]", "7", '{"a": ', '{"a":' * 5000 + "1" + "}" * 5000])
def test_junk_is_skipped_with_a_warning_or_refused(junk, caplog):
    body = HELLO + frames(junk, "", "null") + HELLO + DONE
    assert Reply.from_events(decode(body)).text == "HiHi"
    assert len(caplog.records) == 1
    strict = Reply.from_events(decode(body, strict=True))
    assert (strict.text, strict.error.kind) == ("Hi", "malformed")


def test_a_flood_of_junk_does_not_flood_the_log(caplog):
    decode(frames(*["oops"] * 1000))
    assert len(caplog.records) == 5


@pytest.mark.parametrize("depth", [100, 200, 400, 900, 990, 5000])
def test_deep_nesting_inside_a_good_chunk_never_raises(depth):
    nested = "[" * depth + "1" + "]" * depth
    deep = json.dumps(chunk(annotations="X") | {"usage": {"prompt_tokens": 1, "x": "X"}})
    events = decode(HELLO + frames(deep.replace('"X"', nested)) + DONE, keep_output=True)
    assert len(Reply.from_events(events).extras) == (depth == 100)


def test_halves_of_characters_are_joined_per_text_or_replaced():
    reply = reply_to(
        chunk(content="a\ud83c", reasoning="\ud83d") | {"id": "\udc00"},
        chunk(index=1, content="\udf0a"),
        chunk(content="\udf0a", reasoning="\ude00", annotations=[{"\ud800": "\ud800"}]),
        chunk(content="\ud83c"),
        chunk(content="b\ud83c"),
        "[DONE]",
    )
    assert (reply.text, reply.reasoning, reply.id) == ("a🌊\ufffdb\ufffd", "😀", "\ufffd")
    assert reply.extras[0].data == [{"\ufffd": "\ufffd"}]


def test_past_the_limit_earlier_events_come_first_and_the_decoder_stays_failed():
    decoder = LlmDecoder(max_message_size=200)
    decoder.feed(HELLO + b"data: " + b"x" * 200)
    decoder.close()
    events = []
    for _ in range(2):
        with pytest.raises(MessageTooLargeError):
            events.extend(decoder)
    assert events == [StreamStart("c1", "m"), ContentDelta("Hi")]


def test_the_limit_does_not_apply_after_the_terminal_event():
    assert isinstance(decode(HELLO + DONE + b"x" * 300, max_message_size=200)[-1], Done)


@pytest.mark.parametrize(
    "payloads",
    [
        ["Low", "tide"],
        [{"object": "thread.message.delta", "delta": {}}, {"usage": {"prompt_tokens": 1}}],
        [chunk(role="assistant"), chunk(text="Hi"), chunk("stop")],
        [chunk() | {"response": "Hi"}, chunk("stop")],
        [{"type": "response.created"}, {"type": "response.text.delta", "delta": "Hi"}],
    ],
)
def test_text_that_is_not_read_is_no_empty_reply(payloads):
    assert reply_to(*payloads, "[DONE]").error.kind == "malformed"


def test_a_reply_that_is_truly_empty_is_done():
    echo = {"type": "response.created", "response": {"instructions": [{"content": "Hi"}]}}
    for payloads in ([echo], [chunk("stop", content="")]):
        assert reply_to(*payloads, "[DONE]").error is None


@pytest.mark.parametrize("word", ["abort", "ERROR", "MALFORMED_FUNCTION_CALL"])
def test_a_failure_word_is_the_code_whatever_follows(word):
    for rest in (b"", DONE, HELLO[:20]):
        error = decode(HELLO + frames(chunk(word)) + rest)[-1]
        assert (error.kind, error.code) == ("provider", word)


def test_a_second_response_is_malformed_only_after_content():
    first, second = ({"type": "response.created", "response": {"id": id}} for id in "ab")
    text = {"type": "response.output_text.delta", "delta": "Hi"}
    assert reply_to(first, text, second, text, "[DONE]").error.kind == "malformed"
    assert reply_to(first, second, text, second, "[DONE]").error is None


def test_a_payload_inside_a_comment_is_counted(caplog):
    assert decode(HELLO + b": ping" + HELLO + DONE)[-1].skipped_payloads == len(caplog.records) == 1


def test_usage_shows_as_it_arrives_and_zeros_erase_nothing():
    decoder = LlmDecoder()
    assert decoder.usage is None
    for count in (5, 0):
        decoder.feed(frames({"usage": {"prompt_tokens": count, "completion_tokens": count}}))
        assert (decoder.usage.input_tokens, decoder.usage.output_tokens) == (5, 5)


def test_a_count_that_cannot_be_one_is_not_counted():
    usage = {"prompt_tokens": 10**4299, "completion_tokens": 1}
    assert reply_to(chunk("stop") | {"usage": usage}).usage.input_tokens is None


def test_a_cut_payload_that_is_allowed_still_counts_as_skipped():
    assert decode(HELLO + HELLO[:30], allow_unfinished=True)[-1].skipped_payloads == 1


def test_white_space_before_the_first_line_loses_nothing():
    body = b" \n " + HELLO + DONE
    assert decode([body[:1], body[1:]], strict=True) == decode(HELLO + DONE)
