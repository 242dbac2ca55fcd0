"""One of three gloo ranks under torchrun. It checks each result, and what the hook recorded."""

import copy
import datetime
import inspect
import io
import os
import pickle
import warnings

import torch
import torch.distributed as dist
from support.collective_spy import Spy
from torch.distributed import all_reduce
from torch.nn.parallel import DistributedDataParallel

spy = Spy()
dist.init_process_group("gloo")
rank = dist.get_rank()
IS_TORCH_2 = hasattr(torch, "compile")
SEES_ALL = hasattr(dist.ProcessGroup, "register_pre_hook")
counted = 0


def recorded():
    """Of the default group, whose sequence must have no gap and be the same on every rank."""
    global counted
    found = []
    for group, sequence, *words, phase in map(str.split, spy.take()):
        operation, is_pairwise = " ".join(words), words[0] in ("send", "recv")
        counted += not is_pairwise
        assert (group, int(sequence)) == ("0", 0 if is_pairwise else counted)
        found.append(operation if phase == "completed" else f"{operation}:{phase}")
    counts = [torch.zeros(1) for _ in range(3)]
    dist.all_gather(counts, torch.tensor([float(counted)]))
    assert [int(each) for each in counts] == [counted] * 3
    counted += len(spy.take())
    return found


def expect(*operations):
    found = recorded()
    assert found == list(operations), found


def raised(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return error


def mine():
    return torch.tensor([rank + 1.0])


def blanks():
    return [torch.zeros(1) for _ in range(3)]


def plain():
    assert spy.groups[None] == (3, rank, [])
    all_reduce(value := mine())
    assert value == 6
    dist.broadcast(value := mine(), 1)
    assert value == 2
    dist.reduce(mine(), 0)
    dist.all_gather(values := blanks(), mine())
    assert torch.cat(values).tolist() == [1, 2, 3]
    dist.gather(mine(), blanks() if rank == 0 else None)
    dist.scatter(mine(), blanks() if rank == 0 else None)
    dist.all_to_all_single(torch.zeros(3), torch.ones(3))
    dist.barrier()
    dist.monitored_barrier()
    expect(
        *("all_reduce", "broadcast", "reduce", "all_gather", "gather", "scatter", "all_to_all"),
        *("barrier", "barrier"),
    )
    if IS_TORCH_2:
        dist.all_gather_into_tensor(torch.zeros(3), mine())
        dist.reduce_scatter_tensor(torch.zeros(1), torch.ones(3))
        expect("all_gather", "reduce_scatter")
    dist.all_gather_object(objects := [None] * 3, {"rank": rank})
    assert objects == [{"rank": each} for each in range(3)]
    expect("all_gather", "all_gather")  # The sizes, and then the bytes.
    sent = dist.isend(mine(), (rank + 1) % 3)
    assert dist.recv(value := mine()) == (rank - 1) % 3
    sent.wait()
    expect("recv", f"send to {(rank + 1) % 3}")


def asynchronous():
    first, second = (dist.all_reduce(mine(), async_op=True) for _ in range(2))
    assert isinstance(first, torch._C._distributed_c10d.Work)
    assert [second.wait(), second.wait()] == [True, True]
    expect("all_reduce:entered", "all_reduce")
    first.wait()
    assert dist.all_reduce(mine(), async_op=True).get_future().wait()[0] == 6
    expect("all_reduce:enqueued")


def unchanged():
    assert pickle.loads(pickle.dumps(all_reduce)) is dist.all_reduce
    assert "torch" in inspect.getsourcefile(all_reduce)
    assert inspect.isbuiltin(dist.ProcessGroup.allreduce)

    class Own(dist.ProcessGroup):
        def allreduce(self, *arguments):
            return super().allreduce(*arguments)

    for call in (Own(0, 1).allreduce, Own(0, 1).broadcast):
        assert not isinstance(raised(call, [mine()]), RecursionError | None)

    class OwnWork(torch._C._distributed_c10d.Work):
        def wait(self, timeout=datetime.timedelta(milliseconds=1)):
            return super().wait(timeout)

    if IS_TORCH_2:
        assert "timed out" in str(raised(OwnWork().wait))
    expect()


def refused():
    if rank == 1:
        assert isinstance(raised(dist.group.WORLD.allreduce, "no tensor"), TypeError)
        assert spy.take() == [f"0 {counted + 1} all_reduce failed"]
    dist.barrier()
    expect("barrier")


def subgroups():
    low, high = dist.new_group([0, 1]), dist.new_group([1, 2])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for group in (low, high, low):
            dist.all_reduce(mine(), group=group)
    of_low, of_high = ["1 1", "1 2"], ["2 1"]
    expected = [of_low, ["1 1", "2 1", "1 2"], of_high][rank]
    assert spy.take() == [f"{each} all_reduce completed" for each in expected]
    assert spy.groups.get("2") == (None if rank == 0 else (2, rank, [1, 2]))
    if rank > 0:
        (dist.send if rank == 1 else dist.recv)(mine(), 3 - rank, high)
        assert spy.take() == [f"2 0 {'send to 2' if rank == 1 else 'recv from 1'} completed"]

    impatient = dist.new_group(timeout=datetime.timedelta(seconds=60))
    if rank == 0:
        assert raised(dist.irecv(mine(), 1, impatient).wait, datetime.timedelta(milliseconds=10))
        assert spy.take() == ["3 0 recv from 1 failed"]
    expect()


def network(*layers):
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(4, 8), *layers, torch.nn.Linear(8, 2))


