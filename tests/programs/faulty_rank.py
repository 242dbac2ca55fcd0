"""A rank under torchrun: faulty_rank.py all_reduce|ddp FAULT. Rank 2 has the fault."""

import datetime
import os
import signal
import sys
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

WORKLOAD, FAULT = sys.argv[1:]
STEPS, STUCK_STEP = 30, 25
PATIENCE = datetime.timedelta(seconds=10)
ENDS = {
    "stopped": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "asleep": signal.pause,
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
}


def work(step):
    fault = FAULT if dist.get_rank() == 2 else "none"
    if step == STUCK_STEP and fault in ENDS:
        time.sleep(1)  # The others have entered by then.
        ENDS[fault]()
    time.sleep(0.25 if fault == "slow" else 0.05)
    return torch.ones(8)


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, step):
        return work(step)


dist.init_process_group("gloo")
dist.barrier()  # The patience is not for a rank that is slow to start.
group = dist.new_group(timeout=PATIENCE)
if WORKLOAD == "ddp":
    model = DistributedDataParallel(torch.nn.Linear(8, 8), process_group=group)
    for batch in torch.utils.data.DataLoader(Samples()):
        model(batch).sum().backward()
else:
    for step in range(STEPS):
        dist.all_reduce(work(step), group=group)
dist.destroy_process_group()
