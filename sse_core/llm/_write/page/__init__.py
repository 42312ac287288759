"""An agent's run, and a whole chat, as a browser's chat client knows them.

A *run* is the replies of an agent's loop, with the results of their calls between them. `writer.py`
decides what is written when, and each protocol's folder only spells it. Both protocols' clients
take a body that just ends for a success, and run any call that they are offered. So a run always
ends in a word of its own, and a call is offered only at its reply's `Done`, if it is complete then.

`view.py` says what a page is shown of a reply, live or saved. `metadata.py` has what a page keeps
for the provider, and `reading.py` takes its request apart.
"""
