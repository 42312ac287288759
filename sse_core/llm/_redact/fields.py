"""Strings that come whole: in native fields, in extras and in a call's arguments."""

import json
import re
from collections.abc import Callable
from typing import Any

from .._model.json import dump
from .._model.tool_call import unwrapped

Hide = Callable[[str], str]

# The kinds of `Extra` that spell text out in tokens or in pieces, where no pattern could find it.
repeats_text = re.compile(
    r"logprobs.*|context|reasoning.*(?<!opaque)|thinking.*|audio.*|.*_delta|user_input"
).fullmatch
is_signature = re.compile(r"(thought_?)?signature|reasoning_opaque", re.IGNORECASE).fullmatch
_is_no_text = re.compile(
    r"(.*_)?(id|type)|.*[a-z](Id|Type)|role|status|phase|format|think_tags"
    r"|.*([sS]ignature|opaque|_?[tT]oken)|encrypted.*|redactedContent|bytes|partial_image"
).fullmatch
_is_binary = re.compile(r"(data:[^,]*;base64,)?[A-Za-z0-9+/_-]*=*").fullmatch
_STRING = re.compile(r'("(?:[^"\\]+|\\.)*"?)(\s*:)?', re.DOTALL)


def in_value(value: Any, hide: Hide, name: str = "") -> Any:
    """`name` is that of its field."""
    if isinstance(value, list):
        return [in_value(each, hide, name) for each in value]
    if isinstance(value, dict):
        kept = (key for key in value if key != "logprobs" or not value[key])
        return {key: in_value(value[key], hide, _name_in(value, key)) for key in kept}
    is_text = isinstance(value, str) and not _is_no_text(name)
    is_data = is_text and (name in ("data", "images", "image") or value.startswith("data:"))
    return hide(value) if is_text and not (is_data and _is_binary(value)) else value


def _name_in(fields: dict[str, Any], key: str) -> str:
    if key == "result" and fields.get("type") == "image_generation_call":
        return "data"
    return "text" if key == "data" and fields.get("type") == "text" else str(key)


def without_signatures(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_signatures(value[key]) for key in value if not is_signature(key)}
    return list(map(without_signatures, value)) if isinstance(value, list) else value


def in_arguments(text: str, hide: Hide) -> str:
    """All but the strings that change stays as it was, also in JSON that was cut."""

    def in_string(match: re.Match[str]) -> str:
        if match[2]:  # a key
            return match[0]
        try:
            string = json.loads(match[0], strict=False)
        except ValueError:
            return hide(match[0])
        return match[0] if (hidden := hide(string)) == string else dump(hidden)

    hidden = _STRING.sub(in_string, usual := unwrapped(text))
    return text if hidden == usual else hidden
