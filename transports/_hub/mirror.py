"""A worker's one copy of a log, from which all its readers of that log are served."""

from ... import TransportError
from .._runtime.tasks import Bell, Tasks
from .._server.output import BrokenOff, log
from .store import FIRST, LAST, Entry, Log, Page, State, Store, index_of, number_of

_CHUNK_SIZE = 2**16


class Window:
    """Entries with no gap. If the log turns out not to continue them, it gets a new window."""

    def __init__(self, tasks: Tasks, page: Page) -> None:
        self._tasks = tasks
        self.entries: list[Entry] = page.entries
        self.state: State = page.state
        self.headers = page.headers
        self.changed = tasks.event()
        self._oldest = page.oldest
        self._last_chunk = ("", b"", "")  # most readers ask for the same one

    def find(self, position: str) -> str | None:
        """The id there, if the window has it."""
        if position == FIRST:
            return self.entries[0].id if number_of(self.entries[0].id) == self._oldest else None
        if position == LAST:
            return self.entries[-1].id
        return None if index_of(position, self.entries) is None else position

    def chunk_after(self, id: str) -> tuple[bytes, str]:
        """The next frames, and the id of the last of them."""
        if self._last_chunk[0] != id:
            if (index := index_of(id, self.entries)) is None:
                raise BrokenOff("the reader has fallen behind what is kept")
            frames, size = [], 0
            while size < _CHUNK_SIZE and index + 1 < len(self.entries):
                index += 1
                frames.append(self.entries[index].frame)
                size += len(frames[-1])
            self._last_chunk = id, b"".join(frames), self.entries[index].id
        return self._last_chunk[1:]

    def take(self, page: Page) -> bool:
        """Join a page that reaches the window's end, and say whether it did."""
        if (end := index_of(self.entries[-1].id, page.entries)) is None:
            return False
        if end >= len(self.entries):  # it begins earlier
            self.entries = page.entries[: end + 1]
        self.entries += page.entries[end + 1 :]
        del self.entries[: max(0, page.oldest - number_of(self.entries[0].id))]
        self._oldest = page.oldest
        if end + 1 < len(page.entries) or page.state != self.state:
            self._change(page.state)
        return True

    def break_off(self) -> None:
        if self.state == "open":
            self._change("broken")

    def _change(self, state: State) -> None:
        self.state, self._last_chunk = state, ("", b"", "")
        changed, self.changed = self.changed, self._tasks.event()
        changed.set()


class Mirror:
    def __init__(self, tasks: Tasks, store: Store, log: Log) -> None:
        self._tasks, self._store, self._log = tasks, store, log
        self.readers = 0
        self._window: Window | None = None
        self._lock = tasks.lock()
        self._reads_begun = self._latest_read = 0
        self._failure: TransportError | None = None  # of that latest read
        self._is_closed = False
        self._bell = Bell(tasks)
        tasks.start(self._follow)

    async def find(self, position: str) -> tuple[Window, str] | None:
        """The id at that position now, and the window to read on in."""
        earlier_reads = self._reads_begun
        async with self._lock:
            # Readers that come together share one read, and its failure.
            if self._latest_read > earlier_reads and self._failure:
                raise TransportError(str(self._failure))
            if self._latest_read <= earlier_reads and self._window:
                await self._read(self._window.entries[-1].id)
            if not (self._window and self._window.find(position)):
                await self._read(position)
        id = self._window and self._window.find(position)
        return (self._window, id) if self._window and id else None

    async def catch_up(self) -> None:
        async with self._lock:
            try:
                if self._window and self._window.state == "open":
                    await self._read(self._window.entries[-1].id)
            except TransportError as failure:
                if not self._is_closed:
                    log.warning("the readers of a stream are broken off: %s", failure)

    def close(self) -> None:
        self._is_closed = True
        self._bell.ring()
        self._drop_window()

    async def _follow(self) -> None:
        with self._store.watch(self._log, "written", self._bell.ring):
            while not self._is_closed:
                await self.catch_up()
                await self._bell.wait(self._store.tick)

    async def _read(self, position: str) -> None:
        self._reads_begun += 1
        try:
            page, self._failure = await self._read_to_the_end(position), None
        except TransportError as failure:
            self._latest_read, self._failure = self._reads_begun, failure
            self._drop_window()
            raise
        window = self._window
        if page or (window and position == window.entries[-1].id):
            self._latest_read = self._reads_begun
            if not (page and window and window.take(page)):
                self._drop_window()
                self._window = page and Window(self._tasks, page)
        if self._is_closed:
            self._drop_window()
            raise TransportError("the hub is closed")

    async def _read_to_the_end(self, position: str) -> Page | None:
        entries: list[Entry] = []
        while page := await self._store.read(self._log, entries[-1].id if entries else position):
            entries += page.entries[1:] if entries else page.entries
            if not page.has_more:
                return Page(entries, page.oldest, page.state, page.headers)
        return None

    def _drop_window(self) -> None:
        window, self._window = self._window, None
        if window:
            window.break_off()
