"""Stage 2: from the text of a payload to its dialect, and from the end of the bytes to a verdict.

    reader.py   parses a payload, chooses its dialect once, and hands it over
    unread.py   data that gave no event: junk, damage, and formats that we do not read
    crowding.py a bound on the work that one payload can cause
ending.py   whether a marker or a close is the end of a complete reply

Whether a payload is an error is decided in `../provider_errors.py` alone.
"""
