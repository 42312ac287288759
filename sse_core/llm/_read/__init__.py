"""Bytes to items: framing -> payloads -> a dialect -> filters -> parts."""
