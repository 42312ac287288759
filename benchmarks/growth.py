"""Ten times the input must not take much more than ten times the time and memory."""

import json
import tracemalloc
from collections.abc import Callable
from functools import partial

import inputs
from framing import ours as frame
from measure import print_table, race, times

from sse_core.llm import PartialJson
from sse_core.transports import sse_event_stream


def one_message(size: int) -> Callable[[], bool]:
    body = b"data: " + b"x" * size + b"\n\n"
    chunks = [body[i : i + 100] for i in range(0, len(body), 100)]
    return lambda: len(frame(chunks)[0]) == size


def data_lines(count: int) -> Callable[[], bool]:
    chunks = [b"data: 123456789\n"] * count + [b"\n"]
    return lambda: len(frame(chunks)[0]) == count * 10 - 1


def fragments(count: int) -> Callable[[], bool]:
    def message(**function: str) -> bytes:
        delta = {"tool_calls": [{"index": 0, "function": function}]}
        return f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode()

    chunks = [message(name="f"), *[message(arguments="word ")] * count, b"data: [DONE]\n\n"]
    stream = partial(sse_event_stream, chunks, keep_output=True)
    return lambda: len(stream().collect().tool_calls[0].arguments) == count * 5


def partial_json(size: int) -> Callable[[], bool]:
    text = inputs.arguments(size)
    pieces = [text[i : i + 8] for i in range(0, len(text), 8)]

    def read() -> bool:
        view = PartialJson()
        for piece in pieces:
            view.feed(piece)
            value = view.value
        return view.complete and len(value["body"]) > size // 2

    return read


CASES = {
    "1 MB through `PartialJson`, reading `value` at each fragment": (partial_json, 1_000_000),
    "one 20 MB message in 100-byte chunks": (one_message, 20_000_000),
    "500,000 data lines in one message": (data_lines, 500_000),
    "100,000 argument fragments, with `keep_output`": (fragments, 100_000),
}


def peak_memory(runner: Callable[[], bool]) -> int:
    tracemalloc.start()
    if not runner():
        raise AssertionError("the input was misread")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run(rounds: int) -> None:
    rows = []
    for name, (prepare, size) in CASES.items():
        tenth, whole = prepare(size // 10), prepare(size)
        usual = race({"tenth": tenth, "whole": whole}, rounds)
        ratios = (usual["whole"] / usual["tenth"], peak_memory(whole) / peak_memory(tenth))
        rows.append([name, usual["whole"], *map(times, ratios)])
    print_table("Growth, against a tenth of the size", ["Input", "CPU, s", "Time", "Memory"], rows)
