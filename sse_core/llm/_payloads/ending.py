"""Whether the reply is complete, now that something says that it is over. None means that it is.

A reply is complete at its format's marker, or at a clean close once every choice has a finish
reason. Either way it must not be empty only because we could not read it.
"""

from ..._text import excerpt
from .._events import Error
from .._parts.parts import Parts
from .unread import Unread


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
        return self.of_content()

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
        return self._out.reasons.failure or self._in_another_format() or self._lost_text()

    def _in_another_format(self) -> Error | None:
        """Usage alone tells little, since other formats spell it as chat does."""
        out, unread = self._out, self._unread
        has_begun = out.output.state != "waiting" or any(out.reasons.neutral.values())
        if has_begun or out.has_content or not unread.foreign:
            return None
        problem = f"no payload is in {self._formats}"
        return Error("malformed", f"{problem}; one is: {unread.text or unread.foreign}")

    def _lost_text(self) -> Error | None:
        if self._out.has_content or not self._unread.text:
            return None
        problem = "the reply has text only in a form that no dialect reads"
        return Error("malformed", f"{problem}: {self._unread.text}")


def _truncated(how: str) -> Error:
    return Error("truncated", f"the reply is incomplete: the stream ended {how}")
