"""A conversation as the messages of a request. A format only spells them.

A provider checks the whole history in each request, so one bad message breaks every later turn. It
takes back what it sent. So a reply that ended well goes back to its own format as it came. Any
other is cut down to what all providers take: text, calls, and thoughts that the target has signed.

Each message depends only on those before it, so that a provider's prompt cache keeps working.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import msgspec
from msgspec.structs import replace

from .._model.file import File, refusal, text_in
from .._model.items import THINK_TAGS, Part
from .._model.json import REFUSED, JsonObject, as_shown_text, dump, sendable
from .._model.saved import Entry, Result, SavedReply
from .._model.signatures import (
    ANTHROPIC,
    GOOGLE,
    LateSignatures,
    Signature,
    signed,
    with_late_signatures,
)
from .._model.tool_call import ToolCall, usual_form
from .._model.turn import trimmed

NO_RESULT = Result("This call has no result. Whether the tool ran is not known.", failed=True)


class RequestFormat(ABC):
    dialect: ClassVar[str]
    signer: ClassVar[str | None] = None  # whose signatures it takes from another format
    joined_field: ClassVar[str | None] = None  # if neighbours of one role must be one message
    has_custom_calls: ClassVar[bool] = False
    needs_call_ids: ClassVar[bool] = True

    @abstractmethod
    def text(self, text: str) -> JsonObject:
        """A block of a user's message."""

    @abstractmethod
    def file(self, file: File) -> JsonObject | None:
        """Likewise, or None if the format cannot take it."""

    def user(self, blocks: list[JsonObject]) -> JsonObject:
        if self.joined_field:
            return {"role": "user", self.joined_field: blocks}
        is_one_text = len(blocks) == 1 and "text" in blocks[0]  # which every server takes as a str
        return {"role": "user", "content": blocks[0]["text"] if is_one_text else blocks}

    @abstractmethod
    def turn(self, parts: list[Part]) -> list[JsonObject]: ...

    @abstractmethod
    def result(self, call: ToolCall, result: Result) -> JsonObject:
        """A message."""

    def adopt(self, part: Part, is_own: bool) -> Part:
        """Add what the format needs to a text or a call that has no native fields."""
        return part

    def cut_down(self, parts: list[Part]) -> Iterator[Part]:
        """Keep the texts, the calls, and the signatures that this format takes."""
        late, parts = LateSignatures(), with_late_signatures(parts)
        signatures = [late.place(part, bool(part.text))[0] for part in parts]
        for number, (part, signature) in enumerate(zip(parts, signatures, strict=True)):
            if part.call:
                signature = signature or late.of_calls.get(part.call.id or "")
            if signature and part.origin == self.dialect:
                if part.kind != "other" or signature.format == ANTHROPIC:
                    yield part
            elif signature and self._takes(part, signature):
                yield signed(part, signature, number)
            elif part.kind not in ("reasoning", "other"):
                yield bare(part)

    def _takes(self, part: Part, signature: Signature) -> bool:
        """Nothing says that Gemini's two APIs take each other's, so those stay out."""
        if signature.format != self.signer or part.origin == "gemini-interactions":
            return False
        if signature.format == GOOGLE:
            return bool(part.call or not signature.id)  # one with an id goes with that call
        return not part.call and bool(signature.id or signature.format == ANTHROPIC)


def bare(part: Part) -> Part:
    return Part("call" if part.call else "text", part.text, part.call, part.origin)


def text_of(result: Result) -> str:
    """Anthropic and Bedrock refuse a failed result that is empty, and some servers any."""
    text = as_shown_text(result.output)
    return text if text.strip() else "The tool failed." if result.failed else "(no output)"


def messages_of(entries: list[Entry], format: RequestFormat) -> list[JsonObject]:
    messages: list[JsonObject] = []
    calls, field = _Calls(format), format.joined_field
    for entry in entries:
        if isinstance(entry, SavedReply):
            added = _reply(entry, format, calls)
        else:
            added = _user(entry.content, format)
        for message in added:
            if field and messages and messages[-1]["role"] == message["role"]:
                messages[-1][field] += message[field]
            else:
                messages.append(message)
    return messages


