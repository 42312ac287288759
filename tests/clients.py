"""Every adapter with its real client, behind one async face, so that a test is written once."""

import importlib
import urllib.error
import urllib.request

import aiohttp
import anyio.to_thread
import httpx
import httpx2
import requests
from server import PATIENCE


async def happened(event):
    """Wait for a threading.Event without holding up the event loop."""
    return await anyio.to_thread.run_sync(event.wait, PATIENCE)


async def drain(stream, into=None):
    items = [] if into is None else into
    async for item in stream:
        items.append(item)
    return items


class AsAsync:
    """A sync stream under the async names."""

    def __init__(self, stream):
        self._stream = stream

    def __getattr__(self, name):
        return getattr(self._stream, name)

    async def __aenter__(self):
        assert self._stream.__enter__() is self._stream
        return self

    async def __aexit__(self, *exc_info):
        return self._stream.__exit__(*exc_info)

    def __aiter__(self):
        return self

    async def __anext__(self):
        for item in self._stream:
            return item
        raise StopAsyncIteration

    async def anext(self):
        return self._stream.next()

    def text(self):
        return AsAsync(self._stream.text())

    def items(self):
        return AsAsync(self._stream.items())

    def iter_bytes(self):
        return AsAsync(self._stream.iter_bytes())

    async def collect(self):
        return self._stream.collect()

    async def raise_for_status(self):
        self._stream.raise_for_status()

    async def aclose(self):
        self._stream.close()


class Client:
    is_async = False
    drains = True
    session = None

    def __init__(self, adapter, library, backend="asyncio"):
        self.adapter = importlib.import_module(f"sse_core.transports.{adapter}".rstrip("."))
        self.library, self.backend = library, backend
        self.name = "-".join(dict.fromkeys([adapter or "plain", library.__name__, backend]))

    def wrap(self, stream):
        return stream if self.is_async else AsAsync(stream)

    async def events(self, url, timeout=PATIENCE, **options):
        return self.wrap(self.adapter.sse_event_stream(await self.get(url, timeout), **options))

    async def messages(self, url, **options):
        return self.wrap(self.adapter.sse_messages(await self.get(url, PATIENCE), **options))

    def subscribe(self, url, **options):
        return self.wrap(self.adapter.subscribe(self.session, url, **options))

    async def open(self, tls=False):
        pass

    async def close(self):
        if self.session:
            self.session.close()


class Urllib(Client):
    drains = False

    async def get(self, url, timeout):
        try:
            return urllib.request.urlopen(url, timeout=timeout)
        except urllib.error.HTTPError as refusal:
            return refusal


class Requests(Client):
    async def open(self, tls=False):
        self.authority = getattr(tls, "file", True)
        self.session = requests.Session()

    async def get(self, url, timeout):
        return self.session.get(url, stream=True, timeout=timeout, verify=self.authority)


class Httpx(Client):
    drains = False

    async def open(self, tls=False):
        self.session = self.library.Client(verify=tls)  # no certificates to load unless given

    async def get(self, url, timeout):
        request = self.session.build_request("GET", url, timeout=timeout)
        return self.session.send(request, stream=True)


class AsyncHttpx(Client):
    is_async = True

    async def open(self, tls=False):
        self.session = self.library.AsyncClient(verify=tls)

    async def get(self, url, timeout):
        request = self.session.build_request("GET", url, timeout=timeout)
        return await self.session.send(request, stream=True)

    async def close(self):
        await self.session.aclose()


class Aiohttp(Client):
    is_async = True

    async def open(self, tls=False):
        self.session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls))

    async def get(self, url, timeout):
        self.response = await self.session.get(
            url, timeout=aiohttp.ClientTimeout(sock_read=timeout)
        )
        return self.response

    async def close(self):
        self.response = None
        await self.session.close()


URLLIB, REQUESTS, AIOHTTP = (
    Urllib("", urllib),
    Requests("requests", requests),
    Aiohttp("aiohttp", aiohttp),
)
ALL = [
    URLLIB,
    REQUESTS,
    Httpx("httpx", httpx2),
    Httpx("httpx", httpx),
    AIOHTTP,
    AsyncHttpx("trio", httpx2, "trio"),
    AsyncHttpx("trio", httpx, "trio"),
    AsyncHttpx("asyncio", httpx2),
    AsyncHttpx("anyio", httpx2),
    AsyncHttpx("anyio", httpx),
    AsyncHttpx("anyio", httpx2, "trio"),
]
LIBRARIES = ALL[1:]
ASYNC = [client for client in ALL if client.is_async]
