"""Many readers for one stream, who may leave and come back. In this process; see `.redis` too."""

import json
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Any, Literal, NamedTuple

from .. import HttpStatusError, RecordingExistsError, SseMessage, TransportError
from .._typing import Self
from ._hub.memory import memory_store
from ._hub.mirror import Mirror
from ._hub.recording import Recording
from ._hub.store import FIRST, LAST, Log, Store, is_id, new_tag
from ._runtime.tasks import Tasks, open_tasks
from ._server.output import BrokenOff, Encoder, Head, framed, output_for
from ._server.pump import close
from ._server.timing import seconds

__all__ = ["Hub", "RecordingExistsError"]


class _Running(NamedTuple):
    store: Store
    tasks: Tasks
    recording_tasks: Tasks


class Hub:
    """Keeps feeds and recordings by key, for readers that come back. Use it in `async with`.

    A feed keeps its last `max_messages`. A recording is kept whole, and fails once it has more
    than `max_recording_size` bytes. Both expire `keep_for` seconds after their last message, a
    recording only once it has ended. A feed and a recording with one key do not know each other.
    """

    def __init__(
        self, max_messages: int = 10_000, keep_for: float = 600.0, max_recording_size: int = 2**26
    ) -> None:
        self._max_messages = _count("max_messages", max_messages)
        self._keep_for = seconds("keep_for", keep_for)
        self._max_recording_size = _count("max_recording_size", max_recording_size)
        self._running: _Running | None = None
        self._state: Literal["new", "open", "closing"] = "new"
        self._mirrors: dict[Log, Mirror] = {}
        self._recordings: set[Recording] = set()

    async def __aenter__(self) -> Self:
        if self._running:
            raise RuntimeError("the hub is open already")
        self._block = self._run()
        await self._block.__aenter__()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        """Stop the open recordings, wait until their sources are closed, and break off readers."""
        await self._block.__aexit__(None, None, None)

    async def publish(self, key: str, message: SseMessage | str) -> None:
        """Add a message to a feed. The hub's own id replaces any that it has."""
        if isinstance(message, SseMessage):
            message = SseMessage(message.data, message.event)
        elif not isinstance(message, str):
            raise TypeError(f"a message is an SseMessage or a str, not a {type(message).__name__}")
        await self._parts().store.publish(_checked(key), framed(message))

    def follow(self, key: str, last_event_id: str | None = None) -> AsyncIterator[bytes]:
        """A source for `sse_response`: the feed after that id, or with None from now.

        An id that is not kept gives a 410. If you iterate yourself, that is an `HttpStatusError`.
        """
        return self._read(Log("feed", _checked(key)), last_event_id)

    async def record(
        self, key: str, source: AsyncIterable[Any], encoder: Encoder | None = None
    ) -> None:
        """Start to record a source, as `sse_response` would send it, and return at once.

        This replaces a recording that has ended, and raises `RecordingExistsError` for one that
        has not. The source is closed in any case.
        """
        output, first_id = output_for(source, encoder), f"1-{new_tag()}"
        headers = json.dumps(dict(encoder.headers) if encoder else {}).encode()
        try:
            store, _, tasks = self._parts()
            if self._state == "open" and not await store.begin(_checked(key), first_id, headers):
                raise RecordingExistsError("that key has a recording that has not ended")
            if self._state != "open":
                raise TransportError("the hub is closing")
        except BaseException:
            await close(source)
            raise
        recording = Recording(tasks, store, key, first_id, source, output, self._max_recording_size)
        self._recordings.add(recording)

        async def run() -> None:
            await recording.run()
            self._recordings.remove(recording)

        tasks.start(run)

    def replay(self, key: str, last_event_id: str | None = None) -> AsyncIterator[bytes]:
        """A source for `sse_response`: the recording after that id, or with None from its start.

        With nothing to come it gives a 204. An id that is not kept gives a 410, as in `follow`.
        """
        return self._read(Log("recording", _checked(key)), last_event_id)

    async def stop(self, key: str) -> None:
        """Cancel the source of an open recording, and wait until the recording has ended."""
        if first_id := await self._parts().store.ask_to_stop(_checked(key)):
            with self._mirror_of(Log("recording", key)) as mirror:
                found = await mirror.find(first_id)
                while found and found[0].state == "open":
                    await found[0].changed.wait()

    def _open_store(self, tasks: Tasks) -> AbstractAsyncContextManager[Store]:
        return memory_store(tasks, self._max_messages, self._keep_for)

    @asynccontextmanager
    async def _run(self) -> AsyncIterator[None]:
        async with open_tasks() as tasks, self._open_store(tasks) as store:
            try:
                async with open_tasks() as recording_tasks:
                    self._running, self._state = _Running(store, tasks, recording_tasks), "open"
                    yield
                    self._state = "closing"
                    for recording in self._recordings:
                        recording.stop()
                for log, mirror in list(self._mirrors.items()):
                    if log.kind == "recording":  # so that its readers get that ending
                        await mirror.catch_up()
            finally:
                self._running = None
                while self._mirrors:
                    self._mirrors.popitem()[1].close()

    def _parts(self) -> _Running:
        if self._running:
            return self._running
        if self._state == "new":
            raise RuntimeError("the hub is not open: use it inside `async with`")
        raise TransportError("the hub is closed")

    @contextmanager
    def _mirror_of(self, log: Log) -> Iterator[Mirror]:
        store, tasks, _ = self._parts()
        mirror = self._mirrors[log] = self._mirrors.get(log) or Mirror(tasks, store, log)
        mirror.readers += 1
        try:
            yield mirror
        finally:
            mirror.readers -= 1
            if not mirror.readers and self._mirrors.get(log) is mirror:
                self._mirrors.pop(log).close()

    async def _read(self, log: Log, last_id: str | None) -> AsyncIterator[bytes]:
        position = last_id or (LAST if log.kind == "feed" else FIRST)
        with self._mirror_of(log) as mirror:
            try:
                found = await mirror.find(position) if is_id(position) or not last_id else None
            except TransportError:
                yield Head.without_stream(503)
                raise
            if not found or (found[0].state != "open" and found[1] == found[0].entries[-1].id):
                is_over = found[0].state == "finished" if found else not last_id
                yield Head.without_stream(204 if is_over else 410)
                if is_over:
                    return
                raise HttpStatusError(410, {}, b"the rest of this stream is not kept")
            window, id = found
            yield _head_of(log, window.headers)
            if log.kind == "feed":
                yield b"id: %b\n\n" % id.encode()
            while True:
                if id != window.entries[-1].id:
                    chunk, id = window.chunk_after(id)
                    yield chunk
                elif window.state == "open":
                    await window.changed.wait()
                elif window.state == "finished":
                    return
                else:
                    raise BrokenOff("the stream was broken off before its end")


def _head_of(log: Log, headers: bytes) -> Head:
    head = Head.of(200, json.loads(headers or b"{}"))
    if log.kind == "recording":
        # Once it has seen an id, the openai SDK takes a blank line after a comment for a payload.
        head.keep_alive = head.keep_alive.removesuffix(b"\n")
    return head


def _checked(key: str) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a key is a str, not a {type(key).__name__}")
    return key


def _count(name: str, value: int) -> int:
    if type(value) is not int or value < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}")
    return value
