"""Collectives of one rank over NCCL, for gpu.py: some called, and some replayed from a graph."""

import json

import torch
import torch.distributed as dist

CALLS = 20


def main() -> None:
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    values = torch.ones(1024, device="cuda")
    for _ in range(CALLS):
        dist.all_reduce(values)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(values)
    for _ in range(CALLS):
        graph.replay()
    torch.cuda.synchronize()
    print(json.dumps({"calls": CALLS + 1}))


if __name__ == "__main__":
    main()
