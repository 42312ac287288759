"""OpenAI's Responses format: output items, each streamed in deltas and then restated whole."""
