"""A call whose arguments come as values at paths, and are JSON only once all have come."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ..._model.json import (
    MAX_DEPTH,
    JsonObject,
    as_arguments,
    as_objects,
    as_text,
    clean_copy,
    dump,
    extend_text,
)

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


def pieces_of(function: FunctionCall) -> Iterator[list[Any]]:
    """Each as its path's steps and its fields. `args` have no path."""
    if function.args is not None:
        yield [None, function.args]
    for partial in as_objects(function.partialArgs):
        yield [_steps(as_text(partial.get("jsonPath"))), partial]


def arguments_of(pieces: list[list[Any]], cut: bool) -> str:
    root: list[Any] = [None]
    inside_string = False
    for steps, fields in pieces:
        if steps is not None:
            inside_string = bool(fields.get("willContinue"))
            _add_value(root, steps, fields)
        elif isinstance(root[0], dict) and isinstance(fields, dict):
            root[0] |= fields
        else:
            root[0] = fields
    args = clean_copy(root[0])
    if cut or inside_string:  # left unclosed, so that it cannot be taken for all the arguments
        return dump(args or {}).rstrip("}]").removesuffix('"' if inside_string else "")
    return as_arguments(args)


def _add_value(root: list[Any], steps: list[str | int], partial: JsonObject) -> None:
    values = [partial[key] for key in ("numberValue", "boolValue") if partial.get(key) is not None]
    is_text = partial.get("stringValue") is not None
    if not steps or not (values or is_text or "nullValue" in partial):
        return
    target, key = root, 0
    for step in steps:
        target, key = _step_into(target, key, step)
    if is_text:
        extend_text(target, key, as_text(partial["stringValue"]))
    else:
        target[key] = values[0] if values else None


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
