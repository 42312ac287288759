"""Hiding what matches a pattern, in every place where a reply's items could show it.

A match may be cut between deltas, so `text.py` holds the end of a text back. `fields.py` treats the
strings that come whole, and `redactor.py` says which item gets which.
"""
