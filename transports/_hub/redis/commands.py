"""The commands for Redis, with no I/O.

A log's keys are PREFIX v1:{KIND:KEY} and one of these, where the braces keep them in one cluster
slot. Workers of two releases share them, so a key or a field may be added, but never changed.

    :log          a stream, whose ids are the entries' own. `m` is the message. A feed's entries
                  also have `t`, the time, and `s`, the server. A recording's first has the
                  `Opening`: its headers in `m`, and any earlier parts in `e`
    :state        a recording's: "open ID" or "stop ID" with its first id, under the lease; or
                  "finished". With none, it is broken
    :finished:ID  the stream of a replaced recording, for readers that were still in it
    :broken:ID    likewise
    :writer:ID    the number of a publisher's last message to a feed
"""

import math
from typing import Any
from urllib.parse import quote

from .... import TransportError
from ...._text import client_text
from ..log import Id, State, id_text, new_tag
from ..store import Name, Opening

Command = tuple[Any, ...]

PAGE_SIZE = 2**19  # bytes that one read gives, beside its last message

_HELPERS = """
local log = KEYS[1]
local function first_entry() return redis.call('XRANGE', log, '-', '+', 'COUNT', 1)[1] end
local function last_entry() return redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1] end
local function number_of(entry) return tonumber(string.match(entry[1], '%d+')) end
local function has(id) return redis.call('XRANGE', log, id, id)[1] end
"""
# A server that has restarted or taken over may have lost the feed's last messages, and nothing in
# the feed shows that. So a feed starts anew on it. The readers of a silent feed keep it from
# expiring, so its messages are trimmed here.
_FEED = f"""{_HELPERS}
local keep_for, last = tonumber(ARGV[1]), last_entry()
local info = redis.pcall('INFO', 'server')
local server = type(info) == 'string' and string.match(info, 'run_id:(%x%x%x%x%x%x%x%x)') or ''
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if last then
  local written_at, written_on = last[2][4], last[2][6]
  if written_on ~= server then
    redis.call('DEL', log)
    last = nil
  elseif now - written_at > keep_for then
    redis.call('XTRIM', log, 'MAXLEN', 1)
  end
end
local function add(number, message)
  local id = string.format('%d-%s', number, ARGV[2])
  return {{redis.call('XADD', log, 'MAXLEN', ARGV[3], id, 'm', message, 't', now, 's', server)}}
end
"""
_PUBLISH = f"""{_FEED}
local number, remember_for, channel, message = unpack(ARGV, 4)
if last and tonumber(redis.call('GET', KEYS[2]) or 0) >= tonumber(number) then return end
add(number_of(last or add(1, '')) + 1, message)
redis.call('SET', KEYS[2], number, 'PX', remember_for)
redis.call('PEXPIRE', log, keep_for)
redis.call('PUBLISH', channel, '')
"""
_END_OF_FEED = f"""{_FEED}
last = last or add(1, '')
redis.call('PEXPIRE', log, keep_for)
return last[1]
"""
# A read begins with one of these two, which find the log that has `id`, and its state.
_IN_A_FEED = f"""{_FEED}
local id, state, lease_left = ARGV[2], 'open', -1
if not has(id) then return end
redis.call('PEXPIRE', log, keep_for)
"""
_IN_A_RECORDING = f"""{_HELPERS}
local id, first_id = ARGV[1], ARGV[2]
local state, lease_left = redis.call('GET', KEYS[2]), redis.call('PTTL', KEYS[2])
state = not state and 'broken' or state == 'finished' and state or 'open'
if id == '' then id = (first_entry() or {{'0-1'}})[1] end
for _, ending in ipairs({{'finished', 'broken'}}) do
  if first_id ~= '' and not has(id) then
    log, state = string.sub(KEYS[1], 1, -4) .. ending .. ':' .. first_id, ending
  end
end
if not has(id) then return end
"""
_FIND = """
local first = first_entry()
local opening = KEYS[2] and first[2] or {}
return {state, id, first[1], last_entry()[1], opening[2] or '', opening[4] or ''}
"""
# The answer is two strings, which a client parses much faster than a list. Redis cannot bound a
# range in bytes, so we ask for as many entries as would fit if all were as large as the largest.
_PAGE = f"""
local index, texts, size, largest, count = {{}}, {{}}, 0, 0, 4
while size < {PAGE_SIZE} do
  local entries = redis.call('XRANGE', log, '(' .. id, '+', 'COUNT', count)
  for _, entry in ipairs(entries) do
    if size >= {PAGE_SIZE} then break end
    local text = entry[2][2]
    id, size, largest = entry[1], size + #text + 100, math.max(largest, #text + 100)
    index[#index + 1], texts[#texts + 1] = id .. '-' .. #text, text
  end
  if #entries < count then break end
  count = math.min(2 * count, 64, math.ceil({PAGE_SIZE} / largest))
end
if size >= {PAGE_SIZE} then state = 'more' end
return {{state, lease_left, redis.call('XLEN', log), table.concat(index, ' '), table.concat(texts)}}
"""
# SET comes first: a full Redis refuses only a script's first write, and never a RENAME or a DEL.
_BEGIN = f"""{_HELPERS}
local keep_for, lease, first_id, headers, earlier = unpack(ARGV)
local state, first = redis.call('GET', KEYS[2]), first_entry()
if first and first[1] == first_id then return true end
if state and state ~= 'finished' then return false end
redis.call('SET', KEYS[2], 'open ' .. first_id, 'PX', lease)
if first then
  local replaced = string.sub(log, 1, -4) .. (state or 'broken') .. ':' .. first[1]
  redis.call('RENAME', log, replaced)
  redis.call('PEXPIRE', replaced, math.min(keep_for, 3 * lease))
end
redis.call('XADD', log, first_id, 'm', headers, 'e', earlier)
redis.call('PEXPIRE', log, keep_for + lease)
return true
"""
_APPEND = f"""{_HELPERS}
local keep_for, lease, channel, tag, written, new_state = unpack(ARGV, 1, 6)
local state, last, count = redis.call('GET', KEYS[2]), last_entry(), #ARGV - 6
local is_ours = last and string.match(last[1], '%d+$') == tag
local is_repeated = is_ours and number_of(last) >= written + count
if not state or string.sub(state, 6) ~= '1-' .. tag then
  return is_repeated and (state or 'broken') == new_state and 'open' or 'lost'
end
if is_ours and number_of(last) == tonumber(written) then
  for n = 1, count do
    redis.call('XADD', log, string.format('%d-%s', written + n, tag), 'm', ARGV[6 + n])
  end
elseif not is_repeated then
  new_state, state = 'broken', 'lost'
end
redis.call('PEXPIRE', log, new_state == 'open' and keep_for + lease or keep_for)
if new_state == 'open' then redis.call('PEXPIRE', KEYS[2], lease)
elseif new_state == 'finished' then redis.call('SET', KEYS[2], new_state, 'PX', keep_for)
else redis.call('DEL', KEYS[2]) end
if count > 0 or new_state ~= 'open' then redis.call('PUBLISH', channel, '') end
return string.sub(state, 1, 4)
"""
_ASK_TO_STOP = """
local state = redis.call('GET', KEYS[2])
if not state or state == 'finished' then return end
redis.call('SETRANGE', KEYS[2], 0, 'stop')
redis.call('PUBLISH', ARGV[1], '')
return string.sub(state, 6)
"""


