"""A client's exceptions as ours.

Call these outside the `except` block that caught the exception. There `sys.exc_info()` is what our
own caller is handling, which Python chains to every failure, though it is no part of them.
"""

import sys

from .... import SseError, StreamTimeoutError, TransportError
from ...._text import client_text

_MOST_LINKS = 10  # causes can form a ring
# By name, since the clients' exceptions share no classes, and Python may be built without ssl.
_BEFORE_SENDING = {
    *("ConnectionRefusedError", "gaierror"),
    *("ConnectTimeoutError", "NewConnectionError"),  # urllib3
    *("ConnectError", "ConnectTimeout", "PoolTimeout"),  # httpx
    *("ClientConnectorError", "ConnectionTimeoutError"),  # aiohttp
}


def transport_error(exc: Exception) -> SseError:
    if isinstance(exc, SseError):
        return exc
    chain = _chain(exc)
    # The system's own words say most. On trio, httpx's exceptions often have no text at all.
    numbered = [link for link in chain if isinstance(getattr(link, "errno", None), int)]
    reason = next(filter(None, map(str, numbered + chain)), "")
    detail = f"{type(exc).__name__}: {client_text(reason)}".removesuffix(": ")
    if any("Timeout" in name for name in _class_names(chain[:2])):
        error: SseError = StreamTimeoutError(f"the client's own timeout ran out ({detail})")
    else:
        error = TransportError(f"the connection failed ({detail})")
    error.__cause__ = exc
    return error


def is_bad_certificate(exc: BaseException) -> bool:
    return "SSLCertVerificationError" in _class_names(_chain(exc))


def was_never_sent(exc: BaseException) -> bool:
    return not _BEFORE_SENDING.isdisjoint(_class_names(_chain(exc)))


def _chain(exc: BaseException) -> list[BaseException]:
    """The exception and those that it wraps."""
    chain, callers = [exc], sys.exc_info()[1]
    while len(chain) < _MOST_LINKS:
        link = chain[-1].__cause__ or chain[-1].__context__
        if link is None or link is callers:
            break
        chain.append(link)
    return chain


def _class_names(chain: list[BaseException]) -> set[str]:
    return {cls.__name__ for link in chain for cls in type(link).__mro__}
