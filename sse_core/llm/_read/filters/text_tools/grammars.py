"""How each family of models writes a call. `patterns.py` explains the notation.

Servers often strip a section's opener, so a head may also stand without it. Where it then looks
like prose, it needs the start of its body too.
"""

# ruff: noqa: RUF001

from typing import NamedTuple

from .patterns import Pattern


class Json(NamedTuple):
    """Arguments as one JSON object, which ends where its braces do."""

    before: Pattern
    after: Pattern
    last_words: Pattern  # where a call that has left its grammar ends


class Keyed(NamedTuple):
    """Each argument as raw text between tags, with no escaping."""

    first: Pattern  # a key, or the call's closer
    next: Pattern  # the same after a value's closer, which counts only then
    last_words: Pattern
    key_opener: Pattern
    value_closer: Pattern
    has_framing: bool  # one line break on each side of a value


class Unparsed(NamedTuple):
    """A family whose calls are only listed."""

    last_words: Pattern  # with a NAME, another call begins there


Body = Json | Keyed | Unparsed


def _json(before: str, after: str, last_words: str) -> Json:
    return Json(Pattern(f"{before} ^{{"), Pattern(after), Pattern(last_words))


def _keyed(keys: list[str], value_end: str, end: str, has_framing: bool = False) -> Keyed:
    first, following = ([f"{lead} {tag}" for tag in (*keys, end)] for lead in ("", value_end))
    ends = Pattern(end, "</tool_call>")
    opener, closer = Pattern(keys[0].partition("KEY")[0]), Pattern(value_end)
    return Keyed(Pattern(*first), Pattern(*following), ends, opener, closer, has_framing)


def _within(openers: list[str], *heads: str) -> list[str]:
    return [f"{opener} {head}".strip(" ") for opener in openers for head in heads]


_DSML = "¦DSML¦ "
_DSML_SECTIONS = [f"{_DSML}{name}>" for name in ("function_calls", "tool_calls", "calls")]
_DSML_OPENERS = [*(f"<{section}" for section in _DSML_SECTIONS), ""]
_DSML_KEYS = [f'<{_DSML}parameter name="KEY"{flag}>' for flag in (' string="FLAG"', "")]
_DEEPSEEK = ["<｜tool▁calls▁begin｜> <｜tool▁call▁begin｜>", "<｜tool▁call▁begin｜>"]
_DEEPSEEK_END = "<｜tool▁call▁end｜>"
_KIMI = ["<|tool_calls_section_begin|> <|tool_call_begin|>", "<|tool_call_begin|>"]
_KIMI_IDS = [f"«{id}NAME:WORD» <|tool_call_argument_begin|>" for id in ("functions.", "")]
_KIMI_END, _KIMI_SECTION_END = "<|tool_call_end|>", "<|tool_calls_section_end|>"
_MISTRAL = "[TOOL_CALLS]"
_NAMED = '{ "name" : "NAME"'
_HARMONY = "to=functions.NAME^GAP"
_HARMONY_HEADERS = [
    "<|start|>assistant <|channel|>commentary",
    "<|start|>assistant",
    "<|channel|>commentary",
]

