"""Patterns that can tell "not yet" from "no", and a cursor that waits on them.

In a template, a space is any white space or none, and ¦ is DSML's bar in any of its spellings.
NAME, KEY and FLAG are captured, as is an id between « and ». What follows ^ must be there, but is
left for the next pattern. Each has a bounded length, so waiting never rescans much.
"""

import re
from collections.abc import Callable, Generator
from typing import TypeVar

T = TypeVar("T")
Waiting = Generator[None, None, T]  # yields whenever it needs more text

_WORD = r"[\w$][\w.-]{0,127}"
_KEY = r'[^<>"\s][^<>"\n]{0,127}'  # a schema may name a property anything, such as "-n"
_ATOMS = {
    **{"NAME": _WORD, "KEY": _KEY, "FLAG": "[a-z]{1,5}", "WORD": _WORD, "LETTER": r"[^\W\d]"},
    **{" ": r"\s{0,64}", "¦": "[\uff5c\u2016|]{1,2}", "GAP": r"[\s<]", "ANY": r"\S"},
}
_CAPTURED = ("NAME", "KEY", "FLAG")
_MARKS = {"«": "(?P<ID>", "»": ")", "^": "(?P<END>)"}
_tokens = re.compile(f"{'|'.join(_ATOMS)}|.", re.DOTALL).findall


class Pattern:
    """Any of its templates. An earlier one goes first, also while it is still undecided."""

    def __init__(self, *templates: str) -> None:
        self.templates = templates
        self.forms = [(re.compile(_whole(t)), re.compile(_start(t))) for t in templates]
        # Finds where one of them stands, or could once more text has come.
        self.find = re.compile("|".join(_start(t, can_be_empty=False) for t in templates)).search


def _atom(token: str) -> str:
    return _ATOMS.get(token) or re.escape(token)


def _whole(template: str) -> str:
    return "".join(
        _MARKS.get(token)
        or (f"(?P<{token}>{_atom(token)})" if token in _CAPTURED else _atom(token))
        for token in _tokens(template)
    )


def _start(template: str, can_be_empty: bool = True) -> str:
    atoms = [_atom(token) for token in _tokens(template) if token not in _MARKS]
    needed = 0 if can_be_empty else 1
    return "".join(atoms[:needed] + [rf"(?:{atom}|\Z)" for atom in atoms[needed:]])


class Cursor:
    def __init__(self) -> None:
        self.text, self.position = "", 0
        self.has_ended = False

    @property
    def left(self) -> int:
        return len(self.text) - self.position

    def feed(self, text: str) -> None:
        self.text, self.position = self.text[self.position :] + text, 0

    def take(self, size: int) -> str:
        self.position += len(taken := self.text[self.position : self.position + size])
        return taken

    def pass_over(self, found: re.Match[str]) -> str:
        end = found.end("END") if "END" in found.re.groupindex else found.end()
        return self.take(end - found.start())

    def peek(self, pattern: Pattern) -> Waiting[re.Match[str] | None]:
        """The pattern, if it stands here."""
        for whole, start in pattern.forms:
            while not (found := whole.match(self.text, self.position)):
                if self.has_ended or not start.fullmatch(self.text, self.position):
                    break
                yield
            else:
                return found
        return None

    def seek(
        self, pattern: Pattern, give: Callable[[str], object]
    ) -> Waiting[re.Match[str] | None]:
        """The next place of the pattern, or None at the end. The text before it goes to `give`."""
        while self.left or not self.has_ended:
            maybe = pattern.find(self.text, self.position)
            if size := maybe.start() - self.position if maybe else self.left:
                give(self.take(size))
            if maybe and (found := (yield from self.peek(pattern))):
                return found
            if maybe:
                give(self.take(1))
            elif not self.has_ended:
                yield
        return None
