"""Timing runners against each other, and printing the result."""

import gc
import operator
import time
from collections.abc import Callable, Iterable
from statistics import median

OURS = "sse-core"


def cpu_time(runner: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    runner()
    return time.process_time() - start


def race(runners: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each runner's usual CPU time. They take turns, and must give the first one's answer."""
    expected = next(iter(runners.values()))()
    spent: dict[str, list[float]] = {}
    for name, runner in runners.items():
        try:
            problem = None if runner() == expected else "gives another answer"
        except Exception as exc:  # peers crash on some real captures
            problem = f"raises {type(exc).__name__}"
        if problem:
            print(f"Not timed: {name} {problem}.\n")
        else:
            spent[name] = []
    gc.collect()
    gc.freeze()  # so that no runner pays for walking the other libraries' objects
    for _ in range(rounds):
        for name, seconds in spent.items():
            seconds.append(cpu_time(runners[name]))
    gc.unfreeze()
    # A shared machine changes speed between rounds, so each time counts against the first
    # runner's in the same round.
    first = next(iter(spent.values()))
    return {
        name: median(first) * median(map(operator.truediv, seconds, first))
        for name, seconds in spent.items()
    }


def times(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.1f}x"


def print_table(title: str, heading: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """In Markdown, as docs/benchmarks.md has it."""
    heading = list(heading)
    print(f"{title}\n")
    for row in (heading, ["---"] * len(heading), *rows):
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
