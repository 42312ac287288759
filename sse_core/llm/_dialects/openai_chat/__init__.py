"""OpenAI's chat completions, and the many servers that speak a variant of it."""
