"""The texts of messages and reasoning: each counts once, however often it is stated.

Each content or summary part is a part. The first one starts with the item's fields as they were
added, and the last one ends with them as they were done. What a later statement changes, as OpenAI
does with encrypted reasoning in the final response, follows in a part with no text.
"""

from typing import Any

from ..._model.items import Extra
from ..._model.json import JsonObject, as_objects, as_text, without
from ..._read.parts.parts import Parts
from .items import (
    BY_PART,
    OUTPUT_TEXT,
    RESTATED,
    SUMMARY,
    Channel,
    Given,
    Item,
    Text,
    channels_of,
    native_of,
    part_type,
    parts_of,
)

_ONLY_WHEN_DONE = ("status", "encrypted_content", "content", "summary")


class Texts:
    def __init__(self, out: Parts) -> None:
        self._out = out
        self.saw_the_start = False  # else the stream was resumed, and has only the end of a text
        self._agent = ""

    def give(self, item: Item, channel: Channel, number: int, piece: str | None) -> Text | None:
        """Add to one part's text, and return that unless it is still empty."""
        text = item.texts.get((channel, number))
        if piece:
            self.name_agent(item)
        if piece and not text:
            if channel is SUMMARY and channel in item.totals:
                self._out.pass_on(Extra("summary_part", {"summary_index": number}))
            label = item.part.label | {f"{channel.parts}_index": number}
            label |= {"agent": {"agent_name": item.agent}} if item.agent else {}
            part = self._out.open(channel.kind, label)
            part.note(without(native_of(item, item.fields), *_ONLY_WHEN_DONE))
            total = item.totals.setdefault(channel, Given())
            text = item.texts[channel, number] = Text(self._out, part, total)
        if piece and text:
            text.add(piece)
            text.count()
        return text

    def name_agent(self, item: Item) -> None:
        """In a multi-agent reply the agents speak at once, so say whose content follows."""
        if item.agent != self._agent:
            self._agent = item.agent
            self._out.pass_on(Extra("agent", {"agent_name": item.agent or None}))

    def count_losses(self, items: list[Item]) -> None:
        """At the end, since an item may yet agree where its oddly numbered parts did not."""
        for item in items:
            if not (item.parts_agree if item.agrees is None else item.agrees):
                self._out.lost.show("the deltas of an answer do not add up to its restatement")

    def annotate(self, item: Item, number: int, annotation: Any) -> None:
        item.annotations += 1
        self._out.extra("annotation", annotation)
        if text := item.texts.get((OUTPUT_TEXT, number)):
            text.part.grow({"annotations": [annotation]})

    def restate_part(self, item: Item, channel: Channel, number: int, restated: str) -> None:
        if not item.has_given(restated):
            given = item.texts.get((channel, number), Given())
            self.give(item, channel, number, given.rest_of(restated))
        if restated and item.kind == "message" and (text := item.texts.get((channel, number))):
            item.parts_agree &= self._agree(text, restated) or self._agree(text.total, restated)

    def restate_item(self, item: Item, fields: JsonObject) -> None:
        for channel in channels_of(item):
            stated = parts_of(channel, fields)
            self._catch_up(item, channel, stated)
            texts = (text for (of, _), text in item.texts.items() if of is channel)
            # By their order, since servers number the parts otherwise in the deltas.
            for text, part in zip(texts, (p for p in stated if p.get(channel.key)), strict=False):
                _note_annotations(text, part, is_first=not item.closed)
        self._compare(item, fields)
        self._read_extras(item, fields)
        parts = [text.part for text in item.texts.values()] or [item.part]
        native = native_of(item, fields) | _restated_reasoning(item, fields)
        parts[-1].note({key: value for key, value in native.items() if value or not item.closed})
        for draft in dict.fromkeys([*parts, item.part]):
            self._out.close(draft)

    def _compare(self, item: Item, fields: JsonObject) -> None:
        """Only an answer: OpenAI restates reasoning differently (recording openai-reasoning-1)."""
        verdicts = []
        for channel in item.totals if item.kind == "message" else ():
            pieces = [as_text(part.get(channel.key)) for part in parts_of(channel, fields)]
            texts = [text for (of, _), text in item.texts.items() if of is channel]
            if any(pieces):  # parts that came side by side agree only one by one
                each = len(texts) == len(pieces) and all(map(self._agree, texts, pieces))
                verdicts.append(each or self._agree(item.totals[channel], "".join(pieces)))
        if verdicts:
            item.agrees = item.agrees or all(verdicts)

    def _agree(self, given: Given, restated: str) -> bool:
        return given.digest.matches(restated, only_its_end=not self.saw_the_start)

    def _catch_up(self, item: Item, channel: Channel, stated: list[JsonObject]) -> None:
        """All of an item's text in one channel, restated."""
        pieces = [as_text(part.get(channel.key)) for part in stated]
        restated, given = "".join(pieces), item.totals.get(channel, Given())
        if item.has_given(restated) or (item.closed and given.size) or not given.rest_of(restated):
            return
        start = -given.size
        for number, piece in enumerate(pieces):
            if text := self.give(item, channel, number, piece[max(-start, 0) :]):
                _note_annotations(text, stated[number])  # before the next part ends this one
            if start >= 0:  # else its deltas had them
                self._out.extra("logprobs", stated[number].get("logprobs"))
            start += len(piece)

    def _read_extras(self, item: Item, fields: JsonObject) -> None:
        parts = as_objects(fields.get("content"))
        annotations = [note for part in parts for note in as_objects(part.get("annotations"))]
        for annotation in annotations[item.annotations :]:
            item.annotations += 1
            self._out.extra("annotation", annotation)
        for part in () if item.closed else parts:
            if part_type(part, item.kind) not in BY_PART:
                self._out.extra(as_text(part.get("type")), part)
        if fields.get("encrypted_content") and not item.signed:
            item.signed = True
            self._out.extra("encrypted_content", fields["encrypted_content"])


def _restated_reasoning(item: Item, fields: JsonObject) -> JsonObject:
    """What must go back is the item as it was stated, also where its deltas said otherwise."""
    differing = {}
    for channel in channels_of(item) if item.kind == "reasoning" else ():
        stated = [text for part in parts_of(channel, fields) if (text := as_text(part.get("text")))]
        given = [text for (of, _), text in item.texts.items() if of is channel]
        is_same = len(given) == len(stated) and all(
            text.rest_of(restated) == "" for text, restated in zip(given, stated, strict=True)
        )
        if stated and not is_same:
            differing[channel.parts] = fields[channel.parts]
    return {RESTATED: differing} if differing else {}


def _note_annotations(text: Text, stated: JsonObject, is_first: bool = True) -> None:
    if stated.get("annotations") or (
        "annotations" in stated and "annotations" not in text.part.native and is_first
    ):
        text.part.note({"annotations": stated["annotations"]})
    if "logprobs" in stated and is_first:
        text.part.note({"logprobs": []})  # which have been given as extras
