"""The AWS event stream: binary frames, each with headers, a payload and two checksums."""

import binascii
import struct
from collections.abc import Iterator

from ...._chunks import as_bytes, too_large
from ..._model.items import Error
from ..._model.json import as_text, load_object
from ..payloads.reader import PayloadReader
from ..provider_errors import error_from_text

PRELUDE_SIZE = 12
_read_prelude = struct.Struct(">III").unpack_from  # total length, headers' length, their checksum
_CHECKSUM_SIZE = 4
_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # by type
_BYTES, _STRING = 6, 7  # the types that state their own size


def has_prelude(start: bytes) -> bool:
    return bool(binascii.crc32(start[:8]) == _read_prelude(start)[2])


class AwsFraming:
    def __init__(self, payloads: PayloadReader, max_size: int) -> None:
        self._payloads = payloads
        self._max_size = max_size
        self._buffer = bytearray()
        self._needed = PRELUDE_SIZE  # bytes, before there is anything to look at
        self._raw_headers = b""  # most frames repeat those of the last
        self._headers: dict[str, str] = {}

    def feed(self, chunk: bytes | bytearray | memoryview) -> None:
        data = chunk if type(chunk) is bytes else as_bytes(chunk)
        if self._buffer:
            self._buffer += data
            if len(self._buffer) < self._needed:
                return
            data = bytes(self._buffer)
            self._buffer.clear()
        try:
            self._buffer += data[self._read_frames(data) :]
        except _Damaged as damage:
            self._payloads.fail(Error("malformed", f"a frame of the AWS event stream {damage}"))

    def flush(self) -> None:
        """A frame that is cut has no checksum, so none of it can be read."""

    def close(self) -> None:
        self._payloads.close(cut=bool(self._buffer))

    def _read_frames(self, data: bytes) -> int:
        """Read the whole frames, and return where they end."""
        start = 0
        while len(data) - start >= PRELUDE_SIZE:
            size, headers_size, checksum = _read_prelude(data, start)
            if binascii.crc32(data[start : start + 8]) != checksum:
                raise _Damaged("has a bad prelude checksum")
            if size > self._max_size:
                raise too_large(self._max_size)
            if size < PRELUDE_SIZE + headers_size + _CHECKSUM_SIZE:
                raise _Damaged("is shorter than its own headers")
            if len(data) - start < size:
                self._needed = size
                return start
            end = start + size - _CHECKSUM_SIZE
            if binascii.crc32(data[start:end]) != int.from_bytes(data[end : start + size], "big"):
                raise _Damaged("has a bad checksum")
            middle = start + PRELUDE_SIZE + headers_size
            self._read_frame(data[start + PRELUDE_SIZE : middle], data[middle:end])
            start += size
        self._needed = PRELUDE_SIZE
        return start

    def _read_frame(self, raw_headers: bytes, body: bytes) -> None:
        if raw_headers != self._raw_headers:
            self._raw_headers, self._headers = raw_headers, dict(_strings_in(raw_headers))
        headers, text = self._headers, body.decode("utf-8", "replace")
        event = headers.get(":event-type")
        if headers.get(":message-type") in ("exception", "error"):
            message = headers.get(":error-message") or error_from_text(text).message
            code = headers.get(":exception-type") or headers.get(":error-code")
            self._payloads.fail(Error("provider", message, code))
        elif event == "chunk":
            self._payloads.read_one(_wrapped_in(text), None)
        elif text:
            self._payloads.read_one(text, event)


class _Damaged(Exception):
    """Past a frame that cannot be trusted, the next one cannot be found."""


def _wrapped_in(chunk: str) -> str:
    """`InvokeModelWithResponseStream` sends a model's own payload in base64."""
    encoded = as_text((load_object(chunk) or {}).get("bytes"))
    try:
        return binascii.a2b_base64(encoded).decode("utf-8", "replace")
    except ValueError:
        return encoded


def _strings_in(headers: bytes) -> Iterator[tuple[str, str]]:
    position = 0
    try:
        while position < len(headers):
            name_end = position + 1 + headers[position]
            name, kind, start = headers[position + 1 : name_end], headers[name_end], name_end + 1
            if kind in (_BYTES, _STRING):
                size, start = headers[start] << 8 | headers[start + 1], start + 2
            else:
                size = _VALUE_SIZES[kind]
            position = start + size
            if position > len(headers):
                raise IndexError
            if kind == _STRING:
                yield (
                    name.decode("utf-8", "replace"),
                    headers[start:position].decode("utf-8", "replace"),
                )
    except LookupError:
        raise _Damaged("has headers that cannot be read") from None
