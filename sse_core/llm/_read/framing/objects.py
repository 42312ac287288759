"""Payloads that an SDK has parsed. As text again, they meet the same limits and rules as others."""

import binascii
import json
from collections.abc import Mapping
from enum import Enum
from typing import Any

from ...._errors import RUNS_CALLS_ITSELF
from ..payloads.reader import PayloadReader

# What SDKs add to a payload. These may hold any object of the user's.
_FOR_THE_USER = {
    *("parsed", "parsed_arguments", "parsed_output", "snapshot"),
    *("sdk_http_response", "automatic_function_calling_history"),
}


def read_object(payloads: PayloadReader, payload: object, event: str | None) -> None:
    match payload:
        case {"chunk": {"bytes": bytes(wrapped)}}:  # boto3's InvokeModelWithResponseStream
            text = wrapped.decode("utf-8", "replace")
        case _:
            try:
                text = json.dumps(payload, default=_as_json)
            except RecursionError:
                payloads.skip("{", "is nested too deeply")
                return
    payloads.read_one(text, event)


def _as_json(value: Any) -> object:
    """What the wire had, before an SDK made this of it."""
    if hasattr(value, "__pydantic_fields_set__"):
        return _fields_of(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True, exclude_none=True, warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes | bytearray):
        return binascii.b2a_base64(value, newline=False).decode()
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"a payload must hold only what JSON can, not a {type(value).__name__}")


def _fields_of(model: Any) -> object:
    """Not by `model_dump`, which runs the SDK's serializers: ollama's reads a local file."""
    values, fields = vars(model) | (model.__pydantic_extra__ or {}), type(model).model_fields
    if values.get("automatic_function_calling_history"):
        raise TypeError(RUNS_CALLS_ITSELF)
    if values.get("is_unknown") and "raw" in values:  # google-genai's event of a new type
        return values["raw"]
    if values.keys() == {"root"}:
        return values["root"]
    came = model.__pydantic_fields_set__
    return {
        (name in fields and fields[name].serialization_alias) or name: value
        for name, value in values.items()
        # A text is there by default only as the tag of a union.
        if name not in _FOR_THE_USER and (name in came or name not in fields or type(value) is str)
    }
