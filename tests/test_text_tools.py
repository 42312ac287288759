"""Calls that a model wrote as markup."""

# ruff: noqa: RUF001

import json
import subprocess
import sys

import pytest
from helpers import DONE, STREAMS, call, chunk, decode_items, frames, random_pieces, recordings
from hypothesis import given
from hypothesis import strategies as st
from test_encoder import PROVIDERS, encode
from test_properties import cut
from wire import WRITERS, Script

from sse_core import MessageTooLargeError
from sse_core.llm import LlmDecoder, Reply, ToolCallStart
from sse_core.transports import sse_event_stream

READ = [
    "hermes",
    "qwen_xml",
    "glm",
    "dsml",
    "minimax_m2",
    "kimi_k2",
    "mistral_args",
    "deepseek_v3",
    "deepseek_v31",
]
UNMARKED = ["llama_json"]


def tool(name, **properties):
    schema = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


TOOLS = [tool("tide", port={"type": "string"}, days={"type": "integer"}), tool("now")]
JSON = '{"port": "07", "days": 2}'
WRITTEN = {
    "hermes": f'<tool_call>\n{{"name": "tide", "arguments": {JSON}}}\n</tool_call>',
    "hermes, name last": f'<tool_call>{{"arguments": {JSON}, "name": "tide"}}</tool_call>',
    "deepseek_v3": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>tide\n"
    f"```json\n{JSON}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "deepseek_v31": f"<｜tool▁call▁begin｜>tide<｜tool▁sep｜>{JSON}<｜tool▁call▁end｜>",
    "kimi_k2": f"<|tool_call_begin|>functions.tide:0<|tool_call_argument_begin|>"
    f"{JSON}<|tool_call_end|>",
    "mistral_args": f"[TOOL_CALLS]tide[ARGS]{JSON}",
    "qwen_xml": "<tool_call>\n<function=tide>\n<parameter=port>\n07\n</parameter>\n"
    "<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>",
    "glm": "<tool_call>tide<arg_key>port</arg_key><arg_value>07</arg_value>"
    "<arg_key>days</arg_key><arg_value>2</arg_value></tool_call>",
    "dsml": '<｜DSML｜invoke name="tide"><｜DSML｜parameter name="port" string="true">07'
    '</｜DSML｜parameter><｜DSML｜parameter name="days" string="false">2</｜DSML｜parameter>'
    "</｜DSML｜invoke>",
    "minimax_m2": '<minimax:tool_call><invoke name="tide"><parameter name="port">07</parameter>'
    '<parameter name="days">2</parameter></invoke></minimax:tool_call>',
}
HERMES, TIDE = WRITTEN["hermes"], ("tide", {"port": "07", "days": 2})
CUT = ("tide", None)


def read(pieces, reason="stop", tools=TOOLS, after=(), **options):
    pieces = [pieces] if isinstance(pieces, str) else pieces
    body = frames(*(chunk(content=piece) for piece in pieces), *after, chunk(reason)) + DONE
    return Reply.from_events(decode_items(body, text_tools=tools, **options))


def calls_of(reply):
    return [(call.name, call.json() if call.complete else None) for call in reply.tool_calls]


def outcome(text, **options):
    """Which must be the same for every cut."""
    whole, *others = (
        (reply.text, calls_of(reply), [call.arguments for call in reply.tool_calls])
        for pieces in (text, list(text), list(random_pieces(text, 1, 9)))
        for reply in [read(pieces, **options)]
    )
    assert others == [whole, whole]
    return whole[:2]


def shared_cases():
    if not (STREAMS / "markup").is_dir():
        return recordings()  # which skips, or in CI fails
    files = (json.loads(path.read_bytes()) for path in sorted(STREAMS.glob("markup/*.json")))
    found = (case for file in files for case in file)
    return [pytest.param(case, id=case["name"]) for case in found]


# Here the design decides against the case's own ruling.
RULED = {
    "kimi_in_reasoning_field": [],
    "think_never_closed": [],
    "text_after_call": [("shell", None)],
    "echoed_page": [("shell", None)],
}


