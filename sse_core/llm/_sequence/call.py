"""What is known of one tool call, and the form in which it goes back in the turn."""

import json
from dataclasses import dataclass, field
from typing import Literal

from .._json import JsonObject
from .._nesting import Nesting
from .._tool_call import looks_whole, parse_arguments, unwrapped

# "open" has had its ToolCallStart, and "ended" its ToolCallEnd. "overrun" got text after that.
State = Literal["unnamed", "named", "open", "ended", "overrun"]
# What ends a call: its format's own "mark", or the brace that closes its arguments.
Ending = Literal["mark", "brace", "brace, unless {}"]


@dataclass(slots=True, eq=False)
class Call:
    id: str | None
    namespace: str | None
    custom: bool
    faults_before: int  # how many payloads and fragments had been lost when it began
    ending: Ending
    nesting: Nesting | None  # while its text is watched for a closing brace
    state: State = "unnamed"
    name: str = ""
    index: int = -1
    # Bytearrays, since a list of small pieces would take many times their size.
    growing_name: bytearray = field(default_factory=bytearray)
    held: bytearray = field(default_factory=bytearray)  # the arguments, until its end
    placeholder: bool = False  # a lone {} has come, which real arguments may still replace
    standing: str | None = None
    # From its end on:
    whole: bool | None = None
    fingerprint: int = 0
    complete: bool = False
    kept: list[str] = field(default_factory=list)  # the arguments, with keep_output

    @property
    def started(self) -> bool:
        return self.index >= 0

    @property
    def listed(self) -> bool:
        """It is in `reply.tool_calls`, and so belongs in the turn."""
        return self.started and self.standing != "withdrawn"

    def text_for_turn(self) -> str:
        """Servers refuse a request in which a function's arguments are empty or not JSON."""
        text = "".join(self.kept)
        if self.custom:
            return text
        return unwrapped(text) if self.complete and text.strip() else "{}"

    def object_for_turn(self) -> JsonObject:
        value = None if self.custom else parse_arguments(self.text_for_turn())
        return value if isinstance(value, dict) else {}


def fingerprint(arguments: str, custom: bool) -> int:
    """Equal for equal arguments, however they are spelled, so that the text need not be kept."""
    if custom or looks_whole(arguments, custom) is False:
        return hash(arguments)
    return hash(json.dumps(parse_arguments(arguments), sort_keys=True))
