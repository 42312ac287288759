"""The many shapes in which a provider reports an error, and the one place that tells them.

A message under `ERROR_EVENT` is an error whatever it holds. Any other payload is asked only if its
dialect does not know it, or it has an `error` beside its content.
"""

from typing import Any

from ..._text import excerpt
from .._model.items import Error
from .._model.json import JsonObject, as_objects, as_text, dump, has_content, load

ERROR_EVENT = "error"

_MESSAGE_FIELDS = ("message", "Message", "detail", "msg", "status_msg", "errors")
_SUCCESSES = ("0", "200", "ok", "success", "succeeded", "successful")
_CODE_FIELDS = ("code", "type", "status_code", "statusCode", "status", "error_type")


def find_error(payload: JsonObject, guess: bool = True) -> Error | None:
    """The error that a payload reports. To `guess` is to go by a "detail" or a message's code."""
    for name, fields in payload.items():
        if name.endswith("Exception") and len(payload) == 1:  # as AWS's SDKs give one
            return Error("provider", provider_error(fields).message, name)
    return find_stated_error(payload, guess) or status_error(payload.get("base_resp"))


def status_error(status: Any) -> Error | None:
    """`base_resp` comes with every payload, and has a code other than 0 for a failure.

    That is how MiniMax reports one in mid-stream (infiniflow/ragflow#17292).
    """
    failed = isinstance(status, dict) and status.get("status_code") not in (None, 0, "0")
    return provider_error(status) if failed else None


def find_stated_error(payload: JsonObject, guess: bool = True) -> Error | None:
    kind = as_text(payload.get("type") or payload.get("object"))
    if (
        has_content(payload.get("error"))
        or kind in ("error", "response.error")
        or (kind.endswith("_error") and "message" in payload)
        or (guess and not kind and _is_untagged_error(payload))
    ):
        return provider_error(payload)
    return None


def find_bare_error(value: Any) -> Error | None:
    """The error in JSON outside the framing, where a message alone is never a heartbeat."""
    for payload in as_objects(value):
        message = payload.get("message", payload.get("Message"))
        if error := find_error(payload):
            return error
        if isinstance(message, str):
            return provider_error(payload)
    return None


def error_from_text(text: str) -> Error:
    """Read text that is known to be an error, whether it is JSON or not."""
    try:
        return provider_error(load(text))
    except ValueError:
        return provider_error(text.strip())


def provider_error(value: Any) -> Error:
    """Take the provider's own message and code from a value that is known to be an error."""
    layers = as_objects(value)[:1]
    while layers and (inner := as_objects(layers[0].get("error") or layers[0].get("errors"))):
        layers.insert(0, inner[0])
    message = _first(layers, (*_MESSAGE_FIELDS, "error"), (str,))
    if not message and has_content(value):
        message = value if isinstance(value, str) else excerpt(dump(value), 1000)
    code = _first(layers, _CODE_FIELDS, (str, int))
    return Error("provider", message or "the provider reported an error, with no message", code)


def _is_untagged_error(payload: JsonObject) -> bool:
    if payload.get("errors") or payload.get("detail"):
        return True
    code = _first([payload], _CODE_FIELDS[:-2], (str, int))
    is_failure = code is not None and str(code).lower() not in _SUCCESSES
    return is_failure and bool(_first([payload], _MESSAGE_FIELDS, (str,)))


def _first(layers: list[JsonObject], fields: tuple[str, ...], types: tuple[type, ...]) -> Any:
    """The first such field that says something, from the innermost error outwards."""
    values = (layer.get(field) for layer in layers for field in fields)
    return next((v for v in values if type(v) in types and v and v != "error"), None)
