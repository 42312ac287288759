"""What a protocol implements, and what it is given."""

from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from ..._model.items import Part, PartKind
from ..._model.json import JsonObject
from ..._model.signatures import Signature
from ..._model.tool_call import ToolCall, usual_form
from ..frames import frame, to_json
from ..writer import OutgoingPart


class ToolResult(msgspec.Struct, frozen=True):
    """What a call of this run gave: text or any JSON value. With `failed`, what went wrong."""

    call: ToolCall
    output: Any
    failed: bool = False


@dataclass
class Block:
    """A text or a thought, as the browser shows it."""

    id: str
    kind: PartKind
    part: OutgoingPart


@dataclass(eq=False)  # two calls may look alike
class ShownCall:
    id: str  # unique in the run
    call: ToolCall  # whole only from its reply's end on
    part: Part
    signature: Signature | None = None
    input: object = None  # its arguments, once it is offered
    has_result: bool = False

    @property
    def is_offered(self) -> bool:
        return self.input is not None


class UiProtocol(Protocol):
    headers: dict[str, str]
    first_type: str  # of the event that starts a run

    def start(self) -> bytes: ...
    def begin_reply(self) -> bytes: ...
    def open(self, block: Block) -> bytes: ...

    def delta(self, block: Block) -> JsonObject:
        """The event for a piece of its text, which goes in "delta"."""

    def close(self, block: Block) -> bytes: ...

    def open_call(self, shown: ShownCall) -> bytes:
        """Neither this nor `arguments` may make it runnable."""

    def arguments(self, shown: ShownCall, text: str) -> bytes: ...
    def offer(self, shown: ShownCall) -> bytes: ...
    def refuse(self, shown: ShownCall, why: str) -> bytes: ...
    def result(self, shown: ShownCall, result: ToolResult) -> bytes: ...
    def finish(self, reason: str | None) -> bytes: ...
    def fail(self, words: str, category: str) -> bytes: ...


def event(kind: str, /, **fields: Any) -> bytes:
    """Without the fields that are None, since neither protocol takes null for a missing one."""
    return frame({"type": kind} | {k: v for k, v in fields.items() if v is not None})


def as_shown_text(output: object) -> str:
    return output if isinstance(output, str) else to_json(output).decode()


def arguments_of(call: ToolCall) -> str:
    return call.arguments if call.custom else usual_form(call.arguments)
