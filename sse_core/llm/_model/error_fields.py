"""The provider's own message and code, in a value that is known to be an error."""

from typing import Any

from ..._text import excerpt
from .json import JsonObject, as_objects, dump, has_content, load

MESSAGE_FIELDS = ("message", "Message", "detail", "msg", "status_msg", "errors")
CODE_FIELDS = ("code", "type", "status_code", "statusCode", "status", "error_type")


def fields_of_text(text: str) -> tuple[str, str | int | None]:
    """Whether the text is JSON or not."""
    try:
        return fields_of(load(text))
    except ValueError:
        return fields_of(text.strip())


def fields_of(value: Any) -> tuple[str, str | int | None]:
    layers = as_objects(value)[:1]
    while layers and (inner := as_objects(layers[0].get("error") or layers[0].get("errors"))):
        layers.insert(0, inner[0])
    message = first_field(layers, (*MESSAGE_FIELDS, "error"), (str,))
    if not message and has_content(value):
        message = value if isinstance(value, str) else excerpt(dump(value), 1000)
    code = first_field(layers, CODE_FIELDS, (str, int))
    return message or "the provider reported an error, with no message", code


def first_field(layers: list[JsonObject], fields: tuple[str, ...], types: tuple[type, ...]) -> Any:
    """The first such field that says something, from the innermost error outwards."""
    values = (layer.get(field) for layer in layers for field in fields)
    return next((v for v in values if type(v) in types and v and v != "error"), None)
