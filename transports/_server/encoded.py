"""The output under an encoder, whose format has its own way to tell of a failure."""

from collections.abc import AsyncIterable
from typing import Any

from ... import HttpStatusError, SseError
from ...llm import Error, StreamStart
from .._client.drivers.async_events import AsyncLlmEventStream
from .output import Encoder, Head, Output, is_header, log


class EncodedOutput(Output):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        if encoder.ended:
            raise ValueError("the encoder has ended: each response needs a new one")
        self._encoder = encoder
        self._held = b""  # the start of the reply, since providers often fail right after it
        self._error_headers = {"content-type": "application/json"}

    def items_of(self, source: AsyncIterable[Any]) -> AsyncIterable[Any]:
        return source.items() if isinstance(source, AsyncLlmEventStream) else source

    def take(self, item: object) -> bytes:
        data = self._encoder.encode(item)
        if self._encoder.ended:
            # After an error of the encoder's own, the upstream would only run up its bill.
            self.wants_more = self._encoder.error is None or self._encoder.error is item
            return self._ending(data)
        if self.head is not None:
            return data
        if type(item) is StreamStart:
            self._held += data
            return b""
        return self._after_head(data)

    def keep_alive(self) -> bytes:
        return self._after_head(self._encoder.keep_alive)

    def end(self, failure: Exception | None) -> bytes:
        if failure is None:
            return self._ending(self._encoder.close())
        if isinstance(failure, SseError):
            upstreams = failure.headers if isinstance(failure, HttpStatusError) else {}
            wait = upstreams.get("Retry-After") or upstreams.get("retry-after")
            if wait and is_header("retry-after", wait):
                self._error_headers["retry-after"] = wait
            return self.take(Error.from_exception(failure))
        if self.head is None:
            raise failure
        log.error("the source of a stream failed", exc_info=failure)
        return self.take(Error("provider", "the server failed during the reply", "server_error"))

    def stop(self) -> bytes:
        return self.take(Error("stopped", "the reply was stopped"))

    def _ending(self, data: bytes) -> bytes:
        self.ended = True
        if self.head is None and (error := self._encoder.error):
            self.head = Head.of(error.status, self._error_headers)
            return self._encoder.error_body()
        return self._after_head(data)

    def _after_head(self, data: bytes) -> bytes:
        if self.head is None:
            self.head = Head.of(200)
        held, self._held = self._held, b""
        return held + data
