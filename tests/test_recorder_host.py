"""A Recorder in a program that forks, exits, or closes descriptors."""

import os
import subprocess
from pathlib import Path

import pytest
from support.hosts import alone, counts, either, hosts, under_run
from support.wattline import BUILD, by_name, losses, notes, report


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


def test_a_timing_that_is_open_at_a_fork_is_its_parents_alone():
    alone("""
        with w.Recorder("own.pftrace"):
            with w.kernel("around").time():
                child = os.fork()
            if child == 0:
                with w.kernel("in child").time():
                    pass
                os._exit(0)
            os.wait()
    """)
    assert by_name(report("own.pftrace")["kernels"], "executions") == {"around": 1, "in child": 1}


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
