"""The life of a tool call: its start, its arguments, its one end, and any correction."""

import re
from collections import OrderedDict
from collections.abc import Callable

from .._events import Extra, StreamItem, ToolCallDelta, ToolCallEnd, ToolCallStart
from .._json import encodable
from .._nesting import Nesting
from .._tool_call import CORRECTION, ToolCall, corrected, is_complete, looks_whole
from .budget import RECORD, Budget
from .call import Call, Ending, fingerprint

_empty_object = re.compile(r"\s*\{\s*\}\s*").match


class ToolCalls:
    """The calls of one choice. `skipped` gives the number of payloads skipped so far."""

    def __init__(
        self,
        emit: Callable[[StreamItem], None],
        choice: int,
        budget: Budget,
        skipped: Callable[[], int],
        keep_output: bool,
    ) -> None:
        self.all: list[Call] = []
        self._emit = emit
        self._choice = choice
        self._budget = budget
        self._skipped = skipped
        self._keep_output = keep_output
        self._started = 0
        self._unplaced = 0
        self._named: OrderedDict[Call, None] = OrderedDict()  # and not yet started
        # The named calls that await arguments: those with no placeholder, and those with one.
        self._awaiting: set[Call] = set()
        self._with_placeholder: set[Call] = set()
        self._seen: dict[object, Call] = {}

    def open(
        self,
        id: str | None,
        name: str,
        namespace: str | None = None,
        custom: bool = False,
        ending: Ending = "mark",
    ) -> Call:
        """Begin a call. Its name may grow, so it starts with its arguments or `start_named`."""
        nesting = None if ending == "mark" or custom else Nesting()
        call = Call(id or None, namespace or None, custom, self._faults(), ending, nesting)
        self._budget.spend(RECORD + len(id or "") + len(namespace or ""))
        self.all.append(call)
        self.add_name(call, name)
        return call

    def add_name(self, call: Call, name: str) -> None:
        if not name or call.started or (piece := _to_bytes(name)) == call.growing_name:
            return
        self._budget.spend(len(piece))
        call.growing_name += piece
        call.state = "named"
        self._named[call] = None
        self._awaiting.add(call)
        self.add_arguments(call, self._take_held(call))

    def add_arguments(self, call: Call, text: str) -> None:
        if not text or call.standing == "withdrawn":
            return
        if call.state == "unnamed":
            self._hold(call, text)
            return
        if call.state == "named":
            self.start_named(call)
        if call.state != "open":
            self._add_after_end(call, text)
        elif call.nesting:
            self._add_until_closed(call, call.nesting, text)
        else:
            self._append(call, text)

    def start_named(self, last: Call | None = None) -> None:
        """Start the calls that have a name, up to `last`, so that numbers keep the wire's order."""
        while self._named and (last is None or last.state == "named"):
            call, _ = self._named.popitem(last=False)
            call.state, call.index, call.name = "open", self._started, _to_text(call.growing_name)
            call.growing_name.clear()
            self._started += 1
            self._emit(
                ToolCallStart(
                    call.index, call.id, call.name, self._choice, call.namespace, call.custom
                )
            )

    def only_open(self) -> Call | None:
        """The call for a fragment that names none. If there are several, none can be trusted."""
        calls = self._awaiting or self._with_placeholder
        if len(calls) > 1:
            self._unplaced += 1
        if len(calls) != 1:
            return None
        calls.add(call := calls.pop())  # unlike iter(), pop() does not rescan a set's empty slots
        return call

    def restate(self, call: Call, whole: str) -> None:
        """The format has stated the arguments in full, and that counts over the deltas."""
        self.start_named(call)
        if not whole or call.standing == "withdrawn":
            return
        if call.state in ("ended", "overrun"):
            self._take_held(call)
            if call.state == "overrun" or fingerprint(whole, call.custom) != call.fingerprint:
                self._correct(call, "replaced", arguments=whole)
            self._settle(call, encodable(whole))
        elif (data := _to_bytes(whole)).startswith(call.held):
            self.add_arguments(call, _to_text(data[len(call.held) :]))
        elif fingerprint(_to_text(call.held), call.custom) != fingerprint(whole, call.custom):
            self._take_held(call)
            self._hold(call, whole)
            if call.started:
                self._correct(call, "replaced", arguments=whole)

    def end(self, call: Call, vouched: bool = False) -> None:
        """The format says that the call has ended. `vouched`: also that its free text is whole."""
        self.start_named(call)
        self._awaiting.discard(call)
        if call.custom and vouched and call.standing in (None, "replaced"):
            call.standing = "complete"
        if call.state == "open" and call.held:
            text = encodable(_to_text(call.held))
            if vouched if call.custom else looks_whole(text, False) is not None:
                self._finish(call, clean_end=False)

    def withdraw(self, call: Call) -> None:
        """The call must not run after all."""
        self.start_named(call)
        if call.listed:
            self._correct(call, "withdrawn")
        if call.state == "open":
            self._finish(call, clean_end=False)

    def doubt(self, call: Call, reason: str) -> None:
        """Whoever read the call before us has found that it is not complete."""
        self._correct(call, reason)
        if call.state == "ended":
            call.state = "overrun"

    def flush(self, clean_end: bool) -> None:
        """End every call. One that never got a name cannot be run, but it did arrive."""
        self.start_named()
        for call in self.all:
            if call.state == "open":
                self._finish(call, clean_end)
            elif call.started and call.held:
                self._overrun(call, self._take_held(call))
            elif not call.started and (call.id or call.held):
                data = {"id": call.id, "arguments": self._take_held(call)}
                self._emit(Extra("unnamed_tool_call", data, self._choice))
            if call.started and call.standing == "complete" and not clean_end:
                self._correct(call, "complete")  # which the plain events would not show
            call.complete = is_complete(call.whole, call.standing, clean_end)

    def _add_until_closed(self, call: Call, nesting: Nesting, text: str) -> None:
        may_hold = call.ending == "brace, unless {}" and not call.held
        if may_hold and not (text := self._without_placeholder(call, text)):
            return
        data = _to_bytes(text)
        if (end := nesting.find_end(data)) is None:
            self._append(call, text)
            return
        call.nesting = None
        first, rest = _to_text(call.held + data[:end]), _to_text(data[end:])
        if rest.strip() and fingerprint(rest, False) == fingerprint(first, False):
            text, rest = _to_text(data[:end]), ""
        self._append(call, text)
        if not rest.strip() and first.lstrip()[0] == "{" and looks_whole(first, False):
            self._finish(call, clean_end=False)

    def _without_placeholder(self, call: Call, text: str) -> str:
        """Some servers send {} first, and the real arguments after it."""
        if found := _empty_object(text):
            call.placeholder, text = True, text[found.end() :]
        if call.placeholder and not text.strip():
            self._awaiting.discard(call)
            self._with_placeholder.add(call)
            return ""
        call.placeholder = False
        self._with_placeholder.discard(call)
        self._awaiting.add(call)
        return text

    def _add_after_end(self, call: Call, text: str) -> None:
        """White space and a restatement add nothing. An object is held until it shows which."""
        if call.state == "ended":
            if not call.held and not text.strip():
                return
            if call.held or (text.lstrip()[0] == "{" and not call.custom):
                call.nesting = call.nesting or Nesting()
                self._hold(call, text)
                if call.nesting.find_end(_to_bytes(text)) is None:
                    return
                text = self._take_held(call)
            if fingerprint(encodable(text), call.custom) == call.fingerprint:
                return
        self._overrun(call, text)

    def _overrun(self, call: Call, text: str) -> None:
        if call.state == "ended":
            call.state = "overrun"
            self._correct(call, "extended")
        if self._keep_output:
            call.kept.append(text)
        self._emit(ToolCallDelta(call.index, text, self._choice))

    def _append(self, call: Call, text: str) -> None:
        self._note_damage(call)
        self._hold(call, text)
        self._emit(ToolCallDelta(call.index, text, self._choice))

    def _finish(self, call: Call, clean_end: bool) -> None:
        if call.placeholder:
            if not clean_end:
                self._correct(call, "unfinished")
            self._append(call, "{}")
        self._note_damage(call)
        self._awaiting.discard(call)
        self._with_placeholder.discard(call)
        text = encodable(self._take_held(call))
        self._settle(call, text)
        if call.id and call.listed:
            self._withdraw_if_repeated(call)
        complete = is_complete(call.whole, call.standing, clean_end)
        id, namespace = call.id and encodable(call.id), call.namespace and encodable(call.namespace)
        ended = ToolCall(id, encodable(call.name), text, complete, namespace, call.custom)
        self._emit(ToolCallEnd(call.index, ended, self._choice))

    def _settle(self, call: Call, text: str) -> None:
        call.state, call.nesting = "ended", None
        call.whole = looks_whole(text, call.custom)
        call.fingerprint = fingerprint(text, call.custom)
        if self._keep_output:
            call.kept = [text]

    def _withdraw_if_repeated(self, call: Call) -> None:
        key = (call.id, call.name, call.namespace, call.fingerprint)
        if key in self._seen and self._seen[key].listed:
            self._correct(call, "withdrawn")
        else:
            self._seen[key] = call

    def _faults(self) -> int:
        return self._skipped() + self._unplaced

    def _note_damage(self, call: Call) -> None:
        if self._faults() > call.faults_before and call.standing not in ("damaged", "withdrawn"):
            self._correct(call, "damaged")

    def _correct(self, call: Call, reason: str, **more: str) -> None:
        call.standing = corrected(call.standing, reason)
        self._emit(Extra(CORRECTION, {"index": call.index, "reason": reason, **more}, self._choice))

    def _hold(self, call: Call, text: str) -> None:
        data = _to_bytes(text)
        self._budget.spend(len(data))
        call.held += data

    def _take_held(self, call: Call) -> str:
        text = _to_text(call.held)
        self._budget.spend(-len(call.held))
        call.held.clear()
        return text


def _to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _to_text(data: bytes | bytearray) -> str:
    return data.decode("utf-8", "surrogatepass")
