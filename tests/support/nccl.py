"""NCCL's functions, for scripts that run against the fake one."""

import contextlib
import ctypes

from support.wattline import BUILD

nccl = ctypes.CDLL(str(BUILD / "tests/libfake_nccl.so"))
SCHEMAS = {
    "ncclCommInitRank": 0,
    "ncclAllGather": 4,
    "ncclAllReduce": 5,
    "ncclSend": 9,
    "ncclCommSplit": 13,
}


def init(communicator, ranks, rank, name="ncclCommInitRank"):
    nccl.init(name.encode(), SCHEMAS[name], ctypes.c_uint64(communicator), ranks, rank)


@contextlib.contextmanager
def calling(name, communicator):
    nccl.begin(name.encode(), SCHEMAS[name], ctypes.c_uint64(communicator))
    nccl.begin_plain(b"ncclLaunchKernel")
    yield
    nccl.finish()
    nccl.finish()


def call(name, communicator):
    with calling(name, communicator):
        pass
