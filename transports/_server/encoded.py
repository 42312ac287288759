"""The output under an encoder, whose format has its own way to tell of a failure."""

import json
from collections.abc import AsyncIterable
from typing import Any

from ... import SseError
from ...llm import Error, Extra, PartEnd, PartStart, StreamStart, UiEncoder
from ...llm._model.items import AnyText, retry_headers
from .._client.drivers.async_events import AsyncLlmEventStream
from .output import Encoder, Head, Output, Stopped, log_unheard

_SERVER_FAILED = Error("provider", "the server failed during the reply", "server_error")
_MOST_HELD = 2**20  # bytes


class EncodedOutput(Output):
    def __init__(self, encoder: Encoder, has_on_end: bool) -> None:
        super().__init__()
        if encoder.ended:
            raise ValueError("the encoder has ended: each response needs a new one")
        self._encoder = encoder
        self._held = bytearray()  # what comes before any content: providers often fail right there
        # A page sends its next request as soon as its run ends, and that must find this one saved.
        self._waiting_page = encoder if has_on_end and isinstance(encoder, UiEncoder) else None
        self._held_ending = b""

    def items_of(self, source: AsyncIterable[Any]) -> AsyncIterable[Any]:
        return source.items() if isinstance(source, AsyncLlmEventStream) else source

    def take(self, item: object) -> bytes:
        data = self._encoder.encode(item)
        if self._encoder.ended:
            # After an error of the encoder's own, the upstream would only run up its bill.
            self.wants_more = self._encoder.error is None or self._encoder.error is item
            return self._hold_or_end(data)
        if self.head is not None:
            return data
        self._held += data
        return self.release_head() if _is_content(item) or len(self._held) > _MOST_HELD else b""

    def release_head(self) -> bytes:
        self.head = self.head or Head(200)
        held, self._held = self._held, bytearray()
        return bytes(held)

    def keep_alive(self) -> bytes:
        return b"" if self.ended and not self._held_ending else self._encoder.keep_alive

    def end(self, failure: Exception | None) -> bytes:
        if failure is None:
            return self._hold_or_end(self._encoder.close())
        if isinstance(failure, Stopped):
            return self.take(Error("stopped", "the reply was stopped"))
        if isinstance(failure, SseError):
            return self.take(Error.from_exception(failure))
        if self.head is None:
            raise failure
        log_unheard(failure)
        return self.take(_SERVER_FAILED)

    def finish(self, is_saved: bool) -> bytes:
        ending, self._held_ending = self._held_ending, b""
        if not self._waiting_page:
            return b""
        if not is_saved:
            ending = self._waiting_page.as_failure(ending, _SERVER_FAILED)
        return self._ending(ending)

    def _hold_or_end(self, data: bytes) -> bytes:
        self.ended = True
        if not self._waiting_page:
            return self._ending(data)
        self._held_ending += data
        return b""

    def _ending(self, data: bytes) -> bytes:
        if self.head is None and (error := self._encoder.error):
            body, kind = self._encoder.error_body(), "application/json"
            if "x-vercel-ai-ui-message-stream" in self._encoder.headers:  # which shows any body
                body, kind = (
                    json.loads(body)["error"]["message"].encode(),
                    "text/plain; charset=utf-8",
                )
            self.head = Head(error.status, {"content-type": kind} | retry_headers(error))
            self._held = bytearray()
            return body
        return self.release_head() + data


def _is_content(item: object) -> bool:
    if isinstance(item, PartStart):
        return item.kind == "other"  # such as a search, which has no deltas
    if isinstance(item, AnyText):
        return bool(item.text)
    return not isinstance(item, (StreamStart, PartEnd, Extra))
