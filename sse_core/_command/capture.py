"""A capture, as people save one."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from io import BufferedReader

_READ_SIZE = 2**16
_STATUS_LINE = b"HTTP/"
_END_OF_HEADERS = re.compile(rb"\r*\n\r*\n|\r\r(?=[^\r\n])")


def body_of(file: BufferedReader) -> Iterator[bytes]:
    return _without_headers(iter(lambda: file.read1(_READ_SIZE), b""))


def _without_headers(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Skip what `curl -i` prints first: a block of headers for each redirect, proxy and 100."""
    start = b""
    for chunk in chunks:
        start += chunk
        while _begins_with_headers(start) and (end := _END_OF_HEADERS.search(start)):
            start = start[end.end() :]
        undecided = (BOM_UTF8 + _STATUS_LINE).startswith(start) or _STATUS_LINE.startswith(start)
        if len(start) > _READ_SIZE or not (undecided or _begins_with_headers(start)):
            break
    yield start
    yield from chunks


def _begins_with_headers(start: bytes) -> bool:
    return start.removeprefix(BOM_UTF8).startswith(_STATUS_LINE)
