"""The files that a profiler with a schedule leaves of a simulated job."""

import json
from pathlib import Path

from .ranks import MS, SECOND, US


def write_cycles(job, cycles, pause_s=60, folder="job", edit=lambda *_: None):
    """Cuts the job's steps into equal cycles, with an untraced pause between them.

    `edit` gets each file's rank, cycle and events before they are written. Returns the run.
    """
    run = job.simulate()
    Path(folder).mkdir(exist_ok=True)
    for rank in range(job.ranks):
        trace = json.loads(run.trace(rank))
        events = trace["traceEvents"]
        steps = sorted(it["ts"] for it in events if it["name"].startswith("ProfilerStep#"))
        starts = [*steps[:: job.steps // cycles], float("inf")]
        for cycle in range(cycles):
            pause_us = cycle * pause_s * (1 + run.drift_ppm(rank) / 1e6) * SECOND / US
            own = [
                it | {"ts": round(it["ts"] + pause_us, 3)}
                for it in events
                if starts[cycle] <= it["ts"] < starts[cycle + 1]
            ]
            edit(rank, cycle, own)
            cycle_path(rank, cycle, folder).write_text(json.dumps(trace | {"traceEvents": own}))
    return run


def cycle_path(rank, cycle, folder="job"):
    """The names are not in time order."""
    return Path(folder, f"rank-{rank}.{(cycle + 8) % 10}.pt.trace.json")


def shift(events, by_ms):
    for event in events:
        event["ts"] += by_ms * MS / US
