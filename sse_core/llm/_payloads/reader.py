"""All that a framing may say: here is a payload, here is junk, here is the end."""

import functools
import re
from collections.abc import Callable
from typing import Any

import msgspec

from ..._text import excerpt
from .._dialects import RECOGNISERS, DialectFunction, load_dialect
from .._dialects.base import Dialect, Outcome, Payload
from .._dialects.function import FunctionDialect
from .._events import Error
from .._json import REFUSED, JsonObject, as_text, conform, load, load_object, may_be_deep
from .._provider_errors import find_error
from .._sequence.sequence import OVER, Sequence
from .._sequence.surrogates import may_hold_surrogates
from .unread import Unread

_MOST_WARNINGS = 5
_READ = Outcome.READ  # looking a member up is slow before Python 3.12
# Unlike a stray word, such data was a payload or a part of one, so content may have been lost.
_is_damaged = re.compile(r'\{"|":|^\{$').search


class PayloadReader:
    """Hands each payload to the first dialect that recognises one. Does nothing after the end."""

    def __init__(
        self, out: Sequence, dialect: str | DialectFunction, strict: bool, allow_unfinished: bool
    ) -> None:
        # The dialect's shortcut, for a framing to try before `read`. True if it took the payload.
        self.read_token: Callable[[str], bool] = _no_shortcut
        self._out = out
        self._dialect: Dialect | None = None
        self._names = list(RECOGNISERS)
        if callable(dialect):
            self._dialect = FunctionDialect(out, dialect)
        elif dialect in RECOGNISERS:
            self._names = [dialect]
        elif dialect != "auto":
            raise ValueError(
                f"dialect must be 'auto', a function or one of {self._names}, not {dialect!r}"
            )
        self._strict = strict
        self._allow_unfinished = allow_unfinished
        self._unread = Unread()
        self._has_payloads = False  # that a dialect has read
        self._warnings = 0

    def read(self, text: str, event: str | None) -> str | None:
        """Read a payload. If the text is none, do nothing and return what is wrong with it."""
        if self._out.state in OVER or self._read_typed(text, event):
            return None
        try:
            payload = load(text)
        except ValueError as exc:
            return f"is not valid JSON ({exc})"
        if not isinstance(payload, dict):
            return "is not a JSON object"
        if may_hold_surrogates(text):
            self._out.mend_surrogates()
        if dialect := self._dialect:
            self._read_object(dialect, payload, event)
        elif name := self._dialect_of(payload, event):
            dialect = self._dialect = load_dialect(name)(self._out)
            self.read_token = dialect.read_token
            for part in dialect.as_stream(payload):
                self._read_object(dialect, part, event)
        else:
            self._unread.note_foreign(text if payload else "", _kind_of(payload, event))
            self._look_for_error(payload, event)
        self._after_payload(text)
        return None

    def read_whole(self, text: str, event: str | None) -> None:
        """Read what the framing knows to be one payload."""
        if (event == "error" or not self.read_token(text)) and (problem := self.read(text, event)):
            self.skip(text, problem, damaged=True)

    def recognises(self, payload: JsonObject) -> bool:
        return bool(payload and (self._dialect or self._dialect_of(payload, None)))

    def skip(self, text: str, problem: str, damaged: bool = False) -> None:
        """Pass over data that is no payload. `damaged` if it was meant to be one."""
        if self._out.state in OVER:
            return
        self._out.skipped += damaged or bool(_is_damaged(text))
        self._unread.note_foreign(text, text)
        if self._strict:
            self.fail(Error("malformed", f"a message's data {problem}: {excerpt(text)}"))
        elif self._warnings < _MOST_WARNINGS:
            import logging  # only now, since it is a tenth of our import time

            self._warnings += 1
            note = " (no more are logged)" if self._warnings == _MOST_WARNINGS else ""
            logger = logging.getLogger("sse_core")
            logger.warning("skipped data that %s%s: %s", problem, note, excerpt(text))

    def end(self) -> None:
        """The terminal marker has come."""
        if self._out.only_other_choices_finished and not self._out.failed:
            self.fail(_truncated("with a finish reason for another choice, but none for choice 0"))
        else:
            self._finish()

    def close(self, cut: bool, unframed: str = "") -> None:
        """The body has ended cleanly: inside a payload if `cut`.

        `unframed` is how the text outside the framing begins, if there was any.
        """
        out = self._out
        if unframed and not self._has_payloads:
            problem = f"the body is not an event stream, nor JSON in {self._formats()}"
            self.fail(Error("malformed", f"{problem}; it starts: {excerpt(unframed)}"))
        elif self._allow_unfinished or out.failed or (out.all_choices_finished and not cut):
            out.skipped += cut
            self._finish()
        else:
            how = "inside a message" if cut else "with neither a finish reason nor an end marker"
            self.fail(self._in_another_format() or _truncated(how))

    def _finish(self) -> None:
        if not self._flush():
            return
        if not self._out.failed and (error := self._in_another_format() or self._lost_text()):
            self._out.fail(error)
        else:
            self._out.done(self._dialect.output if self._dialect else self._no_output)

    def fail(self, error: Error) -> None:
        if self._flush():
            self._out.fail(error)

    def stop(self) -> None:
        """Give up all that is held, with no terminal event."""
        if self._flush():
            self._out.stop()

    def _read_typed(self, text: str, event: str | None) -> bool:
        """A well-formed payload goes straight into structs, and is never built as dicts."""
        dialect = self._dialect
        if dialect is None or dialect.payload_type is None or may_be_deep(text):
            return False
        try:
            payload = _decoder_for(dialect.payload_type)(text)
        except REFUSED:
            return False
        if not self._hand_over(dialect, payload, event):
            self._look_for_error(load_object(text) or {}, event)
        self._after_payload(text)
        return True

    def _read_object(self, dialect: Dialect, payload: JsonObject, event: str | None) -> None:
        self._has_payloads = True
        typed = conform(dialect.payload_type, payload) if dialect.payload_type else payload
        if self._out.state not in OVER and not self._hand_over(dialect, typed, event):
            self._look_for_error(payload, event)

    def _after_payload(self, text: str) -> None:
        if self._out.state not in OVER:
            self._out.budget.check()
            if not self._out.has_content:
                self._unread.look_for_text(text)

    def _hand_over(self, dialect: Dialect, payload: Any, event: str | None) -> bool:
        """Say whether the dialect has accounted for the whole payload."""
        outcome = dialect.read(payload, event)
        if outcome is _READ:
            return event != "error" and not payload.error
        if isinstance(outcome, Error):
            self.fail(outcome)
        elif outcome is Outcome.END:
            self.end()
        elif outcome is Outcome.DONE:
            self._finish()
        elif outcome is Outcome.UNKNOWN or event == "error":
            return False
        return True

    def _look_for_error(self, payload: JsonObject, event: str | None) -> None:
        if error := find_error(payload, event):
            self.fail(error)

    def _dialect_of(self, payload: JsonObject, event: str | None) -> str | None:
        kind = _kind_of(payload, event)
        return next((name for name in self._names if RECOGNISERS[name](payload, kind)), None)

    def _flush(self) -> bool:
        """Get ready for the end. False if it has come already."""
        if self._out.state in OVER:
            return False
        self.read_token = _no_shortcut
        if self._dialect:
            self._dialect.flush()
        return True

    def _no_output(self) -> list[JsonObject] | None:
        return [] if self._out.keep_output else None

    def _formats(self) -> str:
        return f"the {self._names[0]} format" if len(self._names) == 1 else "a known format"

    def _in_another_format(self) -> Error | None:
        """Usage alone tells little, since other formats spell it as chat does."""
        if self._out.has_begun or not self._unread.foreign:
            return None
        problem = f"no payload is in {self._formats()}"
        return Error("malformed", f"{problem}; one is: {self._unread.text or self._unread.foreign}")

    def _lost_text(self) -> Error | None:
        if self._out.has_content or not self._unread.text:
            return None
        problem = "the reply has text only in a form that no dialect reads"
        return Error("malformed", f"{problem}: {self._unread.text}")


def _no_shortcut(text: str) -> bool:
    return False


@functools.cache
def _decoder_for(payload_type: type[Payload]) -> Callable[[str], Any]:
    return msgspec.json.Decoder(payload_type).decode


def _truncated(how: str) -> Error:
    return Error("truncated", f"the reply is incomplete: the stream ended {how}")


def _kind_of(payload: JsonObject, event: str | None) -> str:
    return as_text(payload.get("type")) or event or ""
