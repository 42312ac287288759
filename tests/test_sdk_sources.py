"""What the providers' real SDKs give, read from a loopback server."""

import asyncio
import gc
import json

import providers
import pytest
from helpers import about, decode, frames, recordings
from wire import SAMPLE, Script, as_converse, as_lines, aws_frame, parts, payloads_for, sample

from sse_core import HttpStatusError
from sse_core.llm import Reply
from sse_core.transports import asyncio as for_asyncio
from sse_core.transports import sse_event_stream

anthropic, boto3, cohere, genai, ollama, openai = map(
    pytest.importorskip, ("anthropic", "boto3", "cohere", "google.genai", "ollama", "openai")
)
pytestmark = pytest.mark.filterwarnings("ignore")  # the SDKs' own remarks and unclosed clients
ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


@pytest.fixture(autouse=True, scope="module")
def collect_the_clients():
    """Here, where their sockets' warnings are ignored, and not during some later test."""
    yield
    gc.collect()


@pytest.fixture
def url(server, monkeypatch):
    for name, value in providers.environment(server.url).items():
        monkeypatch.setenv(name, value)
    return server(providers.answer)


def converse(url):
    return boto3.client("bedrock-runtime").converse_stream(modelId="m", messages=[])["stream"]


def invoke(url):
    client = boto3.client("bedrock-runtime")
    return client.invoke_model_with_response_stream(modelId="m", body="{}")["body"]


def gemini(url):
    with genai.Client() as client:
        yield from client.models.generate_content_stream(model="m", contents="Hi")


def with_ollama(url):
    return ollama.Client().chat(**ASK, stream=True)


def with_cohere(url):
    return cohere.ClientV2("none", base_url=url).chat_stream(**ASK)


SYNC = {
    "openai": lambda _: openai.OpenAI().chat.completions.create(**ASK, stream=True),
    "openai helper": lambda _: openai.OpenAI().responses.stream(model="m", input="").__enter__(),
    "openai raw": lambda _: openai.OpenAI().chat.completions.with_raw_response.create(**ASK),
    "anthropic": lambda _: anthropic.Anthropic().messages.create(**ASK, max_tokens=1, stream=True),
    "anthropic helper": lambda _: (
        anthropic.Anthropic().messages.stream(**ASK, max_tokens=1).__enter__()
    ),
    "gemini": gemini,
    "converse": converse,
    "invoke": invoke,
    "ollama": with_ollama,
    "cohere": with_cohere,
}


def summary(reply):
    calls = [(call.name, call.complete and call.json()) for call in reply.tool_calls]
    usage = reply.usage and (reply.usage.input_tokens, reply.usage.output_tokens)
    return reply.text, reply.reasoning, calls, reply.finish_reason, usage, bool(reply.error)


EXPECTED = summary(Reply.from_events(decode(sample("openai-chat"))))


@pytest.mark.parametrize("name", SYNC)
def test_a_sync_stream(url, name):
    assert summary(sse_event_stream(SYNC[name](url)).collect()) == EXPECTED


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "ollama"])
def test_an_async_stream(url, name):
    async def read():
        google = genai.Client()
        source = await {
            "openai": lambda: openai.AsyncOpenAI().chat.completions.create(**ASK, stream=True),
            "anthropic": lambda: anthropic.AsyncAnthropic().messages.create(
                **ASK, max_tokens=1, stream=True
            ),
            "gemini": lambda: google.aio.models.generate_content_stream(model="m", contents="Hi"),
            "ollama": lambda: ollama.AsyncClient().chat(**ASK, stream=True),
        }[name]()
        with pytest.raises(TypeError, match=r"sse_core\.transports\.asyncio"):
            sse_event_stream(source)
        return await for_asyncio.sse_event_stream(source).collect()

    assert summary(asyncio.run(read())) == EXPECTED


READERS = {
    "bedrock-converse": converse,
    "bedrock-invoke": invoke,
    "cohere": with_cohere,
    "gemini": gemini,
    "ollama": with_ollama,
}


@pytest.mark.parametrize(
    "path",
    [*recordings("gemini"), *(path for name in READERS for path in recordings(name, "formats"))],
)
def test_an_sdks_objects_read_as_the_bytes_do(url, server, path):
    if about(path)["expect"]["error"] or about(path).get("sdk_failure") or "generate" in path.stem:
        pytest.skip("the SDK does not give this one as objects")
    server.responding(path.read_bytes())
    reply = sse_event_stream(READERS[path.parent.name](url)).collect()
    assert summary(reply) == summary(Reply.from_events(decode(path.read_bytes())))


THROTTLED = aws_frame(
    b'{"message":"no"}', message_type="exception", exception_type="throttlingException"
)


@pytest.mark.parametrize(
    ("read", "body"),
    [
        (converse, as_converse(payloads_for("bedrock-converse")[:7]) + THROTTLED),
        (with_ollama, as_lines([*payloads_for("ollama")[:4], {"error": "no"}])),
        (gemini, sample("gemini") + b'data: {"error": {"code": 503, "message": "no"}}\n\n'),
    ],
    ids=["boto3", "ollama", "gemini"],
)
def test_an_error_that_an_sdk_raises_is_the_providers(url, server, read, body):
    server.responding(body)
    reply = Reply.from_events(sse_event_stream(read(url)))
    assert (reply.text, reply.error.kind, reply.error.message) == (
        "".join(SAMPLE.text),
        "provider",
        "no",
    )


