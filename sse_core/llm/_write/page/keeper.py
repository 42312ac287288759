"""Adding a run to its chat's history, as it is written."""

from ..._model.items import Done, Error, Extra, PartStart, StreamItem
from ..._model.json import JsonObject, plain_json
from ..._model.reply import Reply
from ..._model.saved import Entry, SavedReply, last_reply
from .calls import RunCalls


class Keeper:
    """A token goes only into a `Reply`, which `refresh` copies when the history is read."""

    def __init__(self, entries: list[Entry], calls: RunCalls) -> None:
        self._entries, self._calls = entries, calls
        self._saved = last_reply(entries)
        self._growing: Reply | None = None
        self._is_part_unseen = False  # the last part has started, but has shown nothing yet

    def begin(self, id: str) -> None:
        if not self._growing:
            self._growing, self._saved = Reply(), SavedReply([], [], done=False, id=id)
            self._entries.append(self._saved)

    def add(self, item: StreamItem) -> None:
        if self._growing:
            self._growing.add(item)
        if type(item) is not Extra:
            self._is_part_unseen = type(item) is PartStart and item.kind != "call"

    def refresh(self) -> None:
        if self._growing and self._saved:
            self._saved.take(self._growing)
            self._saved.outcomes = [
                s.outcome for call, s in self._calls.open.items() if call.is_listed
            ]

    def end(self, ending: Done | Error, id: str) -> None:
        """A failure between two replies makes no reply of its own."""
        if isinstance(ending, Done) or not self._saved:
            self.begin(id)
        self.add(ending)
        self.refresh()
        self._growing = None

    def keep_shown(self, event: JsonObject, next_id: str) -> None:
        """Between two replies, it goes at the end of the first."""
        if not self._saved:
            self.begin(next_id)
        assert self._saved
        parts = self._growing.parts if self._growing else self._saved.parts
        self._saved.shown.append((len(parts) - self._is_part_unseen, plain_json(event)))
