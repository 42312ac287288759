"""One classifier for a bad status and an error in mid-stream, and what survives a relay."""

import json

import anyio
import pytest
from helpers import chunk, decode, frames
from test_serving_in_process import call, giving
from test_writing_parts import PROVIDERS

from sse_core import HttpStatusError
from sse_core.llm import Error, LlmEncoder, PartStart, event_from_json, event_to_json
from sse_core.transports.asgi import sse_response

RETRY_INFO = {"code": 429, "details": [{"retryDelay": "20.5s"}]}
BODIES = [
    ("quota", 429, {"type": "insufficient_quota", "code": "a_new_word"}),
    (
        "quota",
        429,
        {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}},
    ),
    ("quota", 429, {"code": 429, "details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]}),
    ("quota", 429, {"code": "429", "message": "Your monthly allowance is used up."}),
    (
        "quota",
        400,
        {"type": "invalid_request_error", "message": "You have reached your API usage limits."},
    ),
    ("rate_limit", 429, {"code": 429, "message": "Usage limit: 30 requests per minute."}),
    (
        "rate_limit",
        429,
        {"code": 429, "message": "Resource has been exhausted (e.g. check quota)."},
    ),
    ("rate_limit", 400, {"type": "invalid_request_error", "message": "Too many requests"}),
    (
        "rate_limit",
        429,
        {"message": "Provider returned error", "metadata": {"raw": "rate-limited upstream"}},
    ),
    ("context_length", 500, {"code": 500, "message": "Context size has been exceeded."}),
    ("context_length", 400, {"message": "é" * 900 + " context window exceeds limit"}),
    (
        "content_filter",
        400,
        {"type": "invalid_request_error", "message": "Output blocked by content filtering policy"},
    ),
    ("overloaded", 529, {"code": "a_new_word", "type": "overloaded_error"}),
    ("invalid_request", 500, {"type": "invalid_request_error"}),
]


def as_status(status, fields, **headers):
    return HttpStatusError(status, headers, json.dumps({"error": fields}).encode())


def in_stream(fields):
    return decode(frames(chunk(role="assistant"), {"error": fields}))[-1]


@pytest.mark.parametrize(("category", "status", "fields"), BODIES)
def test_one_body_gets_one_answer_also_once_stored(category, status, fields):
    for error in (Error.from_exception(as_status(status, fields)), in_stream(fields)):
        assert event_from_json(event_to_json(error)).category == category


@pytest.mark.parametrize("dialect", PROVIDERS)
@pytest.mark.parametrize(
    "code", [None, "account_suspended", "insufficient_quota", "content_filter", 402, 409]
)
def test_an_error_that_is_not_retryable_stays_so(dialect, code):
    error = Error("provider", "No.", code)
    assert not decode(LlmEncoder(dialect).encode(error))[-1].retryable
    head, body, *_ = anyio.run(
        call, sse_response(giving(PartStart("text"), error), LlmEncoder(dialect))
    )
    headers = {name.decode(): value.decode() for name, value in head["headers"]}
    assert headers["x-should-retry"] == "false"
    assert not Error.from_exception(
        HttpStatusError(head["status"], headers, body["body"])
    ).retryable


def test_retry_after_comes_from_a_field_and_survives_a_relay():
    dates = {
        "Retry-After": "Wed, 21 Oct 2026 07:28:09 GMT",
        "Date": "Wed, 21 Oct 2026 07:28:00 GMT",
    }
    assert as_status(429, {}, **dates).retry_after == 9
    assert as_status(429, {"message": "retry in 5s"}, **{"retry-after": "soon"}).retry_after is None
    for error in (Error.from_exception(as_status(429, RETRY_INFO)), in_stream(RETRY_INFO)):
        assert event_from_json(event_to_json(error)).retry_after == 20.5
        head, *_ = anyio.run(call, sse_response(giving(error), LlmEncoder("anthropic")))
        assert (b"retry-after", b"21") in head["headers"]
    assert "retry_after" not in event_to_json(Error("provider", "a"))
