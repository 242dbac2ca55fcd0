"""`report` on a folder of ranks: its time and memory, and beside HolisticTraceAnalysis.

WATTLINE_BENCH_RANKS sets a smaller job than the 1,024 ranks of the target.
"""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import Build, Command, json_from, show
from job_traces import KERNELS, LATE_RANK, Job

ROOT = Path(__file__).resolve().parent.parent
RANKS = int(os.environ.get("WATTLINE_BENCH_RANKS", "1024"))


@dataclass(frozen=True)
class Timed:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    report: Any

    def totals_ns(self) -> dict[tuple[int, str], int]:
        """With the copies, which the peer lists among the kernels."""
        rows = self.report["kernels"] + self.report["copies"]
        return {(row["dimensions"]["rank"], row["name"]): row["total_ns"] for row in rows}


def report_by_rank(build: Build, folder: Path) -> Timed:
    with tempfile.NamedTemporaryFile("r") as usage:
        command: Command = ["/usr/bin/time", "--format=%U %S %M", "--output", usage.name]
        command += [build.wattline, "report", "--format", "json", "--by", "rank", folder]
        start = time.perf_counter()
        printed = subprocess.run(command, capture_output=True, check=True).stdout
        seconds = time.perf_counter() - start
        user, system, peak_kib = map(float, usage.read().split())
    return Timed(seconds, user + system, peak_kib / 1024, json.loads(printed))


def scale(build: Build) -> None:
    print(f"A report by rank, of ranks with {KERNELS:,} kernels each")
    job, cores, rates = Job(), len(os.sched_getaffinity(0)), []
    for ranks in (max(RANKS // 16, 4), RANKS):
        with tempfile.TemporaryDirectory(dir=build.folder) as place:
            run = report_by_rank(build, job.write(Path(place) / "job", ranks))
        truth = {
            (rank, name): 1000 * total
            for rank in range(ranks)
            for name, total in job.body_of(rank).totals_us.items()
        }
        named = [each["rank"] for each in run.report["stragglers"]]
        if run.totals_ns() != truth or named != [LATE_RANK]:
            raise RuntimeError(f"the totals of {ranks} ranks are wrong, or the stragglers {named}")
        if any(
            row["total_ns"] != sum(it["total_ns"] for it in row["spans"])
            for row in run.report["kernels"]
        ):
            raise RuntimeError("a kernel's ranges do not add up to its time")
        size = sum(job.body_of(rank).size for rank in range(ranks))
        measured = f"{run.seconds:.1f} s, at most {run.peak_mib:.0f} MiB of memory"
        show(f"{ranks:,} ranks, {size / 1e9:.1f} GB", measured, "1 GiB", run.peak_mib < 1024)
        rates.append(run.seconds / ranks)
    growth, busy = rates[1] / rates[0], run.cpu_seconds / run.seconds
    show("time a rank, the larger against the smaller", f"{growth:.2f}", "1.25", growth < 1.25)
    show("cores in use", f"{busy:.2f} of {cores}", "all", busy > 0.85 * cores)


def compare_with_hta(build: Build, what: str, folder: Path) -> None:
    peer = json_from([ROOT / ".cache/hta/bin/python", ROOT / "bench/hta_breakdown.py", folder])
    ours = sorted((report_by_rank(build, folder) for _ in range(3)), key=lambda it: it.seconds)[1]
    ratio = peer["seconds"] / ours.seconds
    measured = f"{ours.seconds:.3f} s, {ratio:.0f} times as fast as its {peer['seconds']:.2f} s"
    show(what, measured, "10 times", ratio >= 10)
    theirs = {(rank, name): round(1000 * total) for rank, name, total in peer["totals_us"]}
    totals = ours.totals_ns()
    equal = sum(theirs.get(key) == total for key, total in totals.items())
    show("  equal totals", f"{equal} of {len(totals | theirs)}", "all", totals == theirs)


def beside_hta(build: Build) -> None:
    print("The time of each kernel on each rank, beside HolisticTraceAnalysis")
    ranks = min(RANKS, 16)
    with tempfile.TemporaryDirectory(dir=build.folder) as place:
        job = Job().write(Path(place) / "job", ranks)
        compare_with_hta(build, f"{ranks} ranks of {KERNELS:,} kernels", job)
        if data := os.environ.get("WATTLINE_TEST_DATA"):
            real = Path(place) / "real"
            real.mkdir()
            for path in Path(data).resolve().glob("data/kineto/rank-*"):
                (real / path.name).symlink_to(path)
            compare_with_hta(build, "two real ranks", real)
