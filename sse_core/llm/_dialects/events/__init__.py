"""Our own tagged JSON, as `event_to_json` writes it. It carries everything.

The borders of parts ride on the next event's line, under the key "borders". An older reader ignores
that key and so gets just the events, and a provider's field, which lands in "data", cannot set it.
"""
