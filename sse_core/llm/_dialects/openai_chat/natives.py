"""What a chat delta attaches to its parts, beside the text: signatures, sources and media."""

from typing import Any

from ..._model.json import JsonObject, as_object, as_objects, clean_copy, has_content, sent
from ..._read.parts.draft import Draft
from ..._read.parts.parts import Parts
from .content import (
    PART_TEXT,
    REASONING,
    SIGNATURES,
    TEXT_PARTS,
    continues,
    is_signed,
    merge_part,
    text_in,
)


def places_of_thought(delta: JsonObject) -> JsonObject:
    """Where this delta has reasoning, apart from the lists that `add_thoughts` reads."""
    places: JsonObject = {key: "" for key in REASONING if text_in(delta.get(key))}
    for entry in as_objects(delta.get("content")):
        if entry.get("type") in ("thinking", "reasoning") and not places:
            places["content"] = [_without_text(entry)]
    return places


def thought_in(out: Parts, places: JsonObject, choice: int, fresh: bool = False) -> Draft:
    run = out.run("reasoning", choice, fresh)
    run.label = places | run.label
    return run


def add_thoughts(out: Parts, delta: JsonObject, field: str, text: str, choice: int) -> None:
    """Each entry of a list such as `reasoning_details` is a part, since a signature seals one.

    `text` is the delta's reasoning, which the entries mirror.
    """
    entries, places = as_objects(delta[field]), places_of_thought(delta)
    merged: list[JsonObject] = []
    for entry in entries:
        merge_part(merged, entry)
    entries = clean_copy(merged) if len(entries) > 1 else entries
    texts = list(filter(None, map(text_in, entries)))[::-1]
    for entry in entries:
        if not (text_in(entry) or is_signed(entry)):
            continue
        run = out.running("reasoning", choice)
        last = as_objects(run.native.get(field)) if run else []
        goes_on = not last or continues(last[-1], entry)
        shell = _shell_of(entry, last[-1] if last and goes_on else {})
        if text_in(entry) and not text and (not (run and goes_on) or text_in(last)):
            kept = [dict(last[-1])] if last and goes_on else []  # no delta has shown this text
            merge_part(kept, entry)
            shell = clean_copy(kept[-1])
        if not (run or text_in(entry)):
            out.sign({field: [shell]}, choice)
            continue
        run = thought_in(out, places, choice, fresh=not goes_on)
        if [shell] != last or not goes_on:
            run.note({field: [shell]})
        if text_in(entry):
            size = len(texts.pop())
            end = text.find(texts[-1], size) if texts else -1
            end = len(text) if end < 0 else end
            out.text(run, text[:end])
            text = text[end:]
    if text:
        out.text(thought_in(out, places, choice), text)


def _shell_of(entry: JsonObject, earlier: JsonObject) -> JsonObject:
    shell = sent(**_without_text(entry))
    return shell | earlier | {key: value for key, value in shell.items() if value}


def attach(out: Parts, kind: str, data: Any, choice: int) -> None:
    """Give an `Extra` its place among the parts, if it belongs to the turn."""
    if kind in SIGNATURES:
        out.sign({kind: data}, choice)
    elif kind == "annotations":
        out.run("text", choice).grow({kind: as_objects(data)})
    elif kind in ("citations", "search_results"):
        out.run("text", choice).note({kind: data})
    elif kind in ("images", "audio"):
        out.add_part("other", {kind: data}, choice)
    elif as_object(data).get("type") == kind:  # a part of the content
        if kind in ("thinking", "reasoning"):
            out.sign({"content": [_without_text(data)]}, choice)
        elif kind not in TEXT_PARTS:
            out.add_part("other", data, choice)


def attach_signature(out: Parts, extra_content: Any, choice: int) -> None:
    """Gemini signs a reply that has no call on the message itself."""
    if has_content(as_object(as_object(extra_content).get("google")).get("thought_signature")):
        out.sign({"extra_content": extra_content}, choice)


def _without_text(entry: JsonObject) -> JsonObject:
    """An empty string stays where the text was, so that a writer knows its place."""

    def blank(value: Any) -> Any:
        return list(map(_without_text, as_objects(value))) if isinstance(value, list) else ""

    return {key: blank(value) if key in PART_TEXT else value for key, value in entry.items()}
