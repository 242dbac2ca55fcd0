"""`wattline level`, `wattline snapshot` and `--snapshot-on`."""

import os
import signal
import time
from pathlib import Path

import pytest
from support import nvml
from support.jobs import Job, counts, cuda, small_disk, wait_until
from support.wattline import COMMAND, notes, record, report, wattline
from test_size_cap import FAKE_DISK


def succeed(*arguments, **options):
    done = wattline(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def snapshot(*arguments, **options):
    return succeed("snapshot", *arguments, **options).stdout.splitlines()


def refusal(*arguments, status=1):
    done = wattline(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    return done.stderr


def kernel_is_traced(job):
    job.do("launch('gemm'); synchronize()")
    return "gemm" in counts(report(*snapshot("-o", "now.pftrace")))


def reason_for(path):
    [source] = report(path)["sources"]
    return next(note["text"] for note in source["notes"] if note["code"] == "snapshot_reason")


def test_a_level_is_in_force_when_the_command_returns():
    with Job("--level", "off") as job:
        job.do("use_device(); spans('first off', 1); launch('first off'); synchronize()")
        for level in ("basic", "off", "kernel"):
            assert succeed("level", level).stderr.endswith(f"is at level {level}\n")
            job.do(f"spans('{level}', 3)")
        wait_until(lambda: kernel_is_traced(job))
        summary, result = job.finish()
    assert "level kernel for a part of it" in summary
    assert counts(result).keys() == {"basic", "kernel", "gemm"}
    assert (counts(result)["basic"], counts(result)["kernel"]) == (3, 3)
    assert "level_changed" in notes(result)


def test_a_snapshot_has_all_so_far_and_is_never_added_to_its_recording(perfetto_sql):
    os.mkdir("100%p")
    with Job(path="out/run.pftrace") as job:
        job.do("spans('step', 7); nvtx.push_range('open')")
        assert snapshot("-o", "a.pftrace", cwd="100%p") == [os.path.abspath("100%p/a.pftrace")]
        job.do("spans('step', 2)")
        [beside] = snapshot()
        assert "being written" in refusal("snapshot", "-o", job.path)
        assert "/proc/nowhere" in refusal("snapshot", "-o", "/proc/nowhere/a.pftrace")
        job.do("spans('step', 1); nvtx.pop_range()")
        summary, result = job.finish()
    first = report("100%p/a.pftrace")
    assert (counts(first), first["losses"]["truncated"]) == ({"step": 7}, False)
    assert first["last_moments"] == []
    assert beside == os.path.abspath(f"out/run.snapshot-{job.pid}-1.pftrace")
    assert perfetto_sql(beside, "select count(*) from slice where name = 'step'") == [[(9,)]]
    assert counts(result) == counts(report("out")) == {"step": 10, "open": 1}
    assert "Took 2 snapshots" in summary


def test_of_the_copies_of_a_run_the_fullest_is_read_whatever_their_order():
    with Job() as job:
        for name in ("a", "b"):
            job.do("spans('step', 2)")
            snapshot("-o", f"{name}.pftrace")
        job.do("spans('step', 1)")
        job.finish()
    assert counts(report(".")) == counts(report(job.path, "a.pftrace")) == {"step": 5}
    assert counts(report("a.pftrace", "b.pftrace")) == {"step": 4}
    succeed("run", "-o", "other.pftrace", "--", "true")
    said = succeed("merge", "other.pftrace", "a.pftrace", job.path, "-o", "all.pftrace").stderr
    assert "Left out a run in a.pftrace: it is counted once, from run.pftrace" in said
    assert counts(report("b.pftrace", "all.pftrace")) == {"step": 5}


def test_a_snapshot_goes_where_its_path_leads_for_the_command():
    Path("link").symlink_to("/dev/stdout")
    os.mkfifo("pipe")
    # No job runs yet, so a path that slipped through could not be written.
    for stream in ("-", "/dev/stdout", "/dev/fd/2", "link", "pipe"):
        assert "needs a file or a folder" in refusal("snapshot", "-o", stream, status=2)
    os.mkdir("here")
    with Job():
        for name, made in [("a.pftrace", "here/a.pftrace"), ("new/%%b", "here/new/%b")]:
            assert snapshot("-o", f"/proc/self/cwd/{name}", cwd="here") == [os.path.abspath(made)]
            assert os.path.isfile(made)


@pytest.mark.parametrize("how", ["off", "stopped"])
def test_a_time_in_which_wattline_read_no_meter_is_no_fault_of_the_meter(how):
    def metered_ns():
        rows = report(*snapshot("-o", "now.pftrace"))["sensors"]
        return sum(row["metered_ns"] or 0 for row in rows if row["id"] == nvml.uuid(0))

    with Job(env=nvml.install(nvml.gpu(0, meter=nvml.Meter()), env=cuda())) as job:
        job.do("use_device(); launch('gemm'); synchronize()")
        wait_until(lambda: metered_ns() > 1e9)
        succeed("level", "off") if how == "off" else job.stop_collector()
        time.sleep(2)  # The pause itself.
        job.process.send_signal(signal.SIGCONT)
        succeed("level", "kernel")
        wait_until(lambda: metered_ns() > 3.5e9)
        codes = notes(job.finish()[1])
    assert ("meter_unread" in codes, "meter_stalled" in codes) == (True, False)


def test_with_several_jobs_one_must_be_chosen():
    assert "no job is running" in refusal("level", "off")
    with Job(path="a.pftrace") as one, Job(path="b.pftrace") as other:
        succeed("level", "kernel", "--all")
        listed = refusal("level", "off")
        ids = {int(words[1]): words[3] for words in map(str.split, listed.splitlines()[1:])}
        assert ids.keys() == {one.pid, other.pid}
        assert "no job has" in refusal("snapshot", "--job", "1")
        assert "needs a folder" in refusal("snapshot", "--all", "-o", "x.pftrace", status=2)
        for name in (one.pid, one.process.pid, ids[one.pid][:8]):
            assert f"job {one.pid} " in succeed("level", "off", "--job", str(name)).stderr
        one.do("spans('one', 1)")
        other.do("spans('other', 1)")
        other.do(f"assert os.system('{COMMAND} level off') == 0; spans('late', 1)")
        taken = sorted(snapshot("--all", "-o", "all/"))
        assert [counts(report(path)) for path in taken] == [{}, {"other": 1}]


def test_an_order_that_a_stopped_collector_missed_is_never_carried_out():
    with Job() as job:
        succeed("level", "kernel")
        job.stop_collector()
        said = refusal("level", "off", "--timeout", "50ms")
        assert "nothing was done" in said
        assert f"kill -CONT {job.process.pid}" in said
        # As a command that was killed while it waited leaves it, and as nothing of ours would.
        [session] = Path("channels").iterdir()
        (session / "order-1").symlink_to("l1 off")
        (session / "order-2").symlink_to(f"l{2**62} loud")
        (session / "order-3").symlink_to("?")
        os.mkfifo(session / "order-4")
        job.process.send_signal(signal.SIGCONT)
        snapshot()
        job.do("spans('step', 1)")
        result = job.finish()[1]
    assert counts(result) == {"step": 1}
    assert "level_changed" not in notes(result)


def test_a_recorder_on_its_own_gives_snapshots():
    with Job(recorded=False, env=cuda() | {"WATTLINE_SNAPSHOT_ON": "xid,span:slow>1ms"}) as job:
        job.do("import wattline as w; r = w.Recorder('run.pftrace').__enter__()")
        job.do("with w.span('step'): pass")
        assert counts(report(*snapshot())) == {"step": 1}
        job.do("with w.span('slow'): time.sleep(0.002)")
        job.do("r.__exit__(None, None, None)")
        assert "no job is running" in refusal("snapshot")
    assert counts(report("run.trigger-span-1.pftrace")) == {"step": 1, "slow": 1}


def test_the_level_of_a_recorder_on_its_own_can_be_raised_until_it_stops():
    with Job(recorded=False) as job:
        job.do("import wattline as w; w.set_level('basic')")
        job.do("r = w.Recorder('run.pftrace', level='basic').__enter__(); use_device()")
        assert "not in force in 1 of its 1 processes" in refusal("level", "off")
        for level in ("kernel", "basic", "kernel"):
            succeed("level", level)
            job.do(f"assert w.level() == '{level}'")
        wait_until(lambda: kernel_is_traced(job))
        job.do("r.__exit__(None, None, None); assert w.level() == 'basic'")


def test_a_snapshot_of_a_capped_recording_has_the_totals_of_the_whole_run():
    with Job("--max-size", "1MiB") as job:
        job.do("spans('early', 3); from support import flood; flood.fill('run.pftrace', 2)")
        [path] = snapshot()
        whole = counts(job.finish()[1])
    assert counts(report(path)) == whole
    assert (whole["early"], os.path.getsize(path) <= 1 << 20) == (3, True)


def test_a_snapshot_of_a_capped_recording_says_that_its_joules_are_behind():
    env = nvml.install(nvml.gpu(0, meter=nvml.Meter()), env=cuda())
    with Job("--max-size", "1MiB", env=env) as job:
        job.do("use_device(); launch('gemm'); synchronize()")
        job.do("from support import flood; flood.fill('run.pftrace', 2)")
        wait_until(lambda: "totals_behind" in notes(report(*snapshot("-o", "now.pftrace"))))
        assert "totals_behind" not in notes(job.finish()[1])
    assert "Energy: at least " in succeed("report", "now.pftrace").stdout


def test_no_snapshot_takes_the_last_of_a_disk():
    with Job("--snapshot-on", "span:slow>1ms", path="d/a.pftrace", prefix=small_disk("d")) as job:
        job.do("from support import flood; [flood.round_of_work() for _ in range(5)]")
        job.do("flood.wait_until(lambda: os.path.getsize('d/a.pftrace') > 360_000)")
        assert "too much of the disk's free space" in refusal("snapshot")
        assert counts(report(*snapshot("-o", "elsewhere/")))["round"] == 5
        job.do("nvtx.push_range('slow'); time.sleep(0.002); nvtx.pop_range()")
        summary = job.end()
    assert "trigger-span-1.pftrace: it would take too much" in summary
    assert "Took a snapshot" in summary


def test_a_run_without_a_file_has_its_snapshots_in_its_working_folder():
    with Job("--snapshot-on", "span:slow>1ms", path="/dev/null") as job:
        job.do("nvtx.push_range('slow'); time.sleep(0.002); nvtx.pop_range()")
        job.end()
    assert counts(report(f"wattline-{job.pid}.trigger-span-1.pftrace")) == {"slow": 1}


def test_a_snapshot_that_hangs_as_the_job_ends_holds_up_neither_the_file_nor_the_exit():
    Path("slow").touch()
    with Job("--snapshot-on", "span>1ms", env=cuda() | FAKE_DISK) as job:
        job.do("nvtx.push_range('slow'); time.sleep(0.002); nvtx.pop_range()")
        summary, result = job.finish()
    assert (counts(result), result["losses"]["truncated"]) == ({"slow": 1}, False)
    assert "snapshot_begun" in notes(result)  # So the ending was written while the copy hung.
    assert "a triggered snapshot failed" in summary
    assert "Took" not in summary
    assert list(Path().glob("*.pftrace")) == [Path("run.pftrace")]


def test_a_link_is_followed_only_where_the_user_named_the_snapshot():
    Path("other").write_text("kept")
    Path("other").chmod(0o777)
    triggered = Path("trace.0.trigger-span-1.pftrace")
    triggered.symlink_to("other")
    Path("named").symlink_to("real.pftrace")
    with Job("--snapshot-on", "span>1ms", path="trace.0") as job:
        Path(f"trace.0.snapshot-{job.pid}-1.pftrace").symlink_to("dangling")
        assert snapshot() == [os.path.abspath(f"trace.0.snapshot-{job.pid}-2.pftrace")]
        snapshot("-o", "named")
        job.do("nvtx.push_range('slow'); time.sleep(0.002); nvtx.pop_range()")
        job.end()
    assert (Path("other").read_text(), Path("dangling").exists()) == ("kept", False)
    assert (counts(report(triggered)), triggered.stat().st_mode & 0o111) == ({"slow": 1}, 0)
    assert (Path("named").is_symlink(), counts(report("real.pftrace"))) == (True, {})


def test_a_span_whose_end_level_off_hides_is_not_taken_for_a_hang():
    with Job("--snapshot-on", "span:step>1s") as job:
        job.do("import wattline as w; spans('first', 1)")
        job.do("nvtx.push_range('step'); w.set_level('off')")
        job.do("nvtx.pop_range(); time.sleep(1)")
        summary = job.end()
    assert "snapshot" not in summary


def test_a_span_that_hangs_is_caught_while_it_is_open_with_the_gpu_work_before_it():
    with Job("--snapshot-on", "span:x,y>1h,span:a>b>20ms", "--snapshot-on", "span>1h") as job:
        job.do("use_device(); launch('gemm'); synchronize(); nvtx.push_range('other')")
        job.until_recorded(lambda it: "gemm" in counts(it))
        assert list(Path().glob("*.trigger-*")) == []
        job.do("nvtx.push_range('a>b')")
        wait_until(Path("run.trigger-span-1.pftrace").exists)
        job.do("nvtx.pop_range()")
        summary = job.finish()[0]
    assert list(Path().glob("*.trigger-*")) == [Path("run.trigger-span-1.pftrace")]
    assert "the span a>b took over 20ms" in reason_for("run.trigger-span-1.pftrace")
    assert counts(report("run.trigger-span-1.pftrace")) == {"gemm": 1}
    assert "run.trigger-span-1.pftrace, because the span a>b" in summary


@pytest.mark.parametrize(
    ("trigger", "fault", "reason"),
    [
        ("xid", {"xids": [48]}, "GPU 0 raised an Xid"),
        ("health", {"temperature": 96}, "the health of GPU 0 became critical"),
    ],
)
def test_a_gpus_fault_triggers_a_snapshot_that_holds_it(trigger, fault, reason):
    with Job("--snapshot-on", trigger, env=nvml.install(nvml.gpu(), env=cuda())):
        wait_until(lambda: "healthy" in str(report(*snapshot("-o", "now.pftrace"))["sensors"]))
        nvml.change(**fault)
        path = Path(f"run.trigger-{trigger}-1.pftrace")
        wait_until(path.exists)
    assert reason in reason_for(path)
    assert "critical" in str(report(path)["sensors"])


def test_a_trigger_that_never_fires_leaves_nothing():
    done = record("true", options=["--snapshot-on", "health"], env=nvml.install(nvml.gpu()))
    assert "snapshot" not in done.summary
    assert list(Path().glob("*.pftrace")) == [Path("run.pftrace")]


@pytest.mark.parametrize(
    "trigger",
    ["", "Xid", "span", "span:step", "span:>1s", "span>", "span>-1s", "span>1", "xid,,health"],
)
def test_a_bad_trigger_is_refused_before_anything_runs(trigger):
    assert refusal("run", "--snapshot-on", trigger, "--", "echo", "ran", status=2)
