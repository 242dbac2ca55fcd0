import signal
from pathlib import Path

import pytest
from support.python import INTERRUPT, record_python, run_python, span_counts
from support.wattline import by_name, losses, record, report, script


def test_a_recorder_writes_spans_kernels_and_its_dimensions():
    printed = run_python("""
        import pathlib
        path = pathlib.Path("run.pftrace")
        with wattline.Recorder(path, level="basic", dimensions={"rank": (7, "east")}) as recorder:
            with wattline.span("load"):
                wattline.kernel("gemm").record(1500, success=True)
            print(wattline.level(), path.samefile(recorder.path))
        print(wattline.level(), path.samefile(recorder.path))
    """)
    assert printed == "basic True\noff True\n"
    result = report("run.pftrace", "--by", "rank")
    assert by_name(result["spans"], "dimensions") == {"load": {"rank": 7}}
    [kernel] = result["kernels"]
    assert (kernel["name"], kernel["total_ns"], kernel["dimensions"]) == ("gemm", 1500, {"rank": 7})


def test_a_recorder_starts_again_with_nothing_of_the_time_before():
    printed = run_python("""
        recorder = wattline.Recorder(b"runs/")
        assert recorder.path is None
        recorder.stop()
        for name in ("first", "second"):
            recorder.start()
            with wattline.span(name):
                pass
            recorder.stop()
            recorder.stop()
            with wattline.span("between"):
                print(recorder.path)
    """)
    assert [span_counts(report(path)) for path in printed.split()] == [{"first": 1}, {"second": 1}]


def test_a_start_that_ctrl_c_interrupts_is_undone():
    source = """
        interrupt("start", wattline.Recorder("first.pftrace", "basic").start)
        print(wattline.level())
        with wattline.Recorder("run.pftrace", "basic"), wattline.span("next"):
            pass
    """
    assert run_python(source, INTERRUPT) == "off\n"
    assert span_counts(report("run.pftrace")) == {"next": 1}


def test_a_second_start_is_refused_and_the_first_goes_on():
    run_python("""
        with wattline.Recorder("run.pftrace") as recorder:
            for second in (recorder, wattline.Recorder("other.pftrace")):
                try:
                    second.start()
                except ValueError:
                    with wattline.span("refused"):
                        pass
    """)
    assert span_counts(report("run.pftrace")) == {"refused": 2}
    assert not Path("other.pftrace").exists()


def test_a_file_that_cannot_be_made_is_an_os_error():
    Path("file").touch()
    printed = run_python("""
        try:
            wattline.Recorder("file/run.pftrace").start()
        except OSError as error:
            print("file" in error.strerror, error.errno > 0, wattline.level())
    """)
    assert printed == "True True off\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [("pass", 0), ("sys.exit(3)", 3), ("1 / 0", 1), ("raise KeyboardInterrupt", -signal.SIGINT)],
)
def test_a_recording_that_is_never_stopped_is_completed_at_exit(ending, status):
    source = f"""
        wattline.Recorder("run.pftrace").start()
        with wattline.span("work"):
            {ending}
    """
    run_python(source, status=status)
    result = report("run.pftrace")
    assert (span_counts(result), losses(result)) == ({"work": 1}, {})


def test_a_recorder_under_run_gives_both_files():
    source = """
        import wattline
        with wattline.span("outside"):
            pass
        with wattline.Recorder("inner.pftrace"), wattline.span("inside"):
            pass
    """
    run = record(*script(source))
    assert span_counts(run.report) == {"outside": 1, "inside": 1}
    assert span_counts(report("inner.pftrace")) == {"inside": 1}


def test_a_child_that_leaves_its_parents_blocks_harms_nothing():
    run = record_python("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        with wattline.span("around"):
            child = os.fork()
            with wattline.span("parent" if child else "child"):
                pass
        if not child:
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        with wattline.span("after"):
            pass
    """)
    assert span_counts(run.report) == {"around": 1, "parent": 1, "child": 1, "after": 1}
    assert losses(run.report) == {}


def test_forks_beside_busy_threads_do_not_hang():
    run = record_python("""
        import threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        done = threading.Event()

        def scrape():
            while not done.is_set():
                wattline.prometheus_text()

        thread = threading.Thread(target=scrape)
        thread.start()
        for number in range(10):
            if not (child := os.fork()):
                with wattline.span("child"):
                    wattline.counter(f"new_{number}").add()
                os._exit(f"new_{number}_total 1" not in wattline.prometheus_text())
            assert os.waitpid(child, 0)[1] == 0
        done.set()
        thread.join()
    """)
    assert span_counts(run.report) == {"child": 10}


POOL = """
    import multiprocessing, sys, warnings, wattline
    warnings.simplefilter("ignore", DeprecationWarning)

    @wattline.span
    def work(number):
        return number * 2

    def main():
        with wattline.span("pool"), multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
            assert pool.map(work, range(20)) == list(range(0, 40, 2))

    if __name__ == "__main__":
        main()
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_run_records_the_workers_of_multiprocessing(method):
    run = record(*script(POOL), method)
    assert (span_counts(run.report), losses(run.report)) == ({"pool": 1, "work": 20}, {})


def test_a_recorder_records_forked_workers_and_a_spawned_one_has_its_own():
    run_python("""
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        @wattline.span
        def work():
            pass

        def spawned():
            with wattline.Recorder("spawned.pftrace"):
                work()
                work()

        if __name__ == "__main__":
            with wattline.Recorder("run.pftrace"), wattline.span("parent"):
                for method, target in (("fork", work), ("spawn", spawned)):
                    process = multiprocessing.get_context(method).Process(target=target)
                    process.start()
                    process.join()
                    assert process.exitcode == 0
    """)
    assert span_counts(report("run.pftrace")) == {"parent": 1, "work": 1}
    assert span_counts(report("spawned.pftrace")) == {"work": 2}


def test_work_that_is_handed_in_becomes_kernels_of_its_span_and_track():
    run = record_python("""
        gpu = wattline.device("Sim", index=2, dimensions={"vendor": "acme"})
        queue = wattline.track("compute", {"queue": 3}, parent=gpu)
        with wattline.span("forward"):
            launch = wattline.launch()
        start_ns = wattline.now()
        queue.record("blur", start_ns, start_ns + 700, launch=launch)
        start_ns = time.monotonic_ns()
        queue.record("blur", start_ns, start_ns + 300, launch=launch, clock="monotonic")
        queue.record("blur", wattline.now(), 0, launch=launch, error="device lost")
    """)
    [kernel] = report(run.path, "--by", "vendor,queue,device")["kernels"]
    assert (kernel["name"], kernel["successful"], kernel["failed"]) == ("blur", 2, 1)
    assert kernel["total_ns"] == pytest.approx(1000, abs=2)
    assert kernel["dimensions"] == {"vendor": "acme", "queue": 3, "device": 2}
    assert kernel["span"] == "forward"