@pytest.mark.parametrize("case", shared_cases())
def test_a_case_from_a_template_or_a_report_and_each_prefix(case):
    text, expect, family = case["text"], case["expect"], case["family"]
    wanted = [(c["name"], c.get("arguments")) for c in expect["tool_calls"]]
    native = enumerate(case.get("native_calls", ()))
    after = [call(n, "id", c["name"], json.dumps(c["arguments"])) for n, c in native]
    after += [chunk(reasoning_content=case.get("reasoning_field"))]
    options = {"tools": case["tools"], "think_tags": True, "after": after}
    found = outcome(text, reason=case.get("finish_reason", "stop"), **options)
    if case["name"] in RULED or case.get("undecidable"):
        assert found[1] == RULED.get(case["name"], [("shell", {"command": "ls"})])
        return
    if family in READ or "kind" in case:
        assert repr((found[0].strip(), found[1])) == repr((expect["text"].strip(), wanted))
    else:
        assert found[1] == ([] if family in UNMARKED else [(name, None) for name, _ in wanted])
    for end in range(0, len(text), 1 if "kind" in case else 7):
        runnable = [pair for pair in calls_of(read(text[:end], **options)) if pair[1] is not None]
        assert repr(runnable) == repr(wanted[: len(runnable)])


@pytest.mark.parametrize("family", WRITTEN)
def test_each_family_alone_twice_and_cut_anywhere(family):
    text = WRITTEN[family]
    assert outcome(f"1 < 2 [a]\n{text}\n") == ("1 < 2 [a]\n", [TIDE])
    assert len({call.id for call in read(text * 2).tool_calls if call.complete}) == 2
    assert outcome(text, reason="length") == outcome(text, tools=[]) == ("", [CUT])
    assert outcome(f"{text} Or so.") == ("Or so.", [CUT])
    for end in range(len(text)):
        assert calls_of(read(text[:end])) in ([], [CUT], [TIDE])


@pytest.mark.parametrize(
    "quoted",
    [
        "```\n%s",
        "~~~\n```\n\n%s",
        "````\n```\n\n%s",
        "Like `%s",
        "Like ``a ` %s",
        "See: ```xml\n\n%s",
        "> It said:\n%s",
        'It said "run %s',
        "<think>I could\n\n%s",
        "```\n" + "code\n\n" * 2000 + "%s",
    ],
    ids=lambda quoted: repr(quoted[:20]),
)
def test_a_quoted_call_stays_text(quoted):
    assert outcome(quoted % HERMES) == (quoted % HERMES, [])


@pytest.mark.parametrize(
    "before",
    ["```\na\n```\n", "```\na\n```", "`a` ", "a `\n\n", "> a\n\n", 'A 5" "b"', "<think>a</think>"],
)
def test_a_call_after_a_quotation_is_read(before):
    assert outcome(before + HERMES) == (before, [TIDE])


def test_a_head_in_prose_goes_back_to_the_text():
    text = "It starts <tool_call><function=tide> and goes on."
    assert outcome(text) == (text, [])
    assert read(text, keep_output=True).to_messages() == [{"role": "assistant", "content": text}]


@pytest.mark.parametrize(
    "text",
    [
        HERMES.removesuffix("</tool_call>"),
        HERMES.replace("arguments", "parameters"),
        HERMES.replace("2}", "2,}"),
        WRITTEN["qwen_xml"].replace("07\n</parameter>", "07"),
        WRITTEN["qwen_xml"].replace("=days", "=port"),
        WRITTEN["qwen_xml"].replace("=days", "=unknown"),
        WRITTEN["minimax_m2"].replace("07</parameter>", "07 "),
        WRITTEN["glm"].replace("<arg_key>days</arg_key>", ""),
        WRITTEN["dsml"].replace(">2<", ">two<"),
    ],
)
def test_a_call_that_would_need_a_repair_is_not_complete(text):
    assert outcome(text) == ("", [CUT])
    assert "07" in read(text).tool_calls[0].arguments


def test_a_call_inside_a_broken_one_is_not_complete():
    text = f"<tool_call>\n<function=tide>\n<oops>a</function>\n{HERMES}"
    assert outcome(text) == ("", [CUT, CUT])


RING = {"$ref": "#/properties/v"}


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, " null ", " null "),
        ({"type": "STRING"}, "1.10", "1.10"),
        ({"type": "number"}, " 1.10", 1.1),
        ({"type": "boolean"}, "True", True),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "None", None),
        ({"type": ["string", "null"]}, "some", "some"),
        ({"enum": ["a", None]}, "null", None),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"allOf": [{"$ref": "#/properties/days"}]}, "3", 3),
        *(
            (schema, text, ...)
            for schema, text in [
                ({"type": ["string", "null"]}, "null"),
                ({"type": "integer"}, "1.5"),
                ({"type": "integer"}, "true"),
                ({"type": "number"}, "NaN"),
                ({"type": "object"}, "{'a': 1}"),
                *((odd, "1") for odd in ({}, True, [], RING, {"type": 5}, {"$ref": "#/no"})),
                ({"anyOf": [{"type": "integer"}, {"type": "new"}]}, "1"),
            ]
        ),
    ],
)
def test_the_schema_decides_a_values_type_or_the_call_is_not_complete(schema, text, value):
    markup = f"<tool_call>f<arg_key>v</arg_key><arg_value>{text}</arg_value></tool_call>"
    found = calls_of(read(markup, tools=[tool("f", v=schema, days={"type": "integer"})]))
    assert repr(found) == repr([("f", None if value is ... else {"v": value})])


