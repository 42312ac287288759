"""The store on Redis.

- Each step is one script, in `commands.py`, and is safe to repeat.
- The hub owns two connections, in `link.py`. One runs the scripts, and repeats them until the lease
  is over. The other hears which logs were written, so nobody polls.
- A worker reads a log once for all its readers, into a `Tail`. A reader that is behind the tail is
  served page by page.
- One `Recorder` writes all of a worker's recordings, and each write renews a lease.
"""
