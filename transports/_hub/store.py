"""What a store does. Each method is atomic, and raises `TransportError` if the store is down."""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Literal, NamedTuple, Protocol

State = Literal["open", "finished", "broken"]  # a feed is always open
FIRST, LAST = "first", "last"  # positions in a log, beside ids
_ID = re.compile(r"[1-9][0-9]{0,14}-[1-9][0-9]{0,14}")


class Log(NamedTuple):
    kind: Literal["feed", "recording"]
    key: str


class Entry(NamedTuple):
    id: str
    frame: bytes  # as it is sent, with that id

    @classmethod
    def of(cls, id: str, message: bytes) -> "Entry":
        return cls(id, b"id: %b\n%b" % (id.encode(), message))


class Page(NamedTuple):
    entries: list[Entry]  # from the position that was asked for, whose own frame may be left out
    oldest: int  # the number of the log's first entry
    state: State
    headers: bytes  # a recording's, as JSON
    has_more: bool = False


class Store(Protocol):
    tick: float
    """A mirror reads and a recording writes at least this often, or the store forgets them."""

    async def publish(self, key: str, message: bytes) -> None: ...

    async def begin(self, key: str, first_id: str, headers: bytes) -> bool:
        """Start a recording, unless one is open."""

    async def append(
        self, key: str, first_id: str, last_id: str, entries: list[Entry], state: State
    ) -> Literal["go on", "stop", "lost"]:
        """It is "lost" if the recording is no longer open, or no longer ends at `last_id`."""

    async def ask_to_stop(self, key: str) -> str | None:
        """Return the first id of the recording, if one is open."""

    async def read(self, log: Log, position: str) -> Page | None:
        """None if there is no such position. Asking for a feed's `LAST` creates that feed."""

    def watch(
        self, log: Log, news: Literal["written", "stop"], ring: Callable[[], None]
    ) -> AbstractContextManager[None]:
        """A ring only says that it is worth looking. One may be missed, or be for nothing."""


class Watchers(dict[object, set[Callable[[], None]]]):
    """The rings for each topic."""

    @contextmanager
    def adding(self, topic: object, ring: Callable[[], None]) -> Iterator[None]:
        self.setdefault(topic, set()).add(ring)
        try:
            yield
        finally:
            self[topic].remove(ring)
            if not self[topic]:
                del self[topic]

    def ring(self, topic: object) -> None:
        for ring in self.get(topic, ()):
            ring()


def new_tag() -> int:
    return 1 + secrets.randbits(48)


def is_id(text: object) -> bool:
    return isinstance(text, str) and bool(_ID.fullmatch(text))


def number_of(id: str) -> int:
    return int(id.partition("-")[0])


def index_of(id: str, entries: list[Entry]) -> int | None:
    index = number_of(id) - number_of(entries[0].id)
    return index if 0 <= index < len(entries) and entries[index].id == id else None
