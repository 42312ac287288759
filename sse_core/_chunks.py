"""What holds for the bytes of any framing: their type, and the limit on one message."""

import sys
from collections.abc import Mapping

from ._errors import MessageTooLargeError

# Room for a few base64 images in one message, yet far below a small server's memory.
MAX_MESSAGE_SIZE = 64 * 2**20


def as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, bytes | bytearray | memoryview):
        raise TypeError(
            f"a chunk must be bytes, not {type(chunk).__name__}: read the body without decoding it"
        )
    return bytes(chunk)


def checked_limit(max_message_size: int) -> int:
    if max_message_size < 1:
        raise ValueError(f"max_message_size must be at least 1, not {max_message_size!r}")
    return int(min(max_message_size, sys.maxsize))  # also of 1e6 or math.inf


def too_large(max_message_size: int) -> MessageTooLargeError:
    return MessageTooLargeError(
        f"a message is longer than max_message_size ({max_message_size} bytes)"
    )


def is_payload(value: object) -> bool:
    """Say whether a source has given an object that an SDK has parsed, in place of bytes."""
    return isinstance(value, Mapping) or hasattr(value, "model_dump")
