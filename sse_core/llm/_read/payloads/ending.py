"""Whether the reply is complete, now that something says that it is over. None means that it is.

A reply is complete at its format's marker, or at a clean close once every choice has a finish
reason. Either way it must not be empty only because we could not read it, and must not contradict
itself. A loss that its own payloads show counts as a damaged payload.
"""

from ...._text import excerpt
from ..._model.items import Error
from ..parts.parts import Parts
from .unread import Unread

FOR_A_FEED = "if it is a feed, read it with sse_messages"


class Ending:
    def __init__(self, out: Parts, unread: Unread, formats: str, allow_unfinished: bool) -> None:
        self._out, self._unread = out, unread
        self._formats = formats  # for messages: those that the reply may be in
        self._allow_unfinished = allow_unfinished

    @property
    def excuses_a_cut(self) -> bool:
        return self._allow_unfinished or self._out.reasons.failure is not None

    def at_marker(self) -> Error | None:
        reasons = self._out.reasons
        # One server counts tokens in the choice's index (microsoft/foundry-local#263).
        if not reasons.neutral[0] and any(reasons.neutral.values()) and not reasons.failure:
            return _truncated("with a finish reason for another choice, but none for choice 0")
        is_empty = not (self._has_begun or self._out.output.opening.id or self._out.usage.so_far())
        alone = Error("malformed", "the reply is an end marker alone") if is_empty else None
        return self.of_content() or alone

    def at_close(self, cut: bool, unframed: str) -> Error | None:
        """Inside a payload if `cut`. `unframed` is how a body with no payload begins."""
        reasons = self._out.reasons
        if unframed:
            problem = f"the body is not an event stream, nor JSON in {self._formats}"
            return Error("malformed", f"{problem}; it starts: {excerpt(unframed)}")
        if self.excuses_a_cut or (all(reasons.neutral.values()) and not cut):
            return self.of_content()
        how = "inside a message" if cut else "with neither a finish reason nor an end marker"
        return self._in_another_format() or _truncated(how)

    def of_content(self) -> Error | None:
        """For a reply that has all arrived."""
        error = self._out.reasons.failure or self._in_another_format() or self._lost_text()
        if error or self._out.origin == "events":  # which were judged before they were written
            return error
        if self._out.lacks_its_calls:
            return Error("malformed", "the reply stopped for tool calls, but has none")
        self._out.count_unnamed_calls()
        problem = self._out.lost.shown
        return self._unread.report_loss(problem) if problem else None

    @property
    def _has_begun(self) -> bool:
        """Usage alone tells little, since other formats spell it as chat does."""
        out = self._out
        return out.output.state != "waiting" or out.has_content or any(out.reasons.neutral.values())

    def _in_another_format(self) -> Error | None:
        unread = self._unread
        if self._has_begun or not unread.foreign:
            return None
        problem = f"no payload is in {self._formats}"
        return Error(
            "malformed", f"{problem} ({FOR_A_FEED}); one is: {unread.text or unread.foreign}"
        )

    def _lost_text(self) -> Error | None:
        if self._out.has_content or not self._unread.text:
            return None
        problem = "the reply has text only in a form that no dialect reads"
        return Error("malformed", f"{problem}: {self._unread.text}")


def _truncated(how: str) -> Error:
    return Error("truncated", f"the reply is incomplete: the stream ended {how}")
