"""A real Redis on a free loopback port, which can be killed and started again."""

from contextlib import ExitStack

from processes import free_port, program, started
from redis import Redis


class RedisServer(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def start(self, *options):
        """With what was last saved by `ask("SAVE")`."""
        where = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.folder]
        process = self.enter_context(
            started(program("redis-server"), *where, "--save", "", *options)
        )
        process.wait_for("Ready to accept")
        return self

    def kill(self):
        self.close()

    def ask(self, *command):
        with Redis("127.0.0.1", self.port) as client:
            return client.execute_command(*command)
