"""The Python package's targets: the cost of a span, and what an import does."""

import platform
import statistics
import sys

from common import Build, Command, json_from, show

IMPORT = """
import os, sys, time
before, start_ns = set(sys.modules), time.perf_counter_ns()
import wattline
import_ns, modules = time.perf_counter_ns() - start_ns, sorted(set(sys.modules) - before)
import json
maps = open("/proc/self/maps").read()
print(json.dumps({
    "import_ns": import_ns,
    "threads": len(os.listdir("/proc/self/task")) - 1,
    "drivers": sum(each in maps for each in ("libcuda", "libcupti", "libnvidia", "libOpenCL")),
    "packages": len({each.partition(".")[0] for each in modules} - sys.stdlib_module_names) - 1,
}))
"""


def measure(build: Build) -> None:
    env = {"PYTHONPATH": str(build.folder / "python")}
    _spans(build, env)
    print("import wattline")
    runs = [json_from([sys.executable, "-c", IMPORT], env) for _ in range(11)]
    show("time", f"{statistics.median(run['import_ns'] for run in runs) / 1e6:.1f} ms")
    counts = [max(run[key] for run in runs) for key in ("threads", "drivers", "packages")]
    show("threads, drivers and other packages", str(counts), "none", not any(counts))


def _spans(build: Build, env: dict[str, str]) -> None:
    print(f'with wattline.span("x"): under `wattline run`, CPython {platform.python_version()}')
    root = build.folder.parent
    with_torch = root / ".cache/frameworks/bin/python"
    program = root / "bench/python_spans.py"
    command: Command = (
        [with_torch, program, "torch"] if with_torch.exists() else [sys.executable, program]
    )
    times, report = build.record(command, level="basic", env=env)
    counted = sum(row["count"] for row in report["spans"])
    if counted != times["spans"] or any(report["losses"].values()):
        raise RuntimeError(f"{counted} of {times['spans']} spans counted: {report['losses']}")

    def beside_lock(key: str) -> str:
        return f"{times[key]:.0f} ns, {times[key] / times['lock_ns']:.2f} times that"

    show("an empty `with lock:`", f"{times['lock_ns']:.0f} ns")
    show("a span", beside_lock("span_ns"), "1.2 times", times["span_ns"] <= 1.2 * times["lock_ns"])
    show("a span in an asyncio task", beside_lock("task_ns"))
    show("a span at level off", beside_lock("off_ns"))
    if "torch_ns" in times:
        ratio = times["torch_ns"] / times["span_ns"]
        measured = f"{times['torch_ns']:.0f} ns, {ratio:.0f} times a span"
        show("record_function, with no profiler running", measured, "20 times", ratio >= 20)
    else:
        show("record_function", "not measured; `make test-frameworks` installs torch")
