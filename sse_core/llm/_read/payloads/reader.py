"""All that a framing may say: here is a payload, here is junk, here is the end."""

import functools
from collections.abc import Callable
from typing import Any

import msgspec

from ..._model.items import Error
from ..._model.json import REFUSED, JsonObject, conform, load, load_object, may_be_deep
from ..._model.surrogates import may_hold_surrogates
from ..dialect import Dialect, Outcome, Payload, Recogniser, kind_of
from ..parts.draft import Draft
from ..parts.output import OVER
from ..parts.parts import Parts
from ..provider_errors import ERROR_EVENT, error_from_text, find_error
from .crowding import find_crowding, may_be_crowded
from .ending import Ending
from .unread import Unread, is_damaged

_READ = Outcome.READ  # looking a member up is slow before Python 3.12


class PayloadReader:
    """Hands each payload to `dialect`, or else to the first candidate that recognises one."""

    def __init__(
        self,
        out: Parts,
        dialect: Dialect | None,
        candidates: dict[str, Recogniser],
        load_dialect: Callable[[str], type[Dialect]],
        strict: bool,
        allow_unfinished: bool,
    ) -> None:
        # The dialect's shortcut, which a framing may try first, except under ERROR_EVENT. True if
        # it took the payload.
        self.read_token: Callable[[str], bool] = _no_shortcut
        self._out, self._output = out, out.output
        self._dialect, self._candidates, self._load = dialect, candidates, load_dialect
        self._unread = Unread(strict)
        formats = (
            f"the {next(iter(candidates))} format" if len(candidates) == 1 else "a known format"
        )
        self._ending = Ending(out, self._unread, formats, allow_unfinished)
        self._has_payloads = False  # that a dialect has read

    def read(self, text: str, event: str | None) -> str | None:
        """Read a payload. If the text is none, do nothing and return what is wrong with it."""
        if self._output.state in OVER:
            return None
        if event != ERROR_EVENT:
            return None if self._read_typed(text, event) else self._read_any(text, event)
        # Content beside the error still counts, also in payloads one newline before it.
        problem = self._read_any(text, event)
        if problem and load_object(text.strip().rpartition("\n")[2]) is not None:
            return problem
        self.fail(error_from_text(text))
        return None

    def takes_token(self, text: str, event: str | None) -> bool:
        return event != ERROR_EVENT and self.read_token(text)

    def read_one(self, text: str, event: str | None) -> None:
        """Read what the framing knows to be one payload."""
        if not self.takes_token(text, event) and (problem := self.read(text, event)):
            self.skip(text, problem, damaged=True)

    def recognises(self, payload: JsonObject) -> bool:
        return bool(payload and (self._dialect or self._dialect_of(payload, None)))

    def skip(self, text: str, problem: str, damaged: bool = False) -> None:
        """Pass over data that is no payload. `damaged` if it was meant to be one."""
        if self._output.state not in OVER:
            self._out.lost.payloads += damaged or bool(is_damaged(text))
            if error := self._unread.skip(text, problem):
                self.fail(error)

    def read_marker(self) -> None:
        self._end(self._ending.at_marker)

    def close(self, cut: bool, unframed: str = "") -> None:
        """The body has ended cleanly: inside a payload if `cut`.

        `unframed` is how the text outside the framing begins, if there was any.
        """
        self._out.lost.payloads += cut and self._ending.excuses_a_cut
        self._end(lambda: self._ending.at_close(cut, "" if self._has_payloads else unframed))

    def fail(self, error: Error) -> None:
        self._end(lambda: error)

    def stop(self) -> None:
        """Give up all that is held, with no terminal event."""
        self._end(None)

    def _end(self, verdict: Callable[[], Error | None] | None) -> None:
        """The one way to end. The verdict is asked for last, since what was held may change it."""
        if self._output.state in OVER:
            return
        self.read_token = _no_shortcut
        if self._dialect:
            self._dialect.flush()
        if (error := verdict and verdict()) or not verdict:
            self._out.end_in(error)
        else:
            self._out.end_in_done(self._turn)

    def _turn(self, parts: list[Draft]) -> list[JsonObject] | None:
        if self._dialect:
            return self._dialect.output(parts)
        return [] if self._out.keep_output else None

    def _read_typed(self, text: str, event: str | None) -> bool:
        """A well-formed payload goes straight into structs, and is never built as dicts."""
        dialect = self._dialect
        if dialect is None or dialect.payload_type is None:
            return False
        if may_be_deep(text) or may_be_crowded(text):
            return False
        try:
            payload = _decoder_for(dialect.payload_type)(text)
        except REFUSED:
            return False
        if not self._hand_over(dialect, payload, event):
            self._look_for_error(load_object(text) or {})
        self._after_payload(text)
        return True

    def _read_any(self, text: str, event: str | None) -> str | None:
        try:
            payload = load(text)
        except ValueError as exc:
            return f"is not valid JSON ({exc})"
        if not isinstance(payload, dict):
            return "is not a JSON object"
        if may_be_crowded(text) and (error := find_crowding(payload)):
            self.fail(error)
            return None
        if may_hold_surrogates(text):
            self._out.mend_surrogates()
        if dialect := self._dialect:
            self._read_object(dialect, payload, event)
        elif name := self._dialect_of(payload, event):
            self._out.origin = name
            dialect = self._dialect = self._load(name)(self._out)
            self.read_token = dialect.read_token
            for step in dialect.as_stream(payload):
                self._read_object(dialect, step, event)
        else:
            self._unread.note_foreign(text if payload else "", kind_of(payload, event))
            self._look_for_error(payload)
        self._after_payload(text)
        return None

    def _read_object(self, dialect: Dialect, payload: JsonObject, event: str | None) -> None:
        self._has_payloads = True
        typed = conform(dialect.payload_type, payload) if dialect.payload_type else payload
        if self._output.state not in OVER and not self._hand_over(dialect, typed, event):
            self._look_for_error(payload)

    def _hand_over(self, dialect: Dialect, payload: Any, event: str | None) -> bool:
        """Say whether the dialect has accounted for all of the payload."""
        outcome = dialect.read(payload, event)
        if outcome is _READ:
            return not payload.error
        if isinstance(outcome, Error):
            self.fail(outcome)
        elif outcome is Outcome.MARKER:
            self.read_marker()
        elif outcome is Outcome.JUDGED:
            self._end(self._ending.of_content)
        return outcome is not Outcome.UNKNOWN

    def _after_payload(self, text: str) -> None:
        if self._output.state not in OVER:
            self._out.check_limit()
            if not self._out.has_content:
                self._unread.look_for_text(text)

    def _look_for_error(self, payload: JsonObject) -> None:
        if error := find_error(payload):
            self.fail(error)

    def _dialect_of(self, payload: JsonObject, event: str | None) -> str | None:
        kind = kind_of(payload, event)
        return next((name for name, fits in self._candidates.items() if fits(payload, kind)), None)


def _no_shortcut(text: str) -> bool:
    return False


@functools.cache
def _decoder_for(payload_type: type[Payload]) -> Callable[[str], Any]:
    return msgspec.json.Decoder(payload_type).decode
