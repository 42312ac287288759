"""Payloads that an SDK has parsed. As text again, they meet the same limits and rules as others."""

import binascii
import json
from collections.abc import Mapping
from enum import Enum
from typing import Any

from .._payloads.reader import PayloadReader


def is_payload(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "model_dump")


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
