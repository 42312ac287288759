"""A tool call as the user gets it. `_judge.py` decides whether it is complete."""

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


def parse_arguments(text: str) -> Any:
    value = parse_json(unwrapped(text).strip() or "null")
    return {} if value is None else value


def unwrapped(text: str) -> str:
    """Some servers send a JSON string that holds the object (oracle/langchain-oracle#70)."""
    if text.lstrip().startswith('"'):
        with suppress(ValueError):
            inner: str = parse_json(text)
            if isinstance(parse_json(inner), dict):
                return inner
    return text
