"""Many readers for one stream, who may leave and come back. In this process; see `.redis` too."""

from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from contextlib import AsyncExitStack
from typing import Any

from .. import RecordingExistsError, SseMessage, TransportError
from .._typing import Self
from ._hub.memory import MemoryStore
from ._hub.reading import PendingId, Snapshot, read
from ._hub.recording import as_kept
from ._hub.session import Session
from ._hub.store import Store, checked_key
from ._runtime import running_runtime
from ._runtime.asyncio import ASYNCIO, running_loop
from ._runtime.base import Job, Runtime, Tasks
from ._server.output import Encoder
from ._server.plan import count, output_for, seconds
from ._server.source import close

__all__ = ["Hub", "RecordingExistsError"]

_MOST_KEYS = 32


class Hub:
    """Keeps feeds and recordings by key, for readers that come back. Use it in `async with`.

    A feed keeps its last `max_messages`. A recording is kept whole, and fails once it has more
    than `max_recording_size` bytes. Both expire `keep_for` seconds after their last message, a
    recording only once it has ended. A feed and a recording with one key do not know each other.

    Past `max_size` bytes in all, ended recordings and feeds' oldest messages are dropped early. A
    hub that closes gives open recordings `grace` seconds to end. On asyncio it also opens at its
    first use, but nothing closes it then.
    """

    def __init__(
        self,
        max_messages: int = 10_000,
        keep_for: float = 600.0,
        max_recording_size: int = 2**26,
        *,
        grace: float = 0.0,
        max_size: int = 2**30,
    ) -> None:
        self._max_messages = count("max_messages", max_messages)
        self._keep_for = seconds("keep_for", keep_for)
        self._max_recording_size = count("max_recording_size", max_recording_size)
        self._grace = 0.0 if grace == 0 else seconds("grace", grace)
        self._max_size = count("max_size", max_size)
        self._session: Session | None = None
        self._block: AsyncExitStack | None = None
        # Readers whose "now" is not fixed yet. `follow` may run in a thread, so it only adds here.
        self._unplaced: deque[tuple[list[str], list[PendingId]]] = deque()

    async def __aenter__(self) -> Self:
        if self._block:
            raise RuntimeError("the hub is open already")
        runtime, session, block = running_runtime(), self._session_here(), AsyncExitStack()
        if session and not session.is_closed:  # it has opened at its first use
            block.push_async_exit(session.tasks)  # type: ignore[type-var]
        else:
            session = self._open(runtime, await block.enter_async_context(runtime.tasks()))
        # In a task, since the block may be left by a cancellation.
        block.callback(session.tasks.start, lambda: session.close(self._grace))
        self._block = block
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        """End the open recordings, wait until they are saved, and break off the other readers."""
        try:
            if self._block:
                await self._block.aclose()
        finally:
            self._block = None

    async def publish(self, key: str, message: SseMessage | str) -> None:
        """Add a message to a feed. The hub's own id replaces any that it has."""
        await self._current().store.publish(checked_key(key), as_kept(message))

    def follow(
        self,
        key: str | Iterable[str],
        last_event_id: str | None = None,
        snapshot: Snapshot | None = None,
    ) -> AsyncIterator[bytes]:
        """A source for `sse_response`: 1 to 32 feeds after that id, or with None from this call.

        An id that is not kept gives a 410. If you iterate yourself, that is an `HttpStatusError`.
        In its place, and for a reader with no id, the messages of `await snapshot()` go first.
        """
        is_several = isinstance(key, Iterable) and not isinstance(key, (str, bytes))
        keys = sorted(set(map(checked_key, key if is_several else [key])))
        if not 1 <= len(keys) <= _MOST_KEYS:
            raise ValueError(f"a reader follows 1 to {_MOST_KEYS} keys, not {len(keys)}")
        if snapshot is not None and not callable(snapshot):
            raise TypeError(f"snapshot must be an async function, not a {type(snapshot).__name__}")
        now: list[PendingId] = []
        if not last_event_id:
            self._unplaced.append((keys, now))
        return read(self._current, lambda reader: reader.follow(keys, last_event_id, now, snapshot))

    async def record(
        self,
        key: str,
        source: AsyncIterable[Any],
        encoder: Encoder | None = None,
        *,
        on_end: Job | None = None,
    ) -> None:
        """Start to record a source, as `sse_response` would send it, and return at once.

        This replaces a recording that has ended, and raises `RecordingExistsError` for one that
        has not. The source is closed in any case. Unless this raises, `on_end()` is awaited once
        after that, and before the recording ends.
        """
        output, limit = output_for(source, encoder, on_end), self._max_recording_size
        try:
            await self._current().record(checked_key(key), source, encoder, output, on_end, limit)
        except BaseException:
            await close(source)
            raise

    def replay(
        self, key: str, last_event_id: str | None = None, only_open: bool = False
    ) -> AsyncIterator[bytes]:
        """A source for `sse_response`: the recording after that id, or with None from its start.

        With nothing to come it gives a 204. An id that is not kept gives a 410, as in `follow`.
        With `only_open` and no id, a recording that has ended is a 204 too.
        """
        checked_key(key)
        return read(self._current, lambda reader: reader.replay(key, last_event_id, only_open))

    async def stop(self, key: str) -> None:
        """Cancel an open recording's source, and wait for its `finally`, `on_end` and ending."""
        await self._current().store.stop(checked_key(key))

    def _new_store(self, runtime: Runtime, tasks: Tasks) -> Store:
        return MemoryStore(runtime, tasks, self._max_messages, self._keep_for, self._max_size)

    def _open(self, runtime: Runtime, tasks: Tasks) -> Session:
        self._session = Session(runtime, tasks, self._new_store(runtime, tasks))
        return self._session

    def _session_here(self) -> Session | None:
        session = self._session
        if not session or session.loop is running_loop():
            return session
        if session.is_closed or (session.loop and session.loop.is_closed()):
            self._block = None
            return None
        raise RuntimeError(
            "the hub is in use on another event loop: from a thread, pass its coroutine to "
            "asyncio.run_coroutine_threadsafe with that loop, or use a RedisPublisher"
        )

    def _current(self) -> Session:
        session = self._session_here()
        if not (session or running_loop()):
            raise RuntimeError("the hub is not open: on trio, use it inside `async with`")
        session = session or self._open(ASYNCIO, ASYNCIO.tasks())
        if session.is_closed:
            raise TransportError("the hub is closed")
        while self._unplaced:
            keys, now = self._unplaced.popleft()
            now += map(session.store.end_of, keys)
        return session
