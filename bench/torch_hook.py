"""What the hook for torch.distributed adds to torch's calls, and to the start of any Python."""

import resource
import statistics
import subprocess
import sys
from pathlib import Path

from common import Build, show, show_none_dropped


def _start_ns(env: dict[str, str]) -> float:
    def spent() -> float:
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))

    before = spent()
    subprocess.run([sys.executable, "-c", ""], env=env, check=True)
    return (spent() - before) * 1e9


def measure(build: Build) -> None:
    print("The hook for torch.distributed, in CPU time of the calling thread")
    lib = build.folder / "lib"
    env = {"PYTHONPATH": f"{lib}/wattline/_site", "WATTLINE_LIBRARY": f"{lib}/libwattline.so"}
    starts = [(_start_ns(env), _start_ns({})) for _ in range(41)]
    hooked, plain = (statistics.median(each) / 1e6 for each in zip(*starts, strict=True))
    show("starting Python", f"{hooked:.1f} ms; unhooked {plain:.1f} ms")
    python = build.folder.parent / ".cache/frameworks/bin/python"
    if not python.exists():
        show("collectives", "not measured; `make test-frameworks` installs torch")
        return
    command = [python, Path(__file__).with_name("torch_collectives.py")]
    env = {"WATTLINE_TORCH": "0", "PYTHONPATH": str(build.folder / "python")}
    times, report = build.record([*command], "basic", env)
    for key, what in {
        "all_reduce": "an all_reduce on gloo, of one rank",
        "ddp": "a forward and backward pass of a tiny DDP model",
        "batch": "a DataLoader's batch",
    }.items():
        added, plain = (times[key][each] / 1e3 for each in ("added_ns", "plain_ns"))
        show(what, f"{added:.1f} µs more than {plain:.1f} µs unhooked")
    show_none_dropped("the hooked job's batches", report, times["calls"])
