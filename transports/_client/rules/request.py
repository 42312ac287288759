"""What a subscription sends: the method, the body, the headers and the id to resume from."""

import logging
import re
from typing import Any, NamedTuple

from .options import Headers

logger = logging.getLogger("sse_core")

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_LONGEST_ID = 8000  # bytes; common servers refuse a header line of 8 KiB
_BODY_OPTIONS = ("json", "data", "content", "files")
_BODY_HEADERS = ("content-type", "content-length", "content-encoding")


class Request(NamedTuple):
    method: str
    url: Any
    headers: dict[str, str]
    options: dict[str, Any]  # for the client

    def headers_with_bytes_id(self) -> dict[str, Any]:
        """The standard says UTF-8. requests and httpx would encode a str as Latin-1 or ASCII."""
        id = self.headers.get("last-event-id")
        return {**self.headers, "last-event-id": id.encode()} if id else self.headers

    def resuming(self, method: str) -> "Request":
        headers = {name: value for name, value in self.headers.items() if name not in _BODY_HEADERS}
        options = {name: value for name, value in self.options.items() if name not in _BODY_OPTIONS}
        return Request(method, self.url, headers, options)


class LastEventId:
    def __init__(self, given: str | None) -> None:
        self.value = ""
        self.to_send = ""  # the last one that fits in a header
        self._is_settled = bool(given)  # a header of the user's no longer counts
        self._start_from(given or "")

    def note(self, id: str) -> bool:
        """Take the stream's id, and say whether it is new."""
        if id == self.value:
            return False
        self.value, self._is_settled = id, True
        if _is_sendable(id):
            self.to_send = id.strip(" \t")
        return True

    def headers(self, theirs: Headers | None) -> dict[str, str]:
        """Ours are in lower case, and give way to the user's, whose id is only where to start."""
        ours = {"accept": "text/event-stream", "cache-control": "no-cache"}
        headers = ours | {name.lower(): value for name, value in (theirs or {}).items()}
        start: str | bytes | None = headers.pop("last-event-id", None)
        if start and not self._is_settled:
            self._start_from(start.decode() if isinstance(start, bytes) else start)
        if not _is_sendable(self.value):
            logger.warning("the last event id cannot be sent in a header: messages may repeat")
        return headers | {"last-event-id": self.to_send} if self.to_send else headers

    def _start_from(self, id: str) -> None:
        if not _is_sendable(id):
            raise ValueError("last_event_id has a control character, or is too long for a header")
        self.value, self.to_send = id, id.strip(" \t")


def _is_sendable(id: str) -> bool:
    return not _CONTROL.search(id) and len(id.encode()) <= _LONGEST_ID
