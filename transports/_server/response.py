"""The driver of a response.

The source's task sends each item itself, so an item costs no task, timer or wake-up, and a client
that does not read holds up the source. The caller's task sleeps until something else is due: a
keep-alive, the end, or giving up. A third task watches the client.

A write costs many times what an item does. So the items of a source that never waits are gathered
into one write. If that source does wait after all, the caller's task sends them.
"""

from collections.abc import Awaitable
from contextlib import ExitStack, suppress
from functools import partial
from math import inf
from typing import Literal, Protocol

from .._runtime import running_runtime
from .._runtime.base import Runtime, Scope, Tasks
from .output import BrokenOff, Head, Stopped, log_unheard
from .plan import Plan
from .shutdown import listening
from .source import TURN_BYTES, SourceRunner

# "cut" is by a timeout or a cancellation, after which nobody knows how much has gone out.
Outcome = Literal["finished", "left", "cut", "shut down", "failed"]
# For a response that ends before its head. A framework may complain if it gets none at all.
_STATUSES = {"left": 499, "shut down": 503}
_READY_SECONDS = 0.001  # a source that takes longer is at work, though it does not wait
_BREAK_OFF_SECONDS = 5.0  # once the server has cancelled the response
_SIGNAL_SECONDS = 0.25  # for a server to act on a signal that came just before we listened
_WATCHER_CLEAN_UP = 0.02  # anyio can take a cancellation of `receive` for its own


class Connection(Protocol):
    """Each method that sends may raise `OSError` once the client has gone."""

    wants_body: bool

    async def start(self, head: Head) -> None: ...
    def send(self, data: bytes) -> Awaitable[None]: ...
    async def end(self) -> None: ...
    async def wait_until_gone(self) -> None: ...

    def is_shutting_down(self) -> bool:
        """Whether the server got its signal before we listened for it."""

    async def break_off(self, outcome: Outcome, failure: Exception | None) -> None:
        """Make sure that the client sees no clean end."""


async def respond(plan: Plan, connection: Connection) -> None:
    """Raises what the source raised, unless the client was told of it."""
    runtime = running_runtime()
    response = _Response(runtime, plan, connection)
    try:
        async with runtime.tasks() as tasks:
            await response.attend(tasks)
    except BaseException:
        async with runtime.tasks() as tasks:
            tasks.start(partial(runtime.scope(_BREAK_OFF_SECONDS).run, response.break_off))
        raise
    await response.conclude()


