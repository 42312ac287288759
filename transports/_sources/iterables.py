"""Iterables of bytes as sources."""

from collections.abc import AsyncIterable, Iterable

from .base import Body


class IterableBody(Body):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = chunks
        self._iterator = iter(chunks)

    def read_chunk(self) -> bytes:
        for chunk in self._iterator:
            if chunk != b"":  # from an iterable, an empty chunk is not the end
                return chunk
        return b""

    def close(self) -> None:
        if hasattr(self._iterator, "close"):
            self._iterator.close()
        if self._chunks is not self._iterator and hasattr(self._chunks, "close"):
            self._chunks.close()


class AsyncIterableBody(Body):
    def __init__(self, chunks: AsyncIterable[bytes]) -> None:
        self._chunks = chunks
        self._iterator = aiter(chunks)

    async def read_chunk(self) -> bytes:
        try:
            while (chunk := await self._iterator.__anext__()) == b"":
                pass  # from an iterable, an empty chunk is not the end
        except StopAsyncIteration:
            return b""
        return chunk

    async def aclose(self) -> None:
        if hasattr(self._iterator, "aclose"):
            await self._iterator.aclose()
        if self._chunks is not self._iterator and hasattr(self._chunks, "aclose"):
            await self._chunks.aclose()