class Commands:
    def __init__(self, prefix: str, max_messages: int, keep_for: float, lease: float) -> None:
        self._prefix, self._length = prefix, max_messages + 1
        self._keep_for = _milliseconds(keep_for)
        # A fault in the link may begin just before a renewal was due, and a new link takes time.
        self._lease = _milliseconds(lease * 1.2)
        self._longest_repeat = _milliseconds(min(lease * 2, keep_for))

    def base(self, name: Name) -> str:
        """What the log's keys and channels begin with. The other methods take this."""
        key = quote(name.key, ":/@", errors="surrogatepass")
        return f"{self._prefix}v1:{{{name.kind}:{key}}}"

    def publish(self, feed: str, writer: int, number: int, message: bytes) -> Command:
        """A writer's numbers must rise in the order in which it sends them."""
        keys = f"{feed}:log", f"{feed}:writer:{writer}"
        arguments = number, self._longest_repeat, f"{feed}:written", message
        return "EVAL", _PUBLISH, 2, *keys, self._keep_for, new_tag(), self._length, *arguments

    def end_of(self, feed: str) -> Command:
        return "EVAL", _END_OF_FEED, 1, f"{feed}:log", self._keep_for, new_tag(), self._length

    def find(self, name: Name, id: Id | None) -> Command:
        return self._read(_FIND, name, id_text(id) if id else b"", b"")

    def page(self, name: Name, id: Id, first_id: bytes) -> Command:
        return self._read(_PAGE, name, id_text(id), first_id)

    def begin(self, recording: str, tag: int, opening: Opening) -> Command:
        return _on(recording, _BEGIN, self._keep_for, self._lease, id_text((1, tag)), *opening)

    def append(self, recording: str, last: Id, state: State, messages: list[bytes]) -> Command:
        times, (written, tag) = (self._keep_for, self._lease), last
        return _on(
            recording, _APPEND, *times, f"{recording}:written", tag, written, state, *messages
        )

    def ask_to_stop(self, recording: str) -> Command:
        return _on(recording, _ASK_TO_STOP, f"{recording}:stop")

    def _read(self, script: str, name: Name, id: bytes, first_id: bytes) -> Command:
        if name.kind == "feed":
            return "EVAL", _IN_A_FEED + script, 1, f"{self.base(name)}:log", self._keep_for, id
        return _on(self.base(name), _IN_A_RECORDING + script, id, first_id)


def _on(recording: str, script: str, *arguments: object) -> Command:
    return "EVAL", script, 2, f"{recording}:log", f"{recording}:state", *arguments


def _milliseconds(seconds: float) -> int:
    return math.ceil(min(seconds, 1e10) * 1000)  # every key expires


def redis_failed(fault: Exception) -> TransportError:
    problem = f"{type(fault).__name__}: {client_text(str(fault))}".removesuffix(": ")
    return TransportError(f"Redis failed ({problem})")
