"""An agent's run in, a chat page's bytes out."""

from typing import Any, Literal, cast

from msgspec.structs import replace

from .._encode import encode_comment
from ._dialects.ag_ui.write import AgUi
from ._dialects.vercel.write import Vercel, usage_event
from ._model.finish import CUT
from ._model.items import Done, Error, StreamItem, Usage
from ._model.saved import Result
from ._model.tool_call import ApprovalRequest, ToolCall, ToolResult
from ._write.frames import frame, to_json
from ._write.normaliser import Normaliser
from ._write.page.protocol import Ending, UiProtocol
from ._write.page.view import check_protocol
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
_COUNTS = [name for name in Usage.__struct_fields__ if name != "raw"]


class UiEncoder:
    """Writes an agent's run, its replies and their tools' results, for a browser's chat client.

    `protocol` is "vercel", for `useChat`'s UI message stream, or "ag-ui". `thread_id` and `run_id`
    are those of AG-UI's request; for Vercel, `run_id` is the message's id. An error shows only
    plain words for its category, unless `show_errors` is set. `usage` writes the run's tokens at
    its end, and `sources` writes citations for Vercel. An encoder does no I/O.
    """

    def __init__(
        self,
        protocol: Literal["vercel", "ag-ui"] | str,
        *,
        thread_id: str | None = None,
        run_id: str | None = None,
        show_errors: bool = False,
        usage: bool = False,
        sources: bool = False,
    ) -> None:
        is_vercel = check_protocol(protocol) == "vercel"
        self._protocol: UiProtocol = Vercel(run_id) if is_vercel else AgUi(thread_id, run_id)
        self._show_errors, self._shows_usage = show_errors, usage
        self._page = PageWriter(self._protocol, cites=sources)
        self._reply = Normaliser(self._page, in_a_run=True)  # of the latest reply
        self._usage: Usage | None = None
        self._error: Error | None = None
        self._last_words = b""  # the frames that ended the run
        self._is_closed = self._is_under_way = self._has_answered = False
        self.headers = self._protocol.headers
        """The headers that the protocol needs in a response, beside its content type."""
        self.keep_alive = encode_comment("keep-alive")
        """Bytes that the protocol's clients pass over between two messages."""
        self.earlier_parts = b""
        """For a reader that resumes: the parts that the message had before this run."""

    @property
    def error(self) -> Error | None:
        """The `Error` that the run ended in, also one that the encoder raised itself."""
        return self._error

    @property
    def ended(self) -> bool:
        """The run has been closed, or has failed."""
        return bool(self._last_words)

    def encode(self, item: StreamItem | ToolResult | ApprovalRequest | dict[str, Any]) -> bytes:
        """Return the bytes for a reply's item, an answer to a call, or an event of the protocol's.

        A `Done` ends one reply. An `Error` ends the run, and so does an ending of the protocol's
        own. Anything after that is a `ValueError`.
        """
        reply, token = self._reply, cast(Any, item)
        if type(item) is reply.running and not token.choice and "" < token.text[-1:] < "\ud800":
            return reply.shortcut(item)  # as the normaliser would, without the call
        if self._is_closed:
            raise ValueError("the run has ended: an encoder writes one run")
        if self._error:
            return b""
        if isinstance(item, dict):
            return self._own(item)
        if isinstance(item, (ToolResult, ApprovalRequest)):
            return self._answer(item)
        if not isinstance(item, StreamItem):
            kind = type(item).__name__
            raise TypeError(f"only events, ToolResults and dicts can be encoded, not a {kind}")
        self._is_closed = isinstance(item, Error)
        data = self._add_to_reply(item)
        return data + self._end(None, self._reply.error) if self._reply.error else data

    def close(self) -> bytes:
        """End the run: as finished if its last reply ended in `Done`, and else in an error."""
        if self.ended:
            return b""
        last = self._reply.ending
        if isinstance(last, Done) or (self._has_answered and not (last or self._is_under_way)):
            self._is_closed = True
            return self._end(last.finish_reason if isinstance(last, Done) else None, None)
        return self.encode(replace(last or CUT, usage=None))

    def as_failure(self, ending: bytes, error: Error) -> bytes:
        """Turn the run's last bytes into a failure, if you held them back and could not save."""
        return ending.removesuffix(self._last_words) + self._end(None, error)

    def error_body(self) -> bytes:
        """`error` as the JSON that goes with a bad status, or b"" with no error."""
        if not (error := self._error):
            return b""
        return to_json({"error": {"message": self._words(error), "code": error.category}})

    def _add_to_reply(self, item: StreamItem) -> bytes:
        if self._reply.ending:
            self._reply = Normaliser(self._page, in_a_run=True)
        data, self._is_under_way = self._reply.encode(item), True
        if self._reply.ending and self._shows_usage:
            self._usage = _sum(self._usage, self._reply.ending.usage)
        return data

    def _end(self, finish_reason: str | None, error: Error | None) -> bytes:
        self._error, calls = error, self._page.calls
        results = self._page.start_run() + (calls.give_up() if error else b"")
        shown = error and Error(error.kind, self._words(error), error.category)
        if self._usage:
            self._page.keep(usage_event(self._usage))
        self._last_words = self._protocol.end(
            Ending(finish_reason, shown, calls.waiting, self._usage)
        )
        return results + self._last_words

    def _own(self, event: dict[str, Any]) -> bytes:
        if not isinstance(kind := event.get("type"), str):
            raise ValueError('an event of the protocol\'s own needs a "type"')
        written = frame(event)
        if kind == self._protocol.first_type:
            return self._page.start_run(written)
        if (is_success := self._protocol.is_success(event)) is None:
            if kind.startswith("data-") and not event.get("transient"):
                self._page.keep(event)
            return self._page.start_run() + written
        closing = self._add_to_reply(CUT) + (b"" if is_success else self._page.calls.give_up())
        self._is_closed, self._last_words = True, self._protocol.end_with(event)
        return closing + self._last_words

    def _answer(self, answer: ToolResult | ApprovalRequest) -> bytes:
        if not isinstance(call := answer.call, ToolCall):
            raise TypeError(
                f"a {type(answer).__name__} needs a ToolCall, not a {type(call).__name__}"
            )
        result = Result.of(answer) if isinstance(answer, ToolResult) else None
        data, self._has_answered = self._page.calls.answer(call, result), True
        return self._page.start_run() + data

    def _words(self, error: Error) -> str:
        if self._show_errors:
            return error.message
        kind = "stopped" if error.kind == "stopped" else error.category
        return _WORDS.get(kind, "Something went wrong.")


def _sum(total: Usage | None, more: Usage | None) -> Usage | None:
    if not (total and more):
        return total or more
    known = {
        name: [n for n in (getattr(total, name), getattr(more, name)) if n is not None]
        for name in _COUNTS
    }
    return replace(total, **{name: sum(counts) for name, counts in known.items() if counts})
