"""examples/gateway.py, between the real SDKs and a scripted upstream."""

import json
import subprocess

import pytest
import requests
from helpers import DONE, call, chunk, frames
from processes import free_port
from server import PATIENCE
from test_examples import running

from sse_core.transports.requests import sse_event_stream

anthropic, openai, _ = map(pytest.importorskip, ("anthropic", "openai", "uvicorn"))
ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 9}
FIRST = frames(chunk(role="assistant", content="café") | {"usage": {"prompt_tokens": 3}})
REST = frames(chunk("stop") | {"usage": {"completion_tokens": 4}}) + DONE
PATHS = ["v1/chat/completions", "v1/messages"]


@pytest.fixture
def gateway(server):
    """Its URL, and the lines of its log."""
    options = ("--port", "0", "--base-url", server.url, "--keep-alive", "0.05")
    with running("gateway", *options, stderr=subprocess.STDOUT) as lines:
        yield next(lines), lines


def with_openai(url):
    with openai.OpenAI(base_url=f"{url}v1", api_key="none", max_retries=0) as client:
        chunks = client.chat.completions.create(**ASK, stream=True)
        return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


def with_anthropic(url):
    with (
        anthropic.Anthropic(base_url=url, api_key="none", max_retries=0) as client,
        client.messages.stream(**ASK, system="Be brief") as stream,
    ):
        return stream.get_final_text()


@pytest.mark.parametrize("ask", [with_openai, with_anthropic])
def test_a_reply_is_served_and_metered_and_a_failure_is_passed_on(gateway, server, ask):
    url, log = gateway
    server.responding(FIRST + REST)
    assert ask(url) == "café"
    assert "'stop', 3 input and 4 output tokens, 4 characters, first token after 0." in next(log)
    assert json.loads(server.exchanges[0].body)["messages"][-1] == ASK["messages"][0]
    server.responding(FIRST)
    with pytest.raises((openai.APIError, anthropic.APIError), match="incomplete"):
        ask(url)
    server.responding(b'{"error": {"message": "slow down"}}', 429)
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError), match="slow down"):
        ask(url)


@pytest.mark.parametrize("path", PATHS)
def test_silence_brings_keep_alives_and_a_client_that_leaves_is_metered(gateway, server, path):
    url, log = gateway
    server.stalling(FIRST)
    with requests.post(url + path, json=ASK | {"stream": True}, stream=True) as response:
        lines = response.iter_lines(chunk_size=None)
        assert any(b"caf" in line for line in lines) and b": keep-alive" in lines
    assert server.hung_up.wait(PATIENCE)
    assert "'unfinished', 3 input" in next(log)


def test_bad_requests(gateway):
    url = gateway[0] + PATHS[1]
    assert requests.post(url, data="{}").status_code == 415
    for body in (
        [],
        ASK | {"tools": []},
        ASK | {"stream": True, "messages": [{"content": [{"type": "image"}]}]},
    ):
        assert requests.post(url, json=body).status_code == 400


def test_an_output_that_fails_is_metered_as_failed(gateway, server):
    url, log = gateway
    server.responding(FIRST + frames(call(0, "a", "f", "[1]"), chunk("tool_calls")) + DONE)
    with pytest.raises(anthropic.APIError, match="no object"):
        with_anthropic(url)
    assert next(log).startswith("'malformed', 3 input")


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("stream", [True, False])
def test_whole_answers_a_fallback_and_an_upstream_that_refuses_or_is_down(server, path, stream):
    def post(url):
        return requests.post(url + path, json=ASK | {"stream": stream})

    @server
    def upstream(exchange):
        if json.loads(exchange.body)["model"] == "other":
            return exchange.respond(FIRST + REST)
        return exchange.respond(frames(chunk(role="assistant"), {"error": {"code": 503}}))

    with running(
        "gateway", "--port", "0", "--base-url", upstream, "--fallback-model", "other"
    ) as lines:
        assert sse_event_stream(post(url := next(lines))).collect().text == "café"
        for status in (401, 403):
            server.responding(b'{"error": {"message": "bad key sk-123"}}', status)
            assert (answer := post(url)).status_code == 502 and "sk-123" not in answer.text
    with running(
        "gateway", "--port", "0", "--base-url", f"http://127.0.0.1:{free_port()}"
    ) as lines:
        assert post(next(lines)).status_code == 502
