"""A Recorder's life: its settings, its starts and stops, forks, and `wattline run` around it."""

import os
import subprocess
from pathlib import Path

import pytest
from support.hosts import PREAMBLE, alone, either, under_run
from support.wattline import BUILD, COMMAND, by_name, losses, notes, report, script

hosts = pytest.mark.parametrize("host", ["alone", "under run"])


def counts(*arguments):
    return by_name(report(*arguments)["spans"], "count")


@hosts
def test_each_start_records_only_its_own_time(host, perfetto_sql):
    either(
        """
        w.set_level("basic")
        gemm, served, waits = w.kernel("gemm"), w.counter("served"), w.histogram("waits")
        def work(name, times, size):
            for _ in range(times):
                with w.span(name):
                    gemm.record(size, success=size != 300)
                served.add(1)
                waits.record(size)
            gemm.allocated(size)
            gemm.freed(size)
            w.event("io", name, {"size": size})
        work("before", 1, 9000)
        w.kernel("only before").record(5)
        w.gauge("depth").set(7)
        with w.Recorder("first.pftrace"):
            work("first", 2, 300)
        work("between", 4, 1)
        with w.Recorder("second.pftrace"):
            work("second", 8, 200)
        work("after", 16, 8000)
        assert gemm.metrics().execution_count == served.value() == 31
        """,
        host,
    )
    for name, times, size, failed in [("first", 2, 300, 2), ("second", 8, 200, 0)]:
        result = report(f"{name}.pftrace")
        assert by_name(result["spans"], "count") == {name: times}
        assert by_name(result["marks"], "domain") == {name: "io"}
        [row] = result["kernels"]
        assert (row["executions"], row["failed"], row["span"]) == (times, failed, name)
        assert (row["min_ns"], row["max_ns"], row["total_ns"]) == (size, size, times * size)
        assert row["peak_memory_bytes"] == size
        metrics = by_name(result["metrics"])
        assert (metrics["served"]["value"], metrics["depth"]["value"]) == (times, 7)
        assert (metrics["waits"]["min"], metrics["waits"]["max"]) == (size, size)
        assert (losses(result), notes(result)) == ({}, [])
        query = "select name, count(*) from slice where category = 'range' group by name"
        assert perfetto_sql(f"{name}.pftrace", query) == [[(name, times)]]
    if host == "under run":
        assert counts("run.pftrace") == {
            "before": 1,
            "first": 2,
            "between": 4,
            "second": 8,
            "after": 16,
        }


@hosts
def test_threads_and_spans_that_began_earlier_carry_on(host):
    printed = either(
        """
        w.set_level("basic")
        ready, go = threading.Event(), threading.Event()
        def worker():
            with w.span("around"):
                ready.set()
                go.wait()
                with w.span("inside"):
                    print(threading.get_native_id())
        thread = threading.Thread(target=worker)
        thread.start()
        ready.wait()
        with w.span("outlasts"), w.Recorder("own.pftrace"):
            go.set()
            thread.join()
        """,
        host,
    )
    result = report("own.pftrace", "--by", "thread")
    assert by_name(result["spans"], "count") == {"around": 1, "inside": 1}
    assert by_name(result["spans"], "dimensions")["inside"] == {"thread": int(printed)}
    assert losses(result) == {}


def test_rings_that_filled_with_no_recorder_lose_nothing():
    alone("""
        w.set_level("basic")
        for _ in range(70_000):
            with w.span("unheard"):
                pass
        assert not any(w.losses().values())
        with w.Recorder("own.pftrace"), w.span("heard"):
            pass
    """)
    assert (counts("own.pftrace"), losses(report("own.pftrace"))) == ({"heard": 1}, {})


def test_the_level_rises_for_the_recording_and_is_put_back():
    printed = alone("""
        def show():
            print(w.level(), end=" ")
        with w.Recorder("a.pftrace"):
            show()
            w.set_level("off")
            with w.span("paused"):
                show()
            w.set_level("basic")
            with w.span("resumed"):
                pass
        show()
        w.set_level("kernel")
        with w.Recorder("b.pftrace", level="basic"):
            show()
        show()
    """)
    assert printed.split() == ["kernel", "off", "off", "kernel", "kernel"]
    assert counts("a.pftrace") == {"resumed": 1}
    assert "level_changed" in notes(report("a.pftrace"))
    assert report("b.pftrace")["sources"][0]["level"] == "kernel"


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


