"""A conversation as it is kept. These classes are its JSON, which docs/conversations.md describes.

Users store that form, so a field is never renamed, and a new one needs a default.
"""

from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from .file import File
from .items import Error, Part, Usage
from .json import REFUSED, JsonObject, encode_json, plain_json
from .reply import Reply
from .tool_call import ToolCall, ToolResult

VERSION = 1


class Result(msgspec.Struct, omit_defaults=True):
    output: Any
    failed: bool = False
    id: str | None = None  # of the message in which a page sent it

    @classmethod
    def of(cls, result: ToolResult) -> "Result":
        return cls(plain_json(result.output), bool(result.failed))


class Outcome(msgspec.Struct, omit_defaults=True):
    """What has become of one call."""

    id: str | None = None  # by which a page knows the call: unique in the chat
    result: Result | None = None
    approval: Literal["asked", "granted", "denied"] | None = None
    reason: str | None = None  # that the user gave with that answer


class UserMessage(msgspec.Struct, tag_field="role", tag="user", omit_defaults=True):
    content: list[str | File]
    id: str | None = None


class SavedReply(msgspec.Struct, tag_field="role", tag="assistant", omit_defaults=True):
    parts: list[Part]
    outcomes: list[Outcome]  # one for each call among the parts
    done: bool
    id: str | None = None  # on a page
    model: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None
    error: Error | None = None
    # What else useChat was shown, such as a data part, each with the number of parts before it.
    shown: list[tuple[int, JsonObject]] = []

    def calls(self) -> list[tuple[ToolCall, Outcome]]:
        return list(
            zip([part.call for part in self.parts if part.call], self.outcomes, strict=True)
        )

    def open_calls(self) -> list[tuple[ToolCall, Outcome]]:
        calls = self.calls() if self.done else []
        return [(call, outcome) for call, outcome in calls if call.complete and not outcome.result]

    def take(self, reply: Reply) -> None:
        """Become a copy of what the reply holds now."""
        held = plain_json([reply.parts, reply.usage, reply.error, reply.model])
        self.parts, self.usage, self.error, self.model = msgspec.convert(held, _HELD)
        self.done, self.finish_reason = bool(reply.done and not reply.error), reply.finish_reason


Entry = UserMessage | SavedReply
_HELD: Any = tuple[list[Part], Usage | None, Error | None, str | None]


class _Versioned(msgspec.Struct):
    version: int


class _Stored(_Versioned):
    messages: list[Entry]


def replies_in(entries: Iterable[Entry]) -> list[SavedReply]:
    return [entry for entry in entries if isinstance(entry, SavedReply)]


def last_reply(entries: list[Entry]) -> SavedReply | None:
    """None if a user's message has closed it."""
    return entries[-1] if entries and isinstance(entries[-1], SavedReply) else None


def dump_entries(entries: list[Entry]) -> str:
    return encode_json(_Stored(VERSION, entries)).decode()


def load_entries(text: str | bytes) -> list[Entry]:
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) == VERSION:
            entries = msgspec.json.decode(text, type=_Stored).messages
            for reply in replies_in(entries):
                reply.calls()  # which raises unless each call has its outcome
            return entries
    except (*REFUSED, ValueError) as problem:
        is_cut = "truncated" in str(problem) or "unexpected end" in str(problem)
        what = "the history's JSON is cut off" if is_cut else "the text is not a history"
        raise ValueError(f"{what}: {problem}") from problem
    if version > VERSION:
        raise ValueError(f"the history has version {version}, which needs a newer sse-core")
    raise ValueError(f"the text is not a history: there is no version {version}")
