"""How often `diff --fail-above 5` fails two runs of one program, and catches 10% in a kernel."""

import bisect
import gzip
import json
import os
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from common import Build, Command, json_from, show

PAIRS = 100
# A step's length, and the name and length of each kernel that it launched, in microseconds.
Step = tuple[float, list[tuple[str, float]]]


def show_score(what: str, pairs: int, false: int, caught: int, has_target: bool = True) -> None:
    measured = f"{false} false failures and {caught} caught, of {pairs:,}"
    is_met = false <= 0.01 * pairs and caught >= 0.95 * pairs
    show(what, measured, "1% false, 95% caught", is_met if has_target else None)


def offenders(build: Build, before: Path, after: Path) -> list[str | None]:
    command: Command = [build.wattline, "diff", before, after, "--fail-above=5", "--format=json"]
    result = json.loads(subprocess.run(command, capture_output=True).stdout)
    if result["why_incomparable"]:
        raise RuntimeError(result["verdict"])
    return [each["name"] for each in result["offenders"]]


def simulated(build: Build) -> None:
    print("The gate of `diff` on simulated runs of eight kernels")
    for row in json_from([build.program("diff_gate")]):
        show_score(row["what"], row["pairs"], row["false"], row["caught"], row["has_target"])


def steps_of(path: Path) -> list[Step]:
    """Without the last, whose kernels may run after the trace's end."""
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    marks = [each for each in events if each.get("name", "").startswith("ProfilerStep#")]
    marks.sort(key=lambda mark: mark["ts"])
    starts = [mark["ts"] for mark in marks]
    launched = {
        each["args"]["correlation"]: each["ts"]
        for each in events
        if each.get("cat") in ("Runtime", "cuda_runtime")
    }
    steps: list[Step] = [(mark["dur"], []) for mark in marks]
    for each in sorted(
        (each for each in events if each.get("cat", "").lower() == "kernel"),
        key=lambda kernel: kernel["ts"],
    ):
        at = bisect.bisect(starts, launched.get(each["args"]["correlation"], -1)) - 1
        if at >= 0:
            steps[at][1].append((each["name"], each["dur"]))
    return steps[:-1]


def write_steps(path: Path, steps: list[Step], slower: str | None = None) -> Path:
    events = []
    now = 1.0
    for number, (length, kernels) in enumerate(steps):
        step = {"cat": "user_annotation", "name": f"ProfilerStep#{number}", "pid": 9, "tid": 9}
        events.append(step | {"ph": "X", "ts": now, "dur": length})
        for at, (name, time) in enumerate(kernels):
            kernel = {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7}
            start = now + length * at / len(kernels)
            events.append(kernel | {"ts": start, "dur": time * (1.1 if name == slower else 1)})
        now += length + 1
    path.write_text(json.dumps({"traceEvents": events}))
    return path


def resampled(build: Build) -> None:
    print("The gate of `diff` on runs whose steps are drawn from a real trace")
    traces = Path(os.environ.get("WATTLINE_TEST_DATA", "")) / "data/kineto"
    if not traces.is_dir():
        return show("not measured", "WATTLINE_TEST_DATA has no data/kineto")
    dice = random.Random(1)
    for trace in ("v100-resnet50-2021", "v100-overlapping"):
        steps = steps_of(traces / f"{trace}.json.gz")
        totals: Counter[str] = Counter()
        for name, time in (kernel for _, kernels in steps for kernel in kernels):
            totals[name] += 0 if name.startswith("nccl") else round(time)
        [(main, _)] = totals.most_common(1)
        for count in (3, 10):
            false = caught = 0
            with tempfile.TemporaryDirectory() as folder:
                before, after = Path(folder) / "before.json", Path(folder) / "after.json"
                for _ in range(PAIRS):
                    write_steps(before, dice.choices(steps, k=count))
                    drawn = dice.choices(steps, k=count)
                    false += bool(offenders(build, before, write_steps(after, drawn)))
                    caught += main in offenders(build, before, write_steps(after, drawn, main))
            show_score(f"{trace}, {count} steps", PAIRS, false, caught)


def opencl(build: Build) -> None:
    print("The gate of `diff` on real runs of four OpenCL kernels, 100 steps each")
    with tempfile.TemporaryDirectory() as folder:
        sides = [Path(folder) / name for name in ("before", "again", "slower")]
        for run in range(PAIRS):
            for side, percent in zip(sides, ("0", "0", "10"), strict=True):
                path = side / f"{run // 5}/{run}.pftrace"
                path.parent.mkdir(parents=True, exist_ok=True)
                program: Command = [build.program("opencl_overhead"), "fixed", percent, "100"]
                command: Command = [build.wattline, "run", "-o", path, "--", *program]
                subprocess.run(command, capture_output=True, check=True)
        for what, pattern in (("one run a side", "*/*"), ("five runs a side", "*")):
            paths = [path.relative_to(sides[0]) for path in sides[0].glob(pattern)]
            before, again, slower = sides
            false = sum(bool(offenders(build, before / at, again / at)) for at in paths)
            caught = sum("k0" in offenders(build, before / at, slower / at) for at in paths)
            show_score(what, len(paths), false, caught)
