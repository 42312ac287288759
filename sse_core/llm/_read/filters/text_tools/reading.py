"""One choice's text, read as prose and calls. The readers are generators that wait for text."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...._model.json import dump
from ...._model.nesting import Nesting
from . import grammars
from .grammars import Json, Keyed
from .patterns import Cursor, Pattern, Waiting
from .quoting import Quoting
from .schemas import as_json, keys_of

_ANY, _PROSE = Pattern("^ANY"), Pattern(" LETTER")
_SLICE = 2048  # of JSON at a time, so that each call in a long text does not copy all the rest
_ends_a_line_or_tag = re.compile(r"(^|[\n>])[ \t]*\Z").search


@dataclass(eq=False)
class Found:
    name: str
    id: str | None = None
    is_sound: bool = False  # its grammar has closed, with every type decided
    closing: str = ""  # the end of its arguments, which waits for the end of the reply
    was_prose: bool = False
    has_left_grammar: bool = False


class Reading:
    """`steps` gets each piece of prose with None, and each piece of arguments with its call."""

    def __init__(self, schemas: dict[str, Any], keep: bool) -> None:
        self._schemas, self._keep = schemas, keep
        self.steps: deque[tuple[Found | None, str]] = deque()
        self.quoting = Quoting()
        self.last_calls: list[Found] = []  # that no prose has followed
        self.markup_size: int | None = None  # of the text from the first head on
        self.later_prose: list[str] = []  # what of that was prose, if we `keep` it for the turn
        self.held = 0  # characters of a value, or of a call with no name yet
        self.is_idle = False  # text with no marker's first character would only be prose
        self._is_in_prose = False
        self._is_derailed = False  # then what looks like a call may be a piece of another's value
        self._cursor = Cursor()
        self._reader = self._read()

    def feed(self, text: str) -> None:
        if self.markup_size is not None:
            self.markup_size += len(text)
        self._cursor.feed(text)
        next(self._reader, None)
        self.is_idle = self._is_in_prose and not self._cursor.left and self.markup_size is None

    def end(self) -> None:
        self._cursor.has_ended = True
        next(self._reader, None)

    def _read(self) -> Waiting[None]:
        cursor = self._cursor
        head = yield from self._stripped_head()
        while head := head or (yield from self._next_head()):
            if self.markup_size is None:
                self.markup_size = cursor.left
            head = yield from self._read_call(head)

    def _prose(self, text: str) -> None:
        self.steps.append((None, text))
        if self._keep and self.markup_size is not None:
            self.later_prose.append(text)
        self.quoting.unread.append(text)
        self.quoting.room -= len(text)
        self.last_calls = []

    def _stripped_head(self) -> Waiting[re.Match[str] | None]:
        cursor = self._cursor
        yield from cursor.seek(_ANY, self._prose)
        starts = (*grammars.STRIPPED_STARTS, *(f"{name}:" for name in self._schemas))
        while not cursor.text.startswith(starts, cursor.position):
            so_far = cursor.text[cursor.position : cursor.position + 200]
            if cursor.has_ended or not any(start.startswith(so_far) for start in starts):
                return None
            yield
        return (yield from cursor.peek(grammars.STRIPPED_HEADS))

    def _next_head(self) -> Waiting[re.Match[str] | None]:
        self._is_in_prose = True
        while (head := (yield from self._cursor.seek(grammars.HEADS, self._prose))) and (
            self.quoting.is_inside()
        ):
            self._prose(self._cursor.take(1))
        self._is_in_prose = False
        return head

    def _read_call(self, head: re.Match[str]) -> Waiting[re.Match[str] | None]:
        """Return the next head, if only markup and white space come before it."""
        cursor, body, fields = self._cursor, grammars.BODIES[head.re], head.groupdict()
        call, written = Found(fields.get("NAME", ""), fields.get("ID")), cursor.pass_over(head)
        if not call.name and isinstance(body, Json):
            return (yield from self._read_unnamed(call, body, written))
        self._start(call)
        if isinstance(body, grammars.Unparsed):
            has_closed = False
        elif (yield from cursor.peek(_PROSE)):  # "a call begins with <tool_call><function=f> and"
            call.was_prose = True
            self._add(call, "")
            self._prose(written)
            return None
        elif isinstance(body, Json):
            has_closed = bool((yield from self._read_json(call, body, partial(self._add, call))))
        else:
            has_closed = yield from self._read_keyed(call, body)
        if not has_closed:
            yield from self._read_the_rest(call, body.last_words)
        return (yield from self._head_after_markup())

    def _add(self, call: Found, text: str) -> None:
        self.steps.append((call, text))

    def _start(self, call: Found) -> None:
        self._add(call, "")
        self.last_calls.append(call)

    def _head_after_markup(self) -> Waiting[re.Match[str] | None]:
        cursor = self._cursor
        while (yield from cursor.seek(_ANY, len)):
            if not (closer := (yield from cursor.peek(grammars.SECTION_ENDS))):
                return (yield from cursor.peek(grammars.HEADS))
            cursor.pass_over(closer)
        return None

    def _read_the_rest(self, call: Found, last_words: Pattern) -> Waiting[None]:
        self._is_derailed = call.has_left_grammar = True
        self._add(call, call.closing)
        call.closing = ""
        while found := (yield from self._cursor.seek(last_words, partial(self._add, call))):
            self._cursor.pass_over(found)
            if not (name := found.groupdict().get("NAME")):
                return
            self._start(call := Found(name, has_left_grammar=True))

    def _read_json(
        self, call: Found, body: Json, give: Callable[[str], None]
    ) -> Waiting[re.Match[str] | None]:
        """Return what closed it."""
        cursor, nesting = self._cursor, Nesting()
        if not (before := (yield from cursor.peek(body.before))):
            return None
        cursor.pass_over(before)
        while not call.closing and (cursor.left or not cursor.has_ended):
            if not cursor.left:
                yield
                continue
            text = cursor.text[cursor.position : cursor.position + _SLICE]
            data = text.encode("utf-8", "surrogatepass")
            if (end := nesting.find_end(data)) is None:
                cursor.take(len(text))
            else:
                text = data[: end - 1].decode("utf-8", "surrogatepass")
                call.closing = cursor.take(len(text) + 1)[-1]
            give(text)
        if call.closing and (after := (yield from cursor.peek(body.after))):
            cursor.pass_over(after)
            call.is_sound = not self._is_derailed
            return after
        return None

    def _read_unnamed(self, call: Found, body: Json, head: str) -> Waiting[re.Match[str] | None]:
        """With no name it cannot be listed, and so stays text."""
        pieces: list[str] = []
        after = yield from self._read_json(call, body, partial(self._hold, pieces))
        self.held = 0
        if not after:
            self._is_derailed = True
            self._prose(head + "".join(pieces) + call.closing)
            return None
        call.name = after["NAME"]
        self._start(call)
        self._add(call, "".join(pieces))
        return (yield from self._head_after_markup())

    def _read_keyed(self, call: Found, body: Keyed) -> Waiting[bool]:
        cursor, schema = self._cursor, self._schemas.get(call.name)
        found, keys, is_decided = (yield from cursor.peek(body.first)), set[str](), True
        while found and (key := found.groupdict().get("KEY")):
            flag, pieces = found.groupdict().get("FLAG"), list[str]()
            cursor.pass_over(found)
            found = yield from cursor.seek(body.next, partial(self._hold, pieces))
            text, self.held = _unframed("".join(pieces), body), 0
            value = as_json(text, key, flag, schema) if found else None
            is_decided &= bool(value) and key not in keys and not _hides_a_key(text, body, schema)
            self._add(call, f"{',' if keys else '{'}{dump(key)}:{value or dump(text)}")
            keys.add(key)
        if found:
            cursor.pass_over(found)
            call.closing, call.is_sound = "}", is_decided and not self._is_derailed
            self._add(call, "" if keys else "{")
        return bool(found)

    def _hold(self, pieces: list[str], text: str) -> None:
        pieces.append(text)
        self.held += len(text) + 60


def _unframed(text: str, body: Keyed) -> str:
    framing = "\r\n" if text.startswith("\r\n") else "\n"
    return text.removeprefix(framing).removesuffix(framing) if body.has_framing else text


def _hides_a_key(text: str, body: Keyed, schema: Any) -> bool:
    """Then the model may have dropped or mangled a tag, and this is two values run together."""
    (opener, _), (closer, _) = body.key_opener.forms[0], body.value_closer.forms[0]
    return any(
        _ends_a_line_or_tag(text[max(0, tag.start() - 64) : tag.start()])
        or text.startswith(keys_of(schema), tag.end())
        for tag in opener.finditer(text)
    ) or any(text[tag.end() : tag.end() + 64].lstrip()[:1] == "<" for tag in closer.finditer(text))
