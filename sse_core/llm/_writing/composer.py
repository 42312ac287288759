"""What to write when: one start, calls in an order that the format allows, and an honest end."""

from collections import deque
from typing import Literal

from ..._errors import MessageTooLargeError
from ..._text import excerpt
from .._events import (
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
from .._finish import is_clean, is_failure, neutral_reason
from .._judge import Correction, correction_in
from .._parts.budget import Budget
from .._tool_call import ToolCall
from .base import Closing, Reason, Writer, new_id
from .call import OutgoingCall

_Text = ContentDelta | ReasoningDelta | RefusalDelta
_TEXTS = (ContentDelta, ReasoningDelta, RefusalDelta)
_REASONS: dict[str | None, Reason] = {
    "length": "length",
    "incomplete": "length",
    "content_filter": "content_filter",
    "tool_calls": "tool_calls",
}


class _Unwritable(Exception):
    """The output must end in an error, or a client could run a call that it should not."""

    def __init__(self, call: OutgoingCall, problem: str) -> None:
        super().__init__(f"the call of {excerpt(call.name)} {problem}")


class Composer:
    """Tells a `Writer` what the items of choice 0 say."""

    def __init__(self, writer: Writer, model: str | None) -> None:
        self._writer = writer
        self._model = model
        self._state: Literal["waiting", "started", "failed"] = "waiting"
        self._budget = Budget()
        self._calls: dict[int, OutgoingCall] = {}
        self._line: deque[OutgoingCall | _Text] = deque()  # what must be written in order
        self._closed_last: OutgoingCall | None = None  # it may yet be corrected

    def encode(self, item: StreamItem) -> bytes:
        if isinstance(item, _TEXTS) and self._state == "started" and not self._calls:
            return (
                self._writer.text(type(item), item.text) if item.text and not item.choice else b""
            )
        if self._state == "failed" or isinstance(item, PartStart | PartEnd):
            return b""
        frames = [] if isinstance(item, Error) else [self._start(item)]
        try:
            self._take(item, frames)
            self._budget.check()
        except (_Unwritable, MessageTooLargeError) as problem:
            usage = item.usage if isinstance(item, Done | Error) else None
            self._fail(Error("malformed", str(problem), usage=usage), frames)
        return b"".join(frames)

    def _start(self, item: StreamItem) -> bytes:
        if self._state != "waiting":
            return b""
        self._state = "started"
        start = item if isinstance(item, StreamStart) else StreamStart()
        id = start.id or new_id(self._writer.id_prefix)
        return self._writer.start(id, self._model or start.model or "")

    def _take(self, item: StreamItem, frames: list[bytes]) -> None:
        match item:
            case Done():
                self._finish(item, frames)
            case Error():
                self._fail(item, frames)
            case StreamStart():
                pass
            case _ if item.choice:
                pass
            case Extra() if correction := correction_in(item):
                index, reason, arguments = correction
                self._correct(self._call(index), reason, arguments, frames)
            case ToolCallDelta(index, arguments):
                self._add_arguments(self._call(index), arguments, frames)
            case ToolCallEnd(index, call):
                self._take_end(self._call(index), call, frames)
            case ToolCallStart():
                self._move_on(frames)
                self._open(item, frames)
            case ContentDelta() | ReasoningDelta() | RefusalDelta() if item.text:
                self._move_on(frames)
                if self._line and self._writer.calls == "in turn":
                    self._line.append(item)
                else:
                    frames.append(self._writer.text(type(item), item.text))

    def _call(self, index: int) -> OutgoingCall:
        if index not in self._calls:
            raise ValueError(f"call {index} has had no ToolCallStart")
        return self._calls[index]

    def _open(self, start: ToolCallStart, frames: list[bytes]) -> None:
        if start.index in self._calls:
            raise ValueError(f"call {start.index} has already had its ToolCallStart")
        id = start.id or new_id("call_")
        call = OutgoingCall(id, start.name, start.namespace, start.custom, self._budget)
        if call.custom and not self._writer.has_free_input:
            raise _Unwritable(call, "has free text as input, which this format cannot carry")
        self._calls[start.index] = call
        if self._writer.calls != "side by side":
            self._line.append(call)
        self._advance(call, frames)

    def _add_arguments(self, call: OutgoingCall, text: str, frames: list[bytes]) -> None:
        if call.judge.standing in ("withdrawn", "unfinished") or (call.ended and not text.strip()):
            return
        if call.ended:
            raise _Unwritable(call, "went on after its end")
        if call is not self._closed_last:
            self._move_on(frames)
        call.add(text)
        self._closed_last = call if call.has_closed else None
        if len(self._line) > 1 and self._line[0] is call:  # others are waiting for it
            self._move_on(frames)
        self._advance(call, frames)

    def _correct(
        self, call: OutgoingCall, reason: Correction, text: str, frames: list[bytes]
    ) -> None:
        call.judge.correct(reason)
        if call is self._closed_last and reason != "complete":
            self._closed_last = None
        if reason in ("complete", "unfinished"):
            return
        if call.state != "waiting" or reason not in ("replaced", "withdrawn"):
            raise _Unwritable(call, f"was {excerpt(reason)}")
        call.replace(text)
        self._advance(call, frames)

    def _take_end(self, call: OutgoingCall, end: ToolCall, frames: list[bytes]) -> None:
        if call is self._closed_last:
            self._closed_last = None
        call.judge.correct("complete" if end.complete else "unfinished")
        if call.ended and not call.judge.complete:
            raise _Unwritable(call, "is not complete")
        if call.judge.complete and not call.ended:  # else the finish reason tells if it was cut
            self._end(call, frames)

    def _move_on(self, frames: list[bytes]) -> None:
        """Plain events have no ends: a call has ended once it has closed and something follows."""
        call, self._closed_last = self._closed_last, None
        if call and call.judge.complete:
            self._end(call, frames)

    def _end(self, call: OutgoingCall, frames: list[bytes]) -> None:
        call.end()
        if call.first != "{" and not self._writer.has_free_input:
            call.replace("")
            raise _Unwritable(call, "has arguments that are no object")
        self._advance(call, frames)

    def _advance(self, call: OutgoingCall, frames: list[bytes]) -> None:
        """Write what can be written, now that something has happened to `call`."""
        if self._writer.calls == "side by side":
            self._write_call(call, "complete" if call.ended else None, frames)
        while self._line and self._write(self._line[0], None, frames):
            self._line.popleft()

    def _write(self, entry: OutgoingCall | _Text, how: Closing | None, frames: list[bytes]) -> bool:
        """Say whether it is now out of the way. `how` closes a call that has not ended."""
        if not isinstance(entry, OutgoingCall):
            frames.append(self._writer.text(type(entry), entry.text))
            return True
        if entry.judge.standing == "withdrawn" and entry.state == "waiting":
            return True
        if entry.ended or how or self._writer.calls != "at once":
            self._write_call(entry, "complete" if entry.ended else how, frames)
        return entry.state == "closed"

    def _write_call(self, call: OutgoingCall, how: Closing | None, frames: list[bytes]) -> None:
        if call.state == "waiting":
            call.state = "open"
            frames.append(self._writer.open_call(call))
        if call.state == "open" and (how or call.can_stream) and (text := call.take_unsent()):
            frames.append(self._writer.arguments(call, text))
        if call.state == "open" and how:
            call.close()
            frames.append(self._writer.close_call(call, how))

    def _finish(self, done: Done, frames: list[bytes]) -> None:
        word = done.finish_reason and neutral_reason(done.finish_reason)
        if word and is_failure(word):
            problem = f'the reply ended with the reason "{word}"'
            self._fail(Error("provider", problem, word, done.usage), frames)
            return
        calls = [call for call in self._calls.values() if call.judge.standing != "withdrawn"]
        for call in calls:
            call.judge.clean_end = is_clean(word)
            if call.ended or call.judge.complete:
                self._end(call, frames)
            elif _REASONS.get(word) not in ("length", "content_filter"):
                raise _Unwritable(call, "is not complete")
        self._write_the_rest("cut", frames)
        reason = _REASONS.get(word) or ("tool_calls" if calls else "stop")
        frames.append(self._writer.finish(reason, done.raw_finish_reason or word, done.usage))

    def _fail(self, error: Error, frames: list[bytes]) -> None:
        self._state = "failed"
        if self._closed_last and self._closed_last.judge.complete:
            self._closed_last.end()
        self._write_the_rest("failed", frames)
        frames.append(self._writer.fail(error))

    def _write_the_rest(self, how: Closing, frames: list[bytes]) -> None:
        side_by_side = self._writer.calls == "side by side"
        for waiting in self._calls.values() if side_by_side else self._line:
            self._write(waiting, how, frames)
        self._line.clear()
