"""When a call starts, when it ends, and what corrects it. `_model/judge.py` has the states.

A call ends as early as the bytes allow, so that an agent can start its tool. What is learned after
that cannot be taken back, and so goes out as a correction.
"""

import re
from collections import OrderedDict
from collections.abc import Callable

from ..._model.budget import Budget
from ..._model.items import Extra, ToolCallDelta, ToolCallEnd, ToolCallStart
from ..._model.json import clean_copy, encodable
from ..._model.judge import LATE_ID, Correction, Judge, correction
from ..._model.nesting import Nesting
from ..._model.surrogates import SurrogateJoiner
from .draft import Call
from .output import Output

_empty_object = re.compile(r"\s*\{\s*\}\s*").match


def _restates(call: Call, text: str, fingerprint: int) -> bool:
    """Stored events have had their repairs, so in them nothing is a restatement."""
    is_stored = call.ending == "brace"
    return not is_stored and Judge(call.judge.custom, text).fingerprint() == fingerprint


class Losses:
    """The count of damaged payloads, which all the calls of a reply watch."""

    payloads = 0
    upstream = 0  # skipped by whoever made the events that are being read
    shown = ""  # how the reply's own payloads first showed that one was lost

    def show(self, problem: str) -> None:
        self.payloads += 1
        self.shown = self.shown or problem


