"""`History`, against the providers' rules and their SDKs' types."""

import dataclasses
import json
import random
import re

import pytest
from helpers import ROOT, call, chunk, decode_items, frames, recordings
from strict import CHECKERS
from test_writing_parts import items_of
from wire import WRITERS, Script, sample

from sse_core.llm import (
    ContentDelta,
    Done,
    File,
    History,
    Reply,
    ToolCall,
    ToolCallEnd,
    ToolResult,
)

FORMATS = pytest.mark.parametrize("target", CHECKERS)
PNG, PDF = File("image/png", b"\x89PNG"), File("application/pdf", b"%PDF", name="a.pdf")


def reply_in(body, **options):
    return Reply.from_events(decode_items(body, **options))


def history_of(*things):
    history = History()
    history.add(*things)
    return history


def by_hand(*calls):
    return Reply.from_events(
        [*(ToolCallEnd(n, c) for n, c in enumerate(calls)), Done("tool_calls")]
    )


def validate(target, messages):
    """With the official SDK's request types."""
    sdks = pytest.importorskip("sdks", exc_type=ModuleNotFoundError)
    if target == "gemini":
        return [sdks.genai.types.Content.model_validate_json(json.dumps(m)) for m in messages]
    if target not in ADAPTERS:
        import pydantic

        shape = {
            "anthropic": sdks.anthropic.types.MessageParam,
            "openai-chat": sdks.openai.types.chat.ChatCompletionMessageParam,
            "openai-responses": sdks.openai.types.responses.ResponseInputItemParam,
        }[target]
        ADAPTERS[target] = pydantic.TypeAdapter(list[shape])
    return ADAPTERS[target].dump_json(ADAPTERS[target].validate_python(messages), warnings=False)


ADAPTERS = {}


def random_reply(rng, number):
    dialect = rng.choice(list(WRITERS))
    arguments = [
        ['{"a":', "1}"],
        ["{}"],
        *([["[1]"], ['{"a":NaN}']] if dialect == "cohere" else []),
    ]
    ids = ["a", "b", *(["functions.x:0", "x" * 70] if dialect == "cohere" else [])]
    calls = [(id, f"f{number}", rng.choice(arguments)) for id in rng.sample(ids, rng.randrange(3))]
    script = Script(["hm"], rng.choice([[], [f"text {number}", "."]]), calls)
    payloads = list(WRITERS[dialect](script))
    return reply_in(frames(*payloads[: rng.choice([None, rng.randrange(1, len(payloads))])]))


@pytest.mark.parametrize("seed", range(60))
def test_any_conversation_suits_every_format_and_only_grows(seed):
    rng, history, text, names = random.Random(seed), history_of("Hi", PNG), "", []
    earlier = dict.fromkeys(CHECKERS, ())
    for number in range(8):
        history.add(reply := random_reply(rng, number))
        text, names = text + reply.text, names + [call.name for call in reply.tool_calls]
        for open_call in rng.sample(history.open_calls, len(history.open_calls))[
            : rng.randrange(3)
        ]:
            history.add(
                ToolResult(open_call, rng.choice(["", "a", {"b": [1]}]), rng.random() < 0.3)
            )
        history.add(*rng.choice([[], [""], ["More"], ["See", PDF]]))
        for target, check in CHECKERS.items():
            messages = history.to_messages(target)
            assert check(messages) == (text, names) == check(history.plain().to_messages(target))
            assert messages[: len(earlier[target])] == list(earlier[target])
            earlier[target] = messages[:-1]  # the last may be joined with the next
    assert History.from_json(history.to_json()) == history != History()
    for target in CHECKERS:
        validate(target, history.plain().to_messages(target))


@pytest.mark.parametrize("path", recordings() + recordings(folder="formats"))
def test_a_recording_goes_back_as_it_came_and_suits_the_other_formats(path):
    kept, reply = (reply_in(path.read_bytes(), keep_output=keep) for keep in (True, False))
    history, origin = history_of("Hi", reply), next((part.origin for part in reply.parts), None)
    assert History.from_json(history.to_json()) == history
    for target, check in CHECKERS.items():
        messages = history.to_messages(target)
        if target != origin or not reply.done:
            assert check(messages)[0].strip() == (reply.text + reply.refusal).strip()
            validate(target, messages)
        elif all(call.id or target == "gemini" for call in reply.tool_calls):
            assert messages[1 : 1 + len(kept.to_messages())] == kept.to_messages()


@FORMATS
def test_a_signed_reply_that_is_cut_anywhere_keeps_only_its_own_signatures(target):
    for origin in ("anthropic", "gemini", "openai-responses"):
        items = items_of(origin)
        for count in range(len(items)):
            messages = history_of("Hi", Reply.from_events(items[:count])).to_messages(target)
            CHECKERS[target](messages)
            assert target == origin or "SIG" not in json.dumps(messages)
        assert ("SIG" in json.dumps(messages)) == (target == origin)


def test_a_responses_item_loses_its_id_with_its_reasoning():
    signed = Reply.from_events(decode_items(sample("openai-responses"))[:-1])
    unsigned = reply_in(sample("openai-responses").replace(b"c2ln", b"").rpartition(b"data:")[0])
    ids = [
        [item.get("id") for item in history_of(r).to_messages("openai-responses")[:3]]
        for r in (signed, unsigned)
    ]
    assert ids == [["rs", "msg", "fc_a"], [None] * 3]


