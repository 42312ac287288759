"""A tool call, and the rule for whether it is complete. The decoder and `Reply` both follow it."""

from contextlib import suppress
from typing import Any

import msgspec

from .._messages import parse_json
from ._json import check_depth

CORRECTION = "tool_call_correction"  # the kind of `Extra` that says what the deltas cannot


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
    """Some servers encode the arguments twice, as a JSON string that holds the object."""
    if text.lstrip().startswith('"'):
        with suppress(ValueError):
            inner: str = parse_json(text)
            if isinstance(parse_json(inner), dict):
                return inner
    return text


def looks_whole(arguments: str, custom: bool) -> bool | None:
    """What the text alone shows. None if it would look the same had it been cut off."""
    text = unwrapped(arguments).strip()
    if custom or not text:
        return None
    if text[0] == "{" and text[-1] != "}":
        return False  # without parsing, for a caller who asks after every fragment
    try:
        check_depth(text, parse_json(text))
    except ValueError:
        return False
    return None if text[-1].isdigit() else True


def corrected(standing: str | None, reason: str) -> str:
    """A call's standing is the reason of its last correction, except that two are never undone."""
    if standing == "withdrawn" or (standing == "damaged" and reason != "withdrawn"):
        return standing
    return reason


def is_complete(whole: bool | None, standing: str | None, clean_end: bool) -> bool:
    """`whole` is from `looks_whole`."""
    if standing not in (None, "replaced", "complete"):
        return False
    return clean_end or standing == "complete" if whole is None else whole


def is_clean(finish_reason: str | None) -> bool:
    """Say whether a `Done` for this reason left the model to end its calls."""
    return finish_reason not in ("length", "content_filter", "incomplete")
