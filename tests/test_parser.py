import copy
import dataclasses
import pickle
import weakref

import pytest
from helpers import cases, chunkings, pieces

from sse_core import (
    Comment,
    MessageTooLargeError,
    SseMessage,
    SseParser,
    UnknownLine,
    encode_comment,
    encode_message,
)


def fed(*chunks, **options):
    parser = SseParser(**options)
    for chunk in chunks:
        parser.feed(chunk)
    return parser


@pytest.mark.parametrize("case", cases("framing"), ids=lambda case: case["name"])
def test_standard_vectors_in_every_chunking(case):
    expected = [SseMessage(**message) for message in case["events"]]
    for chunks in chunkings(bytes.fromhex(case["input_hex"])):
        parser = fed(*chunks)
        assert list(parser) == expected  # before close: a message never waits for more bytes
        parser.close()
        assert list(parser) == []
        assert parser.retry == case["retry"]


def test_the_four_ways_to_read_share_one_queue():
    parser = fed(b"data: 1\n\n: hi\ndata: 2\n\nevent: message\ndata: 3\n\ndata:\n\n")
    parser.feed(b"data: 5\n\nwhat\n:  x\nevent: t\nid: 7\ndata: 6\n\n")
    assert parser.next_event() == "1"
    assert parser.next_typed_event() == (None, "2")
    assert parser.next_typed_event() == ("message", "3")
    assert parser.next_event() == ""
    assert next(iter(parser)).json() == 5
    assert list(parser.items()) == [UnknownLine("what"), Comment(" x"), SseMessage("6", "t", "7")]
    assert parser.next_event() is None and parser.next_typed_event() is None


def test_chunk_types():
    reused = bytearray(b"data: a")
    parser = fed(reused, b"")
    reused[:] = b"garbage"
    parser.feed(memoryview(b"b\n\n"))
    assert parser.next_event() == "ab"
    for wrong in ("data: a\n\n", "", 3, None):
        with pytest.raises(TypeError, match="must be bytes"):
            parser.feed(wrong)


def test_close_tells_what_it_dropped_and_keeps_the_id_to_resume_from():
    parser = fed(b"data: a\n\nid: 2\nevent: t\ndata: b\ndata: c", last_event_id="1")
    assert parser.unfinished is None
    parser.close()
    parser.close()
    assert list(parser) == [SseMessage("a", id="1")]
    assert (parser.unfinished, parser.last_event_id) == (SseMessage("b\nc", "t", "2"), "1")
    with pytest.raises(ValueError, match="after close"):
        parser.feed(b"data: d\n\n")


def test_a_cut_retry_does_not_count():
    parser = fed(b"retry: 5000\nretry: 1")
    parser.close()
    assert (parser.retry, parser.unfinished) == (5000, None)


def test_per_line():
    for chunks in chunkings(b"event: t\ndata: a\ndata: b\r\nid: 1\ndata: c\n\ndata: d"):
        parser = fed(*chunks, per_line=True)
        parser.close()
        assert list(parser) == [SseMessage("a", "t"), SseMessage("b"), SseMessage("c", id="1")]
        assert parser.unfinished.data == "d"


@pytest.mark.parametrize(
    "excess",
    [b"data: " + b"x" * 40 + b"\n\n", b"data: x\n" * 6, b":" + b"x" * 40, b"x" * 41, b"data\n" * 9],
)
def test_past_the_limit_earlier_messages_come_first_and_the_parser_stays_failed(excess):
    for chunks in chunkings(b"data: a\n\n" + excess + b"\n\ndata: b\n\n"):
        parser = fed(*chunks, max_message_size=40)
        assert parser.next_event() == "a"
        for attempt in (list, SseParser.next_event, lambda p: p.feed(b"data: c\n\n")):
            with pytest.raises(MessageTooLargeError, match="max_message_size"):
                attempt(parser)


def test_the_limit_is_per_message_and_keep_alives_do_not_add_up():
    body = (b": ping\n" * 50 + b"data: " + b"x" * 33 + b"\n\n") * 20
    for size in (1, 7, len(body)):
        assert len(list(fed(*pieces(body, size), max_message_size=40))) == 20


class Counting(SseParser):
    __slots__ = ("size",)

    def __init__(self, name):
        super().__init__(max_message_size=40)
        self.name, self.size = name, 0

    def feed(self, chunk):
        self.size += len(chunk)
        super().feed(chunk=chunk)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda parser: pickle.loads(pickle.dumps(parser))]
)
def test_a_subclass_is_copied_in_the_middle_of_a_line(clone):
    parser = Counting("mine")
    parser.feed(b"retry: 7\n: hi\nid: 1\ndata: a\n\nevent: t\ndata: \xc3")
    other = clone(parser)
    assert (type(other), other.name, other.size) == (Counting, "mine", parser.size)
    other.feed(b"\xa9\n\n")
    assert list(other.items()) == [
        Comment("hi"),
        SseMessage("a", id="1"),
        SseMessage("é", "t", "1"),
    ]
    assert (other.retry, other.last_event_id, weakref.ref(other)()) == (7, "1", other)
    assert list(parser) == [SseMessage("a", id="1")]
    other.feed(b"x" * 41)
    with pytest.raises(MessageTooLargeError):
        list(other)


def test_a_message_is_a_dataclass():
    [message] = fed(b"data: a\n\n")
    assert dataclasses.asdict(message) == {"data": "a", "event": "message", "id": ""}
    assert dataclasses.replace(message, id="1") == SseMessage("a", id="1")
    assert {pickle.loads(pickle.dumps(message))} == {message}


def test_json_nested_beyond_reason_is_a_value_error():
    with pytest.raises(ValueError):
        SseMessage("[" * 1_000_000).json()


def test_encoded_text_stays_text():
    body = encode_comment("a\ndata: no") + encode_message(
        " x\r\nevent: no\r\rid: no\u2028", event="t", id="é", retry=0
    )
    parser = fed(body)
    assert list(parser.items()) == [
        Comment("a"),
        Comment("data: no"),
        SseMessage(" x\nevent: no\n\nid: no\u2028", "t", "é"),
    ]
    assert parser.retry == 0
    assert encode_message("a") == b"data: a\n\n"


@pytest.mark.parametrize(
    "field",
    [{"event": "a\nb"}, {"id": "a\r"}, {"id": "\0"}, {"retry": -1}, {"retry": "1\ndata: x"}],
)
def test_what_a_frame_cannot_carry_is_refused(field):
    with pytest.raises(ValueError, match=next(iter(field))):
        encode_message("a", **field)
