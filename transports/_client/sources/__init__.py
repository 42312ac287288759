"""What a driver reads from, where more than one adapter needs it."""
