"""What a store does. Each method is atomic, and raises `TransportError` if the store is down."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple, Protocol

from .._server.output import BrokenOff
from .log import Id, Log, State

Stop = Callable[[BrokenOff], None]  # cancels a recording's source, for that cause


class Name(NamedTuple):
    kind: Literal["feed", "recording"]
    key: str


def checked_key(key: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a key is a str, not a {type(key).__name__}")
    return key


class Opening(NamedTuple):
    """What a recording's readers may need before its first message."""

    headers: bytes = b""  # as JSON
    earlier: bytes = b""  # frames with the earlier parts of a message that it continues


class Found(NamedTuple):
    log: Log
    id: Id
    state: State
    is_at_end: bool
    opening: Opening


class Writer(Protocol):
    """Of one recording."""

    async def wait_for_room(self, size: int) -> None:
        """Or raise `MessageTooLargeError`."""

    def write(self, message: bytes) -> None: ...
    def end(self, state: State) -> None: ...


class Store(Protocol):
    async def publish(self, key: str, message: bytes) -> None: ...

    def end_of(self, key: str) -> Callable[[], Awaitable[Id]]:
        """Fix a feed's last id before any later `publish`, and return the way to wait for it."""

    async def begin(self, key: str, opening: Opening, stop: Stop) -> Writer | None:
        """Start a recording, unless one is open. The store calls `stop` when it must end."""

    async def stop(self, key: str) -> None:
        """Have an open recording stopped, and wait until it has ended."""

    async def find(self, name: Name, id: Id | None, reader: Callable[[], None]) -> Found | None:
        """Add a reader to the log that has this id, or with None to any. It must then `leave`."""

    async def close(self) -> None:
        """Once all recordings have ended. Their readers get the rest, and others are broken off."""
