"""Against a real server: `make live URL=... MODEL=...`. Not part of the default run.

An endpoint that the server lacks is skipped. The key is read from OPENAI_API_KEY.
"""

import json
import os
from pathlib import Path

import anthropic
import openai
import pytest
import requests
from test_examples import running
from tool_loop import WEATHER

from sse_core.llm import History, ToolResult
from sse_core.transports.requests import sse_event_stream

URL = os.environ.get("LIVE_URL", "").rstrip("/")
ENDPOINTS = ["chat/completions", "messages", "responses"]
if not URL:
    pytest.exit("give the server: make live URL=http://127.0.0.1:8080/v1 MODEL=name", 2)


def post(endpoint, messages, stream, **fields):
    body = {"model": os.environ.get("LIVE_MODEL"), "temperature": 0, "stream": stream, **fields}
    if endpoint == "responses":
        body |= {"input": [{"type": "message"} | m for m in messages], "max_output_tokens": 60}
    else:
        body |= {"messages": messages, "max_tokens": 60}
    headers = {"anthropic-version": "2023-06-01"}
    if key := os.environ.get("OPENAI_API_KEY"):
        headers |= {"Authorization": f"Bearer {key}", "x-api-key": key}
    response = requests.post(
        f"{URL}/{endpoint}", json=body, headers=headers, stream=stream, timeout=100
    )
    if response.status_code == 404 and endpoint != ENDPOINTS[0]:
        response.close()
        pytest.skip(f"the server has no /{endpoint}")
    return response


def streamed(endpoint, messages, **fields):
    return sse_event_stream(post(endpoint, messages, True, **fields), keep_output=True).collect()


def whole_text(body):
    if "choices" in body:
        return body["choices"][0]["message"]["content"]
    items = [item for item in body.get("output", [body]) if item["type"] == "message"]
    return "".join(part.get("text", "") for item in items for part in item["content"])


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_the_streamed_text_is_the_unstreamed_text(endpoint):
    messages = [{"role": "user", "content": "Repeat exactly: café ☕ naïve"}]
    post(endpoint, messages, False)  # so that both runs below find the same prompt cache
    whole = whole_text(post(endpoint, messages, False).json())
    assert whole and streamed(endpoint, messages).text == whole


def tool_request():
    """A small model may need examples to call a tool: TOOL_REQUEST is a chat request with them."""
    if path := os.environ.get("LIVE_TOOL_REQUEST"):
        request = json.loads(Path(path).read_bytes())
        return request["messages"], request["tools"][0]["function"]
    return [{"role": "user", "content": "What is the weather in Lima?"}], WEATHER


def tool_fields(endpoint, tool):
    if endpoint == "messages":
        tools = [{"name": tool["name"], "input_schema": tool["parameters"]}]
        return {"tools": tools, "tool_choice": {"type": "any"}}
    spec = tool if endpoint == "responses" else {"function": tool}
    return {"tools": [{"type": "function", **spec}], "tool_choice": "required"}


def tool_result(endpoint, call):
    if endpoint == "messages":
        result = {"type": "tool_result", "tool_use_id": call.id, "content": "sunny"}
        return {"role": "user", "content": [result]}
    if endpoint == "responses":
        return {"type": "function_call_output", "call_id": call.id, "output": "sunny"}
    return {"role": "tool", "tool_call_id": call.id, "content": "sunny"}


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_a_tool_call_goes_out_and_its_turn_is_accepted(endpoint):
    messages, tool = tool_request()
    fields = tool_fields(endpoint, tool)
    reply = streamed(endpoint, messages, **fields)
    call = reply.tool_calls[0]
    assert call.name == tool["name"] and set(call.json()) >= set(tool["parameters"]["required"])
    results = [tool_result(endpoint, call) for call in reply.tool_calls]
    answer = streamed(endpoint, messages + reply.to_messages() + results, tools=fields["tools"])
    assert answer.text or answer.tool_calls


def test_a_conversation_moves_between_the_endpoints():
    """With a call on one, its result on the next, and a reply that is cut on the third."""
    (*examples, question), tool = tool_request()
    formats = dict(zip(ENDPOINTS, ["openai-chat", "anthropic", "openai-responses"], strict=True))
    history = History()
    for first in range(3):
        calling, answering, cut = (ENDPOINTS[(first + step) % 3] for step in range(3))
        history.add(question["content"])
        messages = examples + history.to_messages(formats[calling])
        history.add(streamed(calling, messages, **tool_fields(calling, tool)))
        assert history.open_calls
        history.add(*(ToolResult(call, "sunny") for call in history.open_calls))
        history.add(streamed(answering, history.to_messages(formats[answering])), "Count to 30.")
        with sse_event_stream(post(cut, history.to_messages(formats[cut]), True)) as stream:
            next(stream.text())
            history.add(stream.reply)
        history = History.from_json(history.to_json())


def ask_openai(url, **request):
    with (
        openai.OpenAI(base_url=f"{url}v1", api_key="none") as client,
        client.chat.completions.stream(**request) as stream,
    ):
        whole = stream.until_done().current_completion_snapshot
    return whole.choices[0].message.content, whole.usage.prompt_tokens


def ask_anthropic(url, **request):
    with (
        anthropic.Anthropic(base_url=url, api_key="none") as client,
        client.messages.stream(**request) as stream,
    ):
        usage = stream.get_final_message().usage
        return stream.get_final_text(), usage.input_tokens + (usage.cache_read_input_tokens or 0)


@pytest.mark.parametrize("ask", [ask_openai, ask_anthropic])
def test_a_conversation_through_the_gateway(ask):
    messages, inputs = [], [0]
    with running("gateway", "--port", "0", "--base-url", URL) as lines:
        url = next(lines)
        for question in ("Name a colour.", "Name another."):
            messages.append({"role": "user", "content": question})
            text, counted = ask(
                url, model=os.environ["LIVE_MODEL"], messages=messages, max_tokens=30
            )
            assert text and counted > inputs[-1]
            messages.append({"role": "assistant", "content": text})
            inputs.append(counted)