@hosts
def test_forks_are_recorded_and_leave_the_file_to_their_parent(host):
    either(
        """
        served = w.counter("served")
        for _ in range(2):
            with w.Recorder("own.pftrace") as recorder, w.span("parent"):
                served.add(1)
                if os.fork() == 0:
                    with w.span("child"):
                        served.add(10)
                    assert served.value() == 10
                    sys.exit()
                assert os.wait()[1] == 0
            assert recorder.path.endswith("/own.pftrace")
        """,
        host,
    )
    result = report("own.pftrace")
    assert by_name(result["spans"], "count") == {"parent": 1, "child": 1}
    assert by_name(result["metrics"], "value") == {"served": 11}
    assert losses(result) == {}


@hosts
def test_a_fork_that_outlives_the_recorder_is_switched_off_and_can_start_its_own(host):
    source = """
        reading, writing = os.pipe()
        with w.Recorder("parent.pftrace"):
            if os.fork() == 0:
                with w.span("child"):
                    pass
                os.write(writing, b"!")
                while w.level() != "off":
                    time.sleep(0.01)
                with w.Recorder("later.pftrace"), w.span("later"):
                    w.counter("grown").add(1)
                os._exit(0)
            os.read(reading, 1)
        assert os.wait()[1] == 0
    """
    alone(source) if host == "alone" else under_run(source, options=["--level", "off"])
    assert counts("parent.pftrace") == {"child": 1}
    assert "processes_outlived_command" in notes(report("parent.pftrace"))
    assert counts("later.pftrace") == {"later": 1}
    assert by_name(report("later.pftrace")["metrics"], "value") == {"grown": 1}


@hosts
def test_a_forks_own_recorder_outlasts_its_parents(host):
    either(
        """
        started, stopped = os.pipe(), os.pipe()
        with w.Recorder("parent.pftrace"):
            if (child := os.fork()) == 0:
                with w.Recorder("child.pftrace", level="basic"):
                    if os.fork() == 0:
                        with w.span("grandchild"):
                            pass
                        os._exit(0)
                    os.wait()
                    os.write(started[1], b"!")
                    os.read(stopped[0], 1)
                    with w.span("afterwards"):
                        pass
            else:
                os.read(started[0], 1)
        if child:
            os.write(stopped[1], b"!")
            assert os.wait()[1] == 0
        """,
        host,
    )
    assert counts("child.pftrace") == {"grandchild": 1, "afterwards": 1}
    if host == "alone":
        assert "nested_recorder" in notes(report("parent.pftrace"))
    else:
        assert counts("parent.pftrace") == {"grandchild": 1}


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("fork", {"main": 1, "logged": 1, "before": 2, "in child": 1}),
        ("pthread_exit", {"main": 1}),
    ],
)
def test_the_programs_own_fork_handlers_and_pthread_exit_hang_nothing(scenario, expected):
    command = [BUILD / "tests/api/api_loads_late", BUILD / "lib/libwattline.so", scenario]
    subprocess.run(command, env=os.environ | {"WATTLINE_OUTPUT": "own"}, check=True, timeout=60)
    assert (counts("own"), losses(report("own"))) == (expected, {})


def test_a_daemon_records_after_the_parent_that_had_a_recorder_has_gone():
    printed = alone("""
        parent = os.getpid()
        w.Recorder("parent.pftrace").start()
        if os.fork() != 0:
            os._exit(0)
        while os.getppid() == parent:
            time.sleep(0.01)
        with w.Recorder("daemon.pftrace"), w.span("x"):
            pass
        print(w.level())
    """)
    assert (printed, counts("daemon.pftrace")) == ("off\n", {"x": 1})


def test_the_programs_own_files_are_safe_when_it_closes_ours():
    printed = alone("""
        recorder = w.Recorder("own.pftrace").start()
        os.closerange(3, 1000)
        files = [open(f"mine-{each}", "w") for each in range(64)]
        try:
            recorder.stop()
        except OSError as error:
            print(error.errno)
        for file in files:
            file.write("mine")
            file.close()
    """)
    assert printed == "9\n"
    assert {path.read_text() for path in Path().glob("mine-*")} == {"mine"}


def test_closed_standard_streams_stay_closed():
    alone("""
        os.close(0)
        os.close(1)
        with w.Recorder("own.pftrace"), w.span("x"):
            assert ctypes.CDLL(None).write(1, b"text", 4) == -1
    """)
    assert counts("own.pftrace") == {"x": 1}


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


def test_memory_that_was_freed_at_level_off_is_not_in_the_next_recording():
    alone("""
        gemm = w.kernel("gemm")
        for _ in range(3):
            with w.Recorder("own.pftrace"):
                gemm.allocated(1000)
            gemm.freed(1000)
    """)
    assert by_name(report("own.pftrace")["kernels"], "peak_memory_bytes") == {"gemm": 1000}


