"""A Recorder's settings, and what its starts and stops put in the file."""

import os
from pathlib import Path

import pytest
from support.hosts import alone, counts, either, hosts
from support.wattline import by_name, losses, notes, report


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


def test_a_killed_program_leaves_a_file_that_opens_and_says_so():
    alone('with w.Recorder("own.pftrace"): os.kill(os.getpid(), signal.SIGKILL)', status=-9)
    assert report("own.pftrace")["losses"]["truncated"]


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


def test_spans_that_a_pause_cuts_short_are_counted_once_in_the_program_and_in_the_file():
    printed = alone("""
        with w.Recorder("own.pftrace"), w.span("a"), w.track("t").span("b"):
            w.set_level("off")
            w.set_level("basic")
        print(w.losses()["unfinished_spans"])
    """)
    assert (printed, losses(report("own.pftrace"))) == ("2\n", {"unfinished_spans": 2})
