import gc
import math
import subprocess
import threading
import time
import weakref
from datetime import datetime, timedelta, timezone

import pytest
import wattline
from support.wattline import script
from wattline import ErrorCode, ExecutionTelemetry, NativeError, ResourceType, TelemetryReport


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def output_of(source):
    command = script(source, "import os, sys, threading, time, wattline\n")
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def typed(values):
    return {name: (type(value), value) for name, value in values.items()}


def test_values_keep_their_types_at_level_off():
    values = {"int": 2**63 - 1, "real": 1.0, "bool": True, "text": "é\n"}
    telemetry = ExecutionTelemetry()
    before = datetime.now(timezone.utc)
    telemetry.record_event("queue", "stall", values)
    for name, value in values.items():
        telemetry.record_metric(name, value)
    (event,) = telemetry.recent_events()
    assert (event.category, event.name, typed(event.properties)) == (
        "queue",
        "stall",
        typed(values),
    )
    assert before <= event.timestamp <= datetime.now(timezone.utc)
    assert event.timestamp.utcoffset() == timedelta(0)
    assert typed(telemetry.metrics()) == typed(values)


def test_a_report_holds_all_that_was_recorded():
    telemetry = ExecutionTelemetry(name="metal")
    telemetry.record_metric("streams", 4)
    for duration in [1000] * 50 + [2000] * 40 + [3000] * 9:
        telemetry.record_timing("commit", duration)
    telemetry.record_timing("commit", 43_000.0, success=False)
    for size in (1000, 500, 30):
        telemetry.record_resource_allocation(ResourceType.BUFFER, size)
    telemetry.record_resource_allocation("buffer", 10**9, success=False)
    telemetry.record_resource_release("buffer", 1000)
    telemetry.record_resource_release("buffer", 30)
    telemetry.record_error("pool", NativeError("cuda", 2), "no room")
    telemetry.record_error("queue", ErrorCode.BUSY)
    telemetry.record_error("queue", "busy")

    report = telemetry.generate_report()
    assert (report.name, report.total_events, report.metrics) == ("metal", 109, {"streams": 4})
    assert report.timestamp >= report.recent_events[-1].timestamp
    assert report.recent_events == telemetry.recent_events(50) == telemetry.recent_events()[50:]
    assert [(row.category, row.name, row.count) for row in report.event_totals] == [
        ("error", "error", 3),
        ("performance", "timing", 100),
        ("resource", "allocation", 4),
        ("resource", "release", 2),
    ]
    assert report.timings == [
        TelemetryReport.Timing(
            operation="commit",
            count=100,
            failures=1,
            total_ns=200_000,
            mean_ns=2000,
            min_ns=1000,
            max_ns=43_000,
            p50_ns=pytest.approx(1000, rel=0.011),
            p90_ns=pytest.approx(2000, rel=0.011),
            p99_ns=pytest.approx(3000, rel=0.011),
        )
    ]
    assert report.resources == [
        TelemetryReport.Resource(
            type=ResourceType.BUFFER,
            allocations=3,
            failures=1,
            releases=2,
            allocated_bytes=1530,
            released_bytes=1030,
            current_bytes=500,
            peak_bytes=1530,
        )
    ]
    assert report.errors == [
        TelemetryReport.Error(
            "pool", ErrorCode.OUT_OF_MEMORY, 1, "no room", NativeError("cuda", 2)
        ),
        TelemetryReport.Error("queue", ErrorCode.BUSY, 2, "", None),
    ]
    assert str(report).startswith(report.summary + "\n")
    assert "\n  pool: out_of_memory, 1 time (cuda 2): no room\n" in str(report)


@pytest.mark.parametrize(("options", "kept"), [({}, 1000), ({"events_kept": 3}, 3)])
def test_the_newest_events_are_kept(options, kept):
    telemetry = ExecutionTelemetry(**options)
    for at in range(1200):
        telemetry.record_event("c", "e", {"at": at})
    assert [e.properties["at"] for e in telemetry.recent_events(9999)] == [*range(1200)][-kept:]


def test_the_enums_are_the_librarys():
    telemetry = ExecutionTelemetry()
    for code in ErrorCode:
        telemetry.record_error("c", code)
    for kind in ResourceType:
        telemetry.record_resource_release(kind, 0)
    report = telemetry.generate_report()
    assert (len(report.errors), len(report.resources)) == (31, 7)
    assert [NativeError(domain, 2).code for domain in wattline.ErrorDomain] == [
        "out_of_memory",
        "unknown",
        "timeout",
        "internal_error",
    ]


