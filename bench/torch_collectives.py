"""Run by torch_hook.py where there is torch. Two gloo jobs of one rank take turns. One is hooked.

With nobody to wait for, the calling thread's time is torch's own and the hook's.
"""

import json
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
import torch.distributed as dist
import wattline.distributed

BURSTS, CALLS = 101, 50
calls: dict[str, Callable[[], object]] = {}


def set_up(is_hooked: bool) -> None:
    if is_hooked:
        wattline.distributed.instrument()
    torch.set_num_threads(1)
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    values = torch.zeros(8)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
    batches = iter(torch.utils.data.DataLoader(range(BURSTS * CALLS)))
    calls["all_reduce"] = lambda: dist.all_reduce(values)
    calls["ddp"] = lambda: model(values).sum().backward()
    calls["batch"] = lambda: next(batches)


def burst_ns(name: str) -> float:
    call, start_ns = calls[name], time.thread_time_ns()
    for _ in range(CALLS):
        call()
    return (time.thread_time_ns() - start_ns) / CALLS


def main() -> None:
    # Waking gloo's thread on another core costs more than the hook, and only some runs would.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    jobs = [ProcessPoolExecutor(1, get_context("fork"), set_up, (it,)) for it in (True, False)]
    times = {}
    for name in ("all_reduce", "ddp", "batch"):
        turns = [[job.submit(burst_ns, name).result() for job in jobs] for _ in range(BURSTS)]
        times[name] = {
            "added_ns": statistics.median(hooked - plain for hooked, plain in turns),
            "plain_ns": statistics.median(plain for _, plain in turns),
        }
    for job in jobs:
        job.shutdown()
    print(json.dumps(times | {"calls": BURSTS * CALLS}))


if __name__ == "__main__":
    main()
