"""The rules of reading any response. The sync and the async driver both follow them."""

from abc import ABC, abstractmethod
from collections import deque
from typing import Generic, Literal, TypeVar

from .... import (
    HttpStatusError,
    NotEventStreamError,
    SseError,
    StreamTimeoutError,
    TransportError,
)
from ..sources.base import Body
from .options import check_idle_timeout

T = TypeVar("T")

# Bounds on reading what nobody waits for: an error's body, or the bytes after the terminal marker.
MOST_LEFTOVER_BYTES = 2**16
ERROR_BODY_SECONDS = 2.0
DRAIN_SECONDS = 0.05

# What the driver is to read next. "drain" has ended, but reading on frees a pooled connection.
State = Literal["error body", "reading", "drain", "ended"]


class Interrupted(TransportError):
    """The caller's own timeout or Ctrl-C has cost the connection."""


class Reader(ABC, Generic[T]):
    """Takes what each read brought, and queues the items and then any failure."""

    def __init__(self, source: object, idle_timeout: float | None) -> None:
        check_idle_timeout(idle_timeout)
        self.body = source if isinstance(source, Body) else Body()
        self.idle_timeout = idle_timeout
        self.ready: deque[T] = deque()
        self.failure: Exception | None = None
        self.gives_bytes: bool | None = None  # rather than items; None until the first read
        # For the body of a response that is refused. One that may be an answer gets more of both.
        self.body_limit = MOST_LEFTOVER_BYTES
        self.answer_seconds: float | None = None
        head = self.body.head
        self.state: State = "reading" if not head or 200 <= head.status < 300 else "error body"

    @property
    def refused(self) -> bool:
        """The head alone has decided the failure."""
        refusals = (HttpStatusError, NotEventStreamError)
        return self.state == "error body" or isinstance(self.failure, refusals)

    def choose_way(self, as_bytes: bool) -> None:
        """The consumer wants to read in another way than so far."""
        if self.gives_bytes is None:
            self.gives_bytes = as_bytes
        elif as_bytes or self.state == "reading":
            raise ValueError("a stream is read either by iter_bytes() or as events, not both")

    @abstractmethod
    def feed(self, chunk: bytes) -> None:
        """Take the result of a read: b"" is the clean end."""

    @abstractmethod
    def hand_over(self, item: T) -> T:
        """Note that an item from `ready` goes to the consumer."""

    def fail(self, failure: Exception) -> None:
        if self.state in ("error body", "reading"):
            self.state = "ended"
            self.failure = failure

    def refuse(self, error_body: bytes) -> None:
        self.fail(self.refusal(error_body[: self.body_limit]))

    def refusal(self, body: bytes) -> SseError:
        assert self.body.head is not None
        return HttpStatusError(*self.body.head, body)

    def time_out(self) -> None:
        self.fail(
            StreamTimeoutError(f"nothing arrived within idle_timeout ({self.idle_timeout} s)")
        )

    def interrupt(self, cause: BaseException) -> None:
        """A read did not return. Some clients would let the next one look like the clean end."""
        self.fail(Interrupted(f"the stream was closed by {type(cause).__name__} during a read"))
        self.state = "ended"

    def abandon(self, kind: type[BaseException] | None = None) -> None:
        """The consumer has closed the stream, perhaps while handling an exception of this kind."""
        in_a_hurry = kind is not None and not issubclass(kind, Exception)  # Ctrl-C, cancellation
        if self.state != "drain" or self.ready or in_a_hurry:
            self.state = "ended"
        self.ready = deque()  # not cleared, since another thread may be about to take from it

    def raise_failure(self) -> None:
        if self.failure is not None:
            raise self.failure
