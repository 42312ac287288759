"""What a chat delta attaches to its parts, beside the text: signatures, sources and media."""

from typing import Any

from ..._model.json import JsonObject, as_object, as_objects, has_content, settled
from ..._read.parts.parts import Parts
from .content import PART_TEXT, SIGNATURES, TEXT_PARTS, is_signed, text_in
from .turn import continues, merge_part


def add_thoughts(out: Parts, field: str, entries: list[JsonObject], text: str, choice: int) -> None:
    """Each entry of a list such as `reasoning_details` is a part, since a signature seals one.

    `text` is the delta's reasoning, which the entries mirror.
    """
    merged: list[JsonObject] = []
    for entry in entries:
        merge_part(merged, entry)
    entries = settled(merged) if len(entries) > 1 else entries
    texts = list(filter(None, map(text_in, entries)))[::-1]
    for entry in entries:
        if not (text_in(entry) or is_signed(entry)):
            continue
        run = out.running("reasoning", choice)
        last = as_objects(run.native.get(field)) if run else []
        goes_on = not last or continues(last[-1], entry)
        shell = {key: value for key, value in _without_text(entry).items() if value is not None}
        if last and goes_on:
            shell = shell | last[-1] | {key: value for key, value in shell.items() if value}
        if not (run or text_in(entry)):
            out.sign({field: [shell]}, choice)
            continue
        run = out.run("reasoning", choice, fresh=not goes_on)
        if [shell] != last or not goes_on:
            run.note({field: [shell]})
        if text_in(entry):
            size = len(texts.pop())
            end = text.find(texts[-1], size) if texts else -1
            end = len(text) if end < 0 else end
            out.text(run, text[:end])
            text = text[end:]
    if text:
        out.text(out.run("reasoning", choice), text)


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
