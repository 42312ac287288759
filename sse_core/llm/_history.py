"""A whole conversation, which any provider takes."""

import json
from typing import Any, Literal

import msgspec

from ._dialects.ag_ui.messages import ag_ui_messages
from ._dialects.anthropic.request import AnthropicRequest
from ._dialects.gemini.request import GeminiRequest
from ._dialects.openai_chat.request import ChatRequest
from ._dialects.openai_responses.request import ResponsesRequest
from ._dialects.vercel.messages import vercel_messages
from ._model.file import File
from ._model.items import Part, mended
from ._model.json import REFUSED, encodable, encode_json, sendable
from ._model.reply import Reply
from ._model.saved import (
    Entry,
    Outcome,
    Result,
    SavedReply,
    UserMessage,
    dump_entries,
    last_reply,
    load_entries,
    replies_in,
)
from ._model.tool_call import ToolCall, ToolResult
from ._write.frames import to_json
from ._write.page.view import check_protocol, with_ids
from ._write.request import messages_of

_ALL = ChatRequest(), AnthropicRequest(), ResponsesRequest(), GeminiRequest()
_FORMATS = {format.dialect: format for format in _ALL}


class History:
    """A conversation that survives a stop, a cut, a restart and a change of provider.

    It keeps all that it is given, and `to_messages` makes of that what a provider takes. The system
    prompt and the tools are yours to send. It does no I/O.
    """

    def __init__(self, _entries: list[Entry] | None = None) -> None:
        self._entries = [] if _entries is None else _entries

    def add(self, *things: str | File | Reply | ToolResult) -> None:
        """Add a user's texts and files, a copy of a reply however it ended, or a call's result.

        Texts and files that stand together are one message. A result is a `ValueError` if its call
        is not in the last reply, has a result already, or was closed by a user's message.
        """
        for thing in things:
            if not isinstance(thing, str | File | Reply | ToolResult):
                kind = type(thing).__name__
                raise TypeError(f"a History takes str, File, Reply and ToolResult, not a {kind}")
        for before, thing in zip((None, *things), things, strict=False):
            if isinstance(thing, Reply):
                self._add_reply(thing)
            elif isinstance(thing, ToolResult):
                self._add_result(thing)
            else:
                if not isinstance(before, str | File):
                    self._entries.append(message := UserMessage([]))
                message.content.append(
                    encodable(thing) if isinstance(thing, str) else mended(thing)
                )

    @property
    def open_calls(self) -> list[ToolCall]:
        """The last reply's complete calls that have no result yet, if it ended in `Done`."""
        reply = last_reply(self._current())
        return [call for call, _ in reply.open_calls()] if reply else []

    def to_messages(
        self, dialect: Literal["openai-chat", "anthropic", "openai-responses", "gemini"] | str
    ) -> list[dict[str, Any]]:
        """The next request's `messages`, `input` or `contents`, which are yours to edit.

        Raises `ValueError` for a file that the format cannot take.
        """
        if dialect not in _FORMATS:
            raise ValueError(f"dialect must be one of {list(_FORMATS)}, not {dialect!r}")
        return _copy(messages_of(self._current(), _FORMATS[dialect]))

    def to_ui(self, protocol: Literal["vercel", "ag-ui"] | str) -> list[dict[str, Any]]:
        """The messages with which a chat page starts."""
        spell = vercel_messages if check_protocol(protocol) == "vercel" else ag_ui_messages
        return _copy(spell(with_ids(load_entries(self.to_json()))))

    def to_json(self) -> str:
        """All of it as text, which every later release can read."""
        return dump_entries(self._current())

    @classmethod
    def from_json(cls, text: str | bytes) -> "History":
        """Read what `to_json` wrote. Text that is cut, newer or no history is a `ValueError`."""
        return cls(load_entries(text))

    def plain(self) -> "History":
        """A copy with no thoughts or native fields, for another provider of the same format."""
        entries = load_entries(self.to_json())
        for reply in replies_in(entries):
            answer = (part for part in reply.parts if part.kind not in ("reasoning", "other"))
            reply.parts = [Part(part.kind, part.text, part.call) for part in answer]
        return History(entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and self._current() == load_entries(other.to_json())

    def __repr__(self) -> str:
        return f"<History of {len(self._entries)} messages>"

    def _current(self) -> list[Entry]:
        return self._entries

    def _add_reply(self, reply: Reply) -> None:
        saved = SavedReply([], [Outcome() for _ in reply.tool_calls], done=False)
        saved.take(reply)
        self._entries.append(saved)

    def _add_result(self, result: ToolResult) -> None:
        def key(call: ToolCall) -> object:  # one that was run early may not have been complete yet
            return call.id, call.name, encodable(call.arguments)

        reply, wanted = last_reply(self._current()), key(result.call)
        found = [
            outcome for call, outcome in (reply.calls() if reply else ()) if key(call) == wanted
        ]
        if not (outcome := next((outcome for outcome in found if not outcome.result), None)):
            problem = "has its result" if found else "is not in the reply that the history ends in"
            raise ValueError(f"the call of {result.call.name!r}, id {result.call.id!r}, {problem}")
        outcome.result = Result.of(result)


def _copy(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Through JSON, which is several times faster than `deepcopy`."""
    try:
        copy = msgspec.json.decode(encode_json(messages))
    except REFUSED:  # a call's arguments may spell half a character, or a number that is too large
        copy = sendable(json.loads(to_json(messages)))
    return list(copy)
