"""Bytes to typed events, beside each provider's SDK on an in-memory transport."""

import json
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

import httpx
import inputs
import ollama
import sdks
from botocore.eventstream import EventStream
from botocore.parsers import EventStreamJSONParser
from botocore.session import get_session
from measure import OURS, print_table, race, times

from sse_core.llm import ContentDelta, LlmDecoder, sse_event_stream_from_buffer

SDK, LOOP = "provider's SDK", "json.loads loop"


def ours(chunks: list[bytes]) -> str:
    decoder, text = LlmDecoder(), []
    for chunk in chunks:
        decoder.feed(chunk)
        for event in decoder:
            if isinstance(event, ContentDelta):
                text.append(event.text)
    decoder.close()
    return "".join(text + [event.text for event in decoder if isinstance(event, ContentDelta)])


def by_hand(chunks: list[bytes]) -> str:
    """The loop that people write, at its best: it takes the text and checks nothing."""
    pending, text = b"", []
    for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data: {"):
                choices = json.loads(line[6:].decode())["choices"]
                if choices and (content := choices[0]["delta"].get("content")):
                    text.append(content)
    return "".join(text)


def chat_sdk(chunks: list[bytes]) -> Callable[[], str]:
    create = partial(sdks.openai_client(chunks).chat.completions.create, model="m", stream=True)
    return lambda: "".join(
        chunk.choices[0].delta.content or ""
        for chunk in create(messages=sdks.MESSAGES)
        if chunk.choices
    )


def anthropic_sdk(chunks: list[bytes]) -> Callable[[], str]:
    create = partial(sdks.anthropic_client(chunks).messages.create, model="m", stream=True)
    return lambda: "".join(
        event.delta.text
        for event in create(messages=sdks.MESSAGES, max_tokens=1)
        if event.type == "content_block_delta" and event.delta.type == "text_delta"
    )


def responses_sdk(chunks: list[bytes]) -> Callable[[], str]:
    create = partial(sdks.openai_client(chunks).responses.create, model="m", stream=True)
    return lambda: "".join(
        event.delta for event in create(input="Hi") if event.type == "response.output_text.delta"
    )


def gemini_sdk(chunks: list[bytes]) -> Callable[[], str]:
    client = sdks.gemini_client(chunks)
    config = {"automatic_function_calling": {"disable": True}}
    return lambda: "".join(
        part.text
        for chunk in client.models.generate_content_stream(model="m", contents="Hi", config=config)
        for part in chunk.parts or ()
        if part.text and not part.thought
    )


def converse_sdk(chunks: list[bytes]) -> Callable[[], str]:
    shape = get_session().get_service_model("bedrock-runtime").shape_for("ConverseStreamOutput")
    body = SimpleNamespace(stream=lambda: iter(chunks))
    return lambda: "".join(
        event["contentBlockDelta"]["delta"].get("text", "")
        for event in EventStream(body, shape, EventStreamJSONParser(), "ConverseStream")
        if "contentBlockDelta" in event
    )


def ollama_sdk(chunks: list[bytes]) -> Callable[[], str]:
    answer = httpx.MockTransport(lambda request: httpx.Response(200, content=iter(chunks)))
    client = ollama.Client("http://127.0.0.1", transport=answer)
    return lambda: "".join(part.message.content for part in client.chat("m", stream=True))


SDKS = {
    "openai-chat": chat_sdk,
    "anthropic": anthropic_sdk,
    "openai-responses": responses_sdk,
    "gemini": gemini_sdk,
    "bedrock-converse": converse_sdk,
    "ollama": ollama_sdk,
}


def dialect_of(body: bytes) -> str | None:
    """The one dialect that finds a reply in the body."""
    return next((d for d in SDKS if len(sse_event_stream_from_buffer(body, dialect=d)) > 2), None)


def run(bodies: dict[str, bytes], rounds: int) -> dict[str, dict[str, float]]:
    results, rows = {}, []
    for name, body in bodies.items():
        if (dialect := dialect_of(body)) is None:
            print(f"Not timed: {name} is no LLM reply.\n")
            continue
        count = len(inputs.by_message(body))
        for chunking, chunks in inputs.chunkings(body).items():
            runners = {OURS: partial(ours, chunks), SDK: SDKS[dialect](chunks)}
            if dialect == "openai-chat":
                runners[LOOP] = partial(by_hand, chunks)
            label = f"{name}, {chunking}"
            costs = results[label] = {k: v * 1e6 / count for k, v in race(runners, rounds).items()}
            rows.append([label, costs[OURS]])
            for peer in (SDK, LOOP):
                rows[-1] += (
                    [costs[peer], times(costs[peer] / costs[OURS])] if peer in costs else "--"
                )
    heading = ["Input", OURS, SDK, "Lead", LOOP, "Lead"]
    print_table("Bytes to typed events, in µs per message", heading, rows)
    return results
