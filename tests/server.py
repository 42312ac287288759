"""A scripted HTTP/1.1 server on a real loopback socket, which can misbehave at any byte."""

import select
import socket
import ssl
import struct
import threading
import zlib
from contextlib import suppress
from http.client import parse_headers

PATIENCE = 20  # seconds before a wait counts as a failure; a passing test never waits this long


class Exchange:
    """One request, and the means to answer it."""

    def __init__(self, connection, method, headers, body):
        self.connection, self.method, self.headers, self.body = connection, method, headers, body
        self.framing = "chunked"
        self.keep_alive = False
        self._gzip = zlib.compressobj(wbits=31)

    def start(self, status=200, framing="chunked", **headers):
        """`framing` is "chunked", "gzip" (also chunked), "close", or a Content-Length."""
        self.framing = framing
        headers = {"content_type": "text/event-stream"} | headers
        if framing == "close":
            headers["connection"] = "close"
        elif isinstance(framing, int):
            headers["content_length"] = framing
        else:
            headers["transfer_encoding"] = "chunked"
        if framing == "gzip":
            headers["content_encoding"] = "gzip"
        lines = (f"{k.replace('_', '-')}: {v}\r\n" for k, v in headers.items() if v is not None)
        self.connection.sendall(f"HTTP/1.1 {status} X\r\n{''.join(lines)}\r\n".encode())

    def send(self, data):
        if self.framing == "gzip":
            data = self._gzip.compress(data) + self._gzip.flush(zlib.Z_SYNC_FLUSH)
        self._write(data)

    def _write(self, data):
        if data and self.framing in ("chunked", "gzip"):
            data = b"%x\r\n%s\r\n" % (len(data), data)
        self.connection.sendall(data)

    def end(self):
        """End the body properly. A script that returns without this cuts the connection."""
        if self.framing == "gzip":
            self._write(self._gzip.flush())
        if self.framing in ("chunked", "gzip"):
            self.connection.sendall(b"0\r\n\r\n")
        self.keep_alive = self.framing != "close"

    def respond(self, body, status=200, framing="chunked", **headers):
        self.start(status, framing, **headers)
        self.send(body)
        self.end()

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def stall(self):
        """Send nothing more, until the client has gone."""
        self.connection.recv(1)

    def ping(self, seconds=10 * PATIENCE):
        """Send only keep-alives, until the client has gone or the time is up."""
        for _ in range(int(seconds / 0.02)):
            self.send(b": ping\n\n")
            if select.select([self.connection], [], [], 0.02)[0]:
                break

    def flood(self):
        for _ in range(100_000):
            self.send(b"x" * 10_000)


class Server:
    def __init__(self):
        self.script = None
        self.exchanges = []
        self.connections = []
        self.hung_up = threading.Event()  # a connection has ended, from either side
        self._threads = []
        self._failures = []
        self._tls = None
        self.port = 0
        self.listen()
        self.url = f"http://127.0.0.1:{self.port}/"

    def __call__(self, script):
        """As a decorator: answer each request by calling `script(exchange)`."""
        self.script = script
        return self.url

    def responding(self, *args, **kwargs):
        return self(lambda exchange: exchange.respond(*args, **kwargs))

    def stalling(self, body, status=200):
        def script(exchange):
            exchange.start(status)
            exchange.send(body)
            exchange.stall()

        return self(script)

    def use_tls(self, authority):
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self._tls)
        self.url = self.url.replace("http:", "https:")
        return self.url

    def listen(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self.port = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, name="server")
        self._acceptor.start()

    def refuse_connections(self):
        if not self._acceptor.is_alive():
            return
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        with suppress(OSError):  # on some systems only a connection wakes accept()
            socket.create_connection(("127.0.0.1", self.port)).close()
        self._listener.close()
        self._acceptor.join()

    def drop_connections(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.refuse_connections()
        self.drop_connections()
        for thread in self._threads:
            thread.join()
        if self._failures:
            raise self._failures[0]

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if self._tls:  # the first read does the handshake
                    options = {"server_side": True, "do_handshake_on_connect": False}
                    connection = self._tls.wrap_socket(connection, **options)
                self.connections.append(connection)
                self._threads.append(
                    threading.Thread(target=self._serve, args=[connection], name="server")
                )
                self._threads[-1].start()

    def _serve(self, connection):
        try:
            with suppress(OSError), connection, connection.makefile("rb") as file:
                while request_line := file.readline():
                    headers = parse_headers(file)
                    body = file.read(int(headers.get("content-length", 0)))
                    exchange = Exchange(connection, request_line.split()[0].decode(), headers, body)
                    exchange.path = request_line.split()[1].decode()
                    self.exchanges.append(exchange)
                    self.script(exchange)
                    if not exchange.keep_alive:
                        break
        except Exception as exc:
            self._failures.append(exc)
        self.hung_up.set()
