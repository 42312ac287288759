"""An agent's run in, a chat page's bytes out."""

from typing import Any, Literal, cast

from .._encode import encode_comment
from ._dialects.ag_ui.write import AgUi
from ._dialects.vercel.write import Vercel
from ._model.finish import CUT
from ._model.items import Done, Error, StreamItem
from ._model.tool_call import ToolCall
from ._write.frames import frame, to_json
from ._write.normaliser import Normaliser
from ._write.page.protocol import ToolResult, UiProtocol
from ._write.page.writer import PageWriter

# For an end user. A provider's own message may quote a key, an account or the prompt.
_WORDS = {
    "rate_limit": "Too many requests. Please try again in a moment.",
    "quota": "The service has reached its usage limit.",
    "overloaded": "The model is busy. Please try again in a moment.",
    "context_length": "The conversation is too long.",
    "content_filter": "The reply was blocked by a content filter.",
    "invalid_request": "The model could not take this request.",
    "auth": "The service could not sign in to the model.",
    "server": "The server failed. Please try again.",
    "connection": "The reply was cut off. Please try again.",
    "stopped": "The reply was stopped.",
}


class UiEncoder:
    """Writes an agent's run, its replies and their tools' results, for a browser's chat client.

    `protocol` is "vercel", for `useChat`'s UI message stream, or "ag-ui". `thread_id` and `run_id`
    are those of AG-UI's request; for Vercel, `run_id` is the message's id. An error shows only
    plain words for its category, unless `show_errors` is set. An encoder does no I/O.
    """

    def __init__(
        self,
        protocol: Literal["vercel", "ag-ui"] | str,
        *,
        thread_id: str | None = None,
        run_id: str | None = None,
        show_errors: bool = False,
    ) -> None:
        if protocol not in ("vercel", "ag-ui"):
            raise ValueError(f'protocol must be "vercel" or "ag-ui", not {protocol!r}')
        self._protocol: UiProtocol = (
            Vercel(run_id) if protocol == "vercel" else AgUi(thread_id, run_id)
        )
        self._show_errors = show_errors
        self._page = PageWriter(self._protocol, self._words)
        self._reply = Normaliser(self._page, in_a_run=True)  # of the latest reply
        self._is_closed = False
        self.headers = self._protocol.headers
        """What the protocol needs in the head of a response, beside its content type."""
        self.keep_alive = encode_comment("keep-alive")
        """Bytes that the protocol's clients pass over between two messages."""

    @property
    def error(self) -> Error | None:
        """The `Error` that the run ended in, also one that the encoder raised itself."""
        return self._reply.error

    @property
    def ended(self) -> bool:
        """The run has been closed, or has failed."""
        return self._is_closed or self.error is not None

    def encode(self, item: StreamItem | ToolResult | dict[str, Any]) -> bytes:
        """Return the bytes for a reply's item, a `ToolResult`, or an event of the protocol's own.

        A `Done` ends one reply. An `Error` ends the run, and anything after it is a `ValueError`.
        """
        reply, token = self._reply, cast(Any, item)
        if type(item) is reply.running and not token.choice and "" < token.text[-1:] < "\ud800":
            return reply.shortcut(item)  # as the normaliser would, without the call
        if self._is_closed:
            raise ValueError("the run has ended: an encoder writes one run")
        if reply.error:
            return b""
        if isinstance(item, dict):
            return self._own(item)
        if isinstance(item, ToolResult):
            return self._result(item)
        if not isinstance(item, StreamItem):
            kind = type(item).__name__
            raise TypeError(f"only events, ToolResults and dicts can be encoded, not a {kind}")
        if reply.ending:
            self._reply = Normaliser(self._page, in_a_run=True)
        self._is_closed = isinstance(item, Error)
        return self._reply.encode(item)

    def close(self) -> bytes:
        """End the run: as finished if its last reply ended in `Done`, and else in an error."""
        if self.ended:
            return b""
        if not isinstance(last := self._reply.ending, Done):
            return self.encode(last or CUT)
        self._is_closed = True
        self._page.last_words = self._protocol.finish(last.finish_reason)
        return self._page.last_words

    def as_failure(self, ending: bytes, error: Error) -> bytes:
        """Turn the run's last bytes into a failure, if you held them back and could not save."""
        self._reply.error = error
        failure = self._protocol.fail(self._words(error), error.category)
        return ending.removesuffix(self._page.last_words) + failure

    def error_body(self) -> bytes:
        """`error` as the JSON that goes with a bad status, or b"" with no error."""
        return self._page.error_body(self.error) if self.error else b""

    def _own(self, event: dict[str, Any]) -> bytes:
        if not isinstance(event.get("type"), str):
            raise ValueError('an event of the protocol\'s own needs a "type"')
        written, start = frame(event), self._page.start_run()
        return written if event["type"] == self._protocol.first_type else start + written

    def _result(self, result: ToolResult) -> bytes:
        if not isinstance(result.call, ToolCall):
            raise TypeError(f"a ToolResult needs a ToolCall, not a {type(result.call).__name__}")
        to_json(result.output)  # raises now, though the result may have to wait
        return self._page.calls.answer(result)

    def _words(self, error: Error) -> str:
        if self._show_errors:
            return error.message
        kind = "stopped" if error.kind == "stopped" else error.category
        return _WORDS.get(kind, "Something went wrong.")
