"""The `sse-core` command."""
