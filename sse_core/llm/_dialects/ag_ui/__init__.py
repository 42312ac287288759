"""AG-UI, the protocol between an agent and a page."""
