"""Checks and measures wattline on a real NVIDIA GPU, and answers the questions in docs/cuda.md.

Needs PyTorch. `make gpu-bundle` gathers a build for a machine that cannot compile one.
"""

import argparse
import functools
import os
import re
import subprocess
import sys
import tempfile
import traceback
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gpu_energy
import gpu_serving
import gpu_steps
import joules
import launches
import windows
from common import Build, Command, json_from, show

WORKLOAD: Command = [sys.executable, Path(__file__).with_name("torch_workload.py")]


def notes_of(report: Any) -> list[str]:
    return [note["code"] for note in report["sources"][0]["notes"]]


def demo(build: Build) -> None:
    subprocess.run([build.wattline, "doctor"], check=True)
    command: Command = [build.wattline, "run", "-o", os.devnull, build.folder / "examples/demo"]
    subprocess.run(command, check=True)


def pytorch(build: Build) -> None:
    print("Kernel counts beside torch.profiler's")
    for mode in ("eager", "graphs", "compile"):
        theirs = json_from([*WORKLOAD, mode, "profiled"])
        _, report = build.record([*WORKLOAD, mode])
        ours = {
            row["name"]: span["executions"]
            for row in report["kernels"]
            for span in row["spans"]
            if span["name"] == "measured"
        }
        counts = f"{sum(ours.values())} against {sum(theirs.values())}"
        show(mode, counts, "the same for each kernel", bool(theirs) and ours == theirs)


def recorder(build: Build) -> None:
    print("Two Recorders in turn, started after CUDA, beside torch.profiler's counts")
    for mode in ("eager", "graphs"):
        theirs = json_from([*WORKLOAD, mode, "profiled"])
        ours = json_from([*WORKLOAD, mode, "recorded"], {"PYTHONPATH": f"{build.folder}/python"})
        counts = f"{[sum(each.values()) for each in ours]} against {sum(theirs.values())}"
        show(mode, counts, "the same for each kernel", bool(theirs) and ours == [theirs, theirs])


def takeover(build: Build) -> None:
    print("torch.profiler inside `wattline run`")
    alone = json_from([*WORKLOAD, "eager", "profiled"])
    inside, report = build.record([*WORKLOAD, "eager", "profiled"])
    counts = f"{sum(inside.values())} kernels against {sum(alone.values())} without wattline"
    show("its trace", counts, "whole", bool(alone) and inside == alone)
    show("our notes", str(notes_of(report)), "yielded", "cupti_yielded" in notes_of(report))


def inflated(recording: bytes) -> bytes:
    """Its compressed packets, without Perfetto's classes, which a GPU machine may lack."""
    packets = b""
    while start := re.search(rb"\x92\x03[\x80-\xff]*[\x00-\x7f](?=\x78)", recording):
        stream = zlib.decompressobj()
        packets += stream.decompress(recording[start.end() :])
        recording = stream.unused_data
    return packets


def nccl(build: Build) -> None:
    print("NCCL's calls as collectives, on one rank")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.pftrace"
        workload: Command = [sys.executable, Path(__file__).with_name("nccl_workload.py")]
        calls = json_from([build.wattline, "run", "-o", path, "--", *workload])["calls"]
        packets = inflated(path.read_bytes())
    # Collective messages that enter an all_reduce, and Group messages of size 1.
    entered = re.findall(rb"all_reduce\x1a.nccl:[0-9a-f]+\x20\x00\x28(.)", packets, re.S)
    numbers = [each[0] for each in entered]
    show("sequences", str(numbers), f"1 to {calls}", numbers == list(range(1, calls + 1)))
    groups = len(re.findall(rb"nccl:[0-9a-f]+\x18\x01", packets))
    show("groups of one rank", str(groups), "1", groups == 1)


def costs(build: Build) -> None:
    print("What each kind of CUPTI record costs, in ns a kernel")
    ways: dict[str, Callable[[], Any]] = {
        enabled: functools.partial(launches.bare, build, enabled, "launch", {})
        for enabled in ("nothing", "kernels", "kernels,calls", "kernels,graphs")
    }
    for enabled, times in launches.medians(ways, rounds=3).items():
        show(enabled, str(times))
    show("switching", str(launches.bare(build, launches.WATTLINE_ENABLES, "switch", {})))


def soak(build: Build) -> None:
    print("Device memory taken over 30 million graph nodes")
    for enabled in ("kernels", "kernels,transfers"):
        show(enabled, str(launches.bare(build, enabled, "soak", {})))
    printed, report = build.record([build.program("cuda_launch"), "soak"])
    show("wattline", f"{printed}, {report['losses']['invalid_timestamps']} invalid timestamps")


def faults(build: Build) -> None:
    print("What arrives when the eleventh kernel crashes")
    for mode in ("illegal", "trap"):
        printed, report = build.record([build.program("cuda_launch"), mode])
        kernels = {row["name"]: row["executions"] for row in report["kernels"]}
        losses = {key: count for key, count in report["losses"].items() if count}
        show(mode, f"{printed} {kernels} {report['failures']} {losses} {notes_of(report)}")


def main() -> int:
    checks: dict[str, Callable[[Build], None]] = {
        "demo": demo,
        "pytorch": pytorch,
        **{f"steps-{name}": functools.partial(gpu_steps.measure, name) for name in gpu_steps.NAMES},
        "recorder": recorder,
        "takeover": takeover,
        "nccl": nccl,
        "launch": lambda build: launches.measure(build, {}, is_real=True),
        "costs": costs,
        "faults": faults,
        "soak": soak,
        "sensors": joules.sampling,
        "polling": gpu_energy.polling,
        "energy": gpu_energy.mix_against_alone,
        "windows": windows.against_the_counter,
        "lanes": gpu_serving.lanes,
        "serving": gpu_serving.mix_against_alone,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(checks)}; all by default")
    arguments = parser.parse_args()
    build = Build(arguments.build.resolve())
    paths = [os.environ.get("LD_LIBRARY_PATH"), str(build.folder / "support")]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))

    status = 0
    for name in arguments.names or checks:
        try:
            checks[name](build)
        except (RuntimeError, ValueError, subprocess.CalledProcessError):
            traceback.print_exc()  # Time on a GPU is scarce, so the other checks still run.
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
