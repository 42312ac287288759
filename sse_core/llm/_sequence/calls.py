"""Tool calls: which call a fragment belongs to, when a call starts, and its number."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .._events import Extra, StreamEvent, ToolCallDelta, ToolCallStart
from .._json import load_object


@dataclass(slots=True, eq=False)
class Call:
    id: str | None
    name: str
    index: int | None = None  # given with its ToolCallStart
    held: list[str] = field(default_factory=list)  # arguments that came before the name
    looks_closed: bool = False  # the arguments so far end in a brace


class ToolCalls:
    """The calls of one choice."""

    def __init__(self, emit: Callable[[StreamEvent], None], choice: int) -> None:
        self.started = 0
        self._emit = emit
        self._choice = choice
        self._ready: dict[Call, None] = {}  # named but not started, in order
        self._unnamed: dict[Call, None] = {}
        self._by_key: dict[int, Call] = {}
        self._by_id: dict[str, Call] = {}
        self._latest: Call | None = None

    def open(self, id: str | None, name: str) -> Call:
        """Begin a call. Its name may grow, so it starts with its arguments or `start_named`."""
        call = Call(id or None, name)
        (self._ready if name else self._unnamed)[call] = None
        return call

    def add_name(self, call: Call, name: str) -> None:
        if not name or name == call.name or call.index is not None:
            return
        call.name += name
        self._unnamed.pop(call, None)
        self._ready[call] = None
        if call.held:
            self.start_named(call)

    def add_arguments(self, call: Call, arguments: str) -> None:
        if not arguments:
            return
        if call.index is not None:
            self._emit(ToolCallDelta(call.index, arguments, self._choice))
            return
        call.held.append(arguments)
        if call.name:
            self.start_named(call)

    def start_named(self, last: Call | None = None) -> None:
        """Start the calls that have a name, up to `last`, so that numbers keep the wire's order."""
        if last is not None and last not in self._ready:
            return
        for call in list(self._ready):
            del self._ready[call]
            call.index = self.started
            self.started += 1
            self._emit(ToolCallStart(call.index, call.id, call.name, self._choice))
            for arguments in call.held:
                self._emit(ToolCallDelta(call.index, arguments, self._choice))
            call.held.clear()
            if call is last:
                break

    def end(self, call: Call) -> None:
        """The format says that the call has ended."""
        self.start_named(call)

    def flush(self) -> None:
        """Give up what is held. A call that never got a name cannot be run, but it did arrive."""
        self.start_named()
        for call in self._unnamed:
            if call.id or call.held:
                data = {"id": call.id, "arguments": "".join(call.held)}
                self._emit(Extra("unnamed_tool_call", data, self._choice))

    def add_fragment(self, key: int | None, id: str, name: str, arguments: str) -> Call:
        """Take a fragment from a format that marks neither the start nor the end of a call."""
        call = self._find(key, id, name)
        if call is None or _is_another(call, id, name, arguments):
            call = self.open(id, name)
        if key is not None:
            self._by_key[key] = call
        if id and call.id is None and call.index is None:
            call.id = id
        if call.id:
            self._by_id[call.id] = call
        self._latest = call
        self.add_name(call, name)
        self.add_arguments(call, arguments)
        if ending := arguments.rstrip():
            call.looks_closed = ending[-1] == "}"
        return call

    def _find(self, key: int | None, id: str, name: str) -> Call | None:
        if key is None:
            return self._by_id.get(id, self._latest)
        call = self._by_key.get(key)
        if call is None:
            # Some servers give parallel calls one id, so a new key with a name is a new call.
            return None if name else self._by_id.get(id)
        return call if call.id == id else self._by_id.get(id, call)


def _is_another(call: Call, id: str, name: str, arguments: str) -> bool:
    """Say whether a fragment that points at `call` begins the next call instead."""
    if not name or not call.name:
        return False
    if id:
        return id != call.id and (call.id is not None or call.index is not None)
    # With no id to go by: the arguments have ended, and other ones or another name follow.
    return call.looks_closed and (
        name != call.name or (call.id is None and load_object(arguments) is not None)
    )
