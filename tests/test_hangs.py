"""Which ranks a stuck job waits for, from its recordings and from PyTorch's traces."""

import csv
import io
import json
import os
import select
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from support import ranks
from support.jobs import wait_until
from support.wattline import COMMAND, PACKAGES, ROOT, record, report, script, wattline

PATH = {"PYTHONPATH": f"{ROOT / 'tests'}:{PACKAGES}"}
WAITS = "enter(world, 'all_reduce', 21)"
LOADS = "open_range('step'); open_range('load')"
HOSTILE = "=cmd|\x1b[2J"


class Run:
    """One `wattline run` of some of a job's four ranks. It outlives a test's own environment."""

    def __init__(self, folder, name, no_sensors, codes):
        self.path = folder / f"{name}.pftrace"
        self.env = {"WATTLINE_DIR": f"{folder}-channels", "WATTLINE_SYSFS_ROOT": str(no_sensors)}
        program = [sys.executable, ROOT / "tests/programs/stuck_ranks.py"]
        program += [f"{rank}={code}" for rank, code in codes.items()]
        self.process = subprocess.Popen(
            [COMMAND, "run", "--level", "basic", "-o", self.path, "--", *program],
            env=self.env | PATH | {"WORLD_SIZE": "4", "LD_LIBRARY_PATH": str(no_sensors)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.__exit__(None, None, None)

    def read_pids(self):
        self.pids = [int(pid) for pid in self.process.stdout.readline().split()]

    def end(self, number):
        return " ".join(self.process.communicate(f"{number:d}\n", timeout=60)[1].split())


@pytest.fixture(scope="module")
def jobs(tmp_path_factory, no_sensors):
    """A hang takes seconds, so all these jobs wait at the same time."""
    before = "pair = declare('pair', 2, rank, [1, 2])\n"
    before += "for at in range(1, 21): end(enter(pair, 'barrier', at))\n"
    in_pair = "enter(pair, 'barrier', 21)"
    passes = "for _ in range(5): end(enter(world, 'send', 0))\n"
    stages = {0: "send to 1", 1: "send to 2", 3: "recv from 2"}
    stages = {rank: f"{passes}enter(world, {it!r}, 0)" for rank, it in stages.items()}
    plans = {
        "pipeline": [stages | {2: LOADS}],
        "deadlock": [{rank: f"{passes}enter(world, 'recv from {1 - rank}', 0)" for rank in (0, 1)}],
        "chain": [{0: WAITS, 1: before + in_pair, 2: before + LOADS, 3: WAITS}],
        "stopped": [{0: WAITS, 1: WAITS, 2: WAITS, 3: LOADS}],
        "apart": [{0: WAITS, 1: WAITS}, {2: f"open_range({HOSTILE!r})"}, {3: WAITS}],
        "idle": [dict.fromkeys(range(4), LOADS)],
        "silent": [{0: WAITS, 1: WAITS, 2: WAITS, 3: "library().wattline_set_level(0)"}],
    }
    with ExitStack() as stack:
        started = {}
        for name, runs in plans.items():
            folder = tmp_path_factory.mktemp(name)
            started[name] = [
                stack.enter_context(Run(folder, min(codes), no_sensors, codes)) for codes in runs
            ]
        for runs in started.values():
            for run in runs:
                run.read_pids()
        os.kill(started["stopped"][0].pids[3], signal.SIGSTOP)
        yield started


def live_hangs(path):
    done = wattline("report", "--format", "json", path)
    return json.loads(done.stdout)["hangs"] if done.returncode == 0 else []


def outline(hang):
    return hang["group"], hang["sequence"], hang["entered"], hang["not_entered"]


def member(hang, rank):
    return next(each for each in hang["ranks"] if each["rank"] == rank)


def names(rows):
    return [row["name"] for row in rows]


def text_of(*arguments):
    return " ".join(wattline("report", *arguments).stdout.split())


def test_a_chain_leads_to_its_root_live_in_a_snapshot_and_after_all_were_killed(jobs):
    [run] = jobs["chain"]
    wait_until(lambda: [len(it["not_entered"]) for it in live_hangs(run.path)] == [1, 2])
    results = {"live": report(run.path)}
    assert wattline("snapshot", "-o", "snapshot.pftrace", env=run.env).returncode == 0
    results["snapshot"] = report("snapshot.pftrace")

    handles = [os.pidfd_open(pid) for pid in run.pids]
    run.process.kill()
    run.process.wait()
    for handle in handles:
        signal.pidfd_send_signal(handle, signal.SIGKILL)
        assert select.select([handle], [], [], 30)[0]
        os.close(handle)
    results["truncated"] = report(run.path)
    results["recovered"] = report(wattline("recover", env=run.env).stdout.strip())

    for name, result in results.items():
        pair, world = result["hangs"]
        assert outline(pair) == ("pair", 21, [1], [2]), name
        assert outline(world) == ("world", 21, [0, 3], [1, 2]), name
        assert pair["root_ranks"] == world["root_ranks"] == [2], name
        assert member(world, 1)["waits_in"] == 0, name
        assert names(member(pair, 2)["open_spans"]) == ["step", "load"], name
        assert pair["ongoing"] == (name != "recovered"), name
    assert "In the end they wait for rank 2." in text_of(run.path)


def test_the_summary_of_a_run_names_a_rank_that_was_stopped(jobs):
    [run] = jobs["stopped"]
    wait_until(lambda: any(member(it, 3)["stopped_ns"] for it in live_hangs(run.path)))
    summary = run.end(signal.SIGKILL)
    for text in (summary, text_of(run.path)):
        assert "Hang in all_reduce #21 of group world: rank 3 did not enter it. Ranks 0-2" in text
        assert f"Rank 3 (pid {run.pids[3]} " in text
        assert "was in step > load" in text
        assert "was stopped, as by SIGSTOP" in text
    result = report(run.path)
    assert (result["marks"], result["hangs"][0]["ongoing"]) == ([], False)


def test_a_stuck_pipeline_shows_in_every_format(jobs):
    [run] = jobs["pipeline"]
    wait_until(lambda: live_hangs(run.path))
    summary, folder = run.end(signal.SIGTERM), run.path.parent
    for text in (summary, text_of(folder), text_of(folder, "--format", "html")):
        assert "Hang in sends and receives of group world: rank 2 did not answer." in text
        assert "Rank 0 waited in send to 1, rank 1 in send to 2, and rank 3 in recv from 2." in text
        assert "load since" in text
    [hang] = report(folder)["hangs"]
    assert (*outline(hang), hang["root_ranks"]) == ("world", None, [0, 1, 3], [2], [2])
    table = wattline("report", folder, "--format", "csv", "--table", "hangs").stdout
    assert [row["peer"] for row in csv.DictReader(io.StringIO(table))] == ["1", "2", "", "2"]


def test_two_ranks_that_both_receive_first_are_a_deadlock(jobs):
    [run] = jobs["deadlock"]
    [hang] = wait_until(lambda: live_hangs(run.path))
    assert (hang["kind"], hang["cycle"], hang["root_ranks"]) == ("all_waiting", True, [])
    assert "This is a deadlock: the ranks wait for each other" in run.end(signal.SIGKILL)


@pytest.fixture(scope="module")
def files(jobs):
    """Of ranks 0 and 1, of rank 2, which never came, and of rank 3."""
    runs = jobs["apart"]
    wait_until(lambda: any(it["not_entered"] for it in live_hangs(runs[0].path.parent)))
    for run in runs:
        print(int(signal.SIGTERM), file=run.process.stdin, flush=True)
    for run in runs:
        run.process.wait(60)
    return [run.path for run in runs]


def test_the_files_of_several_runs_are_one_job_and_merge(files):
    assert wattline("merge", *files, "-o", "merged.pftrace").returncode == 0
    for path in (files[0].parent, "merged.pftrace"):
        [hang] = report(path)["hangs"]
        assert (hang["kind"], *outline(hang)) == ("not_entered", "world", 21, [0, 1, 3], [2])
        assert member(hang, 2)["last_collective"]["sequence"] == 20


def test_a_rank_without_a_file_is_not_said_to_be_absent(files):
    [hang] = report(files[0], files[2])["hangs"]
    assert (hang["kind"], hang["not_entered"], hang["unrecorded"]) == ("unknown", [], [2])
    assert "Nothing is known of rank 2" in text_of(files[0], files[2])
    assert report(files[1])["hangs"] == []


def test_only_a_window_that_holds_the_end_has_the_hang(files):
    assert len(report(*files, "--from", "1s")["hangs"]) == 1
    assert report(*files, "--to", "1900ms")["hangs"] == []
    assert report(*files, "--from", "1h")["hangs"] == []
    last_ns = min(source["end_ns"] for source in report(*files)["sources"])
    assert wattline("merge", *files, "--to", f"{last_ns}ns", "-o", "part.pftrace").returncode == 0
    assert report("part.pftrace")["hangs"] == []


def test_csv_has_a_row_for_each_member_and_names_stay_text(files):
    done = wattline("report", *files[:2], "--format", "csv", "--table", "hangs")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    attendance = [row["attendance"] for row in rows]
    assert attendance == ["entered", "entered", "not_entered", "unknown"]
    assert rows[2]["open_spans"].startswith("'=cmd|")
    assert "rank 2 did not enter it" in " ".join(done.stderr.split())
    assert "\x1b" not in done.stdout + done.stderr + wattline("report", *files).stdout
    empty = wattline("report", files[1], "--format", "csv", "--table", "hangs").stdout
    assert empty.splitlines() == done.stdout.splitlines()[:1]


def test_a_job_that_is_killed_between_collectives_has_no_hang(jobs, files):
    [run] = jobs["idle"]
    assert report(run.path)["hangs"] == []
    assert "Hang" not in run.end(signal.SIGKILL)


def test_a_rank_whose_recording_is_off_is_not_said_to_be_absent(jobs):
    [run] = jobs["silent"]
    [hang] = wait_until(lambda: live_hangs(run.path))
    assert (hang["not_entered"], hang["unknown"], hang["root_ranks"]) == ([], [3], [])
    assert member(hang, 3)["why_unknown"] == "its recording was switched off"


PREAMBLE = """
import os, sys, time
from support.collectives import *
def as_rank(rank, last):
    if (pid := os.fork()) == 0:
        os.environ.update(RANK=str(rank), WORLD_SIZE="2")
        world = declare("world", 2, rank)
        for sequence in range(1, 21):
            end(enter(world, "all_reduce", sequence), outcome)
        last(world)
        sys.exit()
    os.waitpid(pid, 0)
"""


def run_ranks(source):
    return record(*script(source, PREAMBLE), env=PATH, options=("--level", "basic"))


def test_a_job_whose_ranks_all_end_well_has_no_hang():
    done = run_ranks("""
        outcome = "enqueued"
        as_rank(0, lambda world: None)
        as_rank(1, lambda world: end(enter(world, "broadcast", 21), outcome))
    """)
    assert done.report["hangs"] == []


def test_a_rank_that_raised_is_named_though_the_others_failed_at_once():
    done = run_ranks("""
        outcome = "completed"
        as_rank(1, lambda world: sys.exit(3))
        as_rank(0, lambda world: (end(enter(world, "barrier", 21), "failed"), sys.exit(1)))
    """)
    [hang] = done.report["hangs"]
    assert (hang["kind"], hang["not_entered"]) == ("rank_lost", [1])
    assert "The job broke off in barrier #21" in done.summary
    assert "exited with status 3" in done.summary


def edit(path, change):
    trace = json.loads(Path(path).read_text())
    trace["traceEvents"] = change(trace["traceEvents"])
    Path(path).write_text(json.dumps(trace))


def test_traces_that_end_at_different_moments_have_no_hang():
    late = ranks.Fault(1, "host_gap", share=50, steps=[9])  # For 5 s, in the last step.
    run = ranks.Job(ranks=3, steps=10, faults=(late,)).write()
    assert report(run.folder)["hangs"] == []
    cut = (run.step_starts[9] + 4 * ranks.SECOND) / ranks.US

    def until_cut(events):
        return [it | {"dur": min(it["dur"], cut - it["ts"])} for it in events if it["ts"] < cut]

    edit(run.path(1), until_cut)
    assert report(run.folder)["hangs"] == []


@pytest.mark.parametrize("backend", ["nccl", "gloo"])
def test_traces_show_a_wait_that_a_timeout_ended(backend):
    kernel = {"cat": "kernel", "name": ranks.ALL_REDUCE, "args": {"device": 0, "stream": 20}}
    on_host = {"ph": "X", "cat": "user_annotation", "name": "gloo:all_reduce", "pid": 7, "tid": 7}
    collective = on_host | (kernel if backend == "nccl" else {})
    for rank in range(3):
        events = [collective | {"ts": 1e5 * at, "dur": 900} for at in range(1, 11)]
        stuck = on_host | {"name": "checkpoint", "dur": 31e6}
        events.append((stuck if rank == 1 else collective | {"dur": 30e6}) | {"ts": 11e5})
        info = {"backend": backend, "rank": rank, "world_size": 3}
        Path(f"{rank}.json").write_text(
            json.dumps({"distributedInfo": info, "traceEvents": events})
        )
    [hang] = report(".")["hangs"]
    assert (hang["entered"], hang["not_entered"], hang["waited_ns"]) == ([0, 2], [1], 30e9)
    assert names(member(hang, 1)["open_spans"]) == ["checkpoint"]


def test_the_real_ranks_have_no_hang(test_data):
    assert report(test_data / "data/kineto")["hangs"] == []
