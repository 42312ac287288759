"""A reader: an id in each of its logs, and the frames that come after those.

A reader of several feeds has one id that is all of theirs, joined in the order of their keys.
"""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack
from typing import Any

from ... import HttpStatusError, SseMessage, TransportError
from .._server.output import BrokenOff, Head, NoStream, Output, current_output
from .log import CHUNK_SIZE, Chunk, Id, Log, id_text, parse_id
from .recording import as_kept
from .session import Session
from .store import Found, Name

Snapshot = Callable[[], Awaitable[SseMessage | str | Sequence[SseMessage | str]]]
PendingId = Callable[[], Awaitable[Id]]


class _Gone(NoStream, HttpStatusError):
    pass


class _Unavailable(NoStream, TransportError):
    status = 503


class _Place:
    def __init__(self, found: Found) -> None:
        self.log, self.id = found.log, found.id
        self._page: Log | None = None  # while it is behind what the log has in this process

    async def chunk_from_behind(self) -> Chunk:
        while not (self._page and (chunk := self._page.chunk_after(self.id)) and chunk.entries):
            self._page = await self.log.page_after(self.id)
        if chunk.last == self._page.last:
            self._page = None
        return chunk


class _Reader(ExitStack):
    """Leaves its logs when its block ends."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._store, self._changed = session.store, session.runtime.wakeup()
        self._places: list[_Place] = []
        self._ids: list[bytes] = []  # of those places, as text
        self._turn = 0
        self._output = current_output.get(Output())  # nobody's, if read by hand
        self._output.waits_for_offer = True
        self.callback(setattr, self._output, "waits_for_offer", False)

    async def follow(
        self,
        keys: list[str],
        last_event_id: object,
        now: list[PendingId],
        snapshot: Snapshot | None,
    ) -> bytes:
        """Find the reader's places in these feeds, and return what it is given first."""
        names = [Name("feed", key) for key in keys]
        is_found = await self._find_all(names, now or _ids_in(last_event_id, len(keys)))
        needs_snapshot = not (last_event_id and is_found)
        if not is_found and snapshot:
            is_found = await self._find_all(names, [self._store.end_of(key) for key in keys])
        if not is_found and last_event_id:
            raise _gone()
        if not is_found:  # it is behind already: it gets its id and a break, and then a 410
            self._ids, self._places = [id_text(await id()) for id in now], []
        self._output.offer(Head(200))
        state: Any = await snapshot() if snapshot and needs_snapshot else []
        frames = map(as_kept, state if isinstance(state, (list, tuple)) else [state])
        # The id comes last, so that a reader that is cut off before it gets a snapshot again.
        return b"%bid: %b\n\n" % (b"".join(frames), b".".join(self._ids))

    async def replay(self, key: str, last_event_id: object, only_open: bool) -> bytes | None:
        """Likewise in a recording. None if nothing is to come."""
        id = parse_id(last_event_id)
        found = await self._find(Name("recording", key), id) if id or not last_event_id else None
        from_start = only_open and not last_event_id
        is_over = found and found.state != "open" and (found.is_at_end or from_start)
        if found and not is_over:
            self._output.offer(Head(200, json.loads(found.opening.headers or b"{}")))
            # Once it has seen an id, the openai SDK takes a comment's blank line for a payload.
            self._output.keep_alive_bytes = b": keep-alive\n"
            return found.opening.earlier if from_start else b""
        if (found.state == "broken" and not from_start) if found else last_event_id:
            raise _gone()
        self._output.offer(Head.without_stream(204))
        return None

    async def next_chunk(self) -> bytes:
        """Or b"" at the clean end. The logs take turns, so that a busy one starves no other."""
        places, data = self._places, b""
        while places:
            for _ in places:
                self._turn = (self._turn + 1) % len(places)
                place = places[self._turn]
                if place.id[0] < place.log.last[0]:
                    chunk = place.log.chunk_after(place.id) or await place.chunk_from_behind()
                    place.id = chunk.last
                    data += chunk.frames if len(places) == 1 else self._with_joined_ids(chunk)
                    if len(data) > CHUNK_SIZE:
                        break
                elif place.log.state == "broken" and not data:
                    raise BrokenOff("the stream was broken off before its end")
                elif place.log.state == "finished":
                    return data
            if data:
                return data
            await self._changed.wait()
        raise BrokenOff("the reader has fallen behind what is kept")

    def _with_joined_ids(self, chunk: Chunk) -> bytes:
        frames = []
        for id, message in chunk.entries:
            self._ids[self._turn] = id
            frames.append(b"id: %b\n%b" % (b".".join(self._ids), message))
        return b"".join(frames)

    async def _find_all(self, names: list[Name], ids: Sequence[Id | PendingId]) -> bool:
        self._places.clear()
        for name, id in zip(names, ids, strict=False):
            if not await self._find(name, id):
                break
        self._ids = [id_text(place.id) for place in self._places]
        return len(self._places) == len(names)

    async def _find(self, name: Name, id: Id | PendingId | None) -> Found | None:
        try:
            found = await self._store.find(
                name, await id() if callable(id) else id, self._changed.wake
            )
        except TransportError as failure:
            raise _Unavailable(str(failure)) from failure
        if found:
            self.callback(found.log.leave, self._changed.wake)
            self._places.append(_Place(found))
        return found


async def read(
    session: Callable[[], Session], begin: Callable[[_Reader], Awaitable[bytes | None]]
) -> AsyncIterator[bytes]:
    with _Reader(session()) as reader:
        if (data := await begin(reader)) is not None:
            yield data  # even if empty, since that lets the head go
            while data := await reader.next_chunk():
                yield data


def _ids_in(text: object, count: int) -> list[Id]:
    """Empty unless the text is exactly that many ids."""
    ids = [parse_id(piece) for piece in text.split(".", count)] if isinstance(text, str) else []
    return [id for id in ids if id] if len(ids) == count and all(ids) else []


def _gone() -> HttpStatusError:
    return _Gone(410, {}, b"the rest of this stream is not kept")
