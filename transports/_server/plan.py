"""The arguments of `sse_response`, checked at once."""

import re
from collections.abc import AsyncIterable, Iterable, Mapping
from math import inf
from typing import Any

from .._runtime.base import Job
from .output import Encoder, Headers, Output

_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_VALUE = re.compile(r"[\t\x20-\x7e\xa0-\xff]*")
_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache, no-store, no-transform",
    "x-accel-buffering": "no",  # for nginx
}


class Timing:
    """How long a response waits, and for what."""

    def __init__(
        self,
        has_encoder: bool,
        keep_alive: float | None,
        send_timeout: float | None,
        head_timeout: float | None,
        finish_at_shutdown: bool | None,
    ) -> None:
        self.keep_alive = inf if keep_alive is None else seconds("keep_alive", keep_alive)
        self.send_timeout = inf if send_timeout is None else seconds("send_timeout", send_timeout)
        # A model may think for long before its first token, and a feed's reader wants its "open".
        self.head_timeout = 10.0 if has_encoder else 1.0
        if head_timeout is not None:
            self.head_timeout = head_timeout and seconds("head_timeout", head_timeout)
        self.finish_at_shutdown = has_encoder if finish_at_shutdown is None else finish_at_shutdown

    @property
    def clean_up(self) -> float:
        """For a cancelled source's `finally`. It has an end, since the source may not be in it."""
        return self.send_timeout if self.send_timeout < inf else 60.0

    def patience(self, is_sending: bool, has_head: bool, has_body: bool) -> float:
        """How long things may stay as they are."""
        if is_sending:
            return self.send_timeout
        if has_body:
            return self.keep_alive
        return min(self.keep_alive, self.head_timeout) if has_head else self.head_timeout

    def next_look(self, time_left: float) -> float:
        """A send that begins or ends wakes nobody, so look again before its time could be up."""
        return min(time_left, self.keep_alive, self.send_timeout)


class Plan:
    def __init__(
        self,
        source: AsyncIterable[Any],
        encoder: Encoder | None,
        headers: Mapping[str, str] | None,
        on_end: Job | None,
        timing: Timing,
    ) -> None:
        self.source, self.on_end, self.timing = source, on_end, timing
        self.output = output_for(source, encoder, on_end)
        self.headers = _headers_for(encoder, headers)


def output_for(source: object, encoder: Encoder | None, on_end: object) -> Output:
    if on_end is not None and not callable(on_end):
        raise TypeError(f"on_end must be an async function, not a {type(on_end).__name__}")
    if not isinstance(source, AsyncIterable):
        is_sync = isinstance(source, Iterable)
        advice = "write it as `async def` with `yield`" if is_sync else "call or await it first"
        kind = type(source).__name__
        raise TypeError(f"the source must be an async iterable, not a {kind}: {advice}")
    if encoder is None:
        return Output()
    if not isinstance(encoder, Encoder):
        kind = type(encoder).__name__
        raise TypeError(f"the encoder must be an LlmEncoder or a UiEncoder, not a {kind}")
    from .encoded import EncodedOutput  # only now, so that feeds need no msgspec

    return EncodedOutput(encoder, has_on_end=on_end is not None)


def _headers_for(encoder: Encoder | None, own: Mapping[str, str] | None) -> Headers:
    headers = _STREAM_HEADERS | dict(encoder.headers if encoder else {})
    for name, value in (own or {}).items():
        if not (isinstance(name, str) and isinstance(value, str)):
            raise TypeError(f"a header's name and value must be str: {name!r}")
        if not (_NAME.fullmatch(name) and _VALUE.fullmatch(value)):
            raise ValueError(f"the header {name!r} has a line break or another forbidden character")
        headers[name.lower()] = value.strip()
    return list(headers.items())


def seconds(name: str, value: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
        raise ValueError(f"{name} must be a number of seconds above 0, not {value!r}")
    return value


def count(name: str, value: int) -> int:
    if type(value) is not int or value < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}")
    return value
