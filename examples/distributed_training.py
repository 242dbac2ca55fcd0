"""Data-parallel training on the processor, with nothing of wattline in it. One rank can be faulty.

wattline run -- torchrun --nproc-per-node 4 examples/distributed_training.py --slow-rank 2
wattline run -- torchrun --nproc-per-node 4 examples/distributed_training.py --stuck-rank 1
"""

import argparse
import datetime
import signal
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--steps", type=int, default=40)
parser.add_argument("--slow-rank", type=int, help="its samples take longer to read")
parser.add_argument("--stuck-rank", type=int, help="its disk stops answering halfway")
parser.add_argument("--timeout", type=float, default=20, help="seconds that a collective may take")
options = parser.parse_args()

dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=options.timeout))
rank = dist.get_rank()


class Samples(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return options.steps

    def __getitem__(self, index: int) -> torch.Tensor:
        if rank == options.stuck_rank and index == options.steps // 2:
            signal.pause()
        time.sleep(0.08 if rank == options.slow_rank else 0.02)
        return torch.randn(16)


model = DistributedDataParallel(torch.nn.Linear(16, 16))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for batch in torch.utils.data.DataLoader(Samples()):
    optimizer.zero_grad()
    (model(batch) - batch).square().mean().backward()
    optimizer.step()
dist.destroy_process_group()
