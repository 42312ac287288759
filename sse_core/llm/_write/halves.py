"""Whoever cuts text by UTF-16 units may cut an emoji between two deltas. This joins it again."""

from .._model.items import KINDS, Done, Error, PartEnd, StreamItem, ToolCallDelta, ToolCallEnd
from .._read.filters.surrogates import split_half

_Key = tuple[type, int, int | None]  # the type of a delta, its choice and any call


class Halves(dict[_Key, str]):
    def mend(self, item: StreamItem) -> list[StreamItem]:
        """The items to write in its place."""
        if isinstance(item, ToolCallDelta):
            return self._mend_text(item, (ToolCallDelta, item.choice, item.index), item.arguments)
        if type(item) in KINDS:
            return self._mend_text(item, (type(item), item.choice, None), item.text)  # type: ignore[union-attr]
        ended = [key for key in self if _ends(item, key)]
        for key in ended:
            del self[key]
        return [*(_delta(key, "\ufffd") for key in ended), item]

    def _mend_text(self, delta: StreamItem, key: _Key, text: str) -> list[StreamItem]:
        if text[-1:] < "\ud800" and key not in self:
            return [delta]
        text, half = split_half(self.pop(key, "") + text)
        if half:
            self[key] = half
        return [_delta(key, text)] if text else []


def _ends(item: StreamItem, key: _Key) -> bool:
    if isinstance(item, PartEnd | ToolCallEnd):
        return (item.choice, item.index) == key[1:]
    return isinstance(item, Done | Error)


def _delta(key: _Key, text: str) -> StreamItem:
    kind, choice, index = key
    delta: StreamItem = kind(text, choice) if index is None else kind(index, text, choice)
    return delta
