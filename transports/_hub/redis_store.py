"""The store on Redis. Each method is one script.

A log's keys are PREFIX v1:{KIND:KEY} and one of these, where the braces keep them in one cluster
slot. Users' data lives on in them across a release, so any change needs a new version.

    :log        a stream, whose ids are the entries' own. `m` is the message, or in a recording's
                first entry its headers. A feed's also have `t`, the time, and `s`, the server
    :state      a recording's: "open ID" or "stop ID" with its first id, under the lease; or
                "finished". With none, it is broken
    :writer:ID  the number of a worker's last message to a feed

redis-py sends a script again if its answer is lost, so each is safe to run twice.
"""

import itertools
import math
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager
from typing import Any, Literal
from urllib.parse import quote

from redis.asyncio import Redis

from .._runtime.tasks import Tasks
from .redis_link import News, Scripts
from .store import Entry, Log, Page, State, Store, new_tag, number_of

_PAGE = 500
_LAST_ENTRY = """
local log, keep_for = KEYS[1], ARGV[1]
local last = redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1]
"""
# A server that has restarted or taken over may have lost the feed's last messages, and nothing in
# the feed shows that. So a feed starts anew on it. The readers of a silent feed keep it from
# expiring, so its messages are trimmed here.
_FEED = """
local info = redis.pcall('INFO', 'server')
local server = type(info) == 'string' and string.match(info, 'run_id:(%x%x%x%x%x%x%x%x)') or ''
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if last and last[2][6] ~= server then
  redis.call('DEL', log)
  last = nil
elseif last and now - last[2][4] > tonumber(keep_for) then
  redis.call('XTRIM', log, 'MAXLEN', 1)
end
local function add(number, message)
  local id = string.format('%d-%s', number, ARGV[2])
  return redis.call('XADD', log, 'MAXLEN', ARGV[3], id, 'm', message, 't', now, 's', server)
end
"""
_PUBLISH = f"""{_LAST_ENTRY}{_FEED}
if last and tonumber(redis.call('GET', KEYS[2]) or 0) >= tonumber(ARGV[4]) then return end
redis.call('SET', KEYS[2], ARGV[4], 'PX', ARGV[5])
add(string.match(last and last[1] or add(1, ''), '%d+') + 1, ARGV[7])
redis.call('PEXPIRE', log, keep_for)
redis.call('PUBLISH', ARGV[6], '')
"""
_ENTRIES = f"""
if not last then return end
local first = redis.call('XRANGE', log, '-', '+', 'COUNT', 1)[1]
local from = ({{first = first[1], last = last[1]}})[position] or position
local found = redis.call('XRANGE', log, from, '+', 'COUNT', {_PAGE})
if not found[1] or found[1][1] ~= from then return end
local page = {{first[1], '', '', from, ''}}
for n = 2, #found do
  page[#page + 1] = found[n][1]
  page[#page + 1] = found[n][2][2]
end
"""
_READ_FEED = f"""{_LAST_ENTRY}{_FEED}
local position = ARGV[4]
if not last and position == 'last' then last = {{add(1, '')}} end
{_ENTRIES}
redis.call('PEXPIRE', log, keep_for)
page[2] = 'open'
return page
"""
_READ_RECORDING = f"""{_LAST_ENTRY}
local position = ARGV[2]
{_ENTRIES}
local state = redis.call('GET', KEYS[2])
page[2] = not state and 'broken' or state == 'finished' and state or 'open'
page[3] = first[2][2]
return page
"""
_BEGIN = """
local state = redis.call('GET', KEYS[2])
if state and state ~= 'finished' then return string.sub(state, 6) == ARGV[3] end
redis.call('DEL', KEYS[1])
redis.call('XADD', KEYS[1], ARGV[3], 'm', ARGV[4])
redis.call('PEXPIRE', KEYS[1], ARGV[1] + ARGV[2])
redis.call('SET', KEYS[2], 'open ' .. ARGV[3], 'PX', ARGV[2])
return true
"""
_APPEND = f"""{_LAST_ENTRY}
local lease, first_id, last_id, new_last_id, new_state, channel = unpack(ARGV, 2, 7)
local state = redis.call('GET', KEYS[2])
if not state or string.sub(state, 6) ~= first_id then return 'lost' end
if not last or (last[1] ~= last_id and last[1] ~= new_last_id) then
  new_state, state = 'broken', 'lost'
elseif last[1] == last_id then
  for n = 8, #ARGV, 2 do redis.call('XADD', log, ARGV[n], 'm', ARGV[n + 1]) end
end
redis.call('PEXPIRE', log, new_state == 'open' and keep_for + lease or keep_for)
if new_state == 'open' then redis.call('PEXPIRE', KEYS[2], lease)
elseif new_state == 'finished' then redis.call('SET', KEYS[2], new_state, 'PX', keep_for)
else redis.call('DEL', KEYS[2]) end
if #ARGV > 7 or new_state ~= 'open' then redis.call('PUBLISH', channel, '') end
return string.sub(state, 1, 4)
"""
_ASK_TO_STOP = """
local state = redis.call('GET', KEYS[2])
if not state or state == 'finished' then return end
redis.call('SETRANGE', KEYS[2], 0, 'stop')
redis.call('PUBLISH', ARGV[1], '')
return string.sub(state, 6)
"""


