"""When each piece goes out in a provider's format, which has an order of its own.

Where a call cannot stream beside other content, what comes while it is unfinished waits in a queue.
No provider can say that a call is spoiled once it has gone out, so that ends the output in an
error. A call that was only cut is written as cut, if the finish reason says so too.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

import msgspec

from .._model.budget import RECORD, size_of
from .._model.items import (
    AnyText,
    Done,
    Error,
    Extra,
    PartEnd,
    PartStart,
    StreamItem,
    StreamStart,
    ToolCallDelta,
    ToolCallStart,
)
from .._model.judge import Correction, correction_in
from .frames import new_id, to_json
from .normaliser import CUT_SHORT
from .provider import Closing, ProviderFormat, Reason
from .writer import OutgoingCall, OutgoingPart, Unwritable, Writer

_load_exactly = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
_PROBLEMS = {
    "extended": "was extended: it went on after its end",
    "contradicted": "ended with other arguments than its deltas had",
}


class _Step(NamedTuple):
    """Something other than a call that waits in the queue."""

    write: Callable[[], bytes]
    size: int


class Scheduler(Writer):
    def __init__(self, format: ProviderFormat) -> None:
        super().__init__()
        self._format, self.budget, self.signatures = format, format.budget, format.signatures
        self._has_started = False
        self._calls: dict[OutgoingCall, Literal["waiting", "open", "closed"]] = {}
        self._queue: deque[OutgoingCall | _Step] = deque()
        self._growing: OutgoingCall | None = None  # the call that had the latest delta
        self._origin: str | None = None  # of the latest part

    def shortcut(self) -> Callable[[AnyText], bytes] | None:
        return None if self._must_wait else self._format.text

    def carries(self, block: OutgoingPart) -> bool:
        return self._format.carries(block)

    def error_body(self, error: Error) -> bytes:
        return to_json(self._format.error_body(error))

    def whole(self, stream: bytes) -> bytes:
        lines = (line[6:] for line in stream.split(b"\n") if line.startswith(b"data: {"))
        return to_json(self._format.whole(list(map(_load_exactly, lines))))

    def write(self, item: StreamItem, part: OutgoingPart | None) -> None:
        if not (self._has_started or isinstance(item, Error)):
            self._start(item if isinstance(item, StreamStart) else StreamStart())
        format = self._format
        if isinstance(item, AnyText):
            self._end_if_closed()
            self._in_turn(partial(format.text, item), item.text)
        elif isinstance(item, PartStart) and part:
            self._origin = part.origin
            if part.kind != "other":
                self._in_turn(partial(format.open_part, part), item.native)
        elif isinstance(item, PartEnd) and part:
            block = format.block if format.carries(part) else format.leave_out
            close = block if part.kind == "other" else format.close_part
            self._in_turn(partial(close, part), part.native)
        elif isinstance(item, Extra) and self._origin == format.dialect:
            self.frames.append(format.extra(item))
        elif isinstance(item, Done):
            self._finish(item)
        elif isinstance(item, Error):
            self._fail(item)

    def write_call(self, item: StreamItem, call: OutgoingCall) -> None:
        if not self._has_started:
            self._start(StreamStart())
        if type(item) is ToolCallDelta:
            if call is not self._growing:
                self._end_if_closed()
            self._growing = call
            if len(self._queue) > 1 and self._queue[0] is call:  # others are waiting for it
                self._end_if_closed()
        elif type(item) is ToolCallStart:
            self._end_if_closed()
            self._add(call)
        elif call not in self._calls:
            self._origin = call.origin
            return
        elif type(item) is Extra and (found := correction_in(item)):
            self._correct(call, found[1])
        elif type(item) is PartEnd and self._calls[call] != "waiting" and self._format.own(call):
            self.frames.append(self._format.amend_call(call, item.native))
        self._advance(call)

    def _start(self, start: StreamStart) -> None:
        self._has_started = True
        id = start.id or new_id(self._format.id_prefix)
        self.frames.append(self._format.start(id, start.model or ""))

    @property
    def _must_wait(self) -> bool:
        """Where calls come at once, plain text may pass them, but parts keep their order."""
        return bool(self._queue and (self._format.calls == "in turn" or self._origin))

    def _in_turn(self, write: Callable[[], bytes], content: object) -> None:
        if self._must_wait:
            self._queue.append(step := _Step(write, RECORD // 2 + size_of(content)))
            self.budget.spend(step.size)
        else:
            self.frames.append(write())

    def _add(self, call: OutgoingCall) -> None:
        if call.judge.custom and not self._format.takes_free_text(call):
            raise call.unwritable("has free text as input, which this format cannot carry")
        self._calls[call] = "waiting"
        if self._format.calls != "side by side":
            self._queue.append(call)

    def _correct(self, call: OutgoingCall, reason: Correction) -> None:
        is_waiting = self._calls[call] == "waiting"
        if reason == "withdrawn":
            call.forget_text()
            if not is_waiting:
                self._format.withdraw(call)
                self._calls[call] = "closed"
        elif reason not in ("complete", "unfinished") and not (reason == "replaced" and is_waiting):
            call.judge.correct("unfinished")  # or the failure would close it as complete
            raise call.unwritable(_PROBLEMS.get(reason, f"was {reason}"))

    def _end_if_closed(self) -> None:
        """Plain events have no ends: a call has ended once it has closed and something follows."""
        call, self._growing = self._growing, None
        if call and call.has_just_closed():
            call.has_ended = True
            self._advance(call)

    def _advance(self, call: OutgoingCall) -> None:
        """Write what can be written, now that something has happened to `call`."""
        if self._format.calls == "side by side":
            self._write_call(call, None)
        while self._queue and self._write(self._queue[0], None):
            self._queue.popleft()

    def _write(self, entry: OutgoingCall | _Step, otherwise: Closing | None) -> bool:
        """Say whether it is now out of the way."""
        if isinstance(entry, _Step):
            self.frames.append(entry.write())
            self.budget.spend(-entry.size)
            return True
        self._write_call(entry, otherwise)
        return self._calls[entry] == "closed" or not entry.is_listed

    def _write_call(self, call: OutgoingCall, otherwise: Closing | None) -> None:
        """`otherwise` closes a call that has not ended as complete."""
        format, state = self._format, self._calls[call]
        how = "complete" if call.has_ended and call.complete else otherwise
        is_dropped = state == "waiting" and not call.is_listed
        if state == "closed" or is_dropped or (format.calls == "at once" and not how):
            return
        text = call.take_unsent(is_last=bool(how))
        if how == "complete" and (problem := format.problem_with(call)):
            call.judge.correct("unfinished")
            raise call.unwritable(problem)
        if state == "waiting":
            self.frames.append(format.open_call(call))
        if text:
            self.frames.append(format.arguments(call, text))
        self._calls[call] = "closed" if how else "open"
        if how:
            self.frames.append(format.close_call(call, how))
            call.forget_text()

    def _finish(self, done: Done) -> None:
        is_cut = done.finish_reason in CUT_SHORT
        calls = [call for call in self._calls if call.is_listed]
        for call in calls:
            if not call.complete and not (is_cut and self._can_be_cut(call)):
                raise call.unwritable("is not complete")
            call.has_ended = True
            self._advance(call)
        for entry in self._take_the_rest():
            self._write(entry, "cut")
        reason: Reason = "tool_calls" if calls else "stop"
        if is_cut:
            reason = "content_filter" if done.finish_reason == "content_filter" else "length"
        word = done.raw_finish_reason or done.finish_reason
        self.frames.append(self._format.finish(reason, word, done.usage))

    def _can_be_cut(self, call: OutgoingCall) -> bool:
        """Only if the client will not take it for whole."""
        is_open = self._calls[call] != "closed"
        return is_open and (self._format.marks_cut_calls or not call.looks_whole())

    def _fail(self, error: Error) -> None:
        with suppress(Unwritable):
            self._end_if_closed()
        for entry in self._take_the_rest():
            with suppress(Unwritable):
                self._write(entry, "failed")
        self.frames.append(self._format.fail(error))

    def _take_the_rest(self) -> Iterator[OutgoingCall | _Step]:
        if self._format.calls == "side by side":
            yield from self._calls
        while self._queue:
            yield self._queue.popleft()
