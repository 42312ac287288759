"""The adapter for iterables, binary files and the SDKs' sync streams."""

import io
from collections.abc import Iterable
from typing import Any, Protocol

from ..._chunks import is_payload
from ..._typing import Unpack
from .drivers import replies
from .drivers.sync import SseMessageStream
from .rules.options import EventOptions, MessageOptions
from .sources.advice import wrong_source
from .sources.base import READ_SIZE, Body, ByteSource, head_of, is_byte_source
from .sources.choose import SdkResponse, sdk_source
from .sources.iterables import IterableBody
from .sources.sdks import client_of


class _BinaryFile(Protocol):
    def read(self, size: int, /) -> bytes | None: ...


def sse_messages(
    source: Iterable[Any] | _BinaryFile | SdkResponse | ByteSource,
    **options: Unpack[MessageOptions],
) -> SseMessageStream:
    """Read SSE messages from an iterable of bytes or a binary file, and close it afterwards.

    Takes the options of `SseParser`, `check_content_type` and `idle_timeout`.
    """
    return SseMessageStream(_byte_source(source), **options)


def sse_event_stream(
    source: Iterable[Any] | _BinaryFile | SdkResponse | ByteSource, **options: Unpack[EventOptions]
) -> "replies.LlmEventStream":
    """Read an LLM reply from an SDK's stream, an iterable or a binary file, and then close it.

    Takes the options of `LlmDecoder`, and `idle_timeout`.
    """
    return replies.LlmEventStream(_byte_source(source), **options)


def _byte_source(source: object) -> ByteSource:
    if is_byte_source(source):
        return source
    if isinstance(source, io.TextIOBase):
        raise TypeError("sse_core.transports reads bytes: open the file in binary mode, 'rb'")
    if body := sdk_source(source, "sse_core.transports"):
        return body
    is_one_piece = is_payload(source) or isinstance(source, str | bytes | bytearray | memoryview)
    if not client_of(source) and not is_one_piece:
        if hasattr(source, "read") and not hasattr(source, "__aiter__"):
            return _FileBody(source)
        if isinstance(source, Iterable):
            return IterableBody(source)
    raise wrong_source(source, "sse_core.transports")


class _FileBody(Body):
    def __init__(self, file: Any) -> None:
        self._file = file
        # A buffered read(n) waits for all n bytes, and so would hold tokens back.
        prompt = ("read",) if isinstance(file, io.RawIOBase) else ("read1", "readline", "read")
        self._read = next(getattr(file, name) for name in prompt if hasattr(file, name))
        self.head = head_of(file)

    def read_chunk(self) -> bytes:
        chunk: bytes = self._read(READ_SIZE)
        if not chunk and self.head and (missing := getattr(self._file, "length", None)):
            # http.client takes a close before Content-Length is reached for the clean end.
            raise ConnectionError(f"the connection closed {missing} bytes before the body's end")
        return chunk

    def close(self) -> None:
        self._file.close()