class Calls:
    """The calls of one choice."""

    def __init__(self, output: Output, budget: Budget, lost: Losses, keep_output: bool) -> None:
        self.all: list[Call] = []
        self.is_in_markup: Callable[[Call], bool] | None = None  # its tool has arguments there
        self._output, self._budget, self._lost = output, budget, lost
        self._keep_output = keep_output
        self._started = 0
        self._unplaced = 0  # fragments that fitted several calls
        self._names: OrderedDict[Call, list[str]] = OrderedDict()  # of the "named" calls
        # The calls that await arguments: those with no placeholder, and those with one.
        self._awaiting: set[Call] = set()
        self._with_placeholder: set[Call] = set()
        self._bordered: dict[Call, bool] = {}  # until its PartEnd: whether its format closed it
        self._seen: dict[object, Call] = {}
        self._surrogates = SurrogateJoiner[Call]()

    def open(self, call: Call) -> None:
        call.faults_before = self._lost.payloads + self._unplaced
        self.all.append(call)

    def name(self, call: Call, id: str = "", name: str = "", namespace: str = "") -> None:
        """Until a call starts, its name may come in pieces (continuedev/continue#5849)."""
        self._budget.spend(len(id) + len(namespace))
        if call.started:
            if id:  # it may follow the first arguments (QwenLM/Qwen-Agent#943)
                call.id = encodable(id)
                self._output.emit(Extra(LATE_ID, {"index": call.index, "id": call.id}, call.choice))
            return
        call.id, call.namespace = id or call.id, namespace or call.namespace
        pieces = self._names.get(call, [])
        if not name or (len(name) >= len(pieces) and name == "".join(pieces)):
            return  # some repeat the name with every fragment (SillyTavern/SillyTavern#5948)
        self._budget.spend(60 + len(name))
        self._names.setdefault(call, pieces).append(name)
        call.life = "named"
        self._awaiting.add(call)
        self._add(call, self._take_text(call.judge))

    def add(self, call: Call, text: str) -> None:
        if self._surrogates or not text.isascii():
            text = self._surrogates.join(call, text)
        if text and call.life == "open" and not call.nesting:
            self._append(call, text)  # as _add would, without the call
        else:
            self._add(call, text)

    def start(self, last: Call | None = None) -> None:
        """Start the calls that have a name, up to `last`, so that numbers keep the wire's order."""
        while self._names and (last is None or last.life == "named"):
            call, pieces = self._names.popitem(last=False)
            call.id, call.name, call.namespace = clean_copy(
                [call.id, "".join(pieces), call.namespace]
            )
            call.life, call.index = "open", self._started
            call.nesting = None if call.ending == "mark" or call.judge.custom else Nesting()
            self._started += 1
            self._bordered[call] = False
            self._output.start_call(call)
            where = (call.choice, call.namespace, call.judge.custom)
            self._output.emit(ToolCallStart(call.index, call.id, call.name, *where))

    def only_open(self, has_index: bool) -> Call | None:
        """The call for a fragment that names none. If there are several, none can be trusted.

        One with an index of its own more likely lost its start than replaces another call's {}.
        """
        calls = self._awaiting if has_index else self._awaiting or self._with_placeholder
        if len(calls) > 1:
            self._unplaced += 1
        if len(calls) != 1:
            return None
        calls.add(call := calls.pop())  # unlike iter(), pop() does not rescan a set's empty slots
        return call

    def restate(self, call: Call, text: str) -> None:
        """The format has stated the arguments in full, and that counts over the deltas.

        The two do differ on some servers (MoonshotAI/kimi-code#1455).
        """
        self.start(call)
        if not text or call.judge.standing == "withdrawn":
            return
        self._surrogates.end(call)
        text, given = encodable(text), call.judge.text
        stated = Judge(call.judge.custom, text)
        if call.life in ("ended", "overrun"):
            self._take_late(call)
            if call.life == "overrun" or stated.fingerprint() != call.fingerprint:
                self._announce(call, "replaced", arguments=text)
            call.judge.replace(text)
            self._mark_ended(call)
        elif text.startswith(given):
            self._add(call, text[len(given) :])
        elif stated.fingerprint() != call.judge.fingerprint():
            self._take_text(call.judge)
            self._budget.spend(len(call.judge.add(text)))
            if call.started:
                self._announce(call, "replaced", arguments=text)

    def correct(self, call: Call, reason: Correction) -> None:
        """The format, or whoever read the call before us, has said this of it."""
        self._add(call, self._surrogates.end(call))
        self.start(call)
        if reason == "complete" and not call.judge.is_doubted:
            call.judge.correct(reason)  # `flush` announces it, unless the end says as much
            self._end_if_decided(call)
            return
        if call.listed:
            self._announce(call, reason)
        if reason == "withdrawn" and call.life == "open":
            self._end(call)
        elif call.life == "ended":
            call.life = "overrun"

    def close(self, call: Call) -> None:
        """The format has no more to say of the call."""
        self._add(call, self._surrogates.end(call))
        self.start(call)
        self._end_if_decided(call)
        if call in self._bordered:
            self._bordered[call] = True
            self._end_part(call)

    def count_unnamed(self) -> None:
        """At the end, a call with no name shows that the payload that had it was lost."""
        for call in self.all:
            if call.life == "unnamed" and (call.id or call.judge.data.strip() or call.orphan):
                self._lost.show("a piece of a tool call has no start or no name")

    def flush(self, clean_end: bool, lost_reason: bool) -> None:
        """End every call. One that never got a name cannot be run, but it did arrive.

        With a `lost_reason`, the `Done` will look cleaner than it is.
        """
        self.start()
        for call in self.all:
            self._add(call, self._surrogates.end(call))
            if lost_reason and call.life == "open" and call.judge.shape == "undecided":
                self.correct(call, "unfinished")
            call.judge.clean_end = clean_end
            if call.life == "open":
                self._end(call)
            elif call.late:
                self._overrun(call, self._take_late(call))
            elif not call.started and (call.id or call.judge.data):
                data = {"id": clean_copy(call.id), "arguments": call.judge.text}
                self._output.emit(Extra("unnamed_tool_call", data, call.choice))
            if call.started and call.judge.standing == "complete" and not clean_end:
                self._announce(call, "complete")  # which the plain events would not show
            if call in self._bordered:
                self._output.end_call(call)

    def _add(self, call: Call, text: str) -> None:
        if not text or call.judge.standing == "withdrawn":
            return
        self.start(call)
        if call.life == "unnamed":
            self._budget.spend(len(call.judge.add(text)))
        elif call.life != "open":
            self._add_after_end(call, text)
        elif call.nesting:
            self._add_until_closed(call, call.nesting, text)
        else:
            self._append(call, text)

    def _add_until_closed(self, call: Call, nesting: Nesting, text: str) -> None:
        may_hold = call.ending == "brace, unless {}" and not call.judge.data
        if may_hold and not (text := self._without_placeholder(call, text)):
            return
        data = text.encode()
        if (end := nesting.find_end(data)) is None:
            self._append(call, text)
            return
        call.nesting = None
        last, rest = data[:end].decode(), data[end:].decode()
        first = Judge(False, call.judge.text + last)
        # A restatement may also come in the fragment that closes the arguments.
        if rest.strip() and _restates(call, rest, first.fingerprint()):
            text, rest = last, ""
        self._append(call, text)
        if not rest.strip() and first.data.lstrip()[:1] == b"{" and call.judge.shape == "valid":
            self._end(call)

    def _without_placeholder(self, call: Call, text: str) -> str:
        """Some servers send {} first, and the real arguments after it (microsoft/autogen#7549)."""
        found = _empty_object(text)
        text = text[found.end() :] if found else text
        if (found or call in self._with_placeholder) and not text.strip():
            self._awaiting.discard(call)
            self._with_placeholder.add(call)
            return ""
        self._with_placeholder.discard(call)
        self._awaiting.add(call)
        return text

    def _add_after_end(self, call: Call, text: str) -> None:
        """Some servers send the arguments again (lidge-jun/opencodex#361).

        So an object is held until it shows whether it is the same.
        """
        if call.life == "ended":
            if not call.late and not text.strip():
                return
            if call.late or (text.lstrip()[0] == "{" and not call.judge.custom):
                call.late, call.nesting = call.late or Judge(False), call.nesting or Nesting()
                self._budget.spend(len(data := call.late.add(text)))
                if call.nesting.find_end(data) is None:
                    return
                text = self._take_late(call)
            if _restates(call, text, call.fingerprint):
                return
        self._overrun(call, text)

    def _overrun(self, call: Call, text: str) -> None:
        if call.life == "ended":
            call.life = "overrun"
            self._announce(call, "extended")
        if self._keep_output:
            call.judge.add(text)
        self._output.emit(ToolCallDelta(call.index, text, call.choice))

    def _append(self, call: Call, text: str) -> None:
        if self._lost.payloads + self._unplaced > call.faults_before:
            self._note_damage(call)
        self._budget.spend(len(call.judge.add(text)))
        self._output.emit(ToolCallDelta(call.index, text, call.choice))

    def _end_if_decided(self, call: Call) -> None:
        """Else only the end of the reply can tell."""
        self._awaiting.discard(call)
        judge = call.judge
        is_decided = call.life == "open" and (judge.shape != "undecided" or judge.complete)
        if is_decided and judge.data:
            self._end(call)

    def _end(self, call: Call) -> None:
        judge = call.judge
        if self._has_lost_its_arguments(call):
            self._announce(call, "unfinished")
        if call in self._with_placeholder:
            self._append(call, "{}")
        if self._lost.payloads + self._unplaced > call.faults_before:
            self._note_damage(call)
        self._awaiting.discard(call)
        self._with_placeholder.discard(call)
        self._budget.spend(-len(judge.data))
        if call.id and call.listed:
            self._withdraw_if_repeated(call)
        ended = call.as_call()
        self._mark_ended(call)
        self._output.emit(ToolCallEnd(call.index, ended, call.choice))
        self._end_part(call)

    def _has_lost_its_arguments(self, call: Call) -> bool:
        """A placeholder may not have been replaced, or a server may have left the arguments in the
        text, as markup (cline/cline#13348).
        """
        if call in self._with_placeholder and not call.judge.clean_end:
            return True
        if not (self.is_in_markup and call.judge.may_be_complete and self.is_in_markup(call)):
            return False
        return call.judge.fingerprint() == Judge(False).fingerprint()

    def _end_part(self, call: Call) -> None:
        """Native fields, such as a signature, may come after the arguments have ended."""
        if call.life != "open" and self._bordered[call]:
            del self._bordered[call]
            self._output.end_call(call)

    def _mark_ended(self, call: Call) -> None:
        call.life, call.nesting, call.fingerprint = "ended", None, call.judge.fingerprint()
        if not self._keep_output:
            call.judge.forget_text()

    def _withdraw_if_repeated(self, call: Call) -> None:
        """A call may come again under a new index (charmbracelet/crush#3107), but runs once."""
        key = (call.id, call.name, call.namespace, call.judge.fingerprint())
        if key in self._seen and self._seen[key].listed:
            self._announce(call, "withdrawn")
        else:
            self._seen[key] = call

    def _note_damage(self, call: Call) -> None:
        if call.judge.standing not in ("damaged", "withdrawn"):
            self._announce(call, "damaged")

    def _announce(self, call: Call, reason: Correction, **more: str) -> None:
        call.judge.correct(reason)
        self._output.emit(correction(call.index, reason, call.choice, **more))

    def _take_late(self, call: Call) -> str:
        late, call.late = call.late, None
        return self._take_text(late) if late else ""

    def _take_text(self, judge: Judge) -> str:
        text = judge.text
        self._budget.spend(-len(judge.data))
        judge.replace("")
        return text
