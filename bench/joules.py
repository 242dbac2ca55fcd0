"""The fit's accuracy and cost, and what sampling costs."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import Build, Command, json_from, show

# Each card's kernels above idle, by the external meter that was recorded beside its log.
EXTERNAL_JOULES = {"a100": 504, "rtx-4090": 1878, "rtx-a5000": 700}

FAKE_GPU = "from support import nvml; import json; print(json.dumps(nvml.install(nvml.gpu(0))))"


def real_runs(build: Build) -> None:
    print("Kernels' joules on real cards, beside an external meter")
    logs = Path(os.environ.get("WATTLINE_TEST_DATA", "")) / "data/power-logs"
    if not logs.is_dir():
        return show("not measured", "WATTLINE_TEST_DATA has no data/power-logs")
    for card, external in EXTERNAL_JOULES.items():
        files: Command = [logs / f"{card}.trace.json", "--meter", logs / f"{card}.csv"]
        report = json_from([build.wattline, "report", "--format", "json", *files], {"TZ": "BST-1"})
        joules = report["kernels"][0]["energy_j"]
        error = joules / external - 1
        show(card, f"{joules:.0f} J against {external} J, {error:+.1%}", "15%", abs(error) <= 0.15)


def fit(build: Build) -> None:
    real_runs(build)
    print("The fit on simulated meters [targets: 5% on a varied mix, 85% covered]", flush=True)
    subprocess.run([build.program("energy_fit"), "accuracy"], check=True)
    print("The fit, live [targets: 10% of a core, memory that does not grow]", flush=True)
    for minutes in ("5", "60"):
        subprocess.run([build.program("energy_fit"), "cost", minutes], check=True)


def requests(build: Build) -> None:
    print("Requests' joules on simulated servers and meters [target: 10%]", flush=True)
    for mode in ("accuracy", "cost"):
        subprocess.run([build.program("request_energy"), mode], check=True)


def sampling(build: Build) -> None:
    """On the machine's own driver if it has a GPU, and otherwise on the tests' fake."""
    devices = json_from([build.wattline, "sensors", "--format", "json"])["devices"]
    with tempfile.TemporaryDirectory() as folder:
        env = dict(os.environ)
        if not any(device["backend"] == "nvml" for device in devices):
            print("Sampling, on a fake driver: a real one's calls cost more", flush=True)
            tests = {"PYTHONPATH": str(Path(__file__).resolve().parent.parent / "tests")}
            with contextlib.chdir(folder):
                env |= json_from([sys.executable, "-c", FAKE_GPU], tests)
        subprocess.run([build.program("sensor_cost")], env=env, check=True)
