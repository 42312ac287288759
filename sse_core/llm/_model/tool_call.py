"""A tool call as the user gets it. `judge.py` decides whether it is complete."""

from contextlib import suppress
from typing import Any

import msgspec

from ..._messages import parse_json


class ToolCall(msgspec.Struct, frozen=True):
    """A call that the client must run. `arguments` is the text that has arrived.

    `complete` says that the arguments arrived whole: never run a call without it. `namespace` is
    the group that the tool belongs to, if any. The input of a `custom` call is free text.
    """

    id: str | None
    name: str
    arguments: str = ""
    complete: bool = True
    namespace: str | None = None
    custom: bool = False

    def json(self) -> Any:
        """Parse the arguments: `{}` for none or null. `ValueError` if the call is not complete."""
        try:
            value = parse_arguments(self.arguments)
        except ValueError as exc:
            raise ValueError(f"the arguments of {self.name!r} are not valid JSON: {exc}") from exc
        if not self.complete:
            raise ValueError(f"the call of {self.name!r} is not complete")
        return value


class ToolResult(msgspec.Struct, frozen=True):
    """What a call gave: text, or any value that can be written as JSON, such as a dataclass.

    With `failed`, the output says what went wrong.
    """

    call: ToolCall
    output: Any
    failed: bool = False


class ApprovalRequest(msgspec.Struct, frozen=True):
    """Asks a chat page's user whether a call may run. The answer comes with the next request."""

    call: ToolCall


def parse_arguments(text: str) -> Any:
    return parse_json(usual_form(text).strip())


def usual_form(arguments: str) -> str:
    """As clients and servers demand them: `{}` for nothing or null, and not encoded twice."""
    return "{}" if arguments.strip() in ("", "null") else unwrapped(arguments)


def text_for_turn(call: ToolCall) -> str:
    """A server refuses a request whose arguments are no JSON, also if the call was cut."""
    if call.custom:
        return call.arguments
    return unwrapped(call.arguments) if call.complete and call.arguments.strip() else "{}"


def object_for_turn(call: ToolCall) -> dict[str, Any]:
    """The same, for a format whose arguments are an object."""
    value = None if call.custom else parse_arguments(text_for_turn(call))
    return value if isinstance(value, dict) else {}


def unwrapped(text: str) -> str:
    """Some servers send a JSON string that holds the object (oracle/langchain-oracle#70)."""
    if text.lstrip().startswith('"'):
        with suppress(ValueError):
            inner: str = parse_json(text)
            if isinstance(parse_json(inner), dict):
                return inner
    return text
