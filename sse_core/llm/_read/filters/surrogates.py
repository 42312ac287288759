"""Whole characters, once a server has shown that it may cut one between two pieces of text."""

from typing import Generic

from ..._model.items import PartKind
from ..._model.surrogates import SurrogateJoiner
from . import P, Say


class SurrogateFilter(Generic[P]):
    def __init__(self, say: Say[P]) -> None:
        self._say = say
        self._joiner = SurrogateJoiner[tuple[PartKind, int]]()
        self._parts: dict[tuple[PartKind, int], P] = {}  # in which each text last came

    def say(self, part: P, kind: PartKind, text: str) -> None:
        self._parts[kind, part.choice] = part
        if text := self._joiner.join((kind, part.choice), text):
            self._say(part, kind, text)

    def flush(self) -> None:
        for key in list(self._joiner):
            self._say(self._parts[key], key[0], self._joiner.end(key))
