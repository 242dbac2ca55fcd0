"""A Recorder under `wattline run`."""

import subprocess
from pathlib import Path

import pytest
from support.hosts import PREAMBLE, counts, under_run
from support.wattline import COMMAND, by_name, losses, notes, report, script


@pytest.mark.parametrize(
    ("run", "asked", "highest"),
    [("off", "basic", "basic"), ("basic", "kernel", "kernel"), ("kernel", "off", "kernel")],
)
def test_under_run_the_highest_level_applies_and_no_collector_is_started(run, asked, highest):
    recorded = under_run(
        f"""
        with w.Recorder("own.pftrace", level="{asked}"), w.span("inside"):
            print(w.level(), len(os.listdir("/proc/self/task")) - 1)
        print(w.level())
        """,
        options=["--level", run],
    )
    assert recorded.stdout.split() == [highest, "1", run]
    for path in ("own.pftrace", recorded.path):
        assert counts(path) == {"inside": 1}
        assert report(path)["sources"][0]["level"] == highest


def test_under_run_set_level_pauses_or_raises_but_never_takes_the_kernels_away():
    source = """
        for level in ("basic", "off", "basic", "kernel"):
            w.set_level(level)
            print(w.level())
    """
    assert under_run(source).stdout.split() == ["kernel", "off", "kernel", "kernel"]
    printed = under_run(source, options=["--level", "off"]).stdout
    assert printed.split() == ["basic", "off", "basic", "kernel"]


def test_under_run_each_rank_gets_a_file_of_its_own():
    recorded = under_run(
        """
        import subprocess
        if len(sys.argv) == 1:
            ranks = [subprocess.Popen([sys.executable, "script.py", rank]) for rank in "12"]
            sys.exit(sum(rank.wait() for rank in ranks))
        rank = int(sys.argv[1])
        with w.Recorder("rank%r.pftrace", dimensions={"rank": (rank, "east")}):
            for _ in range(rank):
                with w.step():
                    time.sleep(0.05)
        """,
        options=["--dimension", "stage=warm"],
    )
    assert counts(recorded.path) == {"step": 3}
    for rank in (1, 2):
        [row] = report(f"rank{rank}.pftrace", "--by", "rank,stage")["spans"]
        assert (row["count"], row["dimensions"]) == (rank, {"rank": rank, "stage": "warm"})


def test_it_never_takes_the_file_of_the_run_around_it():
    recorded = under_run('with w.Recorder("run.pftrace") as own, w.span("x"): print(own.path)')
    assert recorded.stdout.strip() == str(Path("run-2.pftrace").resolve())
    assert counts("run.pftrace") == counts("run-2.pftrace") == {"x": 1}


def test_a_pipe_that_is_not_read_fails_and_holds_up_no_run():
    recorded = under_run("""
        os.mkfifo("pipe")
        reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
        try:
            with w.Recorder("pipe"):
                for _ in range(100):
                    w.event("noise", "noise", {key: os.urandom(500).hex() for key in "ab"})
        except OSError as error:
            print(error.errno)
    """)
    assert (recorded.stdout, by_name(recorded.report["marks"], "count")) == (
        "110\n",
        {"noise": 100},
    )


def test_under_run_a_killed_program_keeps_its_recording():
    source = """
        with w.Recorder("own.pftrace"):
            w.kernel("gemm").record(5)
            os.kill(os.getpid(), signal.SIGKILL)
    """
    under_run(source, status=137)
    result = report("own.pftrace")
    assert by_name(result["kernels"], "total_ns") == {"gemm": 5}
    assert (notes(result), losses(result)) == (["recorder_not_stopped"], {})


def test_a_recorder_works_after_the_run_around_it_was_killed():
    program = script(
        """
        parent = os.getppid()
        with w.span("before"):
            os.kill(parent, signal.SIGKILL)
        while os.getppid() == parent:
            time.sleep(0.01)
        with w.Recorder("own.pftrace"), w.span("after"):
            w.kernel("gemm").record(5)
        print("done")
        """,
        PREAMBLE,
    )
    done = subprocess.run([COMMAND, "run", "--", *program], capture_output=True, timeout=120)
    assert (done.stdout, done.stderr) == (b"done\n", b"")
    assert counts("own.pftrace") == {"after": 1}
    assert by_name(report("own.pftrace")["kernels"], "executions") == {"gemm": 1}
