"""JSON as servers really send it: wrong types, -Infinity, halves of characters."""

import functools
import json
import math
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_origin

import msgspec

JsonObject: TypeAlias = dict[str, Any]
_Struct = TypeVar("_Struct", bound=msgspec.Struct)

DONE_MARKER = "[DONE]"  # stands where a payload would, and ends any dialect

# Far beyond any real payload, and shallow enough for recursive code, ours or the user's.
MAX_DEPTH = 128

REFUSED = (msgspec.DecodeError, UnicodeError, RecursionError)  # how a msgspec decoder says no

_Count = Annotated[int, msgspec.Meta(gt=-(2**62), lt=2**62)]  # so that any sum can be written
_forgiving = json.JSONDecoder(strict=False)


def load(text: str) -> Any:
    """Parse JSON, including what msgspec refuses. The only failure is `ValueError`."""
    try:
        try:
            value = msgspec.json.decode(text)
        except (msgspec.DecodeError, UnicodeError):
            value = _forgiving.decode(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    check_depth(text, value)
    return value


def check_depth(text: str, value: Any) -> None:
    if may_be_deep(text) and _is_deep(value):
        raise ValueError("nested too deeply")


def load_object(text: str) -> JsonObject | None:
    try:
        value = load(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _dump_model(value: Any) -> Any:
    """msgspec knows dataclasses and the standard library's types. This adds pydantic's models."""
    if not hasattr(value, "model_dump"):
        raise TypeError(f"a {type(value).__name__} cannot be written as JSON")
    return value.model_dump(mode="json")


encode_json = msgspec.json.Encoder(enc_hook=_dump_model).encode


def plain_json(value: Any) -> Any:
    """A copy that is made of JSON's own types, as it would be after being stored."""
    try:
        try:
            text = encode_json(value).decode()
        except UnicodeError:
            text = encode_json(sendable(msgspec.to_builtins(value, enc_hook=_dump_model))).decode()
    except RecursionError:
        raise ValueError("nested too deeply") from None
    return load(text)


def as_shown_text(value: Any) -> str:
    return value if isinstance(value, str) else encode_json(value).decode()


def may_be_deep(text: str) -> bool:
    return len(text) > 2 * MAX_DEPTH and text.count("{") + text.count("[") > MAX_DEPTH


def _is_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return False
        level = [x for c in containers if c for x in (c.values() if isinstance(c, dict) else c)]
    return True


def conform(cls: type[_Struct], value: JsonObject) -> _Struct:
    """Build a struct whose fields all have defaults. A value that won't fit costs only itself."""
    try:
        return msgspec.convert(value, cls)
    except (msgspec.ValidationError, UnicodeError):
        fields = {f.name: _salvage(value.get(f.encode_name), f.type) for f in _fields(cls)}
        return cls(**{name: found for name, found in fields.items() if found is not None})


_fields = functools.cache(msgspec.structs.fields)


def _salvage(value: Any, annotation: Any) -> Any:
    if value is None:
        return None
    try:
        return msgspec.convert(value, annotation, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        pass
    for option in (annotation, *get_args(annotation)):
        if get_origin(option) is list:
            items = value if isinstance(value, list) else [value]
            found = (_salvage(item, get_args(option)[0]) for item in items)
            return [item for item in found if item is not None]
        if get_origin(option) is dict:
            return value if isinstance(value, dict) else None
        if isinstance(option, type) and issubclass(option, msgspec.Struct):
            return conform(option, value) if isinstance(value, dict) else None
        if option is str:
            return as_text(value) or None
    return None


def as_text(value: Any) -> str:
    """A field that should be text. Some gateways turn a token such as "42" into a number."""
    if isinstance(value, str):
        return value
    return str(value) if type(value) in (int, float) else ""


def as_arguments(value: Any) -> str:
    """A tool call's arguments as text, also where the server sent them parsed."""
    if isinstance(value, str):
        return value
    return "" if value is None else dump(value)


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[JsonObject]:
    """A field that should be a list of objects."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


def count(usage: JsonObject, *paths: str) -> int | None:
    """The first count that was sent at one of these dotted paths."""
    for path in paths:
        value: Any = usage
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        try:
            number: int = msgspec.convert(value, _Count, strict=False)
        except (msgspec.ValidationError, UnicodeError):
            continue
        return number
    return None


def has_content(value: Any) -> bool:
    """False for placeholders, such as `{"content": null, "refusal": []}`."""
    if isinstance(value, dict):
        return any(map(has_content, value.values()))
    return bool(value)


def encodable(text: str) -> str:
    """Join surrogate pairs, and replace a lone half with U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


class _Pieces(list[str]):
    """A string that is still growing, since `+=` on a dict's value takes quadratic time."""


def extend_text(target: Any, key: str | int, text: str) -> None:
    """Append to the string at `target[key]`. `clean_copy` makes it a str again."""
    pieces = target.get(key) if isinstance(target, dict) else target[key]
    if not isinstance(pieces, _Pieces):
        pieces = target[key] = _Pieces([pieces] if isinstance(pieces, str) else [])
    pieces.append(text)


def merge(fields: JsonObject, delta: JsonObject) -> None:
    """Apply a delta: texts and lists grow, and other values replace."""
    for key, value in delta.items():
        if isinstance(value, str):
            extend_text(fields, key, value)
        elif isinstance(value, list) and type(fields.get(key)) is list:
            fields[key] += value
        elif value is not None:
            fields[key] = value[:] if isinstance(value, list) else value


def without(fields: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in fields.items() if key not in keys}


def sent(**fields: Any) -> JsonObject:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}


def clean_copy(value: Any) -> Any:
    """A deep copy in which every string is joined and encodable."""
    if isinstance(value, str):
        return value if value.isascii() else encodable(value)
    if isinstance(value, _Pieces):
        return encodable("".join(value))
    if isinstance(value, list):
        return [clean_copy(item) for item in value]
    if isinstance(value, dict):
        return {clean_copy(key): clean_copy(item) for key, item in value.items()}
    return value


def sendable(value: Any) -> Any:
    """As `clean_copy`, with null for NaN and the infinities, which a request cannot hold."""
    if isinstance(value, dict):
        return {clean_copy(key): sendable(item) for key, item in value.items()}
    if type(value) is list:
        return [sendable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else clean_copy(value)
