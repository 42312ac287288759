"""Stage 2: parsing a payload, choosing its dialect, and deciding how the reply ends."""