def _user(content: list[str | File], format: RequestFormat) -> list[JsonObject]:
    blocks = []
    for piece in content:
        text = piece if isinstance(piece, str) else text_in(piece)
        if isinstance(piece, File) and text is None:
            if not (block := format.file(piece)):
                how = "by such a URL" if piece.url else "of that type"
                raise refusal(piece, f"{format.dialect} takes no file {how}")
            blocks.append(block)
        elif text and not text.isspace():
            blocks.append(format.text(text))
    return [format.user(blocks)] if blocks else []


class _Calls:
    """Makes each call one that the format takes, with an id that no earlier call has."""

    def __init__(self, format: RequestFormat) -> None:
        self._format = format
        self._used: set[str] = set()
        self._new_ids = (f"call{number:05}" for number in itertools.count(1))  # nine, for Mistral

    def fit(self, call: ToolCall, is_own: bool, is_done: bool) -> ToolCall:
        if not (is_own and is_done):
            call = self._with_usual_arguments(call if is_own else replace(call, namespace=None))
        if not is_own or call.id in self._used or (self._format.needs_call_ids and not call.id):
            call = replace(call, id=next(id for id in self._new_ids if id not in self._used))
        if call.id:
            self._used.add(call.id)
        return call

    def _with_usual_arguments(self, call: ToolCall) -> ToolCall:
        if call.custom and call.complete and self._format.has_custom_calls:
            return call
        text = usual_form(call.arguments) if call.complete else "{}"
        try:
            if call.custom and call.complete:
                text = dump({"input": call.arguments})
            msgspec.json.decode(text, type=dict)
        except REFUSED:  # no object, or one with NaN
            value = sendable(call.json())
            text = dump(value if isinstance(value, dict) else {"input": value})
        return replace(call, arguments=text, complete=True, custom=False)


def _reply(reply: SavedReply, format: RequestFormat, calls: _Calls) -> list[JsonObject]:
    is_own = {part.origin for part in reply.parts} - {None} == {format.dialect}
    if is_own and reply.done:
        parts = _as_it_came(reply)
    else:
        parts = _in_usual_order(list(format.cut_down(reply.parts)))
    fitted = []
    for number, part in enumerate(parts):
        if part.call:
            fitted.append(call := calls.fit(part.call, is_own, reply.done))
            part = part if call is part.call else replace(part, call=call)
        parts[number] = part if part.native else format.adopt(part, is_own)
    results = (outcome.result or NO_RESULT for outcome in reply.outcomes)
    return [*trimmed(format.turn(parts)), *map(format.result, fitted, results)]


def _as_it_came(reply: SavedReply) -> list[Part]:
    """Less the thoughts of unknown origin that a page may have added."""
    parts: list[Part] = []
    for before, part in zip((None, *reply.parts), reply.parts, strict=False):
        if part.kind == "reasoning" and (tags := part.native.get(THINK_TAGS)):
            is_cut = part is reply.parts[-1] and reply.finish_reason == "length"
            parts.append(Part("text", f"{tags[0]}{part.text}{'' if is_cut else tags[1]}"))
        elif part.kind == "text" and before and THINK_TAGS in before.native:
            parts[-1] = replace(part, text=parts[-1].text + part.text)  # they were one text
        elif part.origin or part.kind != "reasoning":
            parts.append(part)
    return parts


def _in_usual_order(parts: list[Part]) -> list[Part]:
    """Bedrock wants texts before calls, and Anthropic no text that is only white space."""
    while parts and not (parts[-1].call or parts[-1].kind == "text"):
        parts.pop()
    first = next((number for number, part in enumerate(parts) if part.call), len(parts))
    parts[first:] = sorted(parts[first:], key=lambda part: not _is_bare_text(part))
    joined: list[Part] = []
    for is_text, run in itertools.groupby(parts, _is_bare_text):
        if not is_text:
            joined += run
        elif (text := "".join(part.text for part in run)).strip():
            joined.append(Part("text", text))
    return joined


def _is_bare_text(part: Part) -> bool:
    return part.kind == "text" and not part.native
