"""What monitors cost, and whether a window's joules are those of NVML's own counter."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from common import Build, Command, json_from, show

WORKLOAD: Command = [sys.executable, Path(__file__).with_name("window_workload.py")]
FAKE_GPUS = """
import json, sys
from support import nvml
gpus = map(nvml.gpu, range(int(sys.argv[1])))
print(json.dumps(nvml.install(*gpus, energy_takes_us=int(sys.argv[2]) or None)))
"""


def package_of(build: Build) -> dict[str, str]:
    paths = [str(build.folder / "python"), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": ":".join(filter(None, paths))}


def show_costs(build: Build, env: dict[str, str]) -> None:
    costs = json_from([*WORKLOAD, "costs"], env | package_of(build))
    for what, microseconds in costs.items():
        show(
            what, "`pip install zeus` to compare" if microseconds is None else f"{microseconds} us"
        )


def costs(build: Build) -> None:
    tests = {"PYTHONPATH": str(Path(__file__).resolve().parent.parent / "tests")}
    for gpus, takes_us in ("1", "0"), ("1", "1000"), ("8", "1000"):
        print(
            f"Monitors from Python, on {gpus} fake GPUs whose counter takes {takes_us} us to read"
        )
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            show_costs(build, json_from([sys.executable, "-c", FAKE_GPUS, gpus, takes_us], tests))


def against_the_counter(build: Build) -> None:
    print("Energy windows beside NVML's own counter")
    found = json_from([*WORKLOAD, "joules"], package_of(build))
    for what, (ours, theirs, tolerance) in found["joules"].items():
        measured = f"{ours:.1f} J against {theirs:.1f} J, {ours / theirs - 1:+.1%}"
        show(what, measured, f"within {tolerance:.0%}", abs(ours / theirs - 1) <= tolerance)
    for what, holds in found["claims"].items():
        show(what, str(holds), "True", holds)
    show("the meter", found["meter"])
    show_costs(build, {})
