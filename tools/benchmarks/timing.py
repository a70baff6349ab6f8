"""Timing calls."""

from collections.abc import Callable, Sequence
import statistics
import time


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def medians(calls: Sequence[Callable[[], object]], count: int) -> list[float]:
    """Time the calls by turns, so that each meets the same machine."""
    times: list[list[float]] = [[] for _ in calls]
    for turn in range(count):
        order = list(enumerate(calls))
        for index, call in order[:: -1 if turn % 2 else 1]:
            times[index].append(seconds(call))
    return [statistics.median(x) for x in times]
