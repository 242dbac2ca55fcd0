"""A folder of ranks as a cluster leaves it, read on any number of cores."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest
from support.ranks import BASE_NS, MS, SECOND, Fault, Job
from support.traces import write
from support.wattline import by_name, losses, report, wattline

pytestmark = pytest.mark.sanitized

UNRELATED = {
    "README.md": b"# Run 17\n",
    ".DS_Store": b"\0\0\0\1Bud1",
    "._rank-0.pt.trace.json": b"\0\5\x16\7",
    "config.json": b'{"lr": 0.001}',
    "losses.json": b"[2.5, 2.1]",
    "metrics.json": b'{"step": 1}\n{"step": 2}\n',
    "logs/slurm-1.out": b"started\n",
    "logs/deep/tokenizer.json.gz": gzip.compress(b'{"vocab": {}}'),
}


def test_unrelated_and_cut_files_are_named_and_the_rest_is_reported():
    run = Job(ranks=5, faults=(Fault(2, share=0.1),)).write()
    clean = report("job", "--by", "rank")
    Path("job/logs/deep").mkdir(parents=True)
    Path("job/node").mkdir()
    for name, content in UNRELATED.items():
        write(f"job/{name}", content)
    run.path(1).rename("job/node/RANK1.JSON")
    whole = gzip.compress(run.path(3).read_bytes())
    write("job/cut.json.gz", whole[: len(whole) // 2])
    run.path(3).unlink()
    write(run.path(4), run.path(4).read_bytes()[:40])

    result = report("job", "--by", "rank")
    assert losses(result) == {"truncated": True, "unreadable_files": 1}
    assert [it["rank"] for it in result["stragglers"]] == [2]
    assert result["job"]["missing_ranks"] == [4]
    sound = [
        [row for row in each["kernels"] if row["dimensions"]["rank"] < 3]
        for each in (result, clean)
    ]
    assert sound[0] == sound[1]
    for command in (["report"], ["report", "--format", "csv"], ["merge", "-o", "all.pftrace"]):
        done = wattline(*command, "job")
        said = " ".join((done.stdout + done.stderr).split())
        assert f"{len(UNRELATED)} files that are no traces" in said
        for name in (*UNRELATED, "cut.json.gz is truncated", run.path(4).name):
            assert name in said


def test_one_core_gives_the_same_bytes_as_all_with_copies_and_a_shared_meter():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is only one core")
    # More files than are analysed at once on either, so copies meet within a batch and across.
    job = Job(ranks=40, steps=10, ranks_per_host=40)
    run = job.write()
    for rank, name in ((0, "rank-1-copy"), (9, "a-copy"), (20, "z-copy")):
        shutil.copy(run.path(rank), f"job/{name}.json")
    write("job/rank-2-empty.json", b"")
    start = BASE_NS + (job.start_s - 1) * SECOND
    rows = "".join(f"{start + at * 10 * MS},100\n" for at in range(400))
    write("power.csv", f"time_ns,power_w\n{rows}".encode())

    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    arguments = ("report", "job", "--format", "json", "--by", "rank", "--meter", "power.csv")
    alone, together = wattline(*arguments, prefix=one_core), wattline(*arguments)
    assert (together.stdout, together.stderr) == (alone.stdout, alone.stderr)
    assert together.stderr.count("counted once, from") == 3
    result = json.loads(together.stdout)
    assert set(by_name(result["kernels"], "executions").values()) == {10, 20}
    assert sum(row["total_ns"] for row in result["kernels"]) == pytest.approx(run.kernel_ns())
    assert result["energy"]["total_j"] == pytest.approx(100 * run.duration_ns / SECOND, rel=0.01)
