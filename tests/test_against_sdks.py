"""`Done.output` beside the message that each provider's own SDK accumulates."""

import json
import re

import pytest
from helpers import decode, recordings

from sse_core.llm import Reply

sdks = pytest.importorskip("sdks", reason="needs the providers' SDKs", exc_type=ModuleNotFoundError)
chat = pytest.importorskip("openai.lib.streaming.chat")
pytestmark = pytest.mark.filterwarnings("ignore")  # the SDKs' remarks on real providers' bytes
SIGNATURE = re.compile(
    r'"(?:signature|thoughtSignature|thought_signature|encrypted_content|data)": ?("[^"]+")'
)


def read(path, needs_sdk=True):
    about = json.loads(path.with_suffix(".json").read_bytes())
    if about["expect"]["error"]:
        pytest.skip("a failed reply has no turn")
    if needs_sdk and about.get("sdk_failure"):
        pytest.skip("the SDK misreads this recording")
    if needs_sdk and any("arguments_raw" in call for call in about["expect"]["tool_calls"]):
        pytest.skip("the SDK would send back arguments that were cut off")
    body = path.read_bytes()
    return body, Reply.from_events(decode(body, keep_output=True)).done.output


def plain(value):
    """Without the fields that an SDK's types fill in with null."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if item is not None}
    return [plain(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("path", recordings("openai-chat"))
def test_chat(path):
    body, (ours,) = read(path)
    state = chat.ChatCompletionStreamState()
    client = sdks.openai_client([body])
    for chunk in client.chat.completions.create(model="m", messages=sdks.MESSAGES, stream=True):
        state.handle_chunk(chunk)
    theirs = state.current_completion_snapshot.choices[0].message.to_dict()
    for field in ("content", "refusal", "reasoning", "reasoning_content"):
        assert (ours.get(field) or "") == (theirs.get(field) or "")

    def calls(message):
        """The SDK leaves the arguments of a call that has none empty, which servers refuse."""
        found = [(c.get("id"), c["function"]) for c in message.get("tool_calls") or []]
        return [(id, function["name"], function["arguments"] or "{}") for id, function in found]

    assert calls(ours) == calls(theirs)


@pytest.mark.parametrize("path", recordings("anthropic"))
def test_anthropic(path):
    body, (ours,) = read(path)
    messages = sdks.anthropic_client([body + b"\n\n"]).beta.messages
    with messages.stream(model="m", messages=sdks.MESSAGES, max_tokens=1) as stream:
        theirs = stream.get_final_message().to_dict()
    # The SDK keeps an empty text block, which the API then refuses (anthropic-sdk-python#461).
    content = [block for block in theirs["content"] if block.get("text") != ""]
    assert plain(ours) == {"role": "assistant", "content": plain(content)}


@pytest.mark.parametrize("path", recordings("openai-responses"))
def test_responses(path):
    body, ours = read(path)
    events = sdks.openai_client([body]).responses.create(model="m", input="Hi", stream=True)
    *_, last = (event for event in events if hasattr(event, "response"))
    theirs = last.response.to_dict()["output"]
    for part in (part for item in theirs for part in item.get("content") or ()):
        part.get("logprobs", []).clear()  # which a turn does not keep
    assert ours == theirs


@pytest.mark.parametrize("path", recordings("gemini"))
def test_gemini(path):
    body, (ours,) = read(path)
    chunks = sdks.gemini_client([body])
    parts = []
    for chunk in chunks.models.generate_content_stream(model="m", contents="Hi"):
        parts += chunk.parts or []
    restated = sdks.genai.types.Content.model_validate_json(json.dumps(ours)).parts

    def summary(parts):
        """The SDK keeps each chunk's text as a part of its own, so compare text by character."""
        found = []
        for part in parts:
            fields = part.model_dump(exclude_none=True)
            is_text = fields.keys() <= {"text", "thought"}
            found += [(part.thought, c) for c in part.text] if is_text else [fields]
        return found

    assert ours["role"] == "model" and summary(restated) == summary(parts)


@pytest.mark.parametrize("path", recordings())
def test_every_signature_goes_back(path):
    body, messages = read(path, needs_sdk=False)
    text = body.decode()
    if path.parent.name == "openai-responses":
        # Each restatement of an item is encrypted anew, and the last one is the one to return.
        text = text[text.rindex('"output"') :]
    returned = json.dumps(messages)
    assert all(json.dumps(json.loads(found)) in returned for found in SIGNATURE.findall(text))