@asynccontextmanager
async def redis_store(
    tasks: Tasks, redis: Redis, prefix: str, max_messages: int, keep_for: float, lease: float
) -> AsyncIterator[Store]:
    store = _RedisStore(tasks, redis, prefix, max_messages, keep_for, lease)
    try:
        yield store
    finally:
        store.close()


class _RedisStore:
    def __init__(
        self,
        tasks: Tasks,
        redis: Redis,
        prefix: str,
        max_messages: int,
        keep_for: float,
        lease: float,
    ) -> None:
        self._prefix, self._length = prefix, max_messages + 1
        self._keep_for = _milliseconds(keep_for)
        # Readers look once a tick, so they see within `lease` that this has run out.
        self.tick, self._lease = min(lease / 5, keep_for / 4), _milliseconds(lease * 0.75)
        self._longest_retry = min(_milliseconds(lease), self._keep_for)
        self._writer, self._numbers = new_tag(), itertools.count(1)
        self._as_bytes: Callable[[Any], bytes] = redis.get_encoder().encode  # type: ignore[no-untyped-call]
        self._scripts, self._news = Scripts(tasks, redis, lease), News(tasks, redis, self.tick)

    def close(self) -> None:
        self._scripts.close()
        self._news.close()

    async def publish(self, key: str, message: bytes) -> None:
        name = self._name(Log("feed", key))
        keys, once = [f"{name}:log", f"{name}:writer:{self._writer}"], next(self._numbers)
        arguments = (*self._of_a_feed(), once, self._longest_retry, f"{name}:written", message)
        await self._scripts.run(_PUBLISH, keys, *arguments)

    async def begin(self, key: str, first_id: str, headers: bytes) -> bool:
        arguments = (self._keep_for, self._lease, first_id, headers)
        return bool(await self._scripts.run(_BEGIN, self._keys(Log("recording", key)), *arguments))

    async def append(
        self, key: str, first_id: str, last_id: str, entries: list[Entry], state: State
    ) -> Literal["go on", "stop", "lost"]:
        log, new_last_id = Log("recording", key), entries[-1].id if entries else last_id
        arguments: list[object] = [self._keep_for, self._lease, first_id, last_id, new_last_id]
        arguments += state, f"{self._name(log)}:written"
        for entry in entries:
            arguments += entry.id, entry.frame.partition(b"\n")[2]
        word = self._as_bytes(await self._scripts.run(_APPEND, self._keys(log), *arguments))
        return "go on" if word == b"open" else "stop" if word == b"stop" else "lost"

    async def ask_to_stop(self, key: str) -> str | None:
        log = Log("recording", key)
        id = await self._scripts.run(_ASK_TO_STOP, self._keys(log), f"{self._name(log)}:stop")
        return self._as_bytes(id).decode() if id else None

    async def read(self, log: Log, position: str) -> Page | None:
        is_feed = log.kind == "feed"
        script, arguments = (_READ_FEED, self._of_a_feed()) if is_feed else (_READ_RECORDING, (0,))
        if not (found := await self._scripts.run(script, self._keys(log), *arguments, position)):
            return None
        oldest, word, headers, *rest = map(self._as_bytes, found)
        entries = list(map(Entry.of, map(bytes.decode, rest[::2]), rest[1::2]))
        state: Any = word.decode()
        return Page(entries, number_of(oldest.decode()), state, headers, len(entries) == _PAGE)

    def watch(self, log: Log, news: str, ring: Callable[[], None]) -> AbstractContextManager[None]:
        return self._news.watch(self._as_bytes(f"{self._name(log)}:{news}"), ring)

    def _of_a_feed(self) -> tuple[int, ...]:
        return self._keep_for, new_tag(), self._length

    def _keys(self, log: Log) -> list[str]:
        name = self._name(log)
        return [f"{name}:log", f"{name}:state"]

    def _name(self, log: Log) -> str:
        return f"{self._prefix}v1:{{{log.kind}:{quote(log.key, ':/@', errors='surrogatepass')}}}"


def _milliseconds(seconds: float) -> int:
    return math.ceil(min(seconds, 1e10) * 1000)  # every key expires
