"""One of four ranks on the fake CUDA and NCCL: nccl_rank.py WITNESS...

Each step has an all-gather in a pair of ranks, and an all-reduce of all. Rank 2 computes for longer
before the second. A witness is "nvtx" or "api". With "gloo", a barrier on the host comes before
each launch. The ranks agree on a start, from which their kernels wait for each other as planned,
however the processes are scheduled.
"""

import contextlib
import ctypes
import os
import sys
import time
from pathlib import Path

from support import collectives, cuda, nccl

STEPS, LATE_RANK = 30, 2
COMPUTE_NS, LATE_NS, TRANSFER_NS = 1_000_000, 400_000, 100_000

witnesses = sys.argv[1:]
rank = int(os.environ["RANK"])
cuda.use_device(rank)
stream = cuda.new_stream()


class Group:
    def __init__(self, name, communicator, ranks):
        self.communicator = communicator
        if "nvtx" in witnesses:
            nccl.init(communicator, len(ranks), ranks.index(rank))
        if "api" in witnesses:
            self.handle = collectives.declare(name, len(ranks), rank, ranks)

    def run(self, operation, function, sequence, nanoseconds):
        if "gloo" in witnesses:
            collectives.end(collectives.enter(collectives.declare("gloo", 4), "barrier", 0))
        with contextlib.ExitStack() as stack:
            if "api" in witnesses:
                entered = collectives.enter(self.handle, operation, sequence)
                stack.callback(collectives.end, entered, "enqueued")
            if "nvtx" in witnesses:
                stack.enter_context(nccl.calling(function, self.communicator))
            cuda.launch("ncclDevKernel_Generic", nanoseconds, stream=stream)


first = rank - rank % 2
pair, everyone = (
    Group(f"pair{first}", 0xA + first, [first, first + 1]),
    Group("all", 0xF, [0, 1, 2, 3]),
)
late_ns = LATE_NS if rank == LATE_RANK else 0
Path(f"ready-{rank}-{time.time_ns()}").touch()
while len(ready := list(Path().glob("ready-*"))) < 4:
    time.sleep(0.002)
start_ns = max(int(each.name.split("-")[2]) for each in ready)
cuda.driver.fake_driver_plan(stream, ctypes.c_uint64(start_ns))
for step in range(1, STEPS + 1):
    cuda.launch("forward", COMPUTE_NS, stream=stream)
    pair.run("all_gather", "ncclAllGather", step, TRANSFER_NS)
    cuda.launch("backward", COMPUTE_NS + late_ns, stream=stream)
    everyone.run("all_reduce", "ncclAllReduce", step, TRANSFER_NS + LATE_NS - late_ns)
