"""Items to bytes. One normaliser decides what is true, and a writer only spells it.

items -> normaliser.py -> scheduler.py -> a provider's format
                       -> page/        -> a chat page's protocol
                       -> "events", which takes the items as they are

writer.py    what the normaliser hands on, and to whom
provider.py  what a provider's format implements;  frames.py  JSON as SSE
"""
