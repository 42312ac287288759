"""`text_tools`: calls that a model wrote as markup, and that its server left in the text.

Text is prose until a *head* shows: a marker and a tool's name, outside any quotation. Only what
could still become a head is held back. The head starts a call, and tells which grammar its body
has. A body that leaves its grammar is never repaired: the rest of it goes into the call's
arguments as it is, and the call is not complete.

A quoted call and a real one can be the same bytes, and only what follows tells them apart. So the
brace that closes a call's arguments waits for the end of the reply, and until then nobody can take
the call for complete.

    filter.py    the filter, which turns what was read into text and calls
    reading.py   one choice's text, and the two readers of a body
    grammars.py  the families, as rows;  patterns.py  the notation of those rows
    quoting.py   whether the text so far leaves us inside a quotation
    schemas.py   the offered tools, and the type that a schema gives a value
"""
