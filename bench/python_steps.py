"""Times a step of 256 requests from Python in each of its forms, and prints JSON.

Bursts of each form take turns, with pauses in which the collector reads.
"""

import json
import statistics
import time
from collections.abc import Callable

import wattline

REQUESTS, BURST, ROUNDS = 256, 16, 41

engine = wattline.serving.Engine("model")
requests = [engine.request(at, 500, tenant=f"tenant-{at % 4}") for at in range(REQUESTS)]
zeros, ones = [0] * REQUESTS, [1] * REQUESTS


def batch() -> None:
    with engine.step() as step:
        step.batch(requests, decode=1)


def lists() -> None:
    with engine.step() as step:
        step.batch(requests, zeros, ones, zeros, zeros)


def recorded() -> None:
    engine.record_step(requests, zeros, ones, start_ns=wattline.now())


def one_by_one() -> None:
    with engine.step() as step:
        for request in requests:
            step.decode(request, 1)


def request() -> None:
    engine.request("cmpl-7f3a9c2e41d84b6f9a05c1de83b27f64", 500, tenant="tenant-1").finish()


def each_in_burst_ns(form: Callable[[], None]) -> float:
    time.sleep(0.02)
    form()
    start_ns = time.perf_counter_ns()
    for _ in range(BURST):
        form()
    return (time.perf_counter_ns() - start_ns) / BURST


def main() -> None:
    steps = (batch, lists, recorded, one_by_one)
    forms = (*steps, request)
    rounds = [[each_in_burst_ns(form) for form in forms] for _ in range(ROUNDS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    for each in requests:
        each.finish()
    times = {form.__name__: median for form, median in zip(forms, medians, strict=True)}
    print(json.dumps(times | {"output_tokens": len(steps) * ROUNDS * (BURST + 1) * REQUESTS}))


if __name__ == "__main__":
    main()
