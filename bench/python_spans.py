"""Times `with wattline.span("x"):` beside its floor and its peer, and prints JSON.

Bursts of each kind take turns, with pauses in which the collector reads. With the argument `torch`,
torch.profiler.record_function is among them.
"""

import asyncio
import json
import statistics
import sys
import threading
import time
from collections.abc import Callable

import wattline

BURST = 2_000
ROUNDS = 150
lock = threading.Lock()


def empty() -> None:
    for _ in range(BURST):
        pass


def locks() -> None:
    for _ in range(BURST):
        with lock:
            pass


def spans() -> None:
    for _ in range(BURST):
        with wattline.span("x"):
            pass


def record_functions() -> None:
    for _ in range(BURST):
        with torch.profiler.record_function("x"):
            pass


def time_each(burst: Callable[[], None]) -> float:
    start_ns = time.perf_counter_ns()
    burst()
    return (time.perf_counter_ns() - start_ns) / BURST


async def time_in_task() -> float:
    return time_each(spans)


def time_at_off() -> float:
    wattline.set_level("off")
    each_ns = time_each(spans)
    wattline.set_level("basic")
    return each_ns


def main() -> None:
    loop = asyncio.new_event_loop()
    kinds = {
        "loop": lambda: time_each(empty),
        "lock": lambda: time_each(locks),
        "span": lambda: time_each(spans),
        "task": lambda: loop.run_until_complete(time_in_task()),
        "off": time_at_off,
    }
    if "torch" in sys.modules:
        kinds["torch"] = lambda: time_each(record_functions)
    times: dict[str, list[float]] = {kind: [] for kind in kinds}
    for _ in range(ROUNDS):
        time.sleep(0.02)
        locks()  # Whichever came first after a pause would pay for a cold processor.
        for kind, measure in kinds.items():
            times[kind].append(measure())
    loop.close()
    loop_ns = statistics.median(times.pop("loop"))
    medians = {f"{kind}_ns": statistics.median(each) - loop_ns for kind, each in times.items()}
    print(json.dumps(medians | {"spans": 2 * ROUNDS * BURST}))


if __name__ == "__main__":
    if sys.argv[1:] == ["torch"]:
        import torch
    main()