def batch():
    return torch.full((2, 3, 4), rank + 1.0).cumsum(0)


def settled(model):
    """Past the first passes, in which DDP agrees on its buckets."""
    for _ in range(3):
        model(batch()).sum().backward()
    recorded()
    model.zero_grad()
    return model


def data_parallel():
    for options in ({}, {"find_unused_parameters": True}, {"static_graph": True}):
        model = settled(DistributedDataParallel(network(), bucket_cap_mb=1e-5, **options))
        model(batch()).sum().backward()
        expect("all_reduce")

    model = settled(DistributedDataParallel(network(torch.nn.BatchNorm1d(3))))
    output = model(batch())
    torch.save(output, io.BytesIO())
    output /= 2
    output.sum().backward()
    expect("broadcast", "all_reduce")

    model = settled(DistributedDataParallel(network()))
    with model.no_sync():
        model(batch()).sum().backward()
    with torch.no_grad():
        model(batch())
    expect()
    loss = model(inputs := batch().requires_grad_()).sum()
    torch.autograd.grad(loss, inputs, retain_graph=True)
    expect()
    loss.backward()
    expect("all_reduce")
    loss = model(batch()).sum()
    with torch.no_grad():
        model(batch())
    loss.backward()
    expect("all_reduce")
    model(batch())
    with model.no_sync():
        model(batch()).sum().backward()
    expect("all_reduce")
    copy.deepcopy(model)
    recorded()

    model = DistributedDataParallel(network(), find_unused_parameters=True)
    with model.join():
        for _ in range(rank + 2):
            model(batch()).sum().backward()
    assert not any(each.endswith(("entered", "failed")) for each in recorded())


def communication_hook():
    from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

    model = DistributedDataParallel(network(), bucket_cap_mb=1e-5)
    model.register_comm_hook(None, allreduce_hook)
    settled(model)(batch()).sum().backward()
    expect("all_reduce")


def sharded():
    from torch.distributed import fsdp
    from torch.distributed.device_mesh import init_device_mesh

    if not hasattr(fsdp, "fully_shard"):  # Earlier ones need a GPU.
        return
    model = fsdp.fully_shard(network(), mesh=init_device_mesh("cpu", (3,)))
    model(batch()).sum().backward()
    expect("all_gather", "reduce_scatter")


def functional():
    global counted
    from torch.distributed import _functional_collectives

    assert _functional_collectives.all_reduce(mine(), "sum", dist.group.WORLD) + 0 == 6
    expect(*["all_reduce:enqueued"] * SEES_ALL)
    if rank == 1:
        assert raised(_functional_collectives.broadcast, mine(), 7, dist.group.WORLD)
    dist.barrier()
    refusal = [f"0 {counted + 1} broadcast failed"] * (SEES_ALL and rank == 1)
    assert spy.take() == [*refusal, f"0 {counted + 1} barrier completed"]
    counted += 1
    expect()


def loading():
    loader = torch.utils.data.DataLoader(range(4), batch_size=2, num_workers=rank % 2)
    assert [each.tolist() for each in loader] == [[0, 1], [2, 3]]


def again():
    dist.barrier()
    dist.destroy_process_group()
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=3)
    spy.take()
    dist.barrier()
    assert spy.take() == ["0#2 1 barrier completed"]


for check in (plain, asynchronous, unchanged, refused, subgroups, data_parallel, loading):
    check()
if IS_TORCH_2:
    for check in (communication_hook, sharded, functional):
        check()
again()
dist.destroy_process_group()
