"""As much of torch as the hook for torch.distributed touches, with the same names."""

import sys
from types import ModuleType, SimpleNamespace


def _module(name, **members):
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(members)
    return module


class Tensor:
    _base = None

    def __init__(self, device="cpu"):
        self.device = SimpleNamespace(type=device)
        self.hooks = []
        self.grad_fn = SimpleNamespace(register_prehook=self.hooks.append)

    def backward(self):
        try:
            for hook in self.hooks:
                hook(None)
            _callbacks.append(self.reduce)
            for callback in _callbacks:
                callback()
        finally:
            _callbacks.clear()


class Work:
    def __init__(self, meet):
        self._meet = meet

    def wait(self):
        self._meet()
        return True


class ProcessGroup:
    """`meet` stands for the other ranks: it returns when all have called it."""

    def __init__(self, rank, size, meet):
        self.rank, self.size, self.meet = lambda: rank, lambda: size, meet

    def allreduce(self, tensors):
        if not isinstance(tensors[0], Tensor):
            raise TypeError("no tensor")
        return Work(self.meet)

    def send(self, tensors, dstRank, tag=0):
        return Work(self.meet)

    def recv(self, tensors, srcRank, tag=0):
        if srcRank == self.rank():
            raise ValueError("from itself")
        return Work(self.meet)

    def recv_anysource(self, tensors, tag=0):
        return Work(self.meet)


class DistributedDataParallel:
    require_backward_grad_sync = True

    def __init__(self, process_group):
        self.process_group = process_group

    def forward(self):
        output = Tensor()
        output.reduce = self.process_group.meet
        return output

    def _match_all_reduce_for_bwd_pass(self):
        self.process_group.meet()

    def _match_unused_params_allreduce(self):
        self.process_group.allreduce([Tensor()])


class _BaseDataLoaderIter:
    def __init__(self, read):
        self._read = read

    def __next__(self):
        return self._read()


def is_grad_enabled():
    return True


_callbacks = []
_C = _module("torch._C")
_module("torch._C._distributed_c10d", ProcessGroup=ProcessGroup, Work=Work)
_module("torch.utils.data.dataloader", _BaseDataLoaderIter=_BaseDataLoaderIter)
nn = SimpleNamespace(
    parallel=SimpleNamespace(
        DistributedDataParallel=DistributedDataParallel,
        distributed=SimpleNamespace(_find_tensors=lambda output: [output]),
    )
)
autograd = SimpleNamespace(
    _is_checkpoint_valid=lambda: True,
    Variable=SimpleNamespace(_execution_engine=SimpleNamespace(queue_callback=_callbacks.append)),
)

from torch import distributed  # noqa: E402, F401
