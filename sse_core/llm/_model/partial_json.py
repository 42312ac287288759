"""JSON that is read as it arrives."""

import json
import re
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any, Literal

Path = tuple[str | int, ...]

_MOST_DEPTH = 1000  # about where `json.loads` gives up
_SPACE = " \t\n\r"
_next_special = re.compile(r'["\\\x00-\x1f]').search
_HEX, _HIGH = "[0-9a-fA-F]", "[dD][89abAB][0-9a-fA-F]{2}"
_escape = re.compile(rf'\\(["\\/bfnrt]|u{_HIGH}\\u[dD][c-fC-F]{_HEX}{{2}}|u{_HEX}{{4}})').match
# The first half of a surrogate pair is unfinished too, while the second could still follow.
_unfinished_escape = re.compile(
    rf"\\(u({_HEX}{{0,3}}|{_HIGH}(\\(u([dD]([c-fC-F]{_HEX}?)?)?)?)?))?"
).fullmatch

# Numbers and literals: for each step, the step that each character leads to.
_DIGITS = "0123456789"
_STEPS = {
    "": {"-": "sign", "0": "zero", "123456789": "whole", "t": "t", "f": "f", "n": "n"},
    "sign": {"0": "zero", "123456789": "whole"},
    "zero": {".": "point", "eE": "e"},
    "whole": {_DIGITS: "whole", ".": "point", "eE": "e"},
    "point": {_DIGITS: "fraction"},
    "fraction": {_DIGITS: "fraction", "eE": "e"},
    "e": {"+-": "e sign", _DIGITS: "exponent"},
    "e sign": {_DIGITS: "exponent"},
    "exponent": {_DIGITS: "exponent"},
}
_LITERALS = ("true", "false", "null")
_STEPS |= {word[:n]: {word[n]: word[: n + 1]} for word in _LITERALS for n in range(1, len(word))}
_NUMBERS = ("zero", "whole", "fraction", "exponent")

# What may come next. A container may close in place of its "first" key or value.
_State = Literal[
    "value", "first value", "key", "first key", "colon", "comma", "end",
    "in string", "in key", "in scalar", "failed",
]  # fmt: skip


