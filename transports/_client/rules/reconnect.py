"""The rules of a subscription, without I/O: what to send, when to try again, when to stop."""

import logging
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Literal

from .... import (
    HttpStatusError,
    RetryPolicy,
    SseError,
    SseMessage,
    StreamTimeoutError,
    TransportError,
)
from ...._chunks import MAX_MESSAGE_SIZE, checked_limit
from .failures import is_bad_certificate, transport_error, was_never_sent
from .messages import MessageReader
from .options import Headers, Url, check_idle_timeout
from .reader import Interrupted
from .request import LastEventId, Request, logger

_DEFAULT_POLICY = RetryPolicy(max_server_retry=3600)

# What the driver is to do next. It finds "requesting" only if it was interrupted there.
# "announcing" is connected, and owes the call of `on_connect`.
Step = Literal["waiting", "connecting", "requesting", "announcing", "reading", "stopped"]


class Reconnection:
    """The state of one subscription, across its connections. `now` is the driver's own clock."""

    def __init__(
        self,
        url: Url,
        *,
        method: str = "GET",
        resume_method: str | None = None,
        headers: Headers | Callable[[], Any] | None = None,
        policy: RetryPolicy | None = None,
        retry_statuses: Collection[int] = (),
        on_connect: Callable[[], object] | None = None,
        on_retry: Callable[[float, SseError | None], object] | None = None,
        idle_timeout: float | None = None,
        last_event_id: str | None = None,
        max_message_size: int = MAX_MESSAGE_SIZE,
        per_line: bool = False,
        check_content_type: bool = True,
        **request_options: Any,
    ) -> None:
        check_idle_timeout(idle_timeout)
        checked_limit(max_message_size)
        if not all(isinstance(status, int) for status in retry_statuses):
            raise TypeError(f"retry_statuses must hold numbers, not {retry_statuses!r}")
        if not isinstance(policy, RetryPolicy | None):
            raise TypeError(f"policy must be a RetryPolicy, not a {type(policy).__name__}")
        for name in ("params", "json", "data", "content", "cookies", "timeout"):
            if callable(request_options.get(name)):
                raise TypeError(f"{name} cannot be a function: only url and headers can")
        self.url = url
        self.headers = headers
        self.on_connect = on_connect
        self.on_retry = on_retry
        self.idle_timeout = idle_timeout
        self.request_options = request_options
        self._method = method
        self._resume_method = resume_method
        self._policy = policy or _DEFAULT_POLICY
        self._retry_statuses = {429, *retry_statuses}
        self._new_reader = partial(
            MessageReader,
            max_message_size=max_message_size,
            per_line=per_line,
            check_content_type=check_content_type,
        )
        self._id = LastEventId(last_event_id)

        self.wait_ends = 0.0
        self._step: Step = "connecting"
        self._closed = False  # apart from the step, since another thread may set it at any moment
        self._failure: SseError | None = None
        self._reader: MessageReader | None = None  # of this attempt
        self._accepted_at: float | None = None
        self._retry: int | None = None
        self._progressed = False
        self._refreshed = False  # a 401 has had its one retry
        self._failed_attempts = 0
        self._waits = 0

    @property
    def last_event_id(self) -> str:
        return self._reader.last_event_id if self._reader else self._id.value

    @property
    def retry(self) -> int | None:
        latest = self._reader.parser.retry if self._reader else None
        return self._retry if latest is None else latest

    def next_step(self) -> Step:
        if self._failure:
            raise self._failure
        return "stopped" if self._closed else self._step

    def close(self) -> None:
        self._closed = True

    def waited(self) -> None:
        self._step = "connecting"

    def request(self, url: Any, headers: Headers | None) -> Request:
        request = Request(self._method, url, self._id.headers(headers), self.request_options)
        self._step = "requesting"
        if self._resume_method and self._id.to_send:
            return request.resuming(self._resume_method)
        return request

    def request_failed(self, exc: Exception, is_network_fault: bool) -> SseError:
        """Return the cause of a retry, or raise what trying again cannot mend."""
        if not is_bad_certificate(exc):
            if is_network_fault:
                return transport_error(exc)
            if isinstance(exc, TypeError | ValueError):
                self._step = "connecting"
                raise exc  # the caller's mistake, such as a bad URL
            if isinstance(exc, AttributeError):  # clients do not check their arguments' types
                self._step = "connecting"
                raise TypeError(f"an option of the request has the wrong type: {exc}") from exc
        raise self._give_up(transport_error(exc))

    def interruption(self) -> SseError:
        """Why an attempt ended that was cancelled before it was accepted or refused."""
        if self._reader and self._reader.body.head:
            return self._reader.refusal(b"")
        return TransportError("the request was interrupted before its response came")

    def reader_for(self, source: object) -> MessageReader:
        self._reader = self._new_reader(source, last_event_id=self._id.value)
        return self._reader

    def accepted(self, now: float) -> None:
        head = self._reader and self._reader.body.head
        self._step = "stopped" if head and head.status == 204 else "announcing"
        self._accepted_at = now
        self._refreshed = False

    def announced(self) -> None:
        self._step = "reading"

    def delivered(self, message: SseMessage) -> SseMessage:
        self._progressed = True
        self._id.note(message.id)
        return message

    def ended(self, cause: SseError | None, now: float) -> float | None:
        """An attempt has ended, cleanly or by `cause`. Return any wait, or raise the failure."""
        was_accepted = self._disconnect(cause, now)
        if self._closed:
            return None
        if self._would_repeat(cause, was_accepted):
            self._step = "stopped"
            if cause:
                raise self._give_up(cause)
            return None
        if was_accepted and isinstance(cause, Interrupted) and not self._id.to_send:
            cure = "with no id to resume from, messages would be lost: to poll, use read_ahead"
            raise self._give_up(TransportError(f"{cause}, and {cure}"))
        delay = self._delay_after(cause)
        self._step, self.wait_ends = "waiting", now + delay
        level = logging.WARNING if cause else logging.INFO
        logger.log(level, "subscribe: %s; connecting again in %.1f s", _in_words(cause), delay)
        return delay

    def _disconnect(self, cause: SseError | None, now: float) -> bool:
        """Note what the attempt brought, and say whether it was accepted."""
        self._progressed |= self._id.note(self.last_event_id)
        self._retry, self._reader = self.retry, None
        accepted_at, self._accepted_at = self._accepted_at, None
        if accepted_at is not None and not isinstance(cause, StreamTimeoutError):
            self._progressed |= now - accepted_at > self._policy.maximum
        return accepted_at is not None

    def _would_repeat(self, cause: SseError | None, was_accepted: bool) -> bool:
        """With `resume_method`, a request that the server may have acted on is not sent again."""
        if not self._resume_method or self._id.to_send:
            return False
        if was_accepted or cause is None:
            return True
        if isinstance(cause, HttpStatusError):
            # These turn a request away. Any other, such as a proxy's 504, may follow its effect.
            return cause.status not in (401, 503, *self._retry_statuses)
        return not was_never_sent(cause)

    def _delay_after(self, cause: SseError | None) -> float:
        status = cause.status if isinstance(cause, HttpStatusError) else 0
        if status == 401 and (callable(self.headers) or callable(self.url)) and not self._refreshed:
            self._refreshed = True
            return 0.0
        is_passing = isinstance(cause, TransportError) or status >= 500
        if cause and not (is_passing or status in self._retry_statuses):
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
        asked = cause.retry_after if isinstance(cause, HttpStatusError) else None
        return self._policy.delay(self._waits - 1, self._retry, asked)

    def _give_up(self, failure: SseError) -> SseError:
        self._failure = failure
        return failure


def _in_words(cause: SseError | None) -> str:
    """For a log. A body may quote a key, and a client's message a URL's path."""
    if isinstance(cause, HttpStatusError):
        return f"HTTP {cause.status}"
    return re.sub(r"/\S+", "/...", str(cause or "the server ended the stream"))
