"""What is written when, in either protocol."""

from typing import Any, Literal

from .._encode import encode_comment
from .._errors import MessageTooLargeError
from .._text import excerpt
from ._dialects.ag_ui.write import AgUi
from ._dialects.vercel.write import Vercel
from ._model.finish import neutral_reason
from ._model.items import (
    ContentDelta,
    Done,
    Error,
    Extra,
    PartEnd,
    PartStart,
    ReasoningDelta,
    RefusalDelta,
    StreamItem,
    StreamStart,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
)
from ._model.judge import correction_in, late_id_in
from ._model.tool_call import ToolCall
from ._write.base import frame, to_json
from ._write.endings import CUT, failure_in
from ._write.halves import Halves
from ._write.page.calls import Calls
from ._write.page.protocol import ToolResult, UiProtocol
from ._write.page.texts import Texts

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
        self._texts, self._calls = Texts(self._protocol), Calls(self._protocol)
        self._halves = Halves()
        self._state: Literal["new", "between replies", "in a reply", "failed", "ended"] = "new"
        self._last: Done | Error = CUT  # how the run ends if it is closed now
        self.error: Error | None = None
        """The `Error` that the run ended in, also one that the encoder raised itself."""
        self.headers = self._protocol.headers
        """What the protocol needs in the head of a response, beside its content type."""
        self.keep_alive = encode_comment("keep-alive")
        """Bytes that the protocol's clients pass over between two messages."""

    @property
    def ended(self) -> bool:
        """The run has been closed, or has failed."""
        return self._state in ("failed", "ended")

    def encode(self, item: StreamItem | ToolResult | dict[str, Any]) -> bytes:
        """Return the bytes for a reply's item, a `ToolResult`, or an event of the protocol's own.

        A `Done` ends one reply. An `Error` ends the run, and anything after it is a `ValueError`.
        """
        token: Any = item
        if type(item) is self._texts.running and not (self._halves or token.choice):  # noqa: SIM102
            if "" < token.text[-1:] < "\ud800":  # as below, without the calls
                return b"%b%b}\n\n" % (self._texts.opening, to_json(token.text))
        if self._state == "ended":
            raise ValueError("the run has ended: an encoder writes one run")
        if self._state == "failed":
            return b""
        if isinstance(item, dict):
            return self._own(item)
        if isinstance(item, ToolResult):
            return self._result(item)
        if not isinstance(item, StreamItem):
            kind = type(item).__name__
            raise TypeError(f"only events, ToolResults and dicts can be encoded, not a {kind}")
        return b"".join(self._take(each) for each in self._halves.mend(item) if not self.ended)

    def close(self) -> bytes:
        """End the run: as finished if its last reply ended in `Done`, and else in an error."""
        if self.ended:
            return b""
        if isinstance(last := self._last, Error):
            return self.encode(last)
        self._state = "ended"
        return self._protocol.finish(last.finish_reason and neutral_reason(last.finish_reason))

    def error_body(self) -> bytes:
        """`error` as the JSON that goes with a bad status, or b"" with no error."""
        if not (error := self.error):
            return b""
        return to_json({"error": {"message": self._words(error), "code": error.category}})

    def _own(self, event: dict[str, Any]) -> bytes:
        if not isinstance(event.get("type"), str):
            raise ValueError('an event of the protocol\'s own needs a "type"')
        written, start = frame(event), self._start()
        return written if event["type"] == self._protocol.first_type else start + written

    def _result(self, result: ToolResult) -> bytes:
        if not isinstance(result.call, ToolCall):
            raise TypeError(f"a ToolResult needs a ToolCall, not a {type(result.call).__name__}")
        to_json(result.output)  # raises now, though the result may have to wait
        return self._calls.answer(result)

    def _start(self) -> bytes:
        if self._state != "new":
            return b""
        self._state = "between replies"
        return self._protocol.start()

    def _take(self, item: StreamItem) -> bytes:
        if isinstance(item, Error):
            frames, self._state = self._fail(item), "ended"
            return frames
        if isinstance(item, StreamStart) and self._state == "in a reply":
            return self._fail(CUT)
        frames = b""
        if self._state != "in a reply":
            frames = self._start() + self._protocol.begin_reply()
            self._state, self._last, self._texts = "in a reply", CUT, Texts(self._protocol)
        try:
            return frames + self._take_content(item)
        except MessageTooLargeError as problem:
            return frames + self._fail(Error("malformed", str(problem)))

    def _take_content(self, item: StreamItem) -> bytes:
        match item:
            case Done():
                return self._end_reply(item)
            case _ if getattr(item, "choice", 0):
                pass
            case ContentDelta() | ReasoningDelta() | RefusalDelta() if item.text:
                return self._texts.add(type(item), item.text)
            case ToolCallStart(index):
                started = self._calls.take(index, item)
                return self._texts.end_run() + started
            case (
                ToolCallDelta(index)
                | ToolCallEnd(index)
                | PartStart("call", index=int(index))
                | PartEnd("call", index=int(index))
            ):
                return self._calls.take(index, item)
            case PartStart():
                return self._texts.start_part(item)
            case PartEnd():
                return self._texts.end_part(item)
            case Extra() if about_a_call := correction_in(item) or late_id_in(item):
                return self._calls.take(about_a_call[0], item)
        return b""

    def _end_reply(self, done: Done) -> bytes:
        if failure := failure_in(done):
            return self._fail(failure)
        texts, frames = self._texts, self._texts.end()
        self._state, self._last = "between replies", done
        if texts.left_out and not (texts.has_answer or self._calls.are_open):
            # The loop may go on from here, but this must not be the run's last word.
            problem = f"the reply has only what a page cannot show: {excerpt(texts.left_out)}"
            self._last = Error("malformed", problem, usage=done.usage)
        return frames + self._calls.settle(done, texts.call_seals)

    def _fail(self, error: Error) -> bytes:
        frames = self._start() + self._texts.end() + self._calls.settle(error, {})
        self._state, self.error = "failed", error
        return frames + self._protocol.fail(self._words(error), error.category)

    def _words(self, error: Error) -> str:
        if self._show_errors:
            return error.message
        kind = "stopped" if error.kind == "stopped" else error.category
        return _WORDS.get(kind, "Something went wrong.")
