"""A run's calls and their results. A `Reply` judges each reply's calls."""

import msgspec

from ..._model.budget import RECORD, Budget
from ..._model.items import (
    Done,
    Error,
    Extra,
    StreamItem,
    ToolCallDelta,
    ToolCallEnd,
    ToolCallStart,
)
from ..._model.json import REFUSED
from ..._model.judge import CORRECTION, Judge
from ..._model.reply import Reply
from ..._model.tool_call import ToolCall
from ..base import as_it_was, new_id
from ..part import OutgoingPart
from .protocol import ShownCall, ToolResult, UiProtocol, arguments_of

_NOT_COMPLETE = "The call was cut off or damaged, and must not run."


class Calls:
    def __init__(self, protocol: UiProtocol) -> None:
        self._protocol = protocol
        self._budget = Budget()
        self._ids: set[str] = set()
        self._settled: list[ShownCall] = []  # the latest reply's come first
        self._open: dict[int, ShownCall] = {}
        self._judges: dict[int, Reply] = {}  # one for each, so that a withdrawn call shows
        self._early_results: list[tuple[ShownCall, ToolResult]] = []

    def take(self, index: int, item: StreamItem) -> bytes:
        """Any item that is about this call."""
        judge, frames = self._judges.setdefault(index, Reply()), b""
        if isinstance(item, ToolCallStart) and index in self._open:
            raise ValueError(f"call {index} has already had its ToolCallStart")
        if isinstance(item, ToolCallDelta):
            if index not in self._open:
                raise ValueError(f"call {index} has had no ToolCallStart")
            self._budget.spend(len(item.arguments))
            frames = self._protocol.arguments(self._open[index], item.arguments)
        judge.add(item)
        if isinstance(item, ToolCallEnd) and _contradicts(item.call, judge.tool_calls):
            judge.add(Extra(CORRECTION, {"index": index, "reason": "damaged"}))
        if isinstance(item, ToolCallStart | ToolCallEnd) and index not in self._open:
            frames = self._start(index, item.call if isinstance(item, ToolCallEnd) else item)
        self._budget.check()
        return frames

    def settle(self, ending: Done | Error, seals: dict[str, OutgoingPart]) -> bytes:
        frames = [self._settle(index, ending, seals) for index in self._open]
        frames += (self._write(shown, result) for shown, result in self._early_results)
        self._settled[:0] = self._open.values()
        self._open, self._judges, self._early_results = {}, {}, []
        return b"".join(frames)

    def answer(self, result: ToolResult) -> bytes:
        """A tool may start at its call's end, but its result waits for the reply's."""
        for index, shown in self._open.items():
            shown.call = next(iter(self._judges[index].tool_calls), shown.call)
        shown = self._find(result.call)
        if shown not in self._open.values():
            return self._write(shown, result)
        self._early_results.append((shown, result))
        return b""

    @property
    def are_open(self) -> bool:
        return bool(self._open)

    def _start(self, index: int, start: ToolCallStart | ToolCall) -> bytes:
        id = start.id if start.id and start.id not in self._ids else new_id("call_")
        self._ids.add(id)
        self._budget.spend(RECORD + len(id) + len(start.name))
        call = ToolCall(start.id, start.name, complete=False, custom=start.custom)
        self._open[index] = ShownCall(id, call, OutgoingPart("call", None, {}))
        return self._protocol.open_call(self._open[index])

    def _settle(self, index: int, ending: Done | Error, seals: dict[str, OutgoingPart]) -> bytes:
        shown, judge = self._open[index], self._judges[index]
        judge.add(ending)
        if not (parts := judge.parts) or not parts[0].call:
            return self._protocol.refuse(shown, "The model withdrew the call.")
        shown.call, own = parts[0].call, OutgoingPart("call", parts[0].origin, parts[0].native)
        shown.part = seals.get(shown.call.id or "", own)
        shown.input = _input_of(shown.call) if isinstance(ending, Done) else None
        if shown.is_offered:
            return self._protocol.offer(shown)
        return self._protocol.refuse(shown, _NOT_COMPLETE)

    def _find(self, call: ToolCall) -> ShownCall:
        """Servers leave ids out and repeat them, so the best match is the one that still waits."""
        waiting = [shown for shown, _ in self._early_results]
        matches = [
            (
                shown.has_result or shown in waiting,
                shown.call.arguments != call.arguments,
                shown,
            )
            for shown in (*self._open.values(), *self._settled)
            if shown.call.name == call.name and call.id in (shown.call.id, None)
        ]
        if not matches:
            raise ValueError(f"the result is of no call of this run: {call.name!r}, id {call.id!r}")
        return min(matches, key=lambda match: match[:2])[2]

    def _write(self, shown: ShownCall, result: ToolResult) -> bytes:
        frames, shown.has_result = self._protocol.result(shown, result), True
        return frames


def _contradicts(end: ToolCall, of_deltas: list[ToolCall]) -> bool:
    texts = {call.arguments for call in (end, *of_deltas) if call.arguments}
    return len(texts) > 1 and len({Judge(end.custom, text).fingerprint() for text in texts}) > 1


def _input_of(call: ToolCall) -> object:
    """None if it must not run."""
    if not call.complete or call.custom:
        return call.arguments if call.complete else None
    text = as_it_was(arguments_of(call))
    try:
        return msgspec.json.decode(text, type=msgspec.Raw)
    except REFUSED:  # such as NaN, which a browser cannot parse
        return None
