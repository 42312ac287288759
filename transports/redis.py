"""The hub across workers, on Redis Streams. Needs asyncio."""

from contextlib import AbstractAsyncContextManager

from ._client.sources.advice import missing_library
from ._hub.store import Store
from ._runtime.tasks import Tasks
from ._server.timing import seconds
from .hub import Hub

try:
    from redis.asyncio import Redis
except ImportError as exc:
    raise missing_library("redis") from exc

from ._hub.redis_store import redis_store

__all__ = ["RedisHub"]


class RedisHub(Hub):
    """A `Hub` that all workers with the same Redis and `prefix` share. You close the client.

    If a recording's worker dies, its readers are broken off within `lease` seconds. That is also
    the longest that an answer from Redis is waited for. While Redis is down, `publish`, `record`
    and `stop` raise `TransportError`, and readers are broken off or get a 503.
    """

    def __init__(
        self,
        redis: Redis,
        prefix: str = "sse:",
        *,
        max_messages: int = 10_000,
        keep_for: float = 600.0,
        max_recording_size: int = 2**26,
        lease: float = 10.0,
    ) -> None:
        if not isinstance(redis, Redis):
            kind = f"{type(redis).__module__}.{type(redis).__name__}"
            raise TypeError(f"RedisHub needs a redis.asyncio.Redis, not a {kind}")
        super().__init__(max_messages, keep_for, max_recording_size)
        self._redis, self._prefix, self._lease = redis, prefix, seconds("lease", lease)

    def _open_store(self, tasks: Tasks) -> AbstractAsyncContextManager[Store]:
        limits = self._max_messages, self._keep_for, self._lease
        return redis_store(tasks, self._redis, self._prefix, *limits)
