"""Iterables as sources: of bytes, or of the payloads that an SDK has parsed."""

import inspect
from collections.abc import AsyncIterable, Iterable
from typing import Any

from .base import READ_SIZE, Body, head_of
from .sdks import error_payload, refuse_if_it_runs_calls


class IterableBody(Body):
    def __init__(self, chunks: Iterable[Any]) -> None:
        refuse_if_it_runs_calls(chunks)
        self._chunks, self.head = chunks, head_of(chunks)
        self._iterator = iter(chunks)

    def read_chunk(self) -> Any:
        try:
            for chunk in self._iterator:
                if chunk != b"":  # from an iterable, an empty chunk is not the end
                    return chunk
        except Exception as exc:
            if payload := error_payload(exc):
                return payload
            raise
        return b""

    def close(self) -> None:
        if hasattr(self._iterator, "close"):
            self._iterator.close()
        if self._chunks is not self._iterator and hasattr(self._chunks, "close"):
            self._chunks.close()


class AsyncIterableBody(Body):
    def __init__(self, chunks: AsyncIterable[Any]) -> None:
        refuse_if_it_runs_calls(chunks)
        self._chunks, self.head = chunks, head_of(chunks)
        self._iterator = aiter(chunks)

    async def read_chunk(self) -> Any:
        try:
            while (chunk := await self._iterator.__anext__()) == b"":
                pass  # from an iterable, an empty chunk is not the end
        except StopAsyncIteration:
            return b""
        except Exception as exc:
            if payload := error_payload(exc):
                return payload
            raise
        return chunk

    async def aclose(self) -> None:
        if hasattr(self._iterator, "aclose"):
            await self._iterator.aclose()
        close = getattr(self._chunks, "aclose", None)
        if self._chunks is not self._iterator and close:
            await close()
        elif not close and inspect.iscoroutinefunction(getattr(self._chunks, "close", None)):
            # That is its name on google-genai's stream.
            await self._chunks.close()  # type: ignore[attr-defined]


class ListBody(Body):
    """A list or a tuple, for an async adapter."""

    def __init__(self, chunks: Iterable[Any]) -> None:
        self._body = IterableBody(chunks)

    async def read_chunk(self) -> Any:
        return self._body.read_chunk()

    async def aclose(self) -> None:
        pass


class StreamReaderBody(Body):
    """asyncio's `StreamReader`, whose iteration waits for a line and fails on a long one."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader

    async def read_chunk(self) -> Any:
        return await self._reader.read(READ_SIZE)

    async def aclose(self) -> None:
        """Its connection belongs to its writer."""
