"""Reading the rest of a body in sync code, within bounds, though a read may block."""

import threading
from contextlib import suppress
from time import monotonic

from ..sources.base import Body, ByteSource


def read_leftover(source: ByteSource, body: Body, seconds: float, size: int) -> bytes:
    """A fault here changes nothing for the caller."""
    leftover = bytearray()
    deadline = monotonic() + seconds

    def read() -> None:
        with suppress(Exception):
            while chunk := source.read_chunk():
                leftover.extend(chunk)
                if len(leftover) >= size or monotonic() > deadline:
                    break

    # Where no thread can start, as at a limit or at exit, a read could not be bounded.
    if body.blocked_read == "can be interrupted":
        if _starts(alarm := threading.Timer(seconds, body.interrupt)):
            try:
                read()
            finally:
                alarm.cancel()
                alarm.join()
    elif body.blocked_read == "can be left behind":
        if _starts(reader := threading.Thread(target=read, daemon=True)):
            reader.join(seconds)
    else:
        read()
    return bytes(leftover)


def _starts(thread: threading.Thread) -> bool:
    try:
        thread.start()
    except RuntimeError:
        return False
    return True
