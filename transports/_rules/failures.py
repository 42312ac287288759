"""A client's exceptions as ours."""

from collections.abc import Iterator

from sse_core import SseError, StreamTimeoutError, TransportError
from sse_core._text import excerpt


def transport_error(exc: Exception) -> SseError:
    if isinstance(exc, SseError):
        return exc
    # On trio, httpx's own exceptions often have no text, and the reason is further down.
    reason = next(filter(None, map(str, _chain(exc))), "")
    detail = f"{type(exc).__name__}: {excerpt(reason, 500)}".removesuffix(": ")
    if _is_timeout(exc) or _is_timeout(exc.__context__):
        error: SseError = StreamTimeoutError(f"the client's own timeout ran out ({detail})")
    else:
        error = TransportError(f"the connection failed ({detail})")
    error.__cause__ = exc
    return error


def is_bad_certificate(exc: BaseException) -> bool:
    # By name, since Python may be built without ssl.
    return any(type(link).__name__ == "SSLCertVerificationError" for link in _chain(exc))


def _chain(exc: BaseException) -> Iterator[BaseException]:
    """The exception and those that it wraps. Bounded, since causes can form a ring."""
    link: BaseException | None = exc
    for _ in range(10):
        if link is None:
            return
        yield link
        link = link.__cause__ or link.__context__


def _is_timeout(exc: BaseException | None) -> bool:
    # By name: the clients' timeouts share no class, and this covers those plugged in by users.
    return any("Timeout" in cls.__name__ for cls in type(exc).__mro__)
