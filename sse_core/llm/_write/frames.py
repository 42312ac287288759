"""JSON as the messages of a stream."""

import os
from typing import Any

import msgspec

from .._model.json import encodable, encode_json, sendable

# Text in SSE, but clients that split lines with `str.splitlines` would break the frame there.
_LINE_BREAKS = [(mark.encode(), b"\\u%04x" % ord(mark)) for mark in "\x85\u2028\u2029"]


def to_json(value: Any) -> bytes:
    try:
        data = encode_json(value)
    except UnicodeError:  # half a character, in an event made by hand
        data = encode_json(sendable(value))
    if not data.isascii():
        for mark, escape in _LINE_BREAKS:
            data = data.replace(mark, escape)
    return data


def as_it_was(json_text: str) -> msgspec.Raw:
    """Parsing would change numbers. Valid JSON has line breaks only between its tokens."""
    return msgspec.Raw(encodable(json_text).strip().replace("\r", " ").replace("\n", " "))


def frame(payload: dict[str, Any]) -> bytes:
    return b"data: %b\n\n" % to_json(payload)


def typed_frame(kind: str, **fields: Any) -> bytes:
    """A frame that has its type both as its event's name and in its payload."""
    return b"event: %b\n%b" % (kind.encode(), frame({"type": kind, **fields}))


def new_id(prefix: str) -> str:
    return prefix + os.urandom(12).hex()
