"""One of two ranks. Prints what Dynamo made of its collectives, and the weights that it learnt."""

import json

import torch
import torch.distributed as dist
from torch._dynamo.utils import counters
from torch.nn.parallel import DistributedDataParallel

dist.init_process_group("gloo")
rank = dist.get_rank()
graphs = []


def backend(graph, _):
    graphs.append([str(node.target) for node in graph.graph.nodes if node.op == "call_function"])
    return graph


@torch.compile(backend=backend, fullgraph=True)
def whole(value):
    value = value * 2
    dist.all_reduce(value)
    return value + 1


@torch.compile(backend=backend)
def broken(value, batches):
    dist.barrier()
    value = value * next(batches)
    dist.broadcast(value, 0, async_op=True).wait()
    return value + 1


torch.manual_seed(0)
batches = iter(torch.utils.data.DataLoader([1.0, 2.0]))
results = [[whole(torch.ones(1)).item(), broken(torch.ones(1), batches).item()] for _ in range(2)]
layers = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3), torch.nn.Tanh())
model = torch.compile(DistributedDataParallel(layers), backend=backend)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(3):
    optimizer.zero_grad()
    model(torch.rand(4, 3) * (rank + 1)).square().sum().backward()
    optimizer.step()
if rank == 0:
    weights = [each.tolist() for each in layers.parameters()]
    breaks = sum(counters["graph_break"].values())
    print(json.dumps([results, graphs, breaks, weights]))
dist.destroy_process_group()
