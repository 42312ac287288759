"""Stage 4: the rules of the event sequence, which hold whatever the dialect."""
