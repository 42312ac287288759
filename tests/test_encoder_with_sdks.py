"""Every recording, written in each format and read by that provider's own SDK."""

import contextlib
import json
import re

import pytest
from helpers import decode_items, recordings
from test_encoder import PROVIDERS, START, encode

from sse_core import SseParser
from sse_core.llm import ContentDelta, Done, Error, LlmEncoder, Reply, ToolCallDelta

sdks = pytest.importorskip("sdks", reason="needs the providers' SDKs", exc_type=ModuleNotFoundError)
TypeAdapter = pytest.importorskip("pydantic").TypeAdapter
pytestmark = pytest.mark.filterwarnings("ignore")
FAILURES = (sdks.openai.OpenAIError, sdks.anthropic.APIError, sdks.genai.errors.APIError)
TYPES = {
    "openai-chat": TypeAdapter(sdks.openai.types.chat.ChatCompletionChunk),
    "anthropic": TypeAdapter(sdks.anthropic.types.RawMessageStreamEvent),
    "openai-responses": TypeAdapter(sdks.openai.types.responses.ResponseStreamEvent),
    "gemini": TypeAdapter(sdks.genai.types.GenerateContentResponse),
}


def chat(body):
    client = sdks.openai_client([body])
    with client.chat.completions.stream(model="m", messages=sdks.MESSAGES) as stream:
        whole = stream.until_done().current_completion_snapshot
    message, usage = whole.choices[0].message, whole.usage
    calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or ()]
    counts = usage and (usage.prompt_tokens, usage.completion_tokens)
    text = (message.content or "") + (message.refusal or "")
    return text, getattr(message, "reasoning_content", ""), calls, counts


def anthropic(body):
    messages = sdks.anthropic_client([body]).messages
    with messages.stream(model="m", messages=sdks.MESSAGES, max_tokens=1) as stream:
        message = stream.get_final_message()
    text, thinking = (
        "".join(getattr(b, f, "") or "" for b in message.content) for f in ("text", "thinking")
    )
    calls = [(b.name, json.dumps(b.input)) for b in message.content if b.type == "tool_use"]
    usage = message.usage
    cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
    return text, thinking, calls, (usage.input_tokens + cached, usage.output_tokens)


def responses(body):
    with sdks.openai_client([body]).responses.stream(model="m", input="Hi") as stream:
        response = list(stream)[-1].response
    if response.status == "failed":
        raise sdks.openai.OpenAIError(response.error.message)
    parts = [part for item in response.output if item.type == "message" for part in item.content]
    text = "".join(part.text if part.type == "output_text" else part.refusal for part in parts)
    thoughts = [item for item in response.output if item.type == "reasoning"]
    reasoning = "".join(p.text for item in thoughts for p in (*item.summary, *(item.content or ())))
    calls = [
        (item.name, item.arguments) for item in response.output if item.type == "function_call"
    ]
    usage = response.usage
    return text, reasoning, calls, usage and (usage.input_tokens, usage.output_tokens)


