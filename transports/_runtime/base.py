"""What a runtime offers."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from math import inf
from typing import Protocol

Job = Callable[[], Awaitable[object]]

# Closing is shielded from cancellation, so a peer that never answers must not hold it up.
CLOSE_SECONDS = 1.0


class Scope(Protocol):
    @property
    def is_cancelled(self) -> bool: ...

    async def run(self, job: Job) -> bool:
        """Run one job, in this task. False if it was cut short."""

    def cancel(self, after: float = 0.0) -> None:
        """From any task, also before the job starts. The earliest time counts."""

    def start_clean_up(self) -> None:
        """From the job: a cancellation is now held off for the scope's time to clean up."""

    def apart(self, step: Awaitable[object]) -> Awaitable[object]:
        """From the job: keep a step from the cancel scopes of a generator that is suspended."""


class Wakeup(Protocol):
    """It keeps no state, so wait in a loop that checks what you are waiting for."""

    def wake(self) -> None:
        """Wake all that are waiting now."""

    async def wait(self, seconds: float = inf) -> None: ...


class Tasks(Protocol):
    def start(self, job: Job) -> None:
        """The job must raise no `Exception`."""


class Runtime(Protocol):
    raise_if_cancelled: Job | None
    """Deliver a pending cancellation, without a turn of the event loop, where there can be one."""

    now: Callable[[], float]

    def scope(self, seconds: float = inf, clean_up: float = CLOSE_SECONDS) -> Scope: ...

    def wakeup(self) -> Wakeup: ...

    def tasks(self) -> AbstractAsyncContextManager[Tasks]:
        """Leaving the block waits for every task, and cancels none."""

    async def let_others_run(self) -> None: ...

    async def shielded(self, job: Job) -> None:
        """Run clean-up in this task, although it may have been cancelled."""

    def from_signal(self, callback: Callable[[], None]) -> Callable[[], object]:
        """A function with which a signal handler has the callback run on the event loop."""
