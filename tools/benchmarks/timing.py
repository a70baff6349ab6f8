"""Timing calls."""

from collections.abc import Callable, Sequence
import statistics
import time


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def medians(calls: Sequence[Callable[[], object]], count: int) -> list[float]:
    """Interleave the calls, so that each runs under the same load."""
    times: list[list[float]] = [[] for _ in calls]
    for turn in range(count):
        order = list(enumerate(calls))
        for index, call in order[:: -1 if turn % 2 else 1]:
            times[index].append(seconds(call))
    return list(map(statistics.median, times))
