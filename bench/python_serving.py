"""What it costs to tell wattline of a server's steps from Python, and through `generate`."""

import sys
from pathlib import Path
from typing import Any

from common import Build, show


def _times(build: Build, python: str | Path, program: str) -> Any:
    command = [python, Path(__file__).with_name(program)]
    env = {"PYTHONPATH": str(build.folder / "python")}
    times, report = build.record(command, level="basic", env=env)
    billed = sum(row["output_tokens"] for row in report["bill"])
    if billed != times["output_tokens"] or any(report["losses"].values()):
        raise RuntimeError(f"{billed} tokens were billed: {times}, {report['losses']}")
    return times


def steps(build: Build) -> None:
    print("A step of 256 requests from Python, under `wattline run`")
    times = _times(build, sys.executable, "python_steps.py")
    for key, what in {
        "batch": "begun, given its batch and ended",
        "lists": "with four lists of counts",
        "recorded": "in one call",
        "one_by_one": "with a call for each request",
    }.items():
        show(what, f"{times[key] / 1000:.1f} µs", "30 µs", times[key] < 30_000)
    show("a request's beginning and finish", f"{times['request']:.0f} ns")


def generate(build: Build) -> None:
    print("What `instrument` adds to transformers' generate of 8 prompts, on the processor")
    python = build.folder.parent / ".cache/frameworks/bin/python"
    if not python.exists():
        show("generate", "not measured; `make test-frameworks` installs transformers")
        return
    times = _times(build, python, "generate_workload.py")
    show("a call, with its first step", f"{times['call_ns'] / 1000:.0f} µs")
    show("each further step", f"{times['step_ns'] / 1000:.0f} µs")
    show("32 tokens", f"{times['added_ns'] / times['real_ns']:.2%} of distilgpt2's time for them")
