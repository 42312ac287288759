"""A client's exceptions as ours."""

from sse_core import SseError, StreamTimeoutError, TransportError
from sse_core._text import excerpt


def transport_error(exc: Exception) -> SseError:
    if isinstance(exc, SseError):
        return exc
    detail = f"{type(exc).__name__}: {excerpt(str(exc), 500)}".removesuffix(": ")
    if _is_timeout(exc) or _is_timeout(exc.__context__):
        error: SseError = StreamTimeoutError(f"the client's own timeout ran out ({detail})")
    else:
        error = TransportError(f"the connection failed ({detail})")
    error.__cause__ = exc
    return error


def _is_timeout(exc: BaseException | None) -> bool:
    # By name: the clients' timeouts share no class, and this covers those plugged in by users.
    return any("Timeout" in cls.__name__ for cls in type(exc).__mro__)
