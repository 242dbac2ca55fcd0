"""Times the report of a simulated job with and without a local Dask cluster."""

import importlib
import json
import tempfile
import time

import wattline
from distributed import Client


def main() -> None:
    ranks = importlib.import_module("support.ranks")
    job = ranks.Job(ranks=300, steps=50, offset_ms=40, faults=[ranks.Fault(77)])
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(  # type: ignore[no-untyped-call]
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as client,
    ):
        job.write(folder)
        seconds, reports = {}, []
        for way, cluster in (("alone", None), ("dask", client)):
            start = time.perf_counter()
            reports.append(wattline.read(folder, by="rank", client=cluster))
            seconds[way] = time.perf_counter() - start
    if reports[0] != reports[1] or [row.rank for row in reports[1].stragglers] != [77]:
        raise RuntimeError("the cluster's report is wrong")
    print(json.dumps(seconds | {"files": job.ranks}))


if __name__ == "__main__":
    main()
