"""Reading a stream over a connection: read, feed, close.

`rules/` says, with no I/O, what a status, a fault or a close means, and when to reconnect.
`drivers/` follows those rules, once for sync and once for async code. `sources/` gives a driver the
bytes of each kind of response.
"""
