"""Anthropic's Messages format: numbered content blocks that start, grow by deltas, and stop."""
