"""What the async driver needs from asyncio, trio or anyio."""
