"""What a protocol implements to be written."""

from typing import Any, NamedTuple, Protocol

from ..._model.items import Error, Usage
from ..._model.json import JsonObject
from ..._model.saved import Result
from ..frames import frame
from .view import Block, ShownCall


class Ending(NamedTuple):
    finish_reason: str | None
    error: Error | None  # whose message is for the page's user
    waiting: list[ShownCall]  # that the page must run, or ask its user about
    usage: Usage | None


class UiProtocol(Protocol):
    headers: dict[str, str]
    first_type: str  # of the event that starts a run
    shows_attachments: bool  # sources, files and data parts

    def start(self) -> bytes: ...
    def begin_reply(self) -> bytes: ...
    def open(self, block: Block) -> bytes: ...

    def delta(self, block: Block) -> JsonObject:
        """The event for a piece of its text, which goes in "delta"."""

    def close(self, block: Block) -> bytes: ...

    def open_call(self, shown: ShownCall) -> bytes:
        """Neither this nor `arguments` may make it runnable."""

    def arguments(self, shown: ShownCall, text: str) -> bytes: ...
    def can_offer(self, shown: ShownCall) -> bool: ...
    def offer(self, shown: ShownCall) -> bytes: ...
    def refuse(self, shown: ShownCall, why: str) -> bytes: ...
    def ask(self, shown: ShownCall) -> bytes: ...
    def result(self, shown: ShownCall, result: Result) -> bytes: ...
    def end(self, ending: Ending) -> bytes: ...

    def is_success(self, event: JsonObject) -> bool | None:
        """Of an event of the app's own. None unless it ends the run."""

    def end_with(self, event: JsonObject) -> bytes: ...


def event(kind: str, /, **fields: Any) -> bytes:
    """Without the fields that are None, since neither protocol takes null for a missing one."""
    return frame({"type": kind} | {k: v for k, v in fields.items() if v is not None})
