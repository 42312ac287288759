"""Gemini's `generateContent`, also on Vertex. It has no terminal marker."""
