"""Which item is treated how."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from .._model.items import (
    EDITED,
    KINDS,
    Done,
    Error,
    Extra,
    Part,
    PartEnd,
    PartStart,
    StreamItem,
    StreamStart,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
)
from .._model.judge import CORRECTION, correction_in
from .._model.signatures import signature_of
from .fields import in_arguments, in_value, is_signature, repeats_text, without_signatures
from .text import HeldText, Released, Thought


class Redactor:
    """Replaces what matches `pattern` in a reply's items, as `re.sub` would in its whole text.

    A match, with what it looks around at, must fit in `max_length` characters. It covers answers,
    thoughts and refusals, and with `calls` the strings in a call's arguments. It drops what repeats
    the text in pieces, and the signature of a thought that it has changed.
    """

    def __init__(
        self,
        pattern: str | re.Pattern[str],
        replacement: str | Callable[[re.Match[str]], str],
        max_length: int = 100,
        calls: bool = False,
    ) -> None:
        if type(max_length) is not int or max_length < 1:
            raise ValueError(f"max_length must be a whole number from 1 up, not {max_length!r}")
        compiled = re.compile(pattern)
        expand = (
            replacement if callable(replacement) else partial(re.Match.expand, template=replacement)
        )
        compiled.sub(replacement, "")  # which names a bad template now
        self._hide = partial(compiled.sub, replacement)
        self._new_text = partial(HeldText, compiled, expand, max_length)
        self._covers_calls = calls
        self._texts: dict[int, HeldText] = {}  # by choice
        self._arguments: dict[tuple[int, int], list[str]] = {}  # that wait, by index and choice
        self._custom: set[tuple[int, int]] = set()

    def feed(self, item: StreamItem) -> list[StreamItem]:
        """Take the next item, and return those that can go out."""
        token: Any = item
        if type(item) in KINDS:
            return self._add_text(token) if token.text else []
        if isinstance(item, Done):
            return [*self.close(), replace(item, output=None)]
        if isinstance(item, Error):
            return [*self.close(), replace(item, message=self._hide(item.message))]
        if isinstance(item, StreamStart) or not isinstance(item, StreamItem):
            return [*self.close(), item]  # also a run's `ToolResult`, which is not the model's
        text = self._text_of(item.choice)
        begins_call = type(item) is ToolCallStart or (
            type(item) is PartStart and item.kind == "call"
        )
        released = text.release(is_last=True) if begins_call else []
        if type(item) is PartStart and item.kind == "reasoning":
            text.thought = Thought(text.thought)
        if text.thought and isinstance(item, (PartStart, PartEnd)) and item.kind == "reasoning":
            text.thought.is_signed |= bool(
                signature_of(Part(item.kind, "", None, item.origin, item.native))
            )
        for each in self._treated(item):
            text.put(each)
        if not (text.size or type(item) is PartStart):  # a start may have the signature of its text
            released += text.release(is_last=False)
        return _signed_truly(released)

    def close(self) -> list[StreamItem]:
        """Return what is still held. A terminal event does this by itself."""
        texts, self._texts = self._texts.values(), {}
        released = [each for text in texts for each in text.release(is_last=True)]
        calls = [delta for key in list(self._arguments) for delta in self._waiting_arguments(key)]
        self._custom.clear()
        return _signed_truly(released) + calls

    def _text_of(self, choice: int) -> HeldText:
        return self._texts.get(choice) or self._texts.setdefault(choice, self._new_text(choice))

    def _add_text(self, delta: Any) -> list[StreamItem]:
        text, released = self._text_of(delta.choice), Released()
        if type(delta) is not text.kind:
            released = text.begin(type(delta))
        if text.thought and KINDS[type(delta)] == "reasoning":
            text.thought.has_text = True
        is_due, is_first = text.add(delta.text), text.size == len(delta.text)
        # A thought whose start is signed has come in one piece, so it can wait for its end.
        if is_due and not (is_first and text.thought and text.thought.is_signed):
            released += text.release(is_last=False)
        return _signed_truly(released) if released else []

    def _treated(self, item: StreamItem) -> list[StreamItem]:
        if isinstance(item, (PartStart, PartEnd)):
            return [replace(item, native=in_value(item.native, self._hide))]
        if isinstance(item, Extra) and item.kind != CORRECTION:
            data = in_value(item.data, self._hide, item.kind)
            return [] if repeats_text(item.kind) else [replace(item, data=data)]
        if not self._covers_calls:
            return [item]
        return self._in_correction(item) if isinstance(item, Extra) else self._in_call(item)

    def _in_call(self, item: Any) -> list[StreamItem]:
        key = item.index, item.choice
        if type(item) is ToolCallDelta:
            self._arguments.setdefault(key, []).append(item.arguments)
            return []
        if (item.call if type(item) is ToolCallEnd else item).custom:
            self._custom.add(key)
        if type(item) is ToolCallStart:
            return [item]
        call = replace(item.call, arguments=self._hidden(item.call.arguments, key))
        return [*self._waiting_arguments(key), replace(item, call=call)]

    def _in_correction(self, extra: Extra) -> list[StreamItem]:
        match correction_in(extra):
            case index, "replaced", arguments:
                key = index, extra.choice
                data = extra.data | {"arguments": self._hidden(arguments, key)}
                return [*self._waiting_arguments(key), replace(extra, data=data)]
        return [extra]

    def _waiting_arguments(self, key: tuple[int, int]) -> list[StreamItem]:
        text = self._hidden("".join(self._arguments.pop(key, ())), key)
        return [ToolCallDelta(key[0], text, key[1])] if text else []

    def _hidden(self, arguments: str, key: tuple[int, int]) -> str:
        is_custom = arguments and key in self._custom
        return self._hide(arguments) if is_custom else in_arguments(arguments, self._hide)


def _signed_truly(released: Released) -> list[StreamItem]:
    """A provider refuses a thought whose signature is of another text."""
    items = []
    for item, thought in released:
        if not (thought and thought.loses_signature):
            items.append(item)
        elif isinstance(item, (PartStart, PartEnd)) and item.kind == "reasoning":
            items.append(replace(item, native=without_signatures(item.native) | _mark(item)))
        elif not (isinstance(item, Extra) and is_signature(item.kind)):
            items.append(item)
    return items


def _mark(border: PartStart | PartEnd) -> dict[str, bool]:
    return {EDITED: True} if type(border) is PartEnd and border.origin == "anthropic" else {}
