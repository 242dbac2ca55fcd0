"""One of four stages under torchrun: faulty_stage.py WORKLOAD FAULT. Stage 2 has the fault.

A step goes down the stages and back. With `posted_early` each receive is posted at the step's
start, and with `reducing` an all_reduce takes the place of the way back.
"""

import datetime
import functools
import os
import signal
import sys
import time

import torch
import torch.distributed as dist

WORKLOAD, FAULT = sys.argv[1:]
STEPS, STUCK_STEP = 30, 25
PATIENCE = datetime.timedelta(seconds=10)
ENDS = {
    "stopped": lambda: os.kill(os.getpid(), signal.SIGSTOP),
    "asleep": signal.pause,
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "receives": lambda: dist.recv(torch.zeros(8), 3, group),
}


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, step):
        fault = FAULT if rank == 2 else "none"
        if step == STUCK_STEP and fault in ENDS:
            time.sleep(1)  # The others wait by then.
            ENDS[fault]()
        time.sleep(0.1 if fault == "slow" else 0.02)
        return torch.ones(8)


def receiver(peer):
    if peer not in range(4):
        return lambda: None
    if WORKLOAD == "posted_early":
        return dist.irecv(torch.zeros(1, 8), peer, group).wait
    return functools.partial(dist.recv, torch.zeros(1, 8), peer, group)


def send(batch, peer):
    if peer in range(4):
        dist.send(batch, peer, group)


dist.init_process_group("gloo")
rank = dist.get_rank()
batches = iter(torch.utils.data.DataLoader(Samples()))
dist.barrier()  # The patience is not for a rank that is slow to start.
group = dist.new_group(timeout=PATIENCE)
for _ in range(STEPS):
    receive_input, receive_gradient = receiver(rank - 1), receiver(rank + 1)
    receive_input()
    send(batch := next(batches), rank + 1)
    if WORKLOAD == "reducing":
        dist.all_reduce(batch, group=group)
    else:
        receive_gradient()
        send(batch, rank - 1)
dist.barrier()
dist.destroy_process_group()
