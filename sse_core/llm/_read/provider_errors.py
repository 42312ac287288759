"""The many shapes in which a provider reports an error, and the one place that tells them.

A message under `ERROR_EVENT` is an error whatever it holds. Any other payload is asked only if its
dialect does not know it, or it has an `error` beside its content.
"""

from typing import Any

from .._model.categories import category_for
from .._model.error_fields import (
    CODE_FIELDS,
    MESSAGE_FIELDS,
    ErrorFields,
    fields_of,
    fields_of_text,
    said_in,
)
from .._model.items import Error, labelled
from .._model.json import JsonObject, as_objects, as_text, has_content

ERROR_EVENT = "error"

_SUCCESSES = ("0", "200", "ok", "success", "succeeded", "successful")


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
    return _error_with(fields_of_text(text))


def provider_error(value: Any) -> Error:
    return _error_with(fields_of(value))


def _error_with(fields: ErrorFields) -> Error:
    message, words, retry_after = fields
    error = Error("provider", message, words[0] if words else None, None, retry_after)
    return labelled(error, category_for(words, message))


def _is_untagged_error(payload: JsonObject) -> bool:
    if payload.get("errors") or payload.get("detail"):
        return True
    codes = said_in([payload], CODE_FIELDS[:-2], (str, int))
    is_failure = bool(codes) and str(codes[0]).lower() not in _SUCCESSES
    return is_failure and bool(said_in([payload], MESSAGE_FIELDS, (str,)))
