"""The cases from bug reports, and the recordings of real providers."""

import pytest
from helpers import (
    about,
    assert_expected,
    cases,
    chunkings,
    decode,
    pieces,
    random_pieces,
    recordings,
)

from sse_core import SseParser
from sse_core.llm import LlmDecoder, sse_event_stream_from_buffer

QUIRKS = cases("quirks")
# These expect the top-level counts, which leave out a compaction and an advisor.
BILLED = {
    "anthropic/anthropic-compaction-1": {"input_tokens": 55377, "output_tokens": 91},
    "anthropic/anthropic-server-tool-1": {"input_tokens": 4954, "output_tokens": 163},
}


@pytest.mark.parametrize(
    "case",
    QUIRKS + cases("trust") + cases("formats") + cases("documented"),
    ids=lambda case: case["name"],
)
def test_quirk(case):
    body, options = case["body"].encode(), case.get("options", {})
    events = sse_event_stream_from_buffer(body, **options)
    assert_expected(events, case["expect"])
    assert_expected(decode(body, dialect=case["dialect"], **options), case["expect"])
    for chunks in chunkings(body):
        assert decode(chunks, **options) == events


@pytest.mark.parametrize("path", recordings() + recordings(folder="formats"))
def test_recording(path):
    body = path.read_bytes()
    events = sse_event_stream_from_buffer(body)
    billed = BILLED.get(f"{path.parent.name}/{path.stem}", {})
    assert_expected(events, about(path)["expect"] | billed)
    if about(path)["dialect"] not in ("bedrock-invoke", "gemini-array"):  # these name framings
        assert decode(body, dialect=about(path)["dialect"]) == events
    assert decode(random_pieces(body, seed=1)) == events
    assert decode(body.splitlines(keepends=True)) == events
    assert decode(pieces(body, 1 if len(body) < 10_000 else 1000)) == events


def test_an_sdk_can_feed_its_own_messages():
    body = QUIRKS[0]["body"].encode()
    parser, decoder = SseParser(), LlmDecoder()
    parser.feed(body)
    for message in parser:
        decoder.feed_message(message.data, message.event)
    assert decoder.finished
    assert list(decoder) == decode(body)
