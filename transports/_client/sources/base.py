"""What the drivers read from."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol, TypeGuard, runtime_checkable

READ_SIZE = 2**16


@runtime_checkable
class ByteSource(Protocol):
    """Bytes from any blocking client. Every sync adapter accepts one."""

    def read_chunk(self) -> bytes:
        """Return the next bytes as soon as there are any, or b"" at the clean end.

        An exception reaches the reader as the `__cause__` of a `TransportError`.
        """

    def close(self) -> None:
        """Let go of the connection. Called once."""


@runtime_checkable
class AsyncByteSource(Protocol):
    """Bytes from any async client. Every async adapter accepts one."""

    async def read_chunk(self) -> bytes:
        """As `ByteSource.read_chunk`. After a cancelled read, only `aclose` is called."""

    async def aclose(self) -> None:
        """Let go of the connection. Called once."""


class Head(NamedTuple):
    status: int
    headers: Mapping[str, str]


class Body:
    """What our own sources can tell a driver beyond the two protocols."""

    head: Head | None = None
    can_drain = False  # reading to the end frees a pooled connection, and can be cut short
    blocked_read: Literal["waits", "can be interrupted", "can be left behind"] = "waits"

    def interrupt(self) -> None:
        """From another thread, make a blocked read return, if the client has a way."""


def is_byte_source(source: object) -> TypeGuard[ByteSource]:
    return isinstance(source, ByteSource) and not isinstance(source, AsyncByteSource)


def head_of(response: object) -> Head | None:
    """Of a client that has no adapter, such as urllib or niquests."""
    status = getattr(response, "status_code", None) or getattr(response, "status", None)
    headers = getattr(response, "headers", None)
    return Head(status, headers) if isinstance(status, int) and headers is not None else None
