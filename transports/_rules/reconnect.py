"""The rules of a subscription, without I/O: what to send, when to try again, when to stop."""

import logging
import re
from collections.abc import Callable
from datetime import timezone
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

from sse_core import HttpStatusError, RetryPolicy, SseError, SseMessage, TransportError
from sse_core._chunks import MAX_MESSAGE_SIZE, check_limit

from .failures import is_bad_certificate, transport_error
from .messages import MessageReader
from .options import Headers, check_idle_timeout

logger = logging.getLogger("sse_core")

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_LONGEST_ID = 8000  # bytes; common servers refuse a header line of 8 KiB


class Reconnection:
    """The state of one subscription, across its connections."""

    def __init__(
        self,
        *,
        method: str = "GET",
        headers: Headers | Callable[[], Any] | None = None,
        policy: RetryPolicy | None = None,
        on_retry: Callable[[float, SseError | None], object] | None = None,
        idle_timeout: float | None = None,
        last_event_id: str | None = None,
        max_message_size: int = MAX_MESSAGE_SIZE,
        per_line: bool = False,
        check_content_type: bool = True,
        **request_options: Any,
    ) -> None:
        check_idle_timeout(idle_timeout)
        check_limit(max_message_size)
        if last_event_id and not _is_sendable(last_event_id):
            raise ValueError(f"last_event_id cannot be sent in a header: {last_event_id[:100]!r}")
        self.method = method
        self.headers = headers or {}
        self.on_retry = on_retry
        self.idle_timeout = idle_timeout
        self.request_options = request_options
        self._policy = policy or RetryPolicy()
        self._new_reader = partial(
            MessageReader,
            max_message_size=max_message_size,
            per_line=per_line,
            check_content_type=check_content_type,
        )
        self._last_id = self._sendable_id = last_event_id or ""

        self.stopped = False
        self.failure: SseError | None = None
        self._reader: MessageReader | None = None  # of the open connection
        self._retry: int | None = None
        self._progressed = False
        self._refreshed = False  # a 401 has had its one retry
        self._failed_attempts = 0
        self._waits = 0

    @property
    def last_event_id(self) -> str:
        return self._reader.last_event_id if self._reader else self._last_id

    def request_headers(self, theirs: Headers | None) -> dict[str, str]:
        """Ours are in lower case, and give way to the user's, except for the id."""
        ours = {"accept": "text/event-stream", "cache-control": "no-cache"}
        headers = ours | {name.lower(): value for name, value in (theirs or {}).items()}
        if id := self._sendable_id.strip(" \t"):
            headers["last-event-id"] = id
        return headers

    def reader_for(self, source: object) -> MessageReader:
        return self._new_reader(source, last_event_id=self._last_id)

    def connected(self, reader: MessageReader) -> None:
        self._reader = reader
        self._refreshed = False
        self.stopped |= reader.body.head is not None and reader.body.head.status == 204

    def delivered(self, message: SseMessage) -> SseMessage:
        self._progressed = True
        self._note_id(message.id)
        return message

    def _note_id(self, id: str) -> None:
        if id != self._last_id:
            self._progressed = True
            self._last_id = id
            if _is_sendable(id):
                self._sendable_id = id

    def request_failed(self, exc: Exception, is_network_fault: bool) -> SseError:
        """Return the cause of a retry, or raise what trying again cannot mend."""
        if not is_bad_certificate(exc):
            if is_network_fault:
                return transport_error(exc)
            if isinstance(exc, TypeError | ValueError):
                raise exc  # the caller's mistake, such as a bad URL
        raise self._give_up(transport_error(exc))

    def delay_after(self, cause: SseError | None, now: float) -> float:
        """An attempt has ended, cleanly or by `cause`. Return the wait, or raise the failure."""
        self._disconnected()
        status = cause.status if isinstance(cause, HttpStatusError) else 0
        if status == 401 and callable(self.headers) and not self._refreshed:
            self._refreshed = True
            return 0.0
        if cause and not (isinstance(cause, TransportError) or status == 429 or status >= 500):
            raise self._give_up(cause)
        if self._progressed:
            self._failed_attempts = self._waits = 0
            self._progressed = False
        else:
            self._failed_attempts += 1
        if self._failed_attempts == self._policy.attempts:
            quiet = f"the stream ended with no message in {self._failed_attempts} attempts"
            raise self._give_up(cause or TransportError(quiet))
        self._waits += 1
        asked = _retry_after(cause.headers, now) if isinstance(cause, HttpStatusError) else None
        return self._policy.delay(self._waits - 1, self._retry, asked)

    def _disconnected(self) -> None:
        if reader := self._reader:
            self._reader = None
            self._note_id(reader.last_event_id)
            if reader.parser.retry is not None:
                self._retry = reader.parser.retry
            if self._last_id != self._sendable_id:
                logger.warning("the last event id cannot be sent in a header: messages may repeat")

    def _give_up(self, failure: SseError) -> SseError:
        self.failure = failure
        return failure

    def should_connect(self) -> bool:
        if self.failure:
            raise self.failure
        return not self.stopped


def as_bytes_id(headers: Headers) -> dict[str, Any]:
    """The standard says UTF-8, and requests and httpx would encode a str as Latin-1 or ASCII."""
    return {
        name: value.encode() if name == "last-event-id" and isinstance(value, str) else value
        for name, value in headers.items()
    }


def _is_sendable(id: str) -> bool:
    return not _CONTROL.search(id) and len(id.encode()) <= _LONGEST_ID


def _retry_after(headers: Headers, now: float) -> float | None:
    """Seconds, or a date, which counts from the server's own clock where it gave that."""
    value = (headers.get("retry-after") or "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    date = _timestamp(value)
    return None if date is None else date - (_timestamp(headers.get("date") or "") or now)


def _timestamp(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
