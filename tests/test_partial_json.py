import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_properties import cut, json_values

from sse_core.llm import PartialJson

TEXT = st.text('a"\\\n/é🌊\0', max_size=5)
DOCUMENTS = st.builds(
    json.dumps,
    json_values(TEXT, TEXT).filter(lambda value: "Infinity" not in json.dumps(value)),
    ensure_ascii=st.booleans(),
    indent=st.sampled_from([None, 1]),
)
PIECES = [*'{}[]",:\\ -.e01', '"a"', "true", "nul", "\\ud83c", "\\udf0a", "\\u00", "\n", '{"k":']
SOUP = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


def read(fragments):
    view, texts, problem = PartialJson(), {}, None
    try:
        for fragment in fragments:
            for path, text in view.feed(fragment):
                assert text
                texts[path] = texts.get(path, "") + text
    except ValueError as exc:
        texts, problem = None, str(exc)
    return view.value, view.complete, texts, problem


def strings_in(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from strings_in(value[key], (*path, key))
    elif isinstance(value, str) and value:
        yield path, value


def grew(before, after):
    if isinstance(before, dict | list):
        keys = before if isinstance(before, dict) else range(len(before))
        return all(grew(before[key], after[key]) for key in keys)
    return after.startswith(before) if isinstance(before, str) else before in (None, after)


@given(DOCUMENTS.flatmap(cut))
def test_a_document_reads_as_json_does(fragments):
    value = json.loads("".join(fragments))
    assert read([*fragments, " "]) == (value, True, dict(strings_in(value)), None)


@given(SOUP.flatmap(cut))
def test_any_text_reads_alike_in_any_pieces_and_is_complete_only_if_json(fragments):
    text = "".join(fragments) + " "
    value, complete, *_ = result = read([*fragments, " "])
    assert result == read(text) == read([text])
    try:
        expected = json.loads(text)
    except ValueError:
        assert not complete
    else:
        assert (complete, value) == (True, expected)


@given(DOCUMENTS)
def test_each_prefix_reads_as_jiter_does_and_only_grows(text):
    jiter = pytest.importorskip("jiter")
    view, before, text = PartialJson(), None, f"[{text}]"
    for end, character in enumerate(text, 1):
        view.feed(character)
        assert grew(before, view.value)
        before = copy.deepcopy(view.value)
        if character not in "0123456789.-+e\\u" + "abcdf" * ("\\u" in text):
            # jiter shows a number that may still grow, and drops a string at a cut escape.
            assert before == jiter.from_json(text[:end].encode(), partial_mode="trailing-strings")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ("12", None),
        ('{"a', {}),
        ('{"a": [1, 2', {"a": [1]}),
        ('{"a": tru', {}),
        ('{"a": "b\\', {"a": "b"}),
        ('["b\\ud83c\\ud', ["b"]),
    ],
)
def test_what_is_unfinished_is_not_in_the_value(text, value):
    assert read([text])[:2] == (value, False)


@pytest.mark.parametrize(
    ("text", "offset", "value"),
    [
        ("```json", 0, None),
        ('{"a": "b\n', 8, {"a": "b"}),
        ('["a\\x', 3, ["a"]),
        ("[1,]", 3, [1]),
        ("[01]", 2, []),
        ("[NaN]", 1, []),
        ("{} x", 3, {}),
    ],
)
def test_what_cannot_be_json_fails_for_good(text, offset, value):
    view = PartialJson()
    for fragment in (text, "]"):
        with pytest.raises(ValueError, match=f"offset {offset}$"):
            view.feed(fragment)
    assert (view.value, view.complete) == (value, False)


def test_endless_nesting_is_refused():
    with pytest.raises(ValueError, match="too deeply"):
        PartialJson().feed("[" * 100_000)


def test_stable_leaves_out_only_the_string_that_is_growing():
    view, seen = PartialJson(), []
    for fragment in ('{"a": ["x", "y', 'z", {"b": "', "c", '"}]}'):
        view.feed(fragment)
        seen.append(json.dumps([view.stable, view.value]))
    assert seen == [
        '[{"a": ["x"]}, {"a": ["x", "y"]}]',
        '[{"a": ["x", "yz", {}]}, {"a": ["x", "yz", {"b": ""}]}]',
        '[{"a": ["x", "yz", {}]}, {"a": ["x", "yz", {"b": "c"}]}]',
        json.dumps([{"a": ["x", "yz", {"b": "c"}]}] * 2),
    ]
    (top := PartialJson()).feed('"a')
    assert top.stable is None
