"""The channels that a killed collector leaves: `wattline recover`, and their removal."""

import os
import time
from pathlib import Path

from support.jobs import Job, counts
from support.wattline import losses, notes, record, report, wattline


def recover(*arguments):
    done = wattline("recover", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines(), done.stderr


def kill_both(work="spans('step', 3)"):
    """Returns the session's folder."""
    before = set(Path("channels").glob("*"))
    with Job() as job:
        job.do(work)
        assert wattline("level", "kernel").returncode == 0
        job.kill_collector()
        job.kill_program()
    [session] = set(Path("channels").glob("*")) - before
    return session


def test_with_both_killed_no_finished_span_is_lost_and_none_counts_twice(perfetto_sql):
    with Job("--dimension", "stage=prefill") as job:
        job.do("use_device(); launch('gemm', times=4); synchronize()")
        job.do("spans('step', 100); nvtx.push_range('epoch')")
        job.until_recorded(lambda it: counts(it) == {"step": 100, "gemm": 4})
        job.stop_collector()
        job.do("spans('step', 11); nvtx.push_range('fatal')")
        job.kill_collector()
        job.kill_program()
    killed = report(job.path)
    assert (counts(killed)["step"], killed["losses"]["truncated"]) == (100, True)
    [path], said = recover()
    assert "never add the two" in said
    result = report(path)
    assert counts(result) == {"step": 111, "gemm": 4}
    assert "recovered" in notes(result)
    assert losses(result) == {"truncated": True, "unfinished_spans": 2}
    [last] = result["last_moments"]
    assert [span["name"] for span in last["open_spans"]] == ["epoch", "fatal"]
    assert (last["dimensions"], last["gpu_missing_ns"]) == ({"stage": "prefill"}, None)
    assert "Nothing says when it ended" in wattline("report", path).stdout
    assert perfetto_sql(path, "select count(*) from slice where name = 'step'") == [[(111,)]]
    assert counts(report(path, job.path))["step"] == counts(report("."))["step"] == 111
    said = wattline("merge", job.path, path, "-o", "all.pftrace").stderr
    assert f"Left out a run in {job.path}" in said
    assert counts(report("all.pftrace"))["step"] == 111
    assert os.listdir("channels") == []
    assert recover()[0] == []


def test_a_program_that_outlives_its_collector_keeps_exact_totals_in_its_channel():
    with Job() as job:
        job.do("nvtx.push_range('epoch'); spans('step', 5)")
        job.until_recorded(lambda it: counts(it) == {"step": 5})
        assert recover()[0] == []
        job.kill_collector()
        job.do("nvtx.pop_range(); spans('step', 100_000)")  # More than its ring holds.
        assert "wattline recover" in record("true").summary
        [first], said = recover("-o", "saved")
        assert "still running" in said
        job.do("spans('step', 1)")
        job.process.stdin.close()
        job.until_ended()
    [second], _ = recover("-o", "saved")
    assert counts(report(first)) == {"epoch": 1, "step": 100_005}
    assert losses(report(first)).keys() == {"truncated", "dropped_records"}
    assert counts(report(second)) == {"epoch": 1, "step": 100_006}
    assert report(second)["last_moments"] == []
    assert os.listdir("channels") == []


def test_a_program_that_ended_well_was_not_cut_and_its_ranges_kernels_are_bounds():
    with Job() as job:
        job.do("use_device(); nvtx.push_range('fwd'); launch('gemm', times=3); nvtx.pop_range()")
        job.until_recorded(lambda it: counts(it) == {"fwd": 1, "gemm": 3})
        job.kill_collector()
        job.process.stdin.close()
        job.until_ended()
    [path], _ = recover()
    assert report(path)["last_moments"] == []
    printed = wattline("report", path).stdout
    assert ("truncated" in printed, "was cut" in printed) == (False, False)
    assert next(it for it in printed.splitlines() if it.startswith("  fwd")).endswith(" >3")


def test_channels_are_kept_when_their_recording_cannot_be_written():
    os.truncate(next(kill_both().glob("*.channel")), 600 << 20)  # More than a sweep keeps.
    done = wattline("recover", "-o", "/proc/nowhere")
    assert (done.returncode, "are kept" in done.stderr) == (1, True)
    assert counts(report(*recover()[0])) == {"step": 3}


def test_channels_are_kept_when_they_cannot_be_opened():
    kill_both()
    done = wattline("recover", prefix=["sh", "-c", 'ulimit -v 200000; exec "$@"', "sh"])
    assert (done.returncode, done.stdout, list(Path().glob("*.recovered.*"))) == (1, "", [])
    assert "Cannot allocate memory" in done.stderr
    assert counts(report(*recover()[0])) == {"step": 3}


def test_a_damaged_channel_is_counted_and_the_others_are_recovered():
    session = kill_both()
    (session / "0.channel").write_bytes(bytes(range(256)) * 256)
    os.mkfifo(session / "1.channel")
    (session / "job").write_bytes(b"\xff" * 100)
    result = report(*recover()[0])
    assert (counts(result), result["losses"]["unrecorded_processes"]) == ({"step": 3}, 2)


def test_they_are_kept_for_a_week_and_within_a_size():
    old, large, kept = kill_both(), kill_both(), kill_both()
    long_ago = time.time() - 8 * 24 * 3600
    os.utime(old / "unused-since", (long_ago, long_ago))
    os.truncate(next(large.glob("*.channel")), 513 << 20)
    summary = record("true").summary
    assert list(Path("channels").iterdir()) == [kept]
    assert "channels of 1 job" in summary
    assert "too large to keep" in summary
