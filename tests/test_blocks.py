"""`SseBlockParser`, held to `SseParser`."""

import pytest
from helpers import pieces
from hypothesis import given
from hypothesis import strategies as st

from sse_core import Block, MessageTooLargeError, SseBlockParser, SseMessage, SseParser

WORDS = [
    b"data",
    b"event",
    b"id",
    b"retry",
    b":",
    b": ",
    b"7",
    b"\0",
    b"\xc3",
    b"\xa9",
    b"\xef\xbb\xbf",
]
BODIES = st.lists(
    st.sampled_from(
        [*WORDS, b"\ndata:", b"\n\ndata: ", b"\n\nevent: 7\ndata: ", b"\n", b"\n", b"\r", b"\r\n"]
    )
).map(b"".join)


def blocks_in(chunks, **options):
    parser, blocks = SseBlockParser(**options), []
    for chunk in chunks:
        parser.feed(chunk)
        blocks += parser
    parser.close()
    return [*blocks, *parser], parser.unfinished


@given(BODIES, st.integers(1, 9))
def test_the_standards_rules_make_the_messages_of_the_blocks(body, size):
    blocks, unfinished = blocks_in(pieces(body, size))
    assert (blocks, unfinished) == blocks_in([body])
    (parser := SseParser()).feed(body)
    messages, id, lines = [], "", body.removeprefix(b"\xef\xbb\xbf").splitlines()
    for block in blocks:
        id = id if block.id is None else block.id
        messages += (
            [] if block.data is None else [SseMessage(block.data, block.event or "message", id)]
        )
    assert (messages, id) == (list(parser), parser.last_event_id)
    for block in filter(None, [*blocks, unfinished]):
        sent = lines[block.line_number - 1 :][: len(block.lines)]
        assert block.lines == tuple(line.decode(errors="replace") for line in sent)


def test_a_block_shows_what_a_message_hides():
    lines = ("event: message", ": hi", "retry: 5", "retry: x", "id:", "other")
    blocks, unfinished = blocks_in(["\n".join(["", *lines, "", "", "data: a"]).encode()])
    assert blocks == [Block("message", None, "", 5, ("hi",), lines, 2)]
    assert (unfinished.data, unfinished.line_number) == ("a", 10)


@pytest.mark.parametrize("size", [1, 100])
def test_the_limit_counts_all_of_a_blocks_lines(size):
    parser, seen = SseBlockParser(max_message_size=7), []
    with pytest.raises(MessageTooLargeError):
        for chunk in pieces(b"\n" * 20 + b"data: a\n\n:a\n:b\n:c\n\n", size):
            parser.feed(chunk)
            seen += parser
    assert [block.data for block in seen] == ["a"]
