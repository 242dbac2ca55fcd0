"""Inputs whose report is more than the sum of the reports of its files."""

import json
import random
import shutil
from pathlib import Path

from support.wattline import ROOT, script, wattline

RECORDINGS = sorted((ROOT / "tests/recordings").glob("*.pftrace"))
BASE_NS = 1_700_000_000 * 10**9


def write_trace(path, events, rank=None):
    kernel = {"ph": "X", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 10, "dur": 1}
    trace = {"baseTimeNanoseconds": BASE_NS, "traceEvents": [kernel | each for each in events]}
    if rank is not None:
        trace["distributedInfo"] = {"rank": rank}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(trace))


def metered_traces(folder, count, seed=1):
    """Traces of 2 s beside one power log, which it returns. The third overlaps the first."""
    dice = random.Random(seed)
    watts = [60.0] * (300 * count + 300)  # Every 10 ms.
    for number in range(count):
        slot = 0 if number == 2 else number
        events = []
        for start in range(300 * slot + 100 + number, 300 * slot + 300 + number, 20):
            length, name = dice.randrange(5, 18), dice.choice("abc")
            events.append({"name": name, "ts": start * 10_000, "dur": length * 10_000})
            for tick in range(start, start + length):
                watts[tick] = dice.uniform(200, 300)
        write_trace(f"{folder}/{number:02}.json", events, rank=number)
    rows = "".join(f"{BASE_NS + tick * 10**7},{each:.3f}\n" for tick, each in enumerate(watts))
    Path("power.csv").write_text("time_ns,power_w\n" + rows)
    return "power.csv"


def untidy_recordings(folder):
    """Every kept recording, beside a copy, a cut copy that comes first, and what is no trace."""
    Path(folder).mkdir(exist_ok=True)
    for each in RECORDINGS:
        shutil.copy(each, folder)
    whole = (ROOT / "tests/recordings/format-1-sensors.pftrace").read_bytes()
    Path(folder, "a-cut.pftrace").write_bytes(whole[: len(whole) * 3 // 4])
    shutil.copy(ROOT / "tests/recordings/format-1-serving.pftrace", f"{folder}/z-copy.pftrace")
    for name in ("b.json", "y.json"):
        shutil.copy(ROOT / "tests/recordings/small-trace.json", f"{folder}/{name}")
    Path(folder, "broken.pftrace").write_text("no trace")
    Path(folder, "config.json").write_text("{}")
    Path(folder, "train.log").write_text("loss 0.1")
    return folder


def broken_job(folder):
    """Recordings of two ranks. Rank 1 ends in a range, and rank 0's next collective fails."""
    program = script("""
        import os
        from support.collectives import declare, end, enter, library
        rank = int(os.environ["RANK"])
        world = declare("world", 2, rank)
        for sequence in range(1, 21):
            end(enter(world, "all_reduce", sequence))
        if rank == 0:
            end(enter(world, "barrier", 21), "failed")
        library().wattline_span_begin(library().wattline_name_of(b"load"))
        os._exit(3)
    """)
    Path(folder).mkdir(exist_ok=True)
    for rank in "10":
        env = {"RANK": rank, "WORLD_SIZE": "2", "PYTHONPATH": str(ROOT / "tests")}
        done = wattline("run", "-o", f"{folder}/{rank}.pftrace", "--", *program, env=env)
        assert done.returncode == 3, done.stderr
    return folder
