"""Serving a stream: pull, send, close.

`output.py` and `timing.py` are the rules, with no I/O: which head and which bytes the client gets,
and when. `pump.py` runs the source in a task of its own, and `response.py` is the one driver. An
adapter gives it a `Connection`, which only sends and watches.
"""
