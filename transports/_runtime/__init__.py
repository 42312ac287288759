"""asyncio and trio behind one interface, so that each driver is written once.

The two differ most in how work is cancelled. asyncio raises once, and code can swallow that, as
`wait_for` does up to Python 3.11. trio and anyio raise at every `await` until the work has ended.
A driver relies on two promises instead, which `base.py` spells out and both runtimes keep:

- **A `Scope` is the one way to stop work.** It cancels its job until the job has ended, and leaves
  the job's clean-up time to await.
- **Nothing else stops a task.** A cancellation from outside waits until all `Tasks` have ended.
"""

from .asyncio import ASYNCIO, running_loop
from .base import Runtime
from .scopes import ScopeRuntime


def running_runtime() -> Runtime:
    if running_loop():
        return ASYNCIO
    import trio

    return ScopeRuntime(trio, trio.open_nursery)
