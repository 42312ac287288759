"""The driver of a response.

The pump's task sends each item itself, so an item costs no task, timer or wake-up, and a client
that does not read holds up the source. The caller's task only attends: it sleeps until something
is due, and then has a keep-alive or the end sent, or gives up. A third task watches the client.

A write costs many times what an item does. So the items of a source that never waits are gathered
into one write. If that source does wait after all, the attending task has them sent.
"""

from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, Literal, Protocol

from .._runtime.tasks import Bell, Event, Task, Tasks, open_tasks
from .output import BrokenOff, Head, Output
from .pump import Pump
from .shutdown import listening
from .timing import Timing

Outcome = Literal["finished", "left", "stalled", "shut down", "failed"]
# For a response that ends before its head. A framework may complain if it gets none at all.
_STATUSES = {"left": 499, "shut down": 503}
_MOST_GATHERED = 2**15  # bytes
_READY_SECONDS = 0.001  # a source that takes longer is at work, though it does not wait


class Connection(Protocol):
    """Each method that sends may raise `OSError` once the client has gone."""

    wants_body: bool

    async def start(self, head: Head) -> None: ...
    def send(self, data: bytes) -> Awaitable[None]: ...
    async def end(self) -> None: ...
    async def wait_until_gone(self) -> None: ...

    async def break_off(self, outcome: Outcome, failure: Exception | None, task_name: str) -> None:
        """Make sure that the client sees no clean end."""


async def respond(
    source: AsyncIterable[Any], output: Output, timing: Timing, connection: Connection
) -> None:
    """Raises what the source raised, unless the client was told of it."""
    async with open_tasks() as tasks:
        response = _Response(tasks, source, output, timing, connection)
        await response.attend()
    await response.conclude()


class _Response:
    def __init__(
        self,
        tasks: Tasks,
        source: AsyncIterable[Any],
        output: Output,
        timing: Timing,
        connection: Connection,
    ) -> None:
        self._tasks, self._output, self._timing = tasks, output, timing
        self._connection = connection
        self._bell = Bell(tasks)
        self._outcome: Outcome | None = None
        self._failure: Exception | None = None
        self._has_head = self._is_sending = False
        self._since = tasks.now()  # when the last send began, or ended
        self._gathered = bytearray()
        self._own_send: tuple[Task, Event] | None = None  # one that is not the pump's
        self._pump = Pump(tasks, source, output, self._take, self._bell.ring)

    async def attend(self) -> None:
        watcher = self._tasks.start(self._watch)
        at_signal = partial(self._tasks.call_from_signal, partial(self._settle, "shut down"))
        try:
            with nullcontext() if self._timing.finish_at_shutdown else listening(at_signal):
                while not self._outcome:
                    await self._bell.wait(self._timing.next_look(self._do_what_is_due()))
        finally:
            watcher.kill()
            if self._own_send:
                task, sent = self._own_send
                task.kill()
                sent.set()
            # An SDK hangs up at the terminal event, while the source may still be saving its usage.
            if self._output.seems_ended and self._outcome != "stalled":
                self._pump.stop_after(self._timing.send_timeout)
            else:
                self._pump.stop()

    async def conclude(self) -> None:
        self._pump.log_failure()
        outcome, failure = self._outcome or "left", self._failure
        if not self._has_head and outcome in _STATUSES:
            self._output.head = Head.without_stream(_STATUSES[outcome])
            await self._send(b"", is_last=True)
        elif self._has_head and outcome not in ("finished", "left"):
            failure = None if isinstance(failure, BrokenOff) else failure
            await self._connection.break_off(outcome, failure, self._tasks.host_name)
        if failure:
            raise failure

    def _settle(self, outcome: Outcome, failure: Exception | None = None) -> None:
        if not self._outcome:
            self._outcome, self._failure = outcome, failure
        self._bell.ring()

    def _do_what_is_due(self) -> float:
        """Return the time until more will be."""
        patience = self._timing.patience(self._has_head, self._is_sending)
        time_left = self._since + patience - self._tasks.now()
        if self._is_sending:
            if time_left <= 0:
                self._settle("stalled")
            return time_left
        if self._gathered:
            self._send_own(self._take_gathered, is_last=False)
        elif self._output.ended:
            self._send_own(bytes, is_last=True)
        elif self._pump.closed:
            self._send_own(partial(self._output.end, self._pump.take_failure()), is_last=True)
        elif time_left <= 0:
            self._send_own(self._output.keep_alive, is_last=False)
        else:
            return time_left
        return self._timing.send_timeout

    def _send_own(self, make: Callable[[], bytes], is_last: bool) -> None:
        """In a task, since it may block."""

        async def send() -> None:
            await self._send(data, is_last)
            self._own_send = None
            sent.set()
            self._bell.ring()

        try:
            data = make()
        except Exception as failure:
            self._settle("failed", failure)
            return
        self._since, sent = self._tasks.now(), self._tasks.event()
        if data or is_last:  # in the middle of a message there is no keep-alive
            self._is_sending, self._own_send = True, (self._tasks.start(send), sent)

    def _take(self, item: object, more_is_ready: bool) -> Awaitable[None]:
        """No coroutine of its own, since this runs for each item."""
        if self._own_send or self._outcome:
            return self._take_later(item)
        data = self._output.take(item)
        return (
            self._gather(data, more_is_ready)
            if more_is_ready or self._gathered
            else self._send(data)
        )

    async def _gather(self, data: bytes, more_is_ready: bool) -> None:
        self._gathered += data
        is_recent = self._tasks.now() - self._since < _READY_SECONDS
        has_room = len(self._gathered) < _MOST_GATHERED and not self._output.ended
        if more_is_ready and is_recent and has_room:
            self._bell.ring()
        else:
            await self._send(self._take_gathered())

    def _take_gathered(self) -> bytes:
        data, self._gathered = bytes(self._gathered), bytearray()
        return data

    async def _take_later(self, item: object) -> None:
        while self._own_send and not self._outcome:
            await self._own_send[1].wait()
        if self._outcome and not self._output.ended:
            self._output.wants_more = False
        else:
            await self._send(self._output.take(item))

    async def _send(self, data: bytes, is_last: bool = False) -> None:
        output, connection, now = self._output, self._connection, self._tasks.now
        if output.head is None or (self._has_head and not (data or is_last or output.ended)):
            return  # nothing goes out, so the time of silence runs on
        self._is_sending, self._since = True, now()
        try:
            if not self._has_head:
                self._has_head = True
                await connection.start(output.head)
                self._bell.ring()  # the keep-alive may be due before the head would have been
                is_last = is_last or not connection.wants_body
            if data and connection.wants_body:
                await connection.send(data)
            if is_last:
                await connection.end()
                self._settle("finished")
        except OSError:
            self._settle("left")
        except Exception as failure:
            self._settle("failed", failure)
        except BaseException:  # a cancellation, after which nobody knows what has gone out
            self._settle("failed")
            raise
        self._is_sending, self._since = False, now()
        if output.ended:
            self._bell.ring()

    async def _watch(self) -> None:
        try:
            await self._connection.wait_until_gone()
        except Exception as failure:
            self._settle("failed", failure)
        self._settle("left")
