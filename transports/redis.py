"""The hub across workers, on Redis Streams, and a way to publish to it with no event loop."""

from .. import SseMessage
from ._client.sources.advice import missing_library
from ._hub.log import new_tag
from ._hub.recording import as_kept
from ._hub.store import Name, Store, checked_key
from ._runtime.base import Runtime, Tasks
from ._server.plan import count, seconds
from .hub import Hub

try:
    from redis import Redis, RedisError
    from redis.asyncio import Redis as AsyncRedis
except ImportError as exc:
    raise missing_library("redis") from exc

from ._hub.redis.commands import Commands, redis_failed
from ._hub.redis.store import RedisStore

__all__ = ["RedisHub", "RedisPublisher"]

_LONGEST_REPEAT = 30.0  # seconds; the client may send a script again if its answer is lost


class RedisHub(Hub):
    """A `Hub` that all workers with the same Redis and `prefix` share. Needs asyncio.

    It opens two connections of its own, with the client's settings. It outlasts a fault in them
    that is shorter than `lease` seconds. After that `publish`, `record` and `stop` raise
    `TransportError`, and readers are broken off or get a 503. If a recording's worker dies, its
    readers are broken off after about `lease`.
    """

    def __init__(
        self,
        redis: AsyncRedis,
        prefix: str = "sse:",
        *,
        max_messages: int = 10_000,
        keep_for: float = 600.0,
        max_recording_size: int = 2**26,
        lease: float = 10.0,
        grace: float = 0.0,
    ) -> None:
        _check_client(redis, AsyncRedis, "RedisHub needs a redis.asyncio.Redis")
        super().__init__(max_messages, keep_for, max_recording_size, grace=grace)
        self._client, self._lease = redis, seconds("lease", lease)
        self._commands = Commands(prefix, max_messages, keep_for, lease)

    def _new_store(self, runtime: Runtime, tasks: Tasks) -> Store:
        return RedisStore(tasks, self._client, self._commands, self._keep_for, self._lease)


class RedisPublisher:
    """Publishes to a `RedisHub`'s feeds from sync code. Give it the same options as the hub.

    Threads and forked children may share one.
    """

    def __init__(
        self,
        redis: Redis,
        prefix: str = "sse:",
        max_messages: int = 10_000,
        keep_for: float = 600.0,
    ) -> None:
        _check_client(redis, Redis, "RedisPublisher needs a redis.Redis")
        limits = count("max_messages", max_messages), seconds("keep_for", keep_for)
        self._client, self._commands = redis, Commands(prefix, *limits, _LONGEST_REPEAT)

    def publish(self, key: str, message: SseMessage | str) -> None:
        """As `Hub.publish`. If Redis is down, this raises `TransportError`."""
        feed = self._commands.base(Name("feed", checked_key(key)))
        # Each call is a writer of its own, since threads and children share no count.
        command = self._commands.publish(feed, new_tag(), 1, as_kept(message))
        try:
            self._client.execute_command(*command)  # type: ignore[no-untyped-call]
        except (RedisError, OSError) as fault:
            raise redis_failed(fault) from fault


def _check_client(client: object, wanted: type, need: str) -> None:
    if not isinstance(client, wanted):
        raise TypeError(f"{need}, not a {type(client).__module__}.{type(client).__name__}")