def test_a_metric_may_not_contradict_the_recorders_dimension_and_steps_survive_a_flood():
    printed = alone("""
        with w.Recorder("own.pftrace", dimensions={"rank": 7}):
            try:
                w.counter("sent", {"rank": 8})
            except ValueError as error:
                print(error)
            for each in range(17_000):
                w.span(str(each))
            with w.step():
                pass
    """)
    assert "inherited with the value 7" in printed
    assert counts("own.pftrace") == {"step": 1}


@hosts
def test_one_that_is_never_stopped_is_completed_at_exit(host):
    either(
        """
        library = ctypes.CDLL(w.get_prefix() + "/lib/libwattline.so")
        assert library.wattline_recorder_start(None, ctypes.byref(ctypes.c_uint64())) == 0
        with w.span("x"):
            pass
        """,
        host,
        env={"WATTLINE_OUTPUT": "own.pftrace"},
    )
    assert (counts("own.pftrace"), losses(report("own.pftrace"))) == ({"x": 1}, {})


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


def test_a_killed_program_leaves_a_file_that_opens_and_says_so():
    alone('with w.Recorder("own.pftrace"): os.kill(os.getpid(), signal.SIGKILL)', status=-9)
    assert report("own.pftrace")["losses"]["truncated"]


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


@hosts
def test_a_refused_start_names_its_cause_and_changes_nothing(host):
    printed = either(
        """
        before = w.level()
        for path in ("/dev/full", "/proc/nowhere/x.pftrace"):
            try:
                w.Recorder(path).start()
            except OSError as error:
                print(error.errno, path in str(error), w.level() == before)
        with w.Recorder("own.pftrace"), w.span("x"):
            try:
                w.Recorder("other.pftrace").start()
            except ValueError as error:
                print("running already" in str(error))
        """,
        host,
    )
    assert printed.split() == ["28", "True", "True", "2", "True", "True", "True"]
    assert (counts("own.pftrace"), os.path.exists("other.pftrace")) == ({"x": 1}, False)


def test_a_file_that_reaches_its_limit_is_an_error_of_stop_and_no_signal():
    printed = alone("""
        import resource
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        recorder = w.Recorder("own.pftrace").start()
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        for each in range(2000):
            w.mark(f"{each * 7919}")
        try:
            recorder.stop()
        except OSError as error:
            print(error.errno, w.level())
    """)
    assert printed.split() == ["27", "off"]
    assert report("own.pftrace")["losses"]["truncated"]


def test_settings_come_from_the_variables_of_run_and_arguments_win():
    env = {
        "WATTLINE_OUTPUT": "traces/",
        "WATTLINE_LEVEL": "basic",
        "WATTLINE_DIMENSION": "stage=warm,rank=1",
    }
    alone('with w.Recorder(dimensions={"rank": 5}), w.step(): pass', env)
    [path] = Path("traces").glob("wattline-*-rank5-*.pftrace")
    result = report(path, "--by", "rank,stage")
    assert result["spans"][0]["dimensions"] == {"rank": 5, "stage": "warm"}
    assert result["sources"][0]["level"] == "basic"
    assert result["sources"][0]["command"][-1] == "script.py"


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("WATTLINE_LEVEL", "", "basic"),
        ("WATTLINE_DIMENSION", "gpu=1", "reserved"),
        ("WATTLINE_SENSOR_INTERVAL", "1ms", "10ms to 10s"),
        ("WATTLINE_DIR", "/proc/nowhere", "Set WATTLINE_DIR"),
    ],
)
def test_a_bad_variable_is_refused_with_its_cause(variable, value, message):
    source = """
        try:
            w.Recorder("own.pftrace").start()
        except (ValueError, OSError) as error:
            print(error, w.level())
    """
    Path("own.pftrace").write_text("earlier")
    printed = alone(source, {variable: value})
    assert Path("own.pftrace").read_text() == "earlier"
    assert message in printed
    assert printed.endswith(" off\n")


def test_stopping_leaves_no_file_descriptor_or_busy_thread_behind():
    alone("""
        def held():
            return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))
        descriptors, threads = held()
        for _ in range(10):
            with w.Recorder("own.pftrace"), w.span("x"):
                pass
        while held() != (descriptors, threads + 1):
            time.sleep(0.01)
    """)
    assert list(Path("channels").iterdir()) == []


def test_spans_that_a_pause_cuts_short_are_counted_once_in_the_program_and_in_the_file():
    printed = alone("""
        with w.Recorder("own.pftrace"), w.span("a"), w.track("t").span("b"):
            w.set_level("off")
            w.set_level("basic")
        print(w.losses()["unfinished_spans"])
    """)
    assert (printed, losses(report("own.pftrace"))) == ("2\n", {"unfinished_spans": 2})