@pytest.mark.parametrize(
    ("call", "error", "argument"),
    [
        (lambda t: ExecutionTelemetry("print"), TypeError, "log"),
        (lambda t: ExecutionTelemetry(print, "1"), TypeError, "reporting_interval_ns"),
        (lambda t: ExecutionTelemetry(print, 300), ValueError, "reporting_interval_ns"),
        (lambda t: ExecutionTelemetry(print, math.nan), ValueError, "reporting_interval_ns"),
        (lambda t: ExecutionTelemetry(print, name=""), ValueError, "name"),
        (lambda t: ExecutionTelemetry(name=None), TypeError, "name"),
        (lambda t: ExecutionTelemetry(events_kept=0), ValueError, "events_kept"),
        (lambda t: ExecutionTelemetry(events_kept=100_001), ValueError, "events_kept"),
        (lambda t: t.record_event(None, "e"), TypeError, "category"),
        (lambda t: t.record_event("c", "a\0b"), ValueError, "name"),
        (lambda t: t.record_event("c", "e", {"x": []}), TypeError, "properties"),
        (
            lambda t: t.record_event("c", "e", dict.fromkeys(map(str, range(33)), 1)),
            ValueError,
            "properties",
        ),
        (lambda t: t.record_metric("m", math.inf), ValueError, "value"),
        (lambda t: t.record_metric("m", None), TypeError, "value"),
        (lambda t: t.record_timing("", 1), ValueError, "operation"),
        (lambda t: t.record_timing("o", -1), ValueError, "duration"),
        (lambda t: t.record_timing("o", 1, "no"), TypeError, "success"),
        (lambda t: t.record_resource_allocation("Buffer", 1), ValueError, "type .* texture"),
        (lambda t: t.record_resource_allocation("buffer", -1), ValueError, "bytes"),
        (lambda t: t.record_resource_release(0, 1), TypeError, "type"),
        (lambda t: t.record_error("c", 2), TypeError, "code"),
        (lambda t: t.record_error("c", "oom"), ValueError, "code"),
        (lambda t: t.record_error("c", "busy", 3), TypeError, "message"),
        (lambda t: t.recent_events(-1), ValueError, "count"),
        (lambda t: NativeError("vulkan", 1), ValueError, "domain"),
        (lambda t: NativeError("cuda", "2"), TypeError, "value"),
    ],
)
def test_an_error_names_the_argument(call, error, argument):
    telemetry = ExecutionTelemetry()
    with pytest.raises(error, match=argument):
        call(telemetry)
    assert telemetry.generate_report().total_events == 0


def test_closing_logs_once_and_leaves_reads_working():
    lines = []
    threads = set(threading.enumerate())
    with ExecutionTelemetry(lines.append) as telemetry:
        telemetry.record_timing("o", 1)
        assert set(threading.enumerate()) <= threads
    telemetry.close()
    telemetry.record_timing("o", 1)
    assert lines == [telemetry.generate_report().summary]
    assert len(telemetry.recent_events()) == 1


def test_counts_are_exact_under_threads_and_a_periodic_log():
    lines = []
    start = time.monotonic()
    telemetry = ExecutionTelemetry(lines.append, 5e6)

    def work():
        for _ in range(5000):
            telemetry.record_timing("o", 1)

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    wait_until(lambda: len(lines) >= 3 and "20,000 timings" in lines[-1])
    assert len(lines) <= (time.monotonic() - start) / 0.005
    telemetry.close()
    wait_until(lambda: "wattline-log" not in [each.name for each in threading.enumerate()])


def test_what_a_log_raises_is_counted_and_never_printed():
    source = """
        errors = [ValueError(), SystemExit(3), KeyboardInterrupt()]
        def log(line):
            raise errors.pop() if errors else ValueError()
        telemetry = wattline.ExecutionTelemetry(log, 1e6)
        while telemetry.generate_report().log_failures < 4:
            time.sleep(0.001)
        with wattline.ExecutionTelemetry(log) as closed:
            wattline.ExecutionTelemetry(log)
        print(closed.generate_report().log_failures, str(closed.generate_report()).splitlines()[-1])
    """
    assert output_of(source) == "1 Summaries not logged: 1\n"


