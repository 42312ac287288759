"""Drives both scanners through the same random steps, and compares all that they show.

`make fuzz-twins` runs this file under the sanitizers: `python twins.py SECONDS`.
"""

import gc
import random
import sys
import time

from sse_core import Comment, MessageTooLargeError, SseMessage, UnknownLine, _scanner
from sse_core._twins import twin as native

TOKENS = [
    *(b"data: a\n\n", b"event: e\ndata: b\n\n", b"data: c\r\n\r\n", b"id: 1\ndata: d\n\n"),
    *(b"data", b"data:", b"data: ", b"event", b"event: ", b"id", b"id: ", b"retry: ", b":", b" "),
    *(b"\n", b"\n", b"\n\n", b"\r", b"\r\n", b"\0", b"0", b"7", b"x", b"\xef\xbb\xbf", b"\xef\xbb"),
    *("é🌊\u2028".encode(), b"\xf0\x9f", b"\xff"),
]
# Around the longest retry, a buffer that is freed, a queue that is compacted, and a slice.
LONG_TOKENS = [b"9" * 639, b"0" * 700, b"y" * 4097, b"data:z\n\n" * 2100, b"w" * 2**16]
LIMITS = [*range(1, 40), *[100, 700, 5000, 2**16 + 9, 2**26, sys.maxsize] * 10]


def chunk(rng):
    tokens = rng.choices(TOKENS, k=rng.randrange(8))
    if rng.random() < 0.01:
        tokens.insert(rng.randint(0, len(tokens)), rng.choice(LONG_TOKENS))
    body = b"".join(tokens) + rng.randbytes(rng.random() < 0.1)
    return rng.choice([bytes] * 8 + [bytearray, memoryview])(body[: rng.choice([None, None, -1])])


def step(rng):
    """A function of a twin and its scanner."""
    data, count = chunk(rng), rng.choice([1, 3, 1500])
    steps = {
        lambda twin, scanner: scanner.feed(data): 50,
        lambda twin, scanner: list(scanner): 10,
        lambda twin, scanner: next(iter(scanner), None): 10,
        lambda twin, scanner: take(twin, scanner, count): 10,
        lambda twin, scanner: twin.load(scanner, twin.dump(scanner)): 5,
        lambda twin, scanner: twin.finish(scanner): 2,
        lambda twin, scanner: scanner.feed("text"): 1,
    }
    return rng.choices(list(steps), list(steps.values()))[0]


def take(twin, scanner, most):
    items = []
    while len(items) < most and (item := twin.take(scanner)):
        items.append(item)
    return items


def outcome(action, twin, scanner):
    try:
        result = action(twin, scanner)
    except (MessageTooLargeError, TypeError, ValueError) as exc:
        result = repr(exc)
    # The last of the state is whether a CR was last, which no longer matters after the end.
    *state, after_cr = twin.dump(scanner)
    is_open = state[-2] <= _scanner.OPEN
    return result, scanner.last_event_id, scanner.retry, state, is_open and after_cr


def compare(seed):
    rng = random.Random(seed)
    options = (rng.choice(LIMITS), rng.choice(["", "start"]), rng.random() < 0.2)
    pair = [(twin, twin.Scanner(*options)) for twin in (_scanner, native)]
    only_scans = rng.random() < 0.2  # as the LLM layer does
    for _ in range(rng.randrange(30)):
        data = chunk(rng)
        action = (lambda twin, scanner, d=data: twin.scan(scanner, d)) if only_scans else step(rng)
        python, c = (outcome(action, *side) for side in pair)
        assert python == c, f"the twins differ at seed {seed}"


def counts_after(streams):
    """A new object that leaks adds a block; a shared one gains, or loses, references."""
    for seed in range(streams):
        compare(seed)
    gc.collect()
    shared = [None, "", "message", "start", SseMessage, Comment, UnknownLine]
    return [sys.getallocatedblocks(), *map(sys.getrefcount, shared)]


if __name__ == "__main__":
    assert native is not _scanner, "the native scanner is not in use"
    end, first = time.monotonic() + float(sys.argv[1]), random.getrandbits(60)
    seed = first
    while time.monotonic() < end:
        compare(seed)
        seed += 1
    print(f"The twins agree on {seed - first:,} streams.")
