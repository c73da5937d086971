"""Timing and memory, measured the same way everywhere."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any, TypeAlias

Call: TypeAlias = Callable[[], Any]


def _time_call(call: Call) -> float:
    """Return the wall time of `call`, in seconds."""
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure_seconds(*calls: Call, rounds: int = 3) -> list[float]:
    """Return the median seconds of each of `calls`, interleaved over `rounds` rounds.

    In each round a quick call is repeated for about a third of a second. A call that takes over
    five seconds is timed once.
    """
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, durations in zip(calls, times, strict=True):
            if not durations or durations[0] < 5:
                durations.append(first := _time_call(call))
                durations += [_time_call(call) for _ in range(min(int(0.3 / first), 30))]
    return [statistics.median(durations) for durations in times]


def measure_peak_megabytes(call: Call) -> float:
    """Return the peak memory that Python and NumPy allocate during `call`, in MB."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
