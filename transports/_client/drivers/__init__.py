"""The loops that read, feed and close, once for sync and once for async code."""
