"""How fast records are exported as Parquet, and what a Dask cluster adds to a report."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import traces
from common import Build, Command, json_from, show


def _timed(command: Command, build: Build, peak_file: Path) -> tuple[float, float]:
    """Its seconds, and the MiB of the larger of its processes."""
    env = os.environ | {"PYTHONPATH": str(build.folder / "python")}
    timed: Command = ["/usr/bin/time", "--format=%M", "--output", peak_file, *command]
    start = time.perf_counter()
    subprocess.run(timed, stdout=subprocess.DEVNULL, env=env, check=True)
    return time.perf_counter() - start, int(peak_file.read_text()) / 1024


def parquet(build: Build) -> None:
    real = traces.real_sample()
    print(f"Exporting a recording as Parquet (of {'a real' if real else 'a synthetic'} trace)")
    with tempfile.TemporaryDirectory(dir=build.folder) as name:
        folder = Path(name)
        trace, recording, peak = folder / "trace.json", folder / "run.pftrace", folder / "peak"
        for mebibytes in (128, 512):
            traces.write_trace(trace, real or traces.synthetic_sample(), mebibytes << 20)
            merge: Command = [build.wattline, "merge", trace, "-o", recording]
            subprocess.run(merge, capture_output=True, check=True)
            trace.unlink()
            out = folder / str(mebibytes)
            export: Command = [sys.executable, "-m", "wattline.parquet", recording, "-o", out]
            seconds, memory = _timed(export, build, peak)
            reporting, _ = _timed([build.wattline, "report", recording], build, peak)
            files = str(out / "records/*/*/*/*.parquet")
            [(rows,)] = duckdb.execute("select count(*) from read_parquet(?)", [files]).fetchall()
            size = sum(each.stat().st_size for each in out.rglob("*.parquet"))
            show(
                f"{rows:,} rows",
                f"{rows / seconds:,.0f} a second, {seconds / reporting:.1f} times report's time, "
                f"{size / rows:.1f} bytes each, at most {memory:.0f} MiB a process",
            )


def dask(build: Build) -> None:
    print("The report of a simulated job by rank, which must be the same on a local Dask cluster")
    here = Path(__file__).resolve().parent
    env = {"PYTHONPATH": f"{build.folder / 'python'}:{here.parent / 'tests'}"}
    took = json_from([sys.executable, here / "dask_workload.py"], env)
    added_ms = 1e3 * (took["dask"] - took["alone"]) / took["files"]
    measured = "{dask:.1f} s, and {alone:.1f} s without".format(**took)
    show(f"{took['files']} ranks", f"{measured}: {added_ms:.0f} ms more a file")
