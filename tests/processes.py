"""Real servers in processes of their own, on free loopback ports."""

import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from server import PATIENCE


def program(name):
    """Its path. Without it a test skips, except in CI."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not path and os.environ.get("CI") == "true":
        pytest.fail(f"CI needs {name}")
    return path or pytest.skip(f"needs {name}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process:
    def __init__(self, popen):
        self.popen, self.said, self._lines = popen, [], queue.Queue()
        self.reader = threading.Thread(target=lambda: [*map(self._lines.put, popen.stdout)])
        self.reader.start()

    def wait_for(self, words):
        """Until it has printed a line with these words."""
        while not any(words in line for line in self.said):
            self.said.append(self._lines.get(timeout=PATIENCE))


@contextmanager
def started(*command, **options):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    with subprocess.Popen(command, **output, **options) as popen:
        process = Process(popen)
        try:
            yield process
        finally:
            popen.kill()
            process.reader.join()


@contextmanager
def listening(script, *arguments, **options):
    """A Python script whose last argument is a socket. The process has that socket's `url`."""
    if sys.platform == "win32":
        pytest.skip("hands a socket to a process")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, script, *arguments, str(listener.fileno())]
        with started(*command, pass_fds=[listener.fileno()], **options) as process:
            process.port = listener.getsockname()[1]
            process.url = f"http://127.0.0.1:{process.port}"
            listener.close()
            yield process