def test_a_blocked_log_holds_up_neither_writes_nor_close():
    entered, may_return = threading.Event(), threading.Event()
    telemetry = ExecutionTelemetry(lambda line: (entered.set(), may_return.wait()), 1e6)
    entered.wait()
    telemetry.record_timing("o", 1)
    telemetry.close()
    report = telemetry.generate_report()
    may_return.set()
    assert (report.total_events, report.log_failures) == (1, 1)


@pytest.mark.parametrize("interval", [None, 1e6])
def test_a_log_may_use_and_close_its_own_object(interval):
    made, reports = [], []

    def log(line):
        wait_until(lambda: made)
        made[0].record_timing("log", 1)
        made[0].close()
        reports.append(made[0].generate_report())

    made.append(ExecutionTelemetry(log, interval))
    if interval:
        wait_until(lambda: reports)
    made[0].close()
    assert [(each.total_events, each.log_failures) for each in reports] == [(bool(interval), 0)]


def test_a_cycle_through_the_log_is_collected_with_a_last_summary():
    lines = []

    class Runtime:
        def __init__(self):
            self.telemetry = ExecutionTelemetry(self.log, 2**63 - 1)

        def log(self, line):
            lines.append(line)

    runtime = weakref.ref(Runtime())
    gc.collect()
    assert (runtime(), len(lines)) == (None, 1)
    wait_until(lambda: "wattline-log" not in [each.name for each in threading.enumerate()])


def test_the_interpreter_ends_with_logs_that_are_busy_or_blocked():
    source = """
        busy = wattline.ExecutionTelemetry(lambda line: busy.generate_report(), 1e6)
        entered = threading.Event()
        def block(line):
            entered.set()
            while True:
                time.sleep(0.001)
                blocked.generate_report()
        blocked = wattline.ExecutionTelemetry(block, 5e7)
        last = wattline.ExecutionTelemetry(print, 3600e9, name="last")
        entered.wait()
    """
    assert output_of(source).startswith("telemetry last: 0 events")


def test_a_fork_has_a_copy_that_works_and_waits_for_no_thread():
    source = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        entered, may_return = threading.Event(), threading.Event()
        at_work = wattline.ExecutionTelemetry(lambda _: (entered.set(), may_return.wait()), 1e6)
        idle = wattline.ExecutionTelemetry(lambda line: print(line.split(",")[0]), 3600e9)
        idle.record_timing("o", 1)
        entered.wait()
        if os.fork() == 0:
            idle.record_timing("o", 1)
            sys.exit()
        assert os.wait()[1] == 0
        may_return.set()
    """
    assert output_of(source) == "telemetry default: 2 events\ntelemetry default: 1 event\n"


def test_a_million_names_leave_memory_bounded():
    source = """
        def resident_mib():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20
        def flood(numbers):
            for name in map(str, numbers):
                telemetry.record_event("c", "e" + name)
                telemetry.record_metric("m" + name, 1)
                telemetry.record_timing("t" + name, 1)
                telemetry.record_error("c" + name, "busy")
        wattline.set_level("basic")
        telemetry = wattline.ExecutionTelemetry()
        flood(range(50_000))
        before = resident_mib()
        flood(range(50_000, 250_000))
        print(telemetry.generate_report().series_over_limit, resident_mib() - before)
    """
    over_limit, growth_mib = map(int, output_of(source).split())
    assert over_limit == 1_000_000 - 4 * 1000
    assert growth_mib < 16


def test_a_duration_may_be_a_timedelta():
    telemetry = ExecutionTelemetry()
    telemetry.record_timing(operation="commit", duration=timedelta(seconds=2, microseconds=3))
    assert telemetry.generate_report().timings[0].total_ns == 2_000_003_000


def test_the_thread_of_the_log_takes_no_signal_that_the_program_waits_for():
    source = """
        import signal
        logged = threading.Event()
        with wattline.ExecutionTelemetry(lambda summary: logged.set(), 1e6):
            print(signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM}))
            logged.wait()
            os.kill(os.getpid(), signal.SIGTERM)
            print(signal.sigwait({signal.SIGTERM}) == signal.SIGTERM)
    """
    assert output_of(source) == "set()\nTrue\n"
