"""The tools that a request offers, and the type that a schema gives a value with no quotes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from ...._model.json import REFUSED, dump

_PYTHONS = {"True": "true", "False": "false", "None": "null"}  # as Qwen's templates write them
_TYPES: dict[type, tuple[str, ...]] = {
    **{bool: ("boolean",), int: ("integer", "number"), float: ("number",), str: ("string",)},
    **{dict: ("object",), list: ("array",), type(None): ("null",)},
}
_KNOWN = {name for names in _TYPES.values() for name in names}
_MOST_STEPS = 200  # through one value's schema, whose references may form a ring


def schemas_of(tools: object) -> dict[str, Any]:
    """By name, for each function. Other tools, such as a server's own, take no call in markup."""
    if not isinstance(tools, list | tuple):
        raise TypeError(
            f"text_tools must be the request's list of tools, not {type(tools).__name__}"
        )
    schemas = {}
    for number, tool in enumerate(tools):
        match tool:
            case {"type": "function", "function": {"name": str(name)} as function}:
                schemas[name] = function.get("parameters")
            case {"type": "function", "name": str(name)}:
                schemas[name] = tool.get("parameters")
            case {"name": str(name), "input_schema": schema}:
                schemas[name] = schema
            case {"type": str(kind)} if kind not in ("function", *_KNOWN):
                pass
            case _:
                problem = "is no tool in the form of chat, Responses or Anthropic"
                raise TypeError(f"text_tools[{number}] {problem}")
    return schemas


def keys_of(schema: Any) -> tuple[str, ...]:
    with suppress(TypeError, LookupError):
        return tuple(key for key in schema["properties"] if isinstance(key, str))
    return ()


def as_json(text: str, key: str, flag: str | None, schema: Any) -> str | None:
    """The value's JSON, or None unless it has exactly one reading. `flag` is DSML's `string`."""
    literal, value = _literal(text)
    if flag:
        return {"true": dump(text), "false": literal}.get(flag)
    try:
        options = _options(key, schema)
        readings = {dump(text): text} if any("string" in _types(o) for o in options) else {}
        if literal and not isinstance(value, str):
            fits = any(_types(option).intersection(_TYPES[type(value)]) for option in options)
            readings |= {literal: value} if fits else {}
        if len(readings) > 1:
            readings = {k: v for k, v in readings.items() if any(_allows(o, v) for o in options)}
    except (TypeError, LookupError, AttributeError, ValueError):  # a schema that we cannot follow
        return None
    return next(iter(readings)) if len(readings) == 1 else None


def _literal(text: str) -> tuple[str | None, Any]:
    literal = _PYTHONS.get(text.strip(), text.strip())
    try:
        return literal, msgspec.json.decode(literal)
    except REFUSED:
        return None, None


def _options(key: str, root: Any) -> list[Mapping[str, Any]]:
    """The plain schemas of which the value must fit one."""
    (whole,) = _alternatives(root, root)
    schema = whole.get("properties", {}).get(key) or whole["additionalProperties"]
    return list(_alternatives(schema, root))


def _alternatives(schema: Any, root: Any) -> Iterator[Mapping[str, Any]]:
    pending = [schema]
    for _ in range(_MOST_STEPS):
        if not pending:
            return
        match schema := pending.pop():
            case {"type": _} | {"properties": _} | {"enum": _} | {"const": _}:
                yield schema
            case {"$ref": str(path)} if path.startswith("#"):
                target = root
                for step in path.split("/")[1:]:
                    target = target[step.replace("~1", "/").replace("~0", "~")]
                pending.append(target)
            case {"anyOf": [*more]} | {"oneOf": [*more]} | {"allOf": [_] as more}:
                pending += more
            case _:
                raise LookupError
    raise LookupError


def _listed(option: Mapping[str, Any]) -> Any:
    return [option["const"]] if "const" in option else option.get("enum")


def _types(option: Mapping[str, Any]) -> set[str]:
    if "type" not in option:
        return {name for value in _listed(option) or [{}] for name in _TYPES[type(value)]}
    named = [option["type"]] if isinstance(option["type"], str) else option["type"]
    types = {name.lower() for name in named} | ({"null"} if option.get("nullable") else set())
    if not types <= _KNOWN:
        raise LookupError
    return types


def _allows(option: Mapping[str, Any], value: Any) -> bool:
    listed = _listed(option)
    is_listed = listed is None or value in listed or (value is None and option.get("nullable"))
    return bool(is_listed and _types(option).intersection(_TYPES[type(value)]))
