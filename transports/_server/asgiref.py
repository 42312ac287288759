"""Letting a source use Django's ORM after the view that started it has returned.

asgiref runs a task's sync calls in the thread of the request from which the task was started.
Behind sync middleware that thread quits with the view, and otherwise with the request.
"""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


@asynccontextmanager
async def thread_of_its_own() -> AsyncIterator[None]:
    """Outside a served request it does nothing, so a test's queries stay in its transaction."""
    sync, db = sys.modules.get("asgiref.sync"), sys.modules.get("django.db")
    if not (sync and db and sync.SyncToAsync.thread_sensitive_context.get(None)):
        yield
        return
    sync.AsyncToSync.executors.current = None
    sync.SyncToAsync.thread_sensitive_context.set(context := sync.ThreadSensitiveContext())
    try:
        yield
    finally:
        if context in sync.SyncToAsync.context_to_thread_executor:  # the thread starts on demand
            await sync.sync_to_async(db.connections.close_all)()
