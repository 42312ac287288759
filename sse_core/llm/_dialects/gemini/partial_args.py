"""A function call that is streamed as values at paths."""

import re
from typing import Any

import msgspec

from ..._json import MAX_DEPTH, JsonObject, as_objects, as_text, extend_text
from ..._sequence.calls import Call

# The steps of an RFC 9535 path to one value: [0], ['name'], ["name"] and .name
_PATH_STEP = re.compile(r"""\[(\d{1,9})\]|\[(['"])((?:\\.|(?!\2)[^\\])*)\2\]|([^.\[]+)""")


class FunctionCall(msgspec.Struct, gc=False):
    id: str | None = None
    name: str | None = None
    args: Any = None
    partialArgs: Any = None
    willContinue: bool | None = None


class OpenCall:
    """A call whose arguments come as values at paths, and are JSON only once all have come."""

    def __init__(self, call: Call, part: JsonObject) -> None:
        self.call = call
        self.part = part  # for the next request
        self.args: Any = None
        self.inside_string = False

    def add(self, function: FunctionCall) -> None:
        if isinstance(self.args, dict) and isinstance(function.args, dict):
            self.args |= function.args
        elif function.args is not None:
            self.args = function.args
        for partial in as_objects(function.partialArgs):
            self._add_value(partial)

    def _add_value(self, partial: JsonObject) -> None:
        steps = _steps(as_text(partial.get("jsonPath")))
        self.inside_string = bool(partial.get("willContinue"))
        values = [partial[key] for key in ("numberValue", "boolValue") if key in partial]
        if not steps or not (values or "stringValue" in partial or "nullValue" in partial):
            return
        root = [self.args]
        target, key = root, 0
        for step in steps:
            target, key = _step_into(target, key, step)
        self.args = root[0]
        if "stringValue" in partial:
            extend_text(target, key, as_text(partial["stringValue"]))
        else:
            target[key] = values[0] if values else None


def _steps(path: str) -> list[str | int]:
    found = _PATH_STEP.findall(path.removeprefix("$"))[:MAX_DEPTH]
    return [
        int(n) if n else name or re.sub(r"\\(.)", r"\1", quoted) for n, _, quoted, name in found
    ]


def _step_into(parent: Any, key: Any, step: str | int) -> tuple[Any, Any]:
    """Make `parent[key]` a container with a place for `step`, and return both."""
    kind = list if isinstance(step, int) else dict
    if type(parent[key]) is not kind:
        parent[key] = kind()
    container = parent[key]
    if isinstance(step, str):
        container.setdefault(step, None)
    elif step >= len(container):
        step = len(container)  # arrays grow in order, so an index never sets a size
        container.append(None)
    return container, step