_hermes_end = "} </tool_call>"
_harmony = Unparsed(Pattern("<|call|>"))
_ROWS: dict[str, tuple[list[str], Body]] = {
    "hermes": (
        [f"<tool_call> {_NAMED}"],
        _json(' , "arguments" :', f" {_hermes_end}", "</tool_call>"),
    ),
    "hermes, name last": (
        ['<tool_call> { "arguments" : ^{'],
        _json("", f' , "name" : "NAME" {_hermes_end}', "</tool_call>"),
    ),
    "deepseek_v3": (
        _within(_DEEPSEEK, "function<｜tool▁sep｜>NAME^GAP"),
        _json(" ```json", f" ``` {_DEEPSEEK_END}", _DEEPSEEK_END),
    ),
    "deepseek_v31": (
        _within(_DEEPSEEK, "NAME<｜tool▁sep｜>^ {"),
        _json("", f" {_DEEPSEEK_END}", _DEEPSEEK_END),
    ),
    "kimi_k2": (_within(_KIMI, *_KIMI_IDS), _json("", f" {_KIMI_END}", _KIMI_END)),
    "mistral_args": (
        _within([_MISTRAL], "NAME[CALL_ID]«WORD»[ARGS]", "NAME[ARGS]"),
        _json("", "", f"^{_MISTRAL}"),
    ),
    "qwen_xml": (
        [
            "<tool_call> <function=NAME>",
            "<function=NAME>^ <parameter=",
            "<function=NAME>^ </function>",
        ],
        _keyed(["<parameter=KEY>"], "</parameter>", "</function>", has_framing=True),
    ),
    "glm": (
        ["<tool_call>NAME^\n", "<tool_call> NAME^ <arg_key>", "<tool_call> NAME^ </tool_call>"],
        _keyed(["<arg_key>KEY</arg_key> <arg_value>"], "</arg_value>", "</tool_call>"),
    ),
    "dsml": (
        _within(_DSML_OPENERS, f'<{_DSML}invoke name="NAME">'),
        _keyed(_DSML_KEYS, f"</{_DSML}parameter>", f"</{_DSML}invoke>"),
    ),
    "dsml, closing itself": (
        _within(_DSML_OPENERS, f'<{_DSML}invoke name="NAME"^ />'),
        _keyed(_DSML_KEYS, f"</{_DSML}parameter>", "/>"),
    ),
    "minimax_m2": (
        [
            *_within(["<minimax:tool_call>", "<function_calls>"], '<invoke name="NAME">'),
            *_within(['<invoke name="NAME">^'], '<parameter name="', "</invoke>"),
        ],
        _keyed(['<parameter name="KEY">'], "</parameter>", "</invoke>"),
    ),
    "seed_xml": (["<seed:tool_call> <function=NAME>"], Unparsed(Pattern("</seed:tool_call>"))),
    "gemma4": (["<|tool_call>call:NAME^{"], Unparsed(Pattern("<tool_call|>"))),
    "harmony": (_within(_HARMONY_HEADERS, _HARMONY), _harmony),
    "kimi_k3": (
        _within(["<|open|>tools", "<|open|>tools<|sep|> <|open|>", "<|open|>"], 'call tool="NAME"'),
        Unparsed(Pattern('<|open|>call tool="NAME"', "<|close|>tools<|sep|>")),
    ),
    "mistral_array": (
        _within([_MISTRAL], f"[ {_NAMED}", "NAME^{"),
        Unparsed(Pattern(f'" }} , {_NAMED}', f"}} }} , {_NAMED}", f"{_MISTRAL} NAME^{{")),
    ),
    "pythonic": (
        _within(["<|tool_call_start|>", "<|python_start|>"], "[NAME^("),
        Unparsed(Pattern("), NAME^(", "] <|tool_call_end|>", "] <|python_end|>")),
    ),
    "llama, and hermes in Python's quotes": (
        [f"<|python_tag|> {_NAMED}", "<function=NAME>^{", "<tool_call> { 'name' : 'NAME'"],
        Unparsed(Pattern("</function>", "</tool_call>", "<|eom_id|>")),
    ),
}
# What is left of a head once a server has stripped its markers. It counts only as the first words.
_STRIPPED: list[tuple[list[str], Body]] = [
    ([_HARMONY], _harmony),
    (_KIMI_IDS, Unparsed(Pattern(_KIMI_SECTION_END))),
]

HEADS = Pattern(*(head for heads, _ in _ROWS.values() for head in heads))
STRIPPED_HEADS = Pattern(*(head for heads, _ in _STRIPPED for head in heads))
STRIPPED_STARTS = ("to=functions.", "functions.")  # or a tool's name and a colon
SECTION_ENDS = Pattern(
    *("</tool_call>", "</minimax:tool_call>", "</function_calls>", "<｜tool▁calls▁end｜>"),
    *(_KIMI_SECTION_END, *(f"</{section}" for section in _DSML_SECTIONS)),
)
_bodies = [body for heads, body in (*_ROWS.values(), *_STRIPPED) for _ in heads]
BODIES = {
    whole: body
    for (whole, _), body in zip(HEADS.forms + STRIPPED_HEADS.forms, _bodies, strict=True)
}
