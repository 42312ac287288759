"""A function call that is streamed as values at paths."""

import itertools
import re
from typing import Any

import msgspec

from ..._json import MAX_DEPTH, JsonObject, as_objects, as_text, extend_text, settled
from ..._sequence.budget import Budget, size_of
from ..._sequence.call import Call

# The steps of an RFC 9535 path to one value: [0], ['name'], ["name"] and .name
_PATH_STEP = re.compile(r"""\[(\d{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]|([^.\[]+)""")
# Escapes are set aside before the search: a pattern that knew them would take memory for each.
_ESCAPES = {"\\\\": "\0b", "\\'": "\0s", '\\"': "\0d"}


class FunctionCall(msgspec.Struct, gc=False):
    id: str | None = None
    name: str | None = None
    args: Any = None
    partialArgs: Any = None
    willContinue: bool | None = None


class OpenCall:
    """A call whose arguments come as values at paths, and are JSON only once all have come."""

    def __init__(self, call: Call, budget: Budget) -> None:
        self.call = call
        self.part: JsonObject = {}  # for the next request
        self._budget = budget
        self._cost = 0
        self.args: Any = None
        self.inside_string = False

    def add(self, function: FunctionCall) -> None:
        if function.willContinue:
            self._charge(size_of(function.args))
        if isinstance(self.args, dict) and isinstance(function.args, dict):
            self.args |= function.args
        elif function.args is not None:
            self.args = function.args
        for partial in as_objects(function.partialArgs):
            self._add_value(partial)
            self._budget.check()  # now, since a short path can make many containers

    def take_args(self) -> Any:
        self._charge(-self._cost)
        return settled(self.args)

    def _charge(self, size: int) -> None:
        self._cost += size
        self._budget.spend(size)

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
            if target[key] is None:
                self._charge(size_of({step: None}))
        self.args = root[0]
        if "stringValue" in partial:
            extend_text(target, key, as_text(partial["stringValue"]))
        else:
            target[key] = values[0] if values else None
        self._charge(size_of(partial.get("stringValue", values)))


def _steps(path: str) -> list[str | int]:
    path = path.removeprefix("$").replace("\0", "\0z")
    for escape, mark in _ESCAPES.items():
        path = path.replace(escape, mark)
    found = itertools.islice(_PATH_STEP.finditer(path), MAX_DEPTH)
    return [int(step[1]) if step[1] else _unescaped(step[step.lastindex or 0]) for step in found]


def _unescaped(name: str) -> str:
    name = name.replace("\\", "")
    for escape, mark in _ESCAPES.items():
        name = name.replace(mark, escape[1])
    return name.replace("\0z", "\0")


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
