"""A chat page's request in, its history and its encoder out."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from ._dialects.ag_ui.read import read_ag_ui
from ._dialects.vercel.messages import earlier_frames
from ._dialects.vercel.read import read_vercel
from ._history import History
from ._model.saved import (
    Entry,
    Outcome,
    SavedReply,
    UserMessage,
    last_reply,
    load_entries,
    replies_in,
)
from ._model.tool_call import ToolCall
from ._ui_encoder import UiEncoder
from ._write.frames import new_id
from ._write.page.keeper import Keeper
from ._write.page.reading import Reading, denial
from ._write.page.view import check_protocol, with_ids
from ._write.page.writer import reply_ids


class UiRequest:
    """What a chat page has sent: `body` is its parsed JSON, and `protocol` "vercel" or "ag-ui".

    With `saved`, the server has the last word: the page can only add or edit a user's message, or
    answer open calls. Without it, the page's messages are the history, so the page can forge a
    call and its approval. A request that is wrong, or brings nothing new, is a `ValueError`.
    """

    id: str
    """The chat's id, as the page gave it."""
    history: History
    """The chat with this request, and all that the encoder is given. `saved` is not changed."""
    approved: list[ToolCall]
    """The calls that the user has just allowed."""
    tools: list[dict[str, Any]]
    """The page's own tools, as AG-UI sent them."""

    def __init__(
        self, protocol: Literal["vercel", "ag-ui"] | str, body: Any, saved: History | None = None
    ) -> None:
        if not isinstance(saved, History | None):
            raise TypeError(f"saved must be a History, not a {type(saved).__name__}")
        read = read_vercel if check_protocol(protocol) == "vercel" else read_ag_ui
        page = read(body, only_the_end=saved is not None)
        self._protocol, self._run_id = protocol, page.run_id
        self.id, self.tools = page.chat_id, page.tools
        if saved is None:
            self._entries, answered = page.entries, set(page.answers)
        else:
            self._entries = with_ids(load_entries(saved.to_json()))
            answered = _merge(page, self._entries)
        reply = last_reply(self._entries)
        self._open = reply.open_calls() if reply else []
        self.approved = [c for c, o in self._open if o.approval == "granted" and o.id in answered]
        for _, outcome in self._open:
            if outcome.approval == "denied":
                outcome.result = denial(outcome)
        self._keepers: list[Keeper] = []
        self.history = _GrowingHistory(self._entries, self._keepers)

    def encoder(
        self, *, show_errors: bool = False, usage: bool = False, sources: bool = False
    ) -> UiEncoder:
        """The encoder for this request's run, which adds what it is given to `history`."""
        ends = itertools.takewhile(lambda entry: type(entry) is SavedReply, reversed(self._entries))
        earlier = replies_in(ends)[::-1]
        is_vercel = self._protocol == "vercel"
        message_id = (is_vercel and earlier and earlier[0].id) or new_id("msg_")
        encoder = _ChatEncoder(
            self._protocol,
            thread_id=self.id,
            run_id=message_id if is_vercel else self._run_id,
            show_errors=show_errors,
            usage=usage,
            sources=sources,
        )
        if is_vercel and earlier:
            encoder.earlier_parts = earlier_frames(earlier)
        ids = reply_ids(message_id, len(earlier) if is_vercel else 0)
        self._keepers.append(encoder.keep_in(self._entries, self._open, ids))
        return encoder


class _ChatEncoder(UiEncoder):
    def keep_in(
        self, entries: list[Entry], open_calls: list[tuple[ToolCall, Outcome]], ids: Iterator[str]
    ) -> Keeper:
        calls = self._page.calls
        calls.ids |= {outcome.id for reply in replies_in(entries) for outcome in reply.outcomes}
        calls.knows_all = True
        calls.add_earlier(open_calls)
        self._has_answered = bool(open_calls)  # so a run that only goes on waiting has not failed
        self._page.keep_in(keeper := Keeper(entries, calls), ids)
        return keeper


class _GrowingHistory(History):
    def __init__(self, entries: list[Entry], keepers: Sequence[Keeper] = ()) -> None:
        super().__init__(entries)
        self._keepers = keepers

    def _current(self) -> list[Entry]:
        for keeper in self._keepers:
            keeper.refresh()
        return self._entries


def _merge(page: Reading, entries: list[Entry]) -> set[str]:
    """Add what is new in the request to the saved entries. Return the ids of answered calls."""
    if page.entries and isinstance(message := page.entries[-1], UserMessage):
        place = next((n for n, entry in enumerate(entries) if entry.id == message.id), len(entries))
        if replies_in(entries[place : place + 1]):
            raise ValueError("the request is wrong at its last message: that id is a reply's")
        if any(not isinstance(piece, str) or piece.strip() for piece in message.content):
            entries[place:] = [message]
            return set()
    elif answered := _answer_open_calls(page.answers, last_reply(entries)):
        return answered
    raise ValueError("the request brings nothing new: no user's message, and no open call's answer")


def _answer_open_calls(answers: dict[str, Outcome], reply: SavedReply | None) -> set[str]:
    answered = set()
    for _, outcome in reply.open_calls() if reply else ():
        if not (answer := answers.get(id := outcome.id or "")):
            continue
        if outcome.approval == "asked" and answer.approval in ("granted", "denied"):
            outcome.approval, outcome.reason = answer.approval, answer.reason
            answered.add(id)
        if answer.result and answer.approval != "denied" and outcome.approval != "asked":
            outcome.result = answer.result
            answered.add(id)
    return answered
