"""What to tell a programmer who hands an adapter the wrong thing."""

from collections.abc import AsyncIterable, Iterable

from .base import AsyncByteSource, ByteSource


def client_of(source: object) -> str | None:
    """The client whose response this is, told without importing any."""
    for cls in type(source).__mro__:
        if cls.__name__ in ("Response", "ClientResponse"):
            package = cls.__module__.partition(".")[0]
            if package in ("requests", "aiohttp", "httpx", "httpx2"):
                return package.removesuffix("2")
    return None


def wrong_source(source: object, adapter: str) -> TypeError:
    return TypeError(f"{adapter} cannot read a {_type_name(source)}: {_advice(source)}")


def wrong_client(client: object, adapter: str, wanted: str) -> TypeError:
    return TypeError(f"{adapter}.subscribe needs {wanted}, not a {_type_name(client)}")


def _type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


def _advice(source: object) -> str:
    client = client_of(source)
    if client == "httpx" and not isinstance(getattr(source, "stream", None), Iterable):
        return "use sse_core.transports.anyio or sse_core.transports.trio"
    if client:
        return f"use sse_core.transports.{client}"
    if isinstance(source, str | bytes | bytearray | memoryview):
        return "give sse_core.transports a list of bytes, or use sse_event_stream_from_buffer"
    if isinstance(source, AsyncIterable | AsyncByteSource):
        return "use sse_core.transports.anyio or sse_core.transports.trio"
    if isinstance(source, Iterable | ByteSource) or hasattr(source, "read"):
        return "use sse_core.transports"
    if hasattr(source, "__enter__") or hasattr(source, "__aenter__"):
        return "enter it first, and pass the response that `with` or `async with` gives"
    return "pass a response, a stream of bytes, a ByteSource or an AsyncByteSource"


def missing_library(name: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(
        f"sse_core.transports.{name} needs the {name!r} extra: install sse-core[{name}]", name=name
    )