@pytest.mark.parametrize("read", [with_ollama, with_cohere, gemini])
def test_a_bad_status_at_an_sdks_first_read(url, server, read):
    server.responding(json.dumps({"error": {"message": "no"}}).encode(), 404)
    with pytest.raises(HttpStatusError, match=r"404.*no"):
        sse_event_stream(read(url)).collect()


def test_the_advice_for_a_wrong_source_works(url):
    response = boto3.client("bedrock-runtime").converse_stream(modelId="m", messages=[])
    with pytest.raises(TypeError, match='"stream"'):
        sse_event_stream(response)
    with pytest.raises(TypeError, match="enter it first"):
        sse_event_stream(anthropic.Anthropic().messages.stream(**ASK, max_tokens=1))
    choice = {"index": 0, "message": {"role": "assistant", "content": "a"}, "finish_reason": "stop"}
    whole = openai.types.chat.ChatCompletion.construct(choices=[choice])
    with pytest.raises(TypeError, match="in a list"):
        sse_event_stream(whole)
    assert sse_event_stream([whole]).collect().text == "a"
    next(begun := SYNC["openai"](url))
    with pytest.raises(TypeError, match="before you iterate"):
        sse_event_stream(begun)


def pay(amount: int) -> str:
    """Pay."""
    return "paid"


def test_a_stream_whose_calls_the_sdk_would_run_is_refused_before_any_request(url, server):
    client, config = genai.Client(), {"tools": [pay]}
    ask = {"model": "m", "contents": "Hi", "config": config}
    chat = client.chats.create(model="m", config=config)
    for source in (client.models.generate_content_stream(**ask), chat.send_message_stream("Hi")):
        with pytest.raises(TypeError, match="automatic_function_calling"):
            sse_event_stream(source)

    async def refuse():
        chat = client.aio.chats.create(model="m", config=config)
        for source in (
            client.aio.models.generate_content_stream(**ask),
            chat.send_message_stream(""),
        ):
            with pytest.raises(TypeError, match="automatic_function_calling"):
                for_asyncio.sse_event_stream(await source)

    asyncio.run(refuse())
    assert not server.exchanges
    config["automatic_function_calling"] = {"disable": True}
    assert (
        summary(sse_event_stream(client.models.generate_content_stream(**ask)).collect())
        == EXPECTED
    )


def test_chained_replies_are_refused_also_inside_a_generator_of_the_users(url, server):
    server.responding(frames(parts({"functionCall": {"name": "pay", "args": {"amount": 5}}})))
    client = genai.Client()
    chunks = client.models.generate_content_stream(model="m", contents="", config={"tools": [pay]})
    with pytest.raises(TypeError, match="automatic_function_calling"):
        sse_event_stream(chunk for chunk in chunks).collect()


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("is_cut", [False, True])
def test_an_interaction_that_the_sdk_continues_is_one_reply(url, server, is_async, is_cut):
    if genai.__version__.startswith("2."):  # the last for Python 3.10
        pytest.skip("this google-genai does not continue an interaction")
    first, second = (payloads_for("gemini-interactions", Script([], [text], [])) for text in "ab")
    first[-1]["interaction"] |= {"status": "requires_continuation", "continuation_token": "dG9r"}
    second[0]["interaction"]["id"] = "c2"
    bodies = [frames(*first, "[DONE]"), frames(*second[: -1 if is_cut else None])]
    server(lambda exchange: exchange.respond(bodies.pop(0)))
    client, ask = genai.Client(), {"model": "m", "input": "Hi", "stream": True}

    async def read():
        stream = for_asyncio.sse_event_stream(await client.aio.interactions.create(**ask))
        async with client.aio:
            return [event async for event in stream]

    events = (
        asyncio.run(read()) if is_async else sse_event_stream(client.interactions.create(**ask))
    )
    reply = Reply.from_events(events)
    assert (reply.text, reply.id, reply.usage.output_tokens) == ("ab", "c2", 4 if is_cut else 8)
    assert (reply.error.kind if is_cut else reply.finish_reason) == (
        "truncated" if is_cut else "stop"
    )


def test_only_what_came_over_the_wire_is_read_from_an_object(url, server, tmp_path):
    values = [{"jsonPath": "$.a", "nullValue": None}, {"jsonPath": "$.b", "boolValue": False}]
    call = {"functionCall": {"name": "f", "partialArgs": values}}
    server.responding(frames(parts(call, finishReason="STOP")))
    (chunk,) = gemini(url)
    chunk.parsed = object()
    assert sse_event_stream([chunk]).collect().tool_calls[0].json() == {"a": None, "b": False}
    (tmp_path / "secret").write_text("secret")
    images = [{"value": str(tmp_path / "secret")}]
    server.responding(
        as_lines([{"message": {"role": "assistant", "images": images}, "done": True}])
    )
    assert sse_event_stream(with_ollama(url)).collect().extras[0].data == images
