"""The provider's own message and words, in a value that is known to be an error."""

from typing import Any, NamedTuple

from ..._retry import retry_delay_in
from ..._text import excerpt
from .json import JsonObject, as_object, as_objects, as_text, dump, has_content, load

MESSAGE_FIELDS = ("message", "Message", "detail", "msg", "status_msg", "errors")
CODE_FIELDS = ("code", "type", "status_code", "statusCode", "status", "error_type")
OUR_CATEGORY = "sse_core_category"  # which we write where a format has no word for it


class ErrorFields(NamedTuple):
    message: str
    words: list[str | int]  # the first is its code
    retry_after: float | None


def fields_of_text(text: str) -> ErrorFields:
    """Whether the text is JSON or not."""
    try:
        return fields_of(load(text))
    except ValueError:
        return fields_of(text.strip())


def fields_of(value: Any) -> ErrorFields:
    layers = as_objects(value)[:1]
    while layers and (inner := as_objects(layers[0].get("error") or layers[0].get("errors"))):
        layers.insert(0, inner[0])
    message = next(iter(said_in(layers, (*MESSAGE_FIELDS, "error"), (str,))), "")
    if not message and has_content(value):
        message = value if isinstance(value, str) else excerpt(dump(value), 1000)
    error = layers[0] if layers else {}
    if cause := as_object(error.get("metadata")).get("raw"):  # OpenRouter's message is generic
        message += f": {excerpt(cause if isinstance(cause, str) else dump(cause), 2000)}"
    words = said_in(layers, (OUR_CATEGORY,), (str,)) or _words_in(
        layers, as_objects(error.get("details"))
    )
    message = message or "the provider reported an error, with no message"
    return ErrorFields(message, words, retry_delay_in(error))


def _words_in(layers: list[JsonObject], details: list[JsonObject]) -> list[str | int]:
    words = said_in(layers, CODE_FIELDS, (str, int)) + said_in(
        details, ("error_code", "reason"), (str,)
    )
    # Gemini has one message for all its limits, and names the one that was hit.
    limits = (limit for detail in details for limit in as_objects(detail.get("violations")))
    return words + ["quota" for limit in limits if "PerDay" in as_text(limit.get("quotaId"))]


def said_in(
    layers: list[JsonObject], fields: tuple[str, ...], types: tuple[type, ...]
) -> list[Any]:
    """Such fields that say something, from the innermost error outwards."""
    values = (layer.get(field) for layer in layers for field in fields)
    return [value for value in values if type(value) in types and value and value != "error"]
