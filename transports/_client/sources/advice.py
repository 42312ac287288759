"""What to tell a programmer who hands an adapter the wrong thing."""

from collections.abc import AsyncIterable, Iterable

from ...._chunks import is_payload
from .base import AsyncByteSource, ByteSource
from .sdks import client_of, response_in

_ASYNC = "use sse_core.transports.anyio, sse_core.transports.asyncio or sse_core.transports.trio"


def wrong_source(source: object, adapter: str) -> TypeError:
    return TypeError(f"{adapter} cannot read a {_type_name(source)}: {_advice(source)}")


def wrong_client(client: object, adapter: str, wanted: str) -> TypeError:
    problem = f"{adapter}.subscribe needs {wanted}, not a {_type_name(client)}"
    library = type(client).__module__.partition(".")[0].removesuffix("2")
    if library == "httpx" and hasattr(client, "aclose"):
        return TypeError(f"{problem}: {_ASYNC}")
    is_known = library in ("httpx", "requests", "aiohttp") and not adapter.endswith(library)
    return TypeError(f"{problem}: use sse_core.transports.{library}" if is_known else problem)


def _type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


def _advice(source: object) -> str:
    response = response_in(source) or source
    if client_of(response) == "httpx" and not isinstance(getattr(response, "stream", 0), Iterable):
        return _ASYNC
    if client := client_of(source):
        return f"use sse_core.transports.{client}"
    if isinstance(source, str | bytes | bytearray | memoryview):
        return "give sse_core.transports a list of bytes, or use sse_event_stream_from_buffer"
    if is_payload(source):
        return 'put a whole reply in a list, or from boto3 pass its ["stream"] or ["body"]'
    if isinstance(source, AsyncIterable | AsyncByteSource):
        return _ASYNC
    if hasattr(source, "__await__"):
        return "await it first, and pass the result to an async adapter"
    if (
        response is not source
        or isinstance(source, Iterable | ByteSource)
        or hasattr(source, "read")
    ):
        return "use sse_core.transports"
    if hasattr(source, "__enter__") or hasattr(source, "__aenter__"):
        return "enter it first, and pass the response that `with` or `async with` gives"
    return "pass a response, an SDK's stream, a stream of bytes, a ByteSource or an AsyncByteSource"


def missing_library(name: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(
        f"sse_core.transports.{name} needs the {name!r} extra: install sse-core[{name}]", name=name
    )
