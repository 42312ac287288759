"""What to write when: one start, parts in an order that the format allows, and an honest end.

A format that cannot stream a call beside other content has a *line*: what comes while a call is
unfinished waits there, in order. Bytes cannot be taken back, so whatever spoils a call that has
gone out ends the output in the format's error, and so does content that the client needs and the
format cannot carry.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from ..._errors import MessageTooLargeError
from ..._text import excerpt
from .._model.budget import RECORD, size_of
from .._model.finish import is_clean, neutral_reason
from .._model.items import (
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
from .._model.json import as_text
from .._model.judge import Correction, correction_in, late_id_in
from .._model.tool_call import ToolCall
from .base import Closing, Reason, Unwritable, Writer, new_id, to_json
from .call import OutgoingCall
from .endings import failure_in
from .part import OutgoingPart

_TEXTS = (ContentDelta, ReasoningDelta, RefusalDelta)
_CUT_SHORT: dict[str | None, Reason] = {
    "length": "length",
    "incomplete": "length",
    "content_filter": "content_filter",
}


class _Step(NamedTuple):
    """Something other than a call that waits in the line."""

    write: Callable[[], bytes]
    size: int


class Composer:
    """Tells a `Writer` what the items of choice 0 say."""

    def __init__(self, writer: Writer, model: str | None) -> None:
        self.error: Error | None = None
        self._writer, self._budget = writer, writer.budget
        self._model = model
        self._state: Literal["waiting", "started", "failed"] = "waiting"
        self._frames: list[bytes] = []  # for the item that is being encoded
        self._calls: dict[int | None, OutgoingCall] = {}
        self._call_borders: dict[int | None, PartStart] = {}  # until their ToolCallStart
        self._line: deque[OutgoingCall | _Step] = deque()
        self._closed_last: OutgoingCall | None = None  # it may yet be corrected
        self._part: OutgoingPart | None = None
        self._origin: str | None = None  # of the latest part
        self._carried: set[type] = set()  # the types of the content that was written
        self._left_out = ""  # the type of a block that was not
        self._requests: dict[str, str] = {}  # such blocks that await the client, by id

    def encode(self, item: StreamItem) -> bytes:
        if self._state == "failed":
            return b""
        try:
            if isinstance(item, _TEXTS) and self._state == "started" and not self._calls:
                if not item.text or item.choice:
                    return b""
                self._carried.add(type(item))
                return self._writer.text(type(item), item.text)
            self._take(item)
            self._budget.check()
        except (Unwritable, MessageTooLargeError) as problem:
            usage = item.usage if isinstance(item, Done | Error) else None
            self._fail(Error("malformed", str(problem), usage=usage))
        frames, self._frames = self._frames, []
        return b"".join(frames)

    def error_body(self, error: Error) -> bytes:
        return to_json(self._writer.error_body(error))

    def _take(self, item: StreamItem) -> None:
        if self._state == "waiting" and not isinstance(item, Error):
            self._start(item if isinstance(item, StreamStart) else StreamStart())
        match item:
            case ToolCallDelta(index, arguments, choice=0):
                self._add_arguments(self._call(index), arguments)
            case Done():
                self._finish(item)
            case Error():
                self._fail(item)
            case StreamStart():
                pass
            case _ if item.choice:
                pass
            case PartStart():
                self._start_part(item)
            case PartEnd():
                self._end_part(item)
            case Extra():
                self._take_extra(item)
            case ToolCallEnd(index, call):
                self._take_end(self._call(index), call)
            case ToolCallStart():
                self._move_on()
                self._open(item)
            case ContentDelta() | ReasoningDelta() | RefusalDelta() if item.text:
                self._move_on()
                self._carried.add(type(item))
                self._in_turn(partial(self._writer.text, type(item), item.text), item.text)

    def _start(self, start: StreamStart) -> None:
        self._state = "started"
        id = start.id or new_id(self._writer.id_prefix)
        self._frames.append(self._writer.start(id, self._model or start.model or ""))

    # Parts

    def _start_part(self, start: PartStart) -> None:
        self._origin = start.origin
        if start.kind == "call":
            self._call_borders[start.index] = start
            return
        self._close_part({})
        self._part = OutgoingPart(start.kind, start.origin, start.native)
        if start.kind != "other":
            self._in_turn(partial(self._writer.open_part, self._part), start.native)

    def _end_part(self, end: PartEnd) -> None:
        if end.kind != "call":
            self._close_part(end.native)
        elif not self._call_borders.pop(end.index, None) and (call := self._calls.get(end.index)):
            call.native |= end.native
            if call.state != "waiting" and call.origin == self._writer.dialect:
                self._frames.append(self._writer.amend_call(call, end.native))

    def _close_part(self, news: dict[str, object]) -> None:
        part, self._part = self._part, None
        if part is None:
            return
        part.native |= news
        if part.kind != "other":
            self._in_turn(partial(self._writer.close_part, part), news)
        elif self._writer.carries(part):
            self._carried.add(OutgoingPart)
            self._in_turn(partial(self._writer.block, part), part.native)
        else:
            self._leave_out(part)

    def _leave_out(self, block: OutgoingPart) -> None:
        self._left_out = excerpt(as_text(block.native.get("type")) or ", ".join(block.native))
        if id := block.request():
            self._budget.spend(RECORD + len(id))
            self._requests[id] = self._left_out
        else:
            self._requests.pop(as_text(block.native.get("call_id")), None)  # the server answered
        self._in_turn(partial(self._writer.leave_out, block), block.seal())

    def _take_extra(self, extra: Extra) -> None:
        if correction := correction_in(extra):
            index, reason, arguments = correction
            self._correct(self._call(index), reason, arguments)
        elif late := late_id_in(extra):
            if (call := self._call(late[0])).state == "waiting":  # else the one that it has stays
                call.id, call.has_id = late[1], True
        elif self._origin == self._writer.dialect:
            self._frames.append(self._writer.extra(extra))

    def _in_turn(self, write: Callable[[], bytes], content: object) -> None:
        """Where calls come at once, plain text may pass them, but parts keep their order."""
        if self._line and (self._writer.calls == "in turn" or self._origin):
            self._line.append(step := _Step(write, RECORD // 2 + size_of(content)))
            self._budget.spend(step.size)
        else:
            self._frames.append(write())

    # Calls

    def _call(self, index: int) -> OutgoingCall:
        if index not in self._calls:
            raise ValueError(f"call {index} has had no ToolCallStart")
        return self._calls[index]

    def _open(self, start: ToolCallStart) -> None:
        if start.index in self._calls:
            raise ValueError(f"call {start.index} has already had its ToolCallStart")
        border = self._call_borders.pop(start.index, PartStart("call"))
        call = OutgoingCall(start, border, self._budget)
        if call.custom and not self._writer.takes_free_text(call):
            raise _spoiled(call, "has free text as input, which this format cannot carry")
        self._budget.spend(RECORD + size_of([call.id, call.name, call.native]))
        self._calls[start.index] = call
        if self._writer.calls != "side by side":
            self._line.append(call)
        self._advance(call)

    def _add_arguments(self, call: OutgoingCall, text: str) -> None:
        if call.judge.standing in ("withdrawn", "unfinished") or (call.ended and not text.strip()):
            return
        if call.ended:
            raise _spoiled(call, "went on after its end")
        if call is not self._closed_last:
            self._move_on()
        call.add(text)
        self._closed_last = call if call.has_closed else None
        if len(self._line) > 1 and self._line[0] is call:  # others are waiting for it
            self._move_on()
        self._advance(call)

    def _correct(self, call: OutgoingCall, reason: Correction, text: str) -> None:
        call.judge.correct(reason)
        if reason in ("complete", "unfinished"):
            return
        if call.state != "waiting" or reason not in ("replaced", "withdrawn"):
            raise _spoiled(call, f"was {reason}")
        if call is self._closed_last:
            self._closed_last = None
        call.replace(text)
        self._advance(call)

    def _take_end(self, call: OutgoingCall, end: ToolCall) -> None:
        if call is self._closed_last:
            self._closed_last = None
        if end.arguments and not call.first:
            self._add_arguments(call, end.arguments)
        elif end.complete and end.arguments and call.differs_from(end.arguments):
            call.judge.correct("damaged")
            raise _spoiled(call, "ended with other arguments than its deltas had")
        call.judge.correct("complete" if end.complete else "unfinished")
        if call.judge.complete:  # else only the finish reason can tell whether it was cut
            self._end(call)
        elif call.ended:
            raise _spoiled(call, "is not complete")

    def _move_on(self) -> None:
        """Plain events have no ends: a call has ended once it has closed and something follows."""
        call, self._closed_last = self._closed_last, None
        if call and call.judge.complete:
            self._end(call)

    def _end(self, call: OutgoingCall) -> None:
        if call.ended:
            return
        call.end()
        if problem := self._writer.problem_with(call):
            call.replace("")
            raise _spoiled(call, problem)
        self._advance(call)

    def _advance(self, call: OutgoingCall) -> None:
        """Write what can be written, now that something has happened to `call`."""
        if self._writer.calls == "side by side":
            self._write(call, None)
        while self._line and self._write(self._line[0], None):
            self._line.popleft()

    def _write(self, entry: OutgoingCall | _Step, how: Closing | None) -> bool:
        """Say whether it is now out of the way. `how` closes a call that has not ended."""
        if isinstance(entry, _Step):
            self._budget.spend(-entry.size)
            self._frames.append(entry.write())
            return True
        if entry.judge.standing == "withdrawn" and entry.state == "waiting":
            return True
        if entry.ended or how or self._writer.calls != "at once":
            self._write_call(entry, "complete" if entry.ended and entry.judge.complete else how)
        return entry.state == "closed"

    def _write_call(self, call: OutgoingCall, how: Closing | None) -> None:
        if call.state == "waiting":
            call.state = "open"
            self._frames.append(self._writer.open_call(call))
        if call.state == "open" and (how or call.can_stream) and (text := call.take_unsent()):
            self._frames.append(self._writer.arguments(call, text))
        if call.state == "open" and how:
            call.close()
            self._frames.append(self._writer.close_call(call, how))

    # The end

    def _finish(self, done: Done) -> None:
        if failure := failure_in(done):
            self._fail(failure)
            return
        word = done.finish_reason and neutral_reason(done.finish_reason)
        self._close_part({})
        calls = [call for call in self._calls.values() if call.judge.standing != "withdrawn"]
        self._check_nothing_is_lost(has_calls=bool(calls), is_cut=word in _CUT_SHORT)
        for call in calls:
            call.judge.clean_end = is_clean(word)
            if call.judge.complete:
                self._end(call)
            elif word not in _CUT_SHORT or (call.ended and call.state == "closed"):
                raise _spoiled(call, "is not complete")
        self._write_the_rest("cut")
        reason = _CUT_SHORT.get(word) or ("tool_calls" if calls else "stop")
        self._frames.append(self._writer.finish(reason, done.raw_finish_reason or word, done.usage))

    def _check_nothing_is_lost(self, has_calls: bool, is_cut: bool) -> None:
        for kind in self._requests.values():
            raise Unwritable(f"the client must act on a {kind}, which this format cannot carry")
        # A thought alone is no answer, unless the finish reason says why there is none.
        answer = self._carried if is_cut else self._carried - {ReasoningDelta}
        if self._left_out and not (answer or has_calls):
            raise Unwritable(f"the reply has only what this format cannot carry: {self._left_out}")

    def _fail(self, error: Error) -> None:
        self._state, self.error = "failed", error
        if (call := self._closed_last) and call.judge.complete:
            call.end()
            call.ended = not self._writer.problem_with(call)
        self._write_the_rest("failed")
        self._frames.append(self._writer.fail(error))

    def _write_the_rest(self, how: Closing) -> None:
        side_by_side = self._writer.calls == "side by side"
        for waiting in self._calls.values() if side_by_side else self._line:
            self._write(waiting, how)
        self._line.clear()


def _spoiled(call: OutgoingCall, problem: str) -> Unwritable:
    return Unwritable(f"the call of {excerpt(call.name)} {problem}")
