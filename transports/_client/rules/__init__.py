"""What a status, a fault or a close means, and when to reconnect. No I/O."""