class _Response:
    def __init__(self, runtime: Runtime, plan: Plan, connection: Connection) -> None:
        self._runtime, self._connection = runtime, connection
        self._output, self._timing = plan.output, plan.timing
        self._runner = SourceRunner(
            runtime,
            plan.source,
            plan.output,
            plan.on_end,
            time_to_finish=plan.timing.send_timeout,
            time_to_clean_up=plan.timing.clean_up,
        )
        self._changed = runtime.wakeup()
        self._outcome: Outcome | None = None
        self._failure: Exception | None = None
        self._unsent = bytearray()
        self._has_head = self._has_body = self._is_sending = self._gathers = False
        self._is_over = False  # all that the client is to get has been written
        self._since = runtime.now()  # when the last send began, or ended
        self._own_send: Scope | None = None

    async def attend(self, tasks: Tasks) -> None:
        if not self._timing.head_timeout:
            self._break_silence()
        tasks.start(partial(self._runner.run, self))
        with ExitStack() as stack:
            stack.callback(self._stop_source)
            await self._runtime.let_others_run()
            if not self._is_over:  # a short response is spared the cost
                self._start_watching(tasks, stack)
            while not self._outcome:
                await self._do_what_is_due()

    async def conclude(self) -> None:
        if not self._has_head and self._outcome in _STATUSES:
            self._output.head = Head.without_stream(_STATUSES[self._outcome])
            await self._send(b"", is_last=True)
            return
        if self._has_head and isinstance(self._failure, BrokenOff):
            self._failure = None
        await self.break_off()
        if self._failure:
            raise self._failure

    async def break_off(self) -> None:
        if self._has_head and self._outcome not in ("finished", "left"):
            with suppress(OSError):
                await self._connection.break_off(self._outcome or "cut", self._failure)

    def write(self, data: bytes, ends_turn: bool) -> Awaitable[None]:
        """No coroutine of its own, since this runs for each item."""
        if ends_turn or self._gathers or self._is_sending or self._unsent or self._outcome:
            return self._queue_and_send(data, ends_turn)
        return self._send(data)

    def write_ending(self, data: bytes) -> None:
        self._unsent += data
        self._changed.wake()

    def finish(self, failure: Exception | None) -> None:
        if self._outcome:
            log_unheard(failure)
        else:
            self._is_over, self._failure = True, failure
            self._changed.wake()

    def _start_watching(self, tasks: Tasks, stack: ExitStack) -> None:
        jobs = [self._watch_client]
        if not self._timing.finish_at_shutdown:
            shut_down = partial(self._end_as, "shut down")
            stack.enter_context(listening(self._runtime.from_signal(shut_down)))
            jobs.append(self._look_for_earlier_signal)
        for job in jobs:
            watcher = self._runtime.scope(clean_up=_WATCHER_CLEAN_UP)
            tasks.start(partial(watcher.run, job))
            stack.callback(watcher.cancel)

    async def _look_for_earlier_signal(self) -> None:
        if not self._connection.is_shutting_down():
            await self._runtime.wakeup().wait(_SIGNAL_SECONDS)
        if self._connection.is_shutting_down():
            self._end_as("shut down")

    async def _watch_client(self) -> None:
        try:
            await self._connection.wait_until_gone()
        except Exception as failure:
            self._end_as("failed", failure)
        self._end_as("left")

    def _end_as(self, outcome: Outcome, failure: Exception | None = None) -> None:
        if not self._outcome:
            self._outcome, self._failure = outcome, self._failure or failure
        if self._own_send:
            self._own_send.cancel()
        self._changed.wake()

    def _stop_source(self) -> None:
        self._end_as("cut")
        has_left = self._outcome == "left"
        # An SDK hangs up at the terminal event, while the source may still be saving its usage.
        has_all = self._output.ended or (has_left and self._output.has_passed_a_whole_reply)
        time_left = self._timing.send_timeout if has_all and not self._is_stuck else 0
        cause = Stopped("the client left") if has_left else BrokenOff("the response was cut off")
        self._runner.stop(cause, after=time_left)

    @property
    def _is_stuck(self) -> bool:
        return self._is_sending and self._outcome != "left"

    async def _do_what_is_due(self) -> None:
        patience = self._timing.patience(self._is_sending, self._has_head, self._has_body)
        time_left = self._since + patience - self._runtime.now()
        is_head_due = self._output.head and not self._has_head
        if self._is_sending and time_left <= 0:
            self._end_as("cut")
        elif self._is_sending or not (self._unsent or is_head_due or self._is_over):
            if time_left > 0:
                await self._changed.wait(self._timing.next_look(time_left))
            else:
                self._break_silence()
        elif self._unsent or is_head_due:
            await self._send_own(self._take_unsent())
        elif self._failure:
            self._end_as("failed")
        else:
            await self._send_own(b"", is_last=True)

    def _break_silence(self) -> None:
        """Some middleware and servers hold the head until there is a body, so one goes with it."""
        self._since = self._runtime.now()
        if self._has_head or not self._output.waits_for_offer:
            self._unsent += self._output.release_head()
            self._unsent += self._output.keep_alive() if self._timing.keep_alive < inf else b""
            self._has_body = True

    async def _send_own(self, data: bytes, is_last: bool = False) -> None:
        self._gathers = False
        self._own_send = self._runtime.scope(self._timing.send_timeout)
        await self._own_send.run(lambda: self._send(data, is_last))
        self._changed.wake()

    async def _queue_and_send(self, data: bytes, ends_turn: bool) -> None:
        is_quick = self._runtime.now() - self._since < _READY_SECONDS
        if self._gathers and is_quick and not (ends_turn or self._outcome):
            self.write_ending(data)
            return
        # In slices, so that `send_timeout` measures whether the client reads, not how fast.
        for start in range(0, len(data) or 1, TURN_BYTES):
            self._unsent += data[start : start + TURN_BYTES]
            while self._is_sending and not self._outcome:
                await self._changed.wait()
            if self._outcome:
                self._output.wants_more &= self._output.ended
                return
            await self._send(self._take_unsent(2 * TURN_BYTES))
        self._gathers = ends_turn

    def _take_unsent(self, size: int = TURN_BYTES) -> bytes:
        data = bytes(self._unsent[:size])
        del self._unsent[:size]
        return data

    async def _send(self, data: bytes, is_last: bool = False) -> None:
        head, connection, now = self._output.head, self._connection, self._runtime.now
        if head is None or (self._has_head and not (data or is_last)):
            return  # nothing goes out, so the time of silence runs on
        self._is_sending, self._since = True, now()
        try:
            if not self._has_head:
                self._has_head = True
                await connection.start(head)
                self._changed.wake()  # the keep-alive may be due before the head would have been
            if is_last or not connection.wants_body:
                await connection.end()
                self._end_as("finished")
            elif data or head.status == 200:
                await connection.send(data)
                self._has_body |= bool(data)
        except OSError:
            self._end_as("left")
        except Exception as failure:
            self._end_as("failed", failure)
        except BaseException:
            self._end_as("cut")
            raise
        self._is_sending, self._since = False, now()
        if self._unsent:
            self._changed.wake()
