"""One producer, many readers, and readers that come back.

Each feed and each recording is a *log*: entries that are numbered one by one. A log only grows at
its end, is trimmed at its start, and may lose its end when its store fails. An entry's id is its
number and a random tag, so no other entry ever has that id, in any log. Hence the one rule: **if
the log still has the entry with a reader's id, then what follows it is exactly the rest.** If not,
the reader is told. The first entry holds no message, so that there is a position before them all.

A `Store` keeps the logs, in memory or in `redis/`. A reader, in `reading.py`, is only an id in each
of its logs. `recording.py` writes a source to a log. A `Session` is a hub on one event loop.
"""
