"""Which call a fragment belongs to, in a format that marks neither a call's start nor its end.

Chat's own rule is the fragment's index. Servers leave that out (open-webui/computer#224), send 0
for every call (vercel/ai#14277) or change the id in mid-call (poolsideai/pool#9), so the index, the
id, the name and the braces are weighed together.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._model.budget import RECORD, Budget
from ..._model.json import load_object
from .calls import Calls
from .draft import Call, Ending


class Fragment(NamedTuple):
    """A piece of a tool call. `key` is the wire's index."""

    key: int | None
    id: str
    name: str
    arguments: str
    custom: bool = False
    extra_content: Any = None


class Fragments:
    def __init__(
        self, calls: Calls, open: Callable[[int, bool, Ending], Call], choice: int, budget: Budget
    ) -> None:
        self._calls, self._open, self._choice, self._budget = calls, open, choice, budget
        self._by_key: dict[int, Call] = {}
        self._by_id: dict[str, Call] = {}
        self._latest: Call | None = None
        self._ends_in_brace: set[Call] = set()

    def add(self, fragment: Fragment, beside: Call | None = None) -> Call:
        """`beside` is the call that the entry before this one, in the same list, has named."""
        key, id, name, arguments, custom, extra_content = fragment
        call = self._find(key, id, name)
        if call is None and arguments and not (id or name):
            call = self._calls.only_open(has_index=key is not None)
            if call:
                # The index has drifted (dirac-run/dirac#215), and may yet begin a call of its own.
                key = None
            elif key is None:
                call = self._latest
        if call is None or (name and self._is_another(call, fragment, beside)):
            call = self._open(self._choice, custom, "brace, unless {}")
        if extra_content:
            call.note({"extra_content": extra_content})
        if id or name:
            self._calls.name(call, "" if call.id else id, name)
        self._remember(call, key)
        self._calls.add(call, arguments)
        if ending := arguments.rstrip():
            (self._ends_in_brace.add if ending[-1] == "}" else self._ends_in_brace.discard)(call)
        return call

    def _find(self, key: int | None, id: str, name: str) -> Call | None:
        if key is None:
            return self._by_id.get(id, self._latest) if id or name else None
        call = self._by_key.get(key)
        if call is None:
            # Parallel calls may share an id (ggml-org/llama.cpp#27966), so a name decides.
            return None if name else self._by_id.get(id)
        return call if call.id == id else self._by_id.get(id, call)

    def _is_another(self, call: Call, fragment: Fragment, beside: Call | None) -> bool:
        """Say whether a named fragment that points at `call` begins the next call instead."""
        if call.life == "unnamed":
            return False
        if fragment.id:
            if call.id is not None:
                return fragment.id != call.id
            goes_on = call.life == "open" and call not in self._ends_in_brace
            return call.started and not (goes_on and fragment.name == call.name)
        if call is beside and not call.started:
            return True
        # With no id to go by: the arguments have ended, and other ones or another name follow.
        return call in self._ends_in_brace and (
            fragment.name != call.name
            or (call.id is None and load_object(fragment.arguments) is not None)
        )

    def _remember(self, call: Call, key: int | None) -> None:
        if key is not None:
            self._budget.spend(0 if key in self._by_key else RECORD // 4)
            self._by_key[key] = call
        if call.id:
            self._by_id[call.id] = call
        self._latest = call
