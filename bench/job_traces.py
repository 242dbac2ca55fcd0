"""Makes the gzipped PyTorch traces of a large job, in far less time than reading them takes.

A gzip file may have several members. So each rank has a head of its own, with its number, host and
clock, and then one of a few bodies. Times are whole microseconds, since the peer rounds to those.
"""

import gzip
import json
import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

STEPS, COLLECTIVES_IN_STEP, KERNELS_BETWEEN = 50, 40, 24
KERNELS = STEPS * COLLECTIVES_IN_STEP * (KERNELS_BETWEEN + 1)
PERIOD_US = 5_000
LATE_RANK = 3
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"


@dataclass(frozen=True)
class Body:
    packed: bytes
    size: int
    totals_us: Counter[str]


def event(kind: str, name: str, lane: str, start: int, duration: int, arguments: str) -> str:
    return (
        f'{{"ph": "X", "cat": "{kind}", "name": "{name}", {lane}, "ts": {start}, '
        f'"dur": {duration}, "args": {{{arguments}}}}}'
    )


def make_body(seed: int, pace: float = 1) -> Body:
    """Each kernel has a launch, inside an operator."""
    dice = random.Random(seed)
    host: list[str] = []
    gpu: list[str] = []
    totals: Counter[str] = Counter()
    thread = '"pid": 4000, "tid": 4000'

    def launch(operator: str, name: str, stream: int, start: int, end: int, more: str = "") -> None:
        number = len(gpu) + 1
        ids = f'"External id": {number}, "correlation": {number}'
        host.append(event("cpu_op", operator, thread, start - 20, 12, f'"External id": {number}'))
        host.append(event("cuda_runtime", "cudaLaunchKernel", thread, start - 16, 6, ids))
        shape = '"registers per thread": 32, "grid": [132, 1, 1], "block": [256, 1, 1]'
        arguments = f'{ids}, "device": 0, "stream": {stream}, {shape}{more}'
        lane = f'"pid": 0, "tid": {stream}'
        gpu.append(event("kernel", name, lane, start, end - start, arguments))
        totals[name] += end - start

    ends = random.Random(0)
    end = 1_000_000_000
    for step in range(STEPS):
        began = end
        for layer in range(COLLECTIVES_IN_STEP):
            time, own_pace = end + 30, pace * dice.gauss(1, 0.01)
            for at in range(KERNELS_BETWEEN):
                kind = layer % 2 * KERNELS_BETWEEN + at
                name = f"void at::native::elementwise_kernel<128, 4, Functor{kind}<float> >(int)"
                duration = round((40 + 10 * at) * own_pace * dice.gauss(1, 0.01))
                launch(f"aten::op{kind}", name, 7, time, time + duration)
                time += duration + 2
            end += PERIOD_US + ends.randrange(200)
            group = ', "Collective name": "allreduce", "Process Group Name": "0"'
            launch("c10d::allreduce_", ALL_REDUCE, 20, time, end + dice.randrange(5), group)
        name = f"ProfilerStep#{step}"
        host.append(event("user_annotation", name, thread, began + 5, end - began - 1, ""))
    text = (",\n".join(host + gpu) + "\n]}\n").encode()
    return Body(gzip.compress(text, 6), len(text), totals)


class Job:
    """One rank's kernels take 6% longer, and the hosts' clocks are up to 40 ms apart."""

    def __init__(self) -> None:
        self.bodies = [make_body(seed) for seed in range(1, 8)]
        self.late = make_body(8, 1.06)

    def body_of(self, rank: int) -> Body:
        return self.late if rank == LATE_RANK else self.bodies[rank % len(self.bodies)]

    def write(self, folder: Path, ranks: int) -> Path:
        folder.mkdir()
        for rank in range(ranks):
            head = {
                "schemaVersion": 1,
                "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": ranks},
                "host_name": f"node{rank // 8:03}",
                "baseTimeNanoseconds": 1_767_189_312 * 10**9 + rank // 8 % 41 * 10**6,
            }
            opening = gzip.compress(f'{json.dumps(head)[:-1]}, "traceEvents": [\n'.encode())
            (folder / f"rank-{rank}.json.gz").write_bytes(opening + self.body_of(rank).packed)
        return folder