def test_a_signature_that_came_through_openrouter_goes_to_its_signer():
    claude = {
        "type": "reasoning.text",
        "text": "hm",
        "signature": "S",
        "format": "anthropic-claude-v1",
    }
    google = {"type": "reasoning.encrypted", "data": "G", "format": "google-gemini-v1", "id": "a"}
    payloads = [chunk(reasoning="hm", reasoning_details=[claude]), call(0, "a", "f", "{}")]
    history = history_of(reply_in(frames(*payloads, chunk(reasoning_details=[google]), "[DONE]")))
    thought = history.to_messages("anthropic")[0]["content"][0]
    assert thought == {"type": "thinking", "thinking": "hm", "signature": "S"}
    (part,) = history.to_messages("gemini")[0]["parts"]
    assert part["thoughtSignature"] == "G" and re.fullmatch(
        "[a-z0-9]{9}", part["functionCall"]["id"]
    )
    (part,) = history.plain().to_messages("gemini")[0]["parts"]
    assert part["thoughtSignature"] == "skip_thought_signature_validator"


@pytest.mark.parametrize("target", ["openai-chat", "gemini"])
def test_think_tags_go_back_to_their_own_format_alone(target):
    body = frames(*WRITERS[target](Script([], ["<think>a</think>b"], [])))
    history = history_of(reply := reply_in(body, think_tags=True, keep_output=True))
    for each in CHECKERS:
        assert ("<think>a</think>b" in str(history.to_messages(each))) == (each == target)
    assert history.to_messages(target) == reply.to_messages()


def test_arguments_that_a_target_cannot_take_are_wrapped():
    calls = [
        ToolCall("a", "f", "[1]"),
        ToolCall("b", "f", "ls", custom=True),
        ToolCall("c", "f", "{", False),
    ]
    history = history_of(by_hand(*calls))
    blocks = history.to_messages("anthropic")[0]["content"]
    assert [block["input"] for block in blocks] == [{"input": [1]}, {"input": "ls"}, {}]
    assert history.to_messages("openai-responses")[4]["type"] == "custom_tool_call_output"


def test_only_a_reply_that_is_done_has_open_calls_until_the_user_speaks():
    one, two = ToolCall(None, "f", "{}"), ToolCall(None, "f", '{"a":1}')
    history = history_of(by_hand(one, two, one), ToolResult(one, 1))
    assert history.open_calls == [two, one]
    history.add(ToolResult(one, 2))
    for wrong, words in ((one, "has its result"), (ToolCall("x", "f"), "not in the reply")):
        with pytest.raises(ValueError, match=words):
            history.add(ToolResult(wrong, 3))
    history.add("Never mind")
    assert (
        history.open_calls == history_of(Reply.from_events([ToolCallEnd(0, one)])).open_calls == []
    )
    assert "not known" in history.to_messages("openai-chat")[2]["content"]


def test_it_keeps_copies_and_takes_dataclasses_and_models():
    pydantic = pytest.importorskip("pydantic")
    point, model = (
        dataclasses.make_dataclass("Point", ["x"]),
        pydantic.create_model("M", y=(int, 2)),
    )
    output, reply = [point(float("nan")), model(), "\ud800"], by_hand(ToolCall("a", "f"))
    history = history_of("\udc00", reply, ToolResult(ToolCall("a", "f"), output))
    before = history.to_json()
    output.clear()
    reply.add(ContentDelta("later"))
    response = history.to_messages("gemini")[2]["parts"][0]["functionResponse"]["response"]
    assert response == {"output": [{"x": None}, {"y": 2}, "\ufffd"]}
    response["output"].clear()
    assert history.to_json() == before
    with pytest.raises(TypeError, match="not a dict"):
        history.add("a", {"role": "user"})


@FORMATS
def test_files(target):
    link = File("image/png", url="https://example.com/a.png")
    messages = history_of(PNG, link, PDF, File("text/csv", "é".encode())).to_messages(target)
    validate(target, messages)
    assert all(word in str(messages) for word in ("iVBORw==", link.url, "JVBERg==", "'é'"))
    for file in (File("application/zip", b"", name="a.x"), File("text/plain", b"\xff", name="a.x")):
        with pytest.raises(ValueError, match=r"the file a\.x"):
            history_of(file).to_messages(target)
    assert File("image/png", url="data:image/png;base64,iVBORw==") == PNG


def test_version_1_opens():
    """Never change that file: it is what a release has written."""
    text = (ROOT / "tests" / "data" / "history-1.json").read_text("utf-8")
    history = History.from_json(text)
    assert CHECKERS["anthropic"](history.to_messages("anthropic"))[1] == ["f", "f"]
    assert json.loads(history.to_json()) == json.loads(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (history_of("Hi", PNG).to_json()[:-9], "cut off"),
        ('{"version": 2, "messages": 5}', "newer"),
        ('{"messages": []}', "not a history"),
        ("[" * 10**5, "not a history"),
        (history_of(by_hand(ToolCall("a", "f"))).to_json().replace("[{}]", "[]"), "not a history"),
    ],
    ids=range(5),
)
def test_bad_text_says_what_it_is(text, words):
    with pytest.raises(ValueError, match=words):
        History.from_json(text)


@pytest.mark.parametrize("arguments", ['{"a": "\\ud800"}', '{"a": 1e999}', '{"a": NaN}'])
@pytest.mark.parametrize("origin", ["anthropic", "openai-chat"])
def test_odd_arguments_can_be_sent_and_shown(origin, arguments):
    history = history_of(
        reply_in(frames(*WRITERS[origin](Script([], [], [("a", "f", [arguments])]))))
    )
    views = [*map(history.to_messages, CHECKERS), *map(history.to_ui, ["vercel", "ag-ui"])]
    assert json.dumps(views, allow_nan=False, ensure_ascii=False).encode()