def gemini(body):
    client = sdks.gemini_client([body])
    chunks = list(client.models.generate_content_stream(model="m", contents="Hi"))
    parts, usage = [part for chunk in chunks for part in chunk.parts], chunks[-1].usage_metadata
    text, thoughts = ("".join(p.text or "" for p in parts if p.thought is t) for t in (None, True))
    calls = [(c.name, json.dumps(c.args)) for p in parts if (c := p.function_call)]
    outputs = usage and (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    return text, thoughts, calls, usage and (usage.prompt_token_count or 0, outputs)


READERS = dict(zip(PROVIDERS, (chat, anthropic, responses, gemini), strict=True))


def shortened(items):
    """The SDKs take quadratic time over a long text, so runs of it are joined."""
    joined = []
    for item in items:
        if len(joined) > 50 and hasattr(item, "text") and type(item) is type(joined[-1]):
            item = type(item)(joined.pop().text + item.text)
        joined.append(item)
    return joined


@pytest.mark.parametrize("dialect", PROVIDERS)
@pytest.mark.parametrize("path", recordings() + recordings(folder="formats"))
def test_an_sdk_reads_what_we_write(dialect, path):
    items = [item for item in decode_items(path.read_bytes()) if not getattr(item, "choice", 0)]
    reply, body = Reply.from_events(items), encode(dialect, shortened(items))
    if any(call.custom for call in reply.tool_calls):
        pytest.skip("not every format, nor the SDK's type for a chat chunk, has custom calls")
    is_cut = reply.finish_reason == "length"
    if (
        reply.error
        or reply.skipped_payloads
        or not (is_cut or all(call.complete for call in reply.tool_calls))
    ):
        with pytest.raises(FAILURES):
            READERS[dialect](body)
        return
    parser = SseParser()
    parser.feed(body)
    has_blocks = any(part.kind == "other" and part.origin == dialect for part in reply.parts)
    for message in parser:
        if message.data != "[DONE]" and not has_blocks:  # which may be of a beta, or another server
            TYPES[dialect].validate_json(message.data, strict=True)
    text, reasoning, calls, counts = READERS[dialect](body)
    assert text == reply.text + reply.refusal
    thoughts = [part.text for part in reply.parts if part.kind == "reasoning" and part.text]
    assert reasoning in ("".join(thoughts), "\n\n".join(thoughts))
    whole = [(call.name, call.json()) for call in reply.tool_calls if call.complete]
    assert [(name, json.loads(text)) for name, text in calls[: len(whole)]] == whole
    assert len(calls) == len(whole) or is_cut
    if usage := reply.usage:
        assert counts == (usage.input_tokens or 0, usage.output_tokens or 0)


@pytest.mark.parametrize("dialect", PROVIDERS)
@pytest.mark.parametrize(
    "events",
    [
        [Error("transport", "no")],
        [ContentDelta("a"), Error("truncated", "no")],
        [START, ToolCallDelta(0, '{"a": "b'), Done("tool_calls")],
    ],
)
def test_an_sdk_reports_a_failure(dialect, events):
    with pytest.raises(FAILURES):
        READERS[dialect](encode(dialect, events))


@pytest.mark.parametrize("ending", [Error("truncated", "no"), Done("tool_calls")])
def test_an_sdk_hands_over_no_cut_call_before_the_failure(ending):
    def handed_over(dialect, open_stream):
        body, kinds = encode(dialect, [START, ToolCallDelta(0, '{"a": "b'), ending]), []
        with contextlib.suppress(*FAILURES), open_stream([body]) as stream:
            kinds.extend(getattr(step, "type", None) or step.function_calls for step in stream)
        return kinds

    ask = {"model": "m", "messages": sdks.MESSAGES}
    from_chat = handed_over(
        "openai-chat", lambda body: sdks.openai_client(body).chat.completions.stream(**ask)
    )
    from_anthropic = handed_over(
        "anthropic", lambda body: sdks.anthropic_client(body).messages.stream(**ask, max_tokens=1)
    )
    from_responses = handed_over(
        "openai-responses",
        lambda body: sdks.openai_client(body).responses.stream(model="m", input=""),
    )
    assert from_chat[-1] == "tool_calls.function.arguments.delta"
    assert "input_json" in from_anthropic and "content_block_stop" not in from_anthropic
    assert from_responses[-2:] == ["response.function_call_arguments.delta", "response.failed"]

    def gemini_stream(body):
        models = sdks.gemini_client(body).models
        return contextlib.closing(models.generate_content_stream(model="m", contents="Hi"))

    assert not any(handed_over("gemini", gemini_stream))


def arguments_of(call):
    try:
        return json.loads(call.function.arguments or "{}") or {}
    except ValueError:
        return call.function.arguments


def chat_turn(body):
    with sdks.openai_client([body]).chat.completions.stream(model="m", messages=[]) as stream:
        message = stream.until_done().current_completion_snapshot.choices[0].message
    calls = [
        (call.id, call.function.name, arguments_of(call), getattr(call, "extra_content", None))
        for call in message.tool_calls or ()
    ]
    details = getattr(message, "reasoning_details", None) or ()
    seals = [(d.get("signature"), d.get("data")) for d in details]
    return message.content or None, calls, [seal for seal in seals if any(seal)]


def anthropic_turn(body):
    messages = sdks.anthropic_client([body]).beta.messages
    with messages.stream(model="m", messages=sdks.MESSAGES, max_tokens=1) as stream:
        message = stream.get_final_message()
    return message.stop_reason, [block.to_dict(warnings=False) for block in message.content]


def responses_turn(body):
    *_, last = sdks.openai_client([body]).responses.create(model="m", input="", stream=True)
    items = [item.to_dict(warnings=False) for item in last.response.output]
    for part in (part for item in items for part in item.get("content") or ()):
        part.pop("logprobs", None)
    return items


def gemini_turn(body):
    """Its SDK keeps each chunk's parts, so plain text is joined here."""
    turn = []
    for chunk in sdks.gemini_client([body]).models.generate_content_stream(model="m", contents="a"):
        for part in (part.to_json_dict() for part in chunk.parts or ()):
            is_plain = set(part) <= {"text", "thought"}
            if is_plain and turn and set(turn[-1]) == set(part):
                turn[-1]["text"] += part["text"]
            elif not is_plain or part.get("text"):
                turn.append(part)
    return turn


TURNS = dict(zip(PROVIDERS, (chat_turn, anthropic_turn, responses_turn, gemini_turn), strict=True))
DIFFER = {
    "huggingface-tool-1": "its call has no id",
    "openrouter-tool-1": "the SDK joins an id that is repeated",
    "baseten-parallel-tools-1": "likewise",
    "baseten-reasoning-tool-1": "likewise",
    "dashscope-tool-1": "likewise",
    "chatgpt-parallel-tools-1": "its last event leaves the items out",
    "openai-reasoning-1": "its reasoning is restated differently",
}


@pytest.mark.parametrize("path", [path for dialect in PROVIDERS for path in recordings(dialect)])
def test_in_its_own_format_a_reply_gives_the_sdk_the_same_turn(path):
    dialect, items = path.parent.name, decode_items(path.read_bytes())
    reply = Reply.from_events(items)
    if reply.error or reply.skipped_payloads or not all(c.complete for c in reply.tool_calls):
        pytest.skip("it is written as failed or cut, which the test above checks")
    written = TURNS[dialect](encode(dialect, shortened(items)))
    try:
        original = TURNS[dialect](path.read_bytes())
    except Exception as failure:
        pytest.skip(f"the SDK cannot read the original: {type(failure).__name__}")
    assert (written == original) != (path.stem in DIFFER), (written, original)


WHOLE_TYPES = {
    "openai-chat": sdks.openai.types.chat.ChatCompletion,
    "anthropic": sdks.anthropic.types.Message,
    "openai-responses": sdks.openai.types.responses.Response,
    "gemini": sdks.genai.types.GenerateContentResponse,
}


@pytest.mark.parametrize("dialect", PROVIDERS)
@pytest.mark.parametrize("path", recordings())
def test_a_whole_reply_is_the_turn_of_the_stream(dialect, path):
    items, encoder = decode_items(path.read_bytes()), LlmEncoder(dialect)
    body, stream = encoder.whole(items), encode(dialect, items)
    whole, streamed = (
        Reply.from_events(decode_items(it, keep_output=True)) for it in (body, stream)
    )
    if streamed.error:
        assert encoder.error and body == encoder.error_body()
        return
    turns = [json.dumps(reply.done.output, sort_keys=True) for reply in (whole, streamed)]
    assert len({re.sub("_[0-9a-f]{24}", "", turn) for turn in turns}) == 1  # but for made-up ids
    assert (whole.finish_reason, whole.usage) == (streamed.finish_reason, streamed.usage)
    if "xiaomi" in path.stem:  # whose citations have a form of their own
        return
    if not any(part.kind == "other" or (part.call and part.call.custom) for part in whole.parts):
        WHOLE_TYPES[dialect].model_validate_json(body, strict=True)
