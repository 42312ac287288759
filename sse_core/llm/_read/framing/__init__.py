"""Stage 1: bytes to the text of payloads. A framing knows no dialect."""