def test_the_three_forms_of_a_tool_list():
    function = TOOLS[0]["function"]
    anthropics = {"name": "tide", "input_schema": function["parameters"]}
    for offered in ({"type": "function", **function}, anthropics):
        assert calls_of(read(WRITTEN["glm"], tools=[{"type": "web_search"}, offered])) == [TIDE]
    for wrong in (True, "tide", TOOLS[0], ["tide"], [function], [{"type": "function"}]):
        with pytest.raises(TypeError, match="text_tools"):
            sse_event_stream([], text_tools=wrong)


def test_a_call_starts_at_its_name_and_is_not_complete_before_the_end():
    decoder, reply = LlmDecoder(text_tools=TOOLS), Reply()

    def after(text):
        decoder.feed(frames(chunk(content=text)))
        for item in (items := list(decoder.items())):
            reply.add(item)
        return items

    after("Wait <b <tool")
    assert reply.text == "Wait <b "
    assert ToolCallStart in map(type, after('_call>{"name": "tide"'))
    after(f', "arguments": {JSON}}}</tool_call>')
    assert calls_of(reply) == [CUT]


def test_a_native_call_or_a_lost_payload_overrules_the_markup():
    assert calls_of(read(HERMES, after=[call(0, "a", "now", "{}")])) == [("now", {})]
    body = frames('{"choices": [{"delta": {"content": "`', chunk("stop", content=HERMES)) + DONE
    assert calls_of(Reply.from_events(decode_items(body, text_tools=TOOLS))) == [CUT]


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


@pytest.mark.parametrize("text", ["Sure. ", ""])
@pytest.mark.parametrize("dialect", WRITERS)
def test_in_each_format_it_is_an_ordinary_call_in_the_turn_and_through_an_encoder(dialect, text):
    def items_of(script):
        return decode_items(frames(*WRITERS[dialect](script)), text_tools=TOOLS, keep_output=True)

    items = items_of(Script(["Hm"], list(random_pieces(text + HERMES, 2, 9)), []))
    reply = Reply.from_events(items)
    assert (reply.text, calls_of(reply), reply.finish_reason) == (text, [TIDE], "tool_calls")
    assert dialect != "anthropic" or all(p.text for p in reply.parts if p.kind == "text")
    turn, id = json.dumps(reply.to_messages()), reply.tool_calls[0].id
    assert id in turn and "07" in turn and text in turn and "<" not in turn
    native = Script(["Hm"], [text] if text else [], [(id, "tide", [JSON])])
    theirs = Reply.from_events(items_of(native)).to_messages()
    assert keys_in(reply.to_messages()) - {"annotations", "id"} <= keys_in(theirs)
    for target in PROVIDERS:
        written = Reply.from_events(decode_items(encode(target, items)))
        assert (written.text, calls_of(written)) == (text, [TIDE])


def test_the_turn_keeps_its_think_block_and_the_prose_around_a_call():
    reply = read(list(f"<think>a</think>b{HERMES} c"), think_tags=True, keep_output=True)
    assert reply.to_messages()[0]["content"] == "<think>a</think>bc"


PIECES = [*WRITTEN.values(), "`", "```", "\n", "\n\n", "> ", '"', " a ", "<", "[", "tide:", "é"]


@given(st.lists(st.tuples(st.sampled_from(PIECES), st.integers(0, 300)), max_size=8), st.data())
def test_the_result_never_depends_on_the_cuts(chosen, data):
    text = "".join(piece[:end] for piece, end in chosen)
    one, other = (read(pieces, keep_output=True) for pieces in (text, data.draw(cut(text))))
    assert (one.text, calls_of(one)) == (other.text, calls_of(other))
    assert (other.done.output[0]["content"] or "").strip() == one.text.strip()
    assert one.tool_calls or one.text == text


def test_what_is_held_has_a_limit():
    decoder = LlmDecoder(text_tools=TOOLS)
    for text in ["<function=tide><parameter=port>", *["a" * 2**23] * 9]:
        decoder.feed_payload(chunk(content=text))
    with pytest.raises(MessageTooLargeError):
        list(decoder)


def test_it_is_imported_only_when_used():
    code = (
        "import sys, sse_core.llm as l; l.LlmDecoder(); assert 'text_tools' not in str(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
