"""Serving a stream: pull, send, close.

`output.py`, `encoded.py` and `plan.py` are the rules, with no I/O: which status and which bytes
the client gets, and when. `source.py` runs a source to its end, for a response and for a hub's
recording alike. `response.py` is the one driver. An adapter gives it a `Connection`, which only
sends and watches.
"""
