"""Whole jobs on the fake CUDA and NCCL, and the real NCCL as far as it goes without a GPU."""

import importlib.util
import json
import random
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from support.collectives import both, events
from support.wattline import ROOT, fake_cuda, losses, record, report, script, wattline


def run_ranks(witnesses):
    rank = f"{sys.executable} {ROOT}/tests/programs/nccl_rank.py {witnesses}"
    launcher = f"for r in 0 1 2 3; do RANK=$r WORLD_SIZE=4 {rank} & done; wait"
    return record("sh", "-c", launcher, env=fake_cuda("cupti13"))


@pytest.mark.parametrize(
    ("witnesses", "names"),
    [
        ("nvtx", ["nccl:f", "nccl:a", "nccl:c"]),
        ("api", ["all", "pair0", "pair2"]),
        ("api nvtx", ["all", "pair0", "pair2"]),
    ],
)
def test_the_late_rank_is_named_and_each_collective_counts_once(witnesses, names):
    done = run_ranks(witnesses)
    assert "Rank 2" in done.summary
    assert wattline("merge", done.path, "-o", "merged.pftrace").returncode == 0
    for result in (done.report, report("merged.pftrace")):
        job = result["job"]
        assert {it["name"]: (sorted(it["ranks"]), it["collectives"]) for it in job["groups"]} == {
            names[0]: ([0, 1, 2, 3], 30),
            names[1]: ([0, 1], 30),
            names[2]: ([2, 3], 30),
        }
        assert [(it["collectives"], it["matched"]) for it in job["ranks"]] == [(60, 60)] * 4
        [late] = result["stragglers"]
        assert (late["rank"], late["group_name"], late["cause"]) == (2, names[0], "more_work")
        assert late["late_while_late_ns"] == pytest.approx(400_000, rel=0.05)
        assert (job["world_size"], losses(result)) == (4, {})


def test_a_kernel_is_not_of_a_collective_that_ended_on_the_host():
    groups = run_ranks("gloo").report["job"]["groups"]
    assert [it["collectives"] for it in groups if it["name"] is None] == [60]


def traced(rank, operation):
    """A PyTorch trace in which RCCL's one kernel does 20 of an operation."""
    slices = []
    for number in range(1, 21):
        start, ids = 1000 * number + number**2, {"correlation": number, "stream": 3}
        slices += [
            {"cat": "user_annotation", "name": f"nccl:{operation}", "ts": start, "dur": 30},
            {"cat": "cuda_runtime", "name": "hipExtLaunchKernel", "ts": start + 5, "args": ids},
            {
                "cat": "kernel",
                "name": "rccl_main_kernel(ncclDevComm*)",
                "ts": start + 50,
                "args": ids,
            },
        ]
    trace = {
        "distributedInfo": {"rank": rank, "world_size": 2},
        "traceEvents": [{"ph": "X", "pid": 1, "tid": 1, "dur": 10} | each for each in slices],
    }
    Path(f"{rank}.json").write_text(json.dumps(trace))
    return f"{rank}.json"


@pytest.mark.parametrize(("operation", "matched"), [("all_to_all", 20), ("send 0->1", 0)])
def test_a_traces_range_says_what_a_generic_kernel_does(operation, matched):
    ranks = report(traced(0, operation), traced(1, operation))["job"]["ranks"]
    assert [(it["collectives"], it["matched"]) for it in ranks] == [(20, matched)] * 2


@pytest.mark.parametrize(
    ("stages", "reason"),
    [(2, "of stages that take turns"), (4, "only by sends and receives, which are not compared")],
)
def test_a_pipelines_kernels_name_nobody_for_waiting_its_turn(stages, reason):
    dice, time = random.Random(1), 1e6
    slices, free = [[] for _ in range(stages)], [time] * stages
    way = [*range(stages), *range(stages - 2, 0, -1)] * 100
    kernel = {"ph": "X", "cat": "kernel", "name": "ncclDevKernel_SendRecv", "pid": 0, "tid": 20}
    for sender, receiver in pairwise(way):
        time += dice.uniform(9_800, 10_200)
        for rank, start in ((sender, time), (receiver, free[receiver])):
            free[rank] = time + 210
            times = {"ts": start, "dur": time + 200 - start, "args": {"device": 0, "stream": 20}}
            slices[rank].append(kernel | times)
    for rank, each in enumerate(slices):
        info = {"rank": rank, "world_size": stages}
        Path(f"{rank}.json").write_text(json.dumps({"distributedInfo": info, "traceEvents": each}))
    result = report(".")
    assert (result["stragglers"], result["hangs"]) == ([], [])
    assert result["job"]["why_cannot_tell"].endswith(reason)


def test_the_real_nccl_names_each_call_and_its_communicator():
    package = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.nccl")
    if not package:
        pytest.skip("NCCL is not installed")
    # NCCL opens a call's range before it finds that this is no communicator.
    source = f"""
        import ctypes
        nccl = ctypes.CDLL("{package.submodule_search_locations[0]}/lib/libnccl.so.2")
        ours, count = ctypes.create_string_buffer(b"\\xab" * (8 << 20)), ctypes.c_size_t(4)
        for communicator in (None, ours):
            nccl.ncclAllReduce(None, None, count, 7, 0, communicator, None)
        nccl.ncclSend(None, count, 7, 0, ours, None)
        nccl.ncclRecv(None, count, 7, 0, ours, None)
        nccl.ncclAllGather(None, None, count, 7, ours, None)
        nccl.ncclReduceScatter(None, None, count, 7, 0, ours, None)
        nccl.ncclBroadcast(None, None, count, 7, 0, ours, None)
        nccl.ncclReduce(None, None, count, 7, 0, 0, ours, None)
        for name in ("AlltoAll", "AllGatherConfig", "ReduceConfig", "ScatterConfig"):
            root = {{"ReduceConfig": (0, 0), "ScatterConfig": (0,)}}.get(name, ())
            getattr(nccl, "nccl" + name)(None, None, count, 7, *root, ours, None, None)
    """
    calls = [("all_reduce", 1), ("send", 0), ("recv", 0), ("all_gather", 2)]
    calls += [("reduce_scatter", 3), ("broadcast", 4), ("reduce", 5), ("all_to_all", 6)]
    calls += [("all_gather", 7), ("reduce", 8), ("scatter", 9)]
    expected = [it for call in calls for it in both("nccl:" + "ab" * 8, *call, "enqueued")]
    assert events(record(*script(source)).path) == expected