class PartialJson:
    """Reads a call's arguments or a structured answer in fragments, scanning each character once.

    Text that cannot be JSON is a `ValueError` with its offset, from then on, and `value` keeps
    what came before it.
    """

    def __init__(self) -> None:
        self._state: _State = "value"
        self._root: list[Any] = [None]
        self._containers: list[Any] = [self._root]  # those that are open, outermost first
        self._keys: list[Any] = [0]  # where the current value goes in each
        self._path: Path = ()
        self._pieces: list[str] = []  # of the string, key or scalar, and not yet in `value`
        self._step = ""
        self._held = ""  # an unfinished escape
        self._offset = 0
        self._problem = ""
        self._place: tuple[Any, Any] | None = None  # of a string that plain text would continue
        self._stable: list[Any] | None = None  # while a string is open, also after a failure

    @property
    def value(self) -> Any:
        """All so far, or None. Of what is unfinished it holds only a string. Do not change it."""
        return self._root[0]

    @property
    def stable(self) -> Any:
        """`value` without the string that is still growing, so that it can be validated."""
        if self._stable is None:
            return self._root[0]
        if not self._stable:  # which holds until that string ends
            self._stable = copy = self._root[:]
            for key in self._keys[:-1]:
                copy[key] = copy = copy[key].copy()
            del copy[self._keys[-1]]
            self._stable.append(None)  # for a string at the top
        return self._stable[0]

    @property
    def complete(self) -> bool:
        """The top value has closed, and `value` equals `json.loads` of the whole text."""
        return self._state == "end"

    def feed(self, fragment: str) -> list[tuple[Path, str]]:
        """Take the next text. Return the new text of each string value, unescaped, with its path.

        A path is the keys and indexes that lead to the value, such as `("files", 0, "body")`.
        """
        if (place := self._place) and type(fragment) is str:
            # The shortcut, for a fragment that is all inside a string.
            new = fragment
            if '"' in new or "\\" in new or not new.isprintable():
                new = _unescaped(fragment)
            if new:
                self._offset += len(fragment)
                container, key = place
                text, container[key] = container[key], None  # as in `_store_string`
                text += new
                container[key] = text
                return [(self._path, new)]
        if not isinstance(fragment, str):
            raise TypeError(f"a fragment must be str, not {type(fragment).__name__}")
        if self._state == "failed":
            raise ValueError(self._problem)
        text, self._held, self._place = self._held + fragment, "", None
        news: list[tuple[Path, str]] = []
        position = 0
        while position < len(text):
            if self._state in ("in string", "in key"):
                position = self._read_string(text, position, news)
            else:
                self._read_character(text[position], position)
                position += 1
        self._offset += len(text) - len(self._held)
        if self._state == "in string":
            self._store_string()
            self._place = None if self._held else (self._containers[-1], self._keys[-1])
        return news

    def _read_character(self, character: str, position: int) -> None:
        if self._state == "in scalar" and self._extend_scalar(character, position):
            return
        state, is_list = self._state, type(self._containers[-1]) is list
        if character in _SPACE:
            return
        if state in ("comma", "first key", "first value") and character == "}]"[is_list]:
            del self._containers[-1], self._keys[-1]
            self._end_value()
        elif state in ("value", "first value"):
            self._begin_value(character, position)
        elif state in ("key", "first key") and character == '"':
            self._state = "in key"
        elif state == "colon" and character == ":":
            self._state = "value"
        elif state == "comma" and character == ",":
            self._state = "value" if is_list else "key"
        else:
            raise self._fail(f"unexpected {character!r}", position)

    def _begin_value(self, character: str, position: int) -> None:
        if character == '"':
            self._store("")
            self._stable = []
            self._state, self._path = "in string", tuple(self._keys[1:])
        elif character in "{[":
            if len(self._containers) > _MOST_DEPTH:
                raise self._fail("nested too deeply", position)
            container: Any = {} if character == "{" else []
            self._store(container)
            self._containers.append(container)
            self._keys.append(None)
            self._state = "first key" if character == "{" else "first value"
        else:
            self._state, self._step = "in scalar", ""
            self._extend_scalar(character, position)

    def _extend_scalar(self, character: str, position: int) -> bool:
        """Say whether the character belongs to the scalar, which otherwise ends before it."""
        step = next((to for chars, to in _STEPS[self._step].items() if character in chars), None)
        if step:
            self._step = step
            self._pieces.append(character)
        elif self._step not in _NUMBERS or character not in _SPACE + ",]}":
            raise self._fail(f"unexpected {character!r}", position)
        if not step or step in _LITERALS:
            try:
                self._store(json.loads(self._take_pieces()))
            except ValueError:
                raise self._fail("a number with too many digits", position) from None
            self._end_value()
        return bool(step)

    def _read_string(self, text: str, position: int, news: list[tuple[Path, str]]) -> int:
        """Read up to the closing quote, or as far as possible, and return the position after."""
        first = len(self._pieces)
        position = self._read_characters(text, position)
        if self._state == "in string" and (new := "".join(self._pieces[first:])):
            news.append((self._path, new))
        if position == len(text) or _unfinished_escape(text, position):
            self._held = text[position:]
            return len(text)
        if text[position] != '"':
            problem = "a bad escape" if text[position] == "\\" else "a control character"
            raise self._fail(f"{problem} in a string", position)
        if self._state == "in key":
            self._state, self._keys[-1] = "colon", self._take_pieces()
        else:
            self._store_string()
            self._stable = None
            self._end_value()
        return position + 1

    def _read_characters(self, text: str, position: int) -> int:
        """Take plain text and whole escapes, and return the position of anything else."""
        while special := _next_special(text, position):
            start = special.start()
            self._pieces.append(text[position:start])
            escape = _escape(text, start)
            if not escape or _unfinished_escape(text, start):
                return start
            self._pieces.append(scanstring(f'{escape[0]}"', 0)[0])
            position = escape.end()
        self._pieces.append(text[position:])
        return len(text)

    def _store(self, value: Any) -> None:
        container = self._containers[-1]
        if type(container) is list and container is not self._root:
            self._keys[-1] = len(container)
            container.append(value)
        else:
            container[self._keys[-1]] = value

    def _store_string(self) -> None:
        container, key = self._containers[-1], self._keys[-1]
        # With no other reference to it, CPython extends the string in place.
        text, container[key] = container[key], None
        text += self._take_pieces()
        container[key] = text

    def _take_pieces(self) -> str:
        text = "".join(self._pieces)
        self._pieces.clear()
        return text

    def _end_value(self) -> None:
        self._state = "comma" if len(self._containers) > 1 else "end"

    def _fail(self, problem: str, position: int) -> ValueError:
        if self._state == "in string":
            self._store_string()
        self._state = "failed"
        self._problem = f"not JSON: {problem} at offset {self._offset + position}"
        return ValueError(self._problem)


def _unescaped(fragment: str) -> str:
    """Or "" if it ends its string, is no JSON, or may end in the middle of a character."""
    try:
        text, end = scanstring(f'{fragment}"', 0)
    except ValueError:
        return ""
    return text if end > len(fragment) and not "\ud800" <= text[-1:] <= "\udbff" else ""
