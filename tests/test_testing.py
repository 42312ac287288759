"""`sse_core.testing`, read by the official SDKs and by ourselves."""

import pytest
import requests
from helpers import decode_items
from test_encoder import PROVIDERS

from sse_core import TransportError
from sse_core.llm import Error, ReasoningDelta, Reply, ToolCall
from sse_core.testing import CUT, FakeServer, fake_reply
from sse_core.transports.requests import sse_event_stream

CALL = ToolCall("k", "weather", '{"city": "Oslo"}')
ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 9}


def read(*steps, dialect):
    return Reply.from_events(decode_items(fake_reply(*steps, dialect=dialect)))


@pytest.mark.parametrize("dialect", PROVIDERS)
def test_a_fake_reply(dialect):
    reply = read(
        ReasoningDelta("hm"),
        "Hel",
        b": mine\n\n",
        "lo",
        CALL,
        ToolCall("j", "f", CALL.arguments),
        dialect=dialect,
    )
    assert (reply.reasoning, reply.text, reply.finish_reason) == ("hm", "Hello", "tool_calls")
    assert [call.json() for call in reply.tool_calls] == [CALL.json()] * 2
    cut = read("Hel", CUT, "lo", dialect=dialect)
    assert (cut.text, cut.error.kind) == ("Hel", "truncated")
    broken = ToolCall("k", "f", '{"a": "b\n')
    if dialect == "gemini":
        with pytest.raises(ValueError, match="no object"):
            fake_reply(broken, dialect=dialect)
    else:
        (call,) = read(broken, dialect=dialect).tool_calls
        assert (call.arguments, call.complete) == (broken.arguments, False)


@pytest.mark.filterwarnings("ignore")
def test_the_sdks_read_whole_replies_and_bad_statuses():
    sdks = pytest.importorskip("sdks", exc_type=ModuleNotFoundError)
    with FakeServer(
        *[["Hi", 0.01, CALL]] * 4, [Error("provider", "Slow down", 429, retry_after=2)]
    ) as server:
        settings = {"base_url": server.url, "api_key": "none", "max_retries": 0}
        openai, anthropic = sdks.openai.OpenAI(**settings), sdks.anthropic.Anthropic(**settings)
        gemini = sdks.genai.Client(api_key="none", http_options={"base_url": server.url})
        assert (
            openai.chat.completions.create(**ASK)
            .choices[0]
            .message.tool_calls[0]
            .function.arguments
            == CALL.arguments
        )
        assert openai.responses.create(model="m", input="Hi").output_text == "Hi"
        assert anthropic.messages.create(**ASK).content[1].input == CALL.json()
        assert (
            gemini.models.generate_content(model="m", contents="Hi").function_calls[0].args
            == CALL.json()
        )
        with pytest.raises(sdks.anthropic.RateLimitError, match="Slow down") as raised:
            anthropic.messages.create(**ASK)
    assert raised.value.response.headers["retry-after"] == "2"
    assert (server.requests[2].path, server.requests[2].headers["Content-Type"]) == (
        "/v1/messages",
        "application/json",
    )


def test_a_cut_breaks_the_connection_and_one_request_too_many_fails_the_block():
    def post():
        return requests.post(
            f"{server.url}/v1/chat/completions", json={"stream": True}, stream=True
        )

    with (
        pytest.raises(AssertionError, match="request 3"),
        FakeServer(["Hel", CUT], ["a", 1000]) as server,
    ):
        with pytest.raises(TransportError) as raised:
            sse_event_stream(post()).collect()
        with sse_event_stream(post()) as stream:  # whose pause does not hold up the server's end
            texts = raised.value.reply.text, next(stream.text())
        with post() as refused:
            pass
    assert (texts, refused.status_code, server.requests[0].json) == (
        ("Hel", "a"),
        400,
        {"stream": True},
    )
