"""Stage 5: the parts of the turn, and the items that show them.

A turn is a list of parts: texts, thoughts, refusals, calls, and blocks with no neutral form. A
dialect says what its format says about them, in whatever order the wire has. This stage makes a
legal stream of that: one start, parts between their borders, each call ended once, and one end.

    parts.py      all that a dialect may say
    draft.py      one part while it is read
    blocks.py     which part a delta means, in formats that number their blocks
    fragments.py  which call a fragment means, in formats that do not
    calls.py      when a call starts and ends; `_model/judge.py` has its states
    output.py     the order of the items, and where the borders go
    finish.py     finish reasons;  usage.py  token counts
"""
