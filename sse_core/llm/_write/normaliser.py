"""The one stage before every writer. It makes a sound reply of any items, or an honest failure.

Items may have been edited, dropped or made by hand. So here, and nowhere else on the way out:

- A character that was cut between two deltas is joined.
- Each call is followed by the tracker, which passes over what belongs to a dropped call.
- Each part is closed, and a late signature is put with its part.
- The ending is judged. Bytes cannot be taken back, and every client takes a normal ending for a
  whole reply. So a reply fails if it lost a payload, or needs content that the format leaves out.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from ..._errors import MessageTooLargeError
from ..._text import excerpt
from .._model.budget import RECORD, size_of
from .._model.finish import CUT, begins_another, failure_in, is_clean, neutral_reason, reason_of
from .._model.items import (
    KINDS,
    AnyText,
    Done,
    Error,
    Extra,
    PartEnd,
    PartStart,
    ReasoningDelta,
    StreamItem,
    StreamStart,
    ToolCallDelta,
    ToolCallStart,
)
from .._model.json import JsonObject, as_text
from .._model.judge import LATE_ID
from .._model.surrogates import SurrogateJoiner
from .._model.tracker import CallTracker
from .writer import OutgoingCall, OutgoingPart, Unwritable, Writer

# The finish reasons that tell a client that the reply is not all there.
CUT_SHORT = ("length", "incomplete", "content_filter", "IMAGE_OTHER")


class Normaliser:
    """Of one reply. In a run another may follow, so there some faults count only if none does."""

    def __init__(self, writer: Writer, model: str | None = None, in_a_run: bool = False) -> None:
        self.error: Error | None = None  # that has been written
        self.ending: Done | Error | None = None  # of an output that has no further reply
        self.running: type | None = None  # the deltas that need nothing but `shortcut`
        self.shortcut: Callable[[Any], bytes] = bytes
        self._writer, self._model, self._in_a_run = writer, model, in_a_run
        self._has_started = False
        self._id: str | None = None
        self._tracker = CallTracker(partial(OutgoingCall, writer.budget))
        self._surrogates = SurrogateJoiner[OutgoingCall | tuple[type, int]]()
        self._part: OutgoingPart | None = None
        self._written: set[type] = set()  # the types of the content so far
        self._left_out = ""  # the type of a block that the format cannot carry
        self._requests: dict[str, str] = {}  # the types of such blocks that await the client, by id

    def encode(self, item: StreamItem) -> bytes:
        try:
            token: Any = item
            if type(item) is self.running and not token.choice and "" < token.text[-1:] < "\ud800":
                return self.shortcut(item)
            self.running = None
            if not self.ending:
                self._take(item)
                self._writer.budget.check()
        except (Unwritable, MessageTooLargeError) as problem:
            self._fail(Error("malformed", str(problem), usage=getattr(item, "usage", None)))
        frames, self._writer.frames = self._writer.frames, []
        return b"".join(frames)

    def _take(self, item: StreamItem) -> None:
        if type(item) is ToolCallDelta and (
            call := self._tracker.calls.get((item.index, item.choice))
        ):
            self._take_call(item, call)  # as below, with fewer questions
            return
        if isinstance(item, (StreamStart, Done, Error)):
            self._take_lifecycle(item)
            return
        if self._model and not self._has_started:
            self._take_lifecycle(StreamStart())
        if item.choice and not self._writer.is_lossless:
            return
        if isinstance(item, AnyText):
            self._take_text(item)
        elif call := self._tracker.call_of(item):
            self._take_call(item, call)
        elif item.choice or not isinstance(item, (PartStart, PartEnd)):
            self._writer.write(item, self._part)
        else:
            self._close_part(item.native if isinstance(item, PartEnd) else {})
            if isinstance(item, PartStart):
                self._part = OutgoingPart(item.kind, item.origin, item.native)
                self._writer.write(item, self._part)

    # Text and parts

    def _take_text(self, delta: AnyText) -> None:
        kind = type(delta)
        if self._surrogates or delta.text[-1:] >= "\ud800":
            delta = kind(self._surrogates.join((kind, delta.choice), delta.text), delta.choice)
        if not delta.text:
            return
        self._writer.write(delta, self._part)
        if not delta.choice:
            self._written.add(kind)
            if self._part and self._part.kind == KINDS[kind]:
                self._part.has_text = True
            if not self._surrogates and (shortcut := self._writer.shortcut()):
                self.running, self.shortcut = kind, shortcut

    def _close_part(self, news: JsonObject) -> None:
        for key in [key for key in self._surrogates if isinstance(key, tuple) and not key[1]]:
            self._end_text(key)
        part, self._part = self._part, None
        if part is None:
            return
        part.native |= news
        placed = self._writer.signatures.place(part.as_part(), part.has_text)
        part.signature, part.signs_last_thought = placed
        if part.signature and part.signature.id:  # which is kept, to be found by that id
            self._writer.budget.spend(RECORD + len(part.signature.id) + len(part.signature.data))
        if part.kind == "other":
            self._note_block(part)
        self._writer.write(PartEnd(part.kind, part.origin, news), part)

    def _end_text(self, key: OutgoingCall | tuple[type, int]) -> None:
        """A half character has nothing more to wait for."""
        if isinstance(key, tuple):
            self._take_text(key[0](self._surrogates.end(key), key[1]))
            self.running = None
        elif key in self._surrogates:
            self._take_call(ToolCallDelta(key.index, self._surrogates.end(key), key.choice), key)

    def _note_block(self, block: OutgoingPart) -> None:
        if self._writer.carries(block):
            self._written.add(OutgoingPart)
            return
        self._left_out = excerpt(as_text(block.native.get("type")) or ", ".join(block.native))
        if id := _request_in(block.native):
            self._writer.budget.spend(RECORD + len(id))
            self._requests[id] = self._left_out
        else:
            self._requests.pop(as_text(block.native.get("call_id")), None)  # the server answered

    # Calls

    def _take_call(self, item: StreamItem, call: OutgoingCall) -> None:
        if type(item) is ToolCallDelta:
            if not call.has_started:
                raise ValueError(f"call {call.index} has had no ToolCallStart")
            if self._surrogates or item.arguments[-1:] >= "\ud800":
                item = replace(item, arguments=self._surrogates.join(call, item.arguments))
        else:
            if type(item) is ToolCallStart and call.has_started:
                raise ValueError(f"call {call.index} has already had its ToolCallStart")
            if not (isinstance(item, Extra) and item.kind == LATE_ID):
                self._end_text(call)
        for each in call.add(item):
            if type(each) is ToolCallStart:
                self._written.add(ToolCallStart)
                self._writer.budget.spend(size_of([call.id, call.name, call.native]))
            self._writer.write_call(each, call)

    # The start and the end

    def _take_lifecycle(self, item: StreamStart | Done | Error) -> None:
        if isinstance(item, Error):
            self._fail(item)
        elif isinstance(item, Done):
            self._finish(item)
        elif self._written - {OutgoingPart} and begins_another(item, self._id):
            self._fail(CUT)
        else:
            self._has_started, self._id = True, item.id
            self._writer.write(replace(item, model=self._model or item.model), None)

    def _finish(self, done: Done) -> None:
        if failure := failure_in(done):
            self._fail(failure)
            return
        if done.skipped_payloads and not self._writer.is_lossless:
            raise Unwritable(f"content is missing; damaged payloads: {done.skipped_payloads}")
        if self._model and not self._has_started:
            self._take_lifecycle(StreamStart())
        self._close_all(done)
        if not self._writer.is_lossless:
            done = replace(done, finish_reason=self._reason_for(done.finish_reason))
        if (loss := self._loss(is_cut=done.finish_reason in CUT_SHORT)) and not self._in_a_run:
            raise Unwritable(loss)
        self._writer.write(done, None)
        self.ending = Error("malformed", loss, usage=done.usage) if loss else done

    def _fail(self, error: Error) -> None:
        self.running = None
        with suppress(Unwritable):  # the first failure is the one to tell
            self._close_all(None)
        self.error = self.ending = error
        self._writer.write(error, None)

    def _close_all(self, done: Done | None) -> None:
        for key in list(self._surrogates):
            self._end_text(key)
        self._close_part({})
        for call in self._tracker.calls.values():
            for item in call.end_reply(bool(done and is_clean(reason_of(done, call.choice)))):
                self._writer.write_call(item, call)

    @property
    def _has_calls(self) -> bool:
        return any(call.is_listed for call in self._tracker.calls.values())

    def _reason_for(self, word: str | None) -> str | None:
        """The reply stops for calls if it has any, which it may not once some are dropped."""
        reason = word and neutral_reason(word)
        if reason in ("stop", "tool_calls"):
            return "tool_calls" if self._has_calls else "stop"
        return reason

    def _loss(self, is_cut: bool) -> str | None:
        """What the client would need, and the format has left out."""
        for kind in self._requests.values():
            return f"the client must act on a {kind}, which this format cannot carry"
        # A thought alone is no answer, unless the finish reason says why there is none.
        answer = self._written - {ToolCallStart, *([] if is_cut else [ReasoningDelta])}
        if self._left_out and not (answer or self._has_calls):
            return f"the reply has only what this format cannot carry: {self._left_out}"
        return None


def _request_in(block: JsonObject) -> str | None:
    """The id of a built-in call, such as Responses' `shell_call`, which awaits an output.

    The server's own have that output in the same reply. A request for approval never has.
    """
    kind = as_text(block.get("type"))
    if kind.endswith("_request"):
        return kind
    is_call = kind.endswith("_call") and block.get("execution") != "server"
    return as_text(block.get("call_id")) or None if is_call else None
