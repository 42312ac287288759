"""A capture, as people save one."""

import itertools
import os
import re
import stat
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from io import BufferedReader

from .. import NotEventStreamError

_LINE_END = re.compile(r"\r*\n|\r")
_READ_SIZE = 2**16
_STATUS_LINE = b"HTTP/"
_STATUS = re.compile(rb"HTTP/[0-9.]+ ([0-9]{3})")
_END_OF_HEADERS = re.compile(rb"\r*\n\r*\n|\r\r(?=[^\r\n])")


class Capture:
    """Gives the body line by line, so that what follows the end of a reply stays unread."""

    def __init__(self, file: BufferedReader) -> None:
        self.is_blank = True
        self._is_stored = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        self.status = 200  # of the last block of headers
        self.headers: list[str] = []  # all the lines before the body
        self._chunks = self._without_headers(iter(lambda: file.read1(_READ_SIZE), b""))
        self._lines: Iterator[bytes] = iter(())

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self.is_blank &= not chunk.removeprefix(BOM_UTF8).strip()
            self._lines = iter(chunk.splitlines(keepends=True))
            yield from self._lines

    def rest(self) -> Iterator[bytes]:
        """What is unread, as far as it can be had without waiting for a live pipe."""
        return itertools.chain(self._lines, self._chunks if self._is_stored else ())

    def _without_headers(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Skip what `curl -i` prints first: headers for each redirect, proxy and 100."""
        start = b""
        for chunk in chunks:
            start += chunk
            while _begins_with_headers(start) and (end := _END_OF_HEADERS.search(start)):
                if status := _STATUS.search(start):
                    self.status = int(status[1])
                block = start[: end.end()].decode("utf-8-sig", "replace")
                self.headers += _LINE_END.split(block)[:-1]
                start = start[end.end() :]
            undecided = (BOM_UTF8 + _STATUS_LINE).startswith(start) or _STATUS_LINE.startswith(
                start
            )
            if len(start) > _READ_SIZE or not (undecided or _begins_with_headers(start)):
                break
        if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            cure = "save it with `curl -o FILE`, or convert it to UTF-8"
            raise NotEventStreamError(f"the input is UTF-16, as from `>` in PowerShell: {cure}")
        if _begins_with_headers(start) and (status := _STATUS.search(start)):
            self.status = int(status[1])  # a shell has stripped the blank line
        yield start
        yield from chunks


def _begins_with_headers(start: bytes) -> bool:
    return start.removeprefix(BOM_UTF8).startswith(_STATUS_LINE)
