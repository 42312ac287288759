"""How long to wait before reconnecting."""

import math
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_LEAST_SERVER_RETRY = 0.1  # or `retry: 0` would make a tight loop
_MOST_RETRY_AFTER = 3600.0
_JITTER = 1.5
_MOST_DOUBLINGS = 64  # past any maximum, and short of overflowing a float


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    """Capped exponential backoff with jitter, in seconds, for `subscribe`.

    The wait starts at `initial` and doubles, up to `maximum`, for each further attempt that brings
    nothing new. After `attempts` such attempts in a row, the last failure is raised; None means
    never. `max_server_retry` is how long a wait the stream's own `retry` may ask for; None means
    `maximum`.
    """

    initial: float = 1.0
    maximum: float = 30.0
    attempts: int | None = None
    max_server_retry: float | None = None

    def __post_init__(self) -> None:
        limit = self.max_server_retry or 0
        times = {"initial": self.initial, "maximum": self.maximum, "max_server_retry": limit}
        for name, seconds in times.items():
            if not 0 <= seconds < math.inf:
                raise ValueError(f"{name} must be a number of seconds from 0 up, not {seconds!r}")
        if self.attempts is not None and self.attempts < 1:
            raise ValueError(f"attempts must be None or at least 1, not {self.attempts!r}")

    def delay(
        self, waits: int, retry: int | None = None, retry_after: float | None = None
    ) -> float:
        """The seconds to wait, when there have been `waits` waits since the last progress.

        `retry` is the stream's own field, in milliseconds. It replaces `initial`, but is held
        between 0.1 s (or `initial`, if that is less) and `max_server_retry`. `retry_after` is
        the Retry-After header, in seconds. It is a floor even past `maximum`, up to an hour.
        """
        first, ceiling = self.initial, self.maximum
        if retry is not None:
            allowed = self.maximum if self.max_server_retry is None else self.max_server_retry
            first = max(min(retry, allowed * 1000) / 1000, min(first, _LEAST_SERVER_RETRY))
            if first > ceiling:
                ceiling = max(ceiling, min(first * _JITTER, allowed))
        # Jitter goes upwards, so that no client comes back sooner than the server asked.
        longest = min(first * 2.0 ** min(waits, _MOST_DOUBLINGS) * _JITTER, ceiling)
        backoff = random.uniform(max(longest / _JITTER, min(first, longest)), longest)
        return max(backoff, min(retry_after or 0.0, _MOST_RETRY_AFTER))


def header(headers: Mapping[str, str], name: str) -> str:
    return next((str(value).strip() for key, value in headers.items() if key.lower() == name), "")


def retry_after_in(headers: Mapping[str, str]) -> float | None:
    """Seconds, or a date, which counts from the server's own clock where it gave that."""
    if (seconds := _seconds(value := header(headers, "retry-after"))) is not None:
        return seconds
    date = _timestamp(value)
    return date and max(0.0, date - (_timestamp(header(headers, "date")) or time.time()))


def retry_delay_in(error: Any) -> float | None:
    """Gemini has it among its error's details, and may put that error in a list."""
    match error:
        case [first, *_] | {"error": first}:
            return retry_delay_in(first)
        case {"details": list(details)}:
            delays = (str(it.get("retryDelay")) for it in details if isinstance(it, dict))
            return next((_seconds(delay[:-1]) for delay in delays if delay.endswith("s")), None)
    return None


def _seconds(text: str) -> float | None:
    return min(float(text), 1e12) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) else None


def _timestamp(date: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz  # only now, since it is slow to import

    try:
        return (fields := parsedate_tz(date)) and mktime_tz(fields)
    except (ValueError, OverflowError):
        return None
