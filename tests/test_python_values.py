"""Levels, metrics, kernel metrics and bad arguments, in this process and with no recording."""

import copy
import dataclasses
import datetime
import enum
import fractions
import math
import pickle
import threading
import types

import numpy
import pytest
import wattline
from support.python import run_python
from wattline import KernelMetrics, Level


@pytest.fixture(autouse=True)
def measuring():
    wattline.set_level("basic")
    yield
    wattline.set_level("off")


@pytest.fixture
def name(request):
    """Metrics live as long as the process, so each test has its own."""
    return request.node.name


def test_a_process_starts_at_off_and_measures_nothing_there():
    printed = run_python("""
        total, gemm, timer = wattline.counter("c"), wattline.kernel("k"), wattline.timer("t")
        total.add()
        gemm.record(5)
        with timer.time(), gemm.time():
            pass
        counts = total.value(), gemm.metrics().execution_count, timer.snapshot().count
        print(wattline.level(), *counts)
    """)
    assert printed == "off 0.0 0 0\n"


def test_levels_are_ordered_and_equal_their_names():
    assert sorted([Level.KERNEL, Level.OFF, Level.BASIC]) == ["off", "basic", "kernel"]
    assert [int(each) for each in Level] == [0, 1, 2]
    assert wattline.level() is Level.BASIC
    assert "off" < wattline.level() <= "basic"
    assert "kernel" > wattline.level() >= Level.OFF
    wattline.set_level(Level.OFF)
    assert f"{wattline.level()}" == "off"


@pytest.mark.parametrize("level", ["Basic", "on", "1", " off", "", 1, True, b"off"])
@pytest.mark.parametrize(
    "call", [wattline.set_level, Level, lambda level: wattline.Recorder(level=level)]
)
def test_another_level_is_refused_with_a_list_of_the_three(call, level):
    with pytest.raises(ValueError, match=r"level.*off.*basic.*kernel"):
        call(level)
    assert wattline.level() == "basic"


def test_a_counter_adds_any_kind_of_number(name):
    total = wattline.counter(name)
    total.add()
    for amount in (2, 0.5, 1 << 40, numpy.int8(4), numpy.float32(0.25), fractions.Fraction(1, 4)):
        total.add(amount)
    assert total.value() == (1 << 40) + 8


def test_a_gauge_has_no_value_until_it_is_set(name):
    gauge = wattline.gauge(name)
    assert gauge.value() is None
    gauge.set(3)
    gauge.add(-4.5)
    assert gauge.value() == -1.5


def test_a_histogram_gives_exact_totals_and_close_percentiles(name):
    histogram = wattline.histogram(name)
    for value in range(1, 1001):
        histogram.record(value if value % 2 else float(value))
    found = histogram.snapshot()
    assert (found.count, found.sum, found.min, found.max) == (1000, 500_500, 1, 1000)
    assert [found.p50, found.p90, found.p99, found.p999] == pytest.approx(
        [500, 900, 990, 999], rel=0.02
    )


def test_a_name_and_dimensions_in_any_order_give_one_series(name):
    first = wattline.counter(name, {"a": 1, "b": "x"})
    same = wattline.counter(name, types.MappingProxyType({"b": "x", "a": (numpy.int32(1), "one")}))
    other = wattline.counter(name, {"a": "1", "b": "x"})
    assert len({first, same, other}) == 2
    first.add(3)
    assert (same.value(), other.value()) == (3, 0)
    with pytest.raises(ValueError, match="name"):
        wattline.gauge(name)


def test_prometheus_text_holds_each_kind_of_metric():
    wattline.counter("tokens", {"model": 'a "b"'}, help="Tokens made").add(7)
    wattline.gauge("queue").set(2)
    wattline.info("model").set("llama")
    wattline.timer("wait").record(2_000_000_000)
    lines = wattline.prometheus_text().splitlines()
    assert "# HELP tokens_total Tokens made" in lines
    assert 'tokens_total{model="a \\"b\\""} 7' in lines
    assert "queue 2" in lines
    assert "wait_seconds_sum 2" in lines
    assert any(line.startswith("model") and '"llama"' in line for line in lines)


def test_counts_are_exact_with_many_threads(name):
    total, gemm = wattline.counter(name), wattline.kernel(name)

    def work():
        for _ in range(5000):
            total.add(2)
            gemm.record(3)

    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (total.value(), gemm.metrics().total_execution_time_ns) == (80_000, 120_000)


def test_kernel_metrics_have_each_field(name):
    gemm = wattline.kernel(name)
    for duration_ns, success in ((1000, True), (1500.2, True), (2001, numpy.False_), (500, True)):
        gemm.record(duration_ns, success=success)
    gemm.allocated(1024)
    gemm.freed(512)
    gemm.allocated(3)
    gemm.messages(3)
    gemm.messages()
    assert gemm.metrics().energy_j is None
    gemm.energy(0.25)
    found = gemm.metrics()
    assert found == KernelMetrics(
        kernel_id=name,
        execution_count=4,
        successful_executions=3,
        failed_executions=1,
        total_execution_time_ns=5001,
        average_latency_ns=1250,
        min_latency_ns=500,
        max_latency_ns=2001,
        p50_latency_ns=pytest.approx(1000, rel=0.02),
        p90_latency_ns=pytest.approx(2001, rel=0.02),
        p99_latency_ns=pytest.approx(2001, rel=0.02),
        throughput_messages_per_second=found.throughput_messages_per_second,
        total_memory_allocated_bytes=1027,
        total_memory_deallocated_bytes=512,
        current_memory_usage_bytes=515,
        peak_memory_usage_bytes=1024,
        total_messages_processed=4,
        energy_j=0.25,
        collection_timestamp=found.collection_timestamp,
    )
    assert found.throughput_messages_per_second > 0
    assert (found.success_rate, found.failure_rate) == (75, 25)
    assert (found.average_memory_per_execution, found.memory_utilization) == (256, 512 / 1027)
    assert found.collection_timestamp.utcoffset() == datetime.timedelta(0)
    assert found.collection_timestamp.timestamp() == pytest.approx(wattline.now() / 1e9, abs=600)


def test_kernel_metrics_are_a_value(name):
    gemm = wattline.kernel(name)
    gemm.record(1500)
    found = gemm.metrics()
    gemm.record(1)
    assert found.execution_count == 1
    assert {found, pickle.loads(pickle.dumps(found)), copy.copy(found)} == {found}
    assert found != gemm.metrics()
    with pytest.raises(AttributeError):
        found.execution_count = 5
    assert str(found).startswith(name)
    assert "1.5" in str(found)
    assert "execution_count=1," in repr(found)


def test_empty_kernel_metrics_are_all_zeros():
    empty = KernelMetrics.empty("idle")
    kernel_id, *numbers, energy_j, moment = dataclasses.astuple(empty)
    assert (kernel_id, set(numbers), energy_j, moment.timestamp()) == ("idle", {0}, None, 0)
    assert (empty.success_rate, empty.failure_rate) == (0, 0)
    assert (empty.average_memory_per_execution, empty.memory_utilization) == (0, 0)
    assert empty == KernelMetrics.empty("idle") != KernelMetrics.empty("other")
    assert "idle" in str(empty)


def test_a_reset_returns_the_snapshot_that_it_ends(name):
    wattline.reset_kernel_metrics()
    first, second = wattline.kernel(name + "1"), wattline.kernel(name + "2")
    assert wattline.kernels()[-2:] == [first, second]
    assert wattline.kernels()[-1].name == name + "2"
    for kernel, size in ((first, 100), (second, 60)):
        kernel.record(size)
        kernel.allocated(size)
        kernel.freed(size)
    both = wattline.all_kernel_metrics()
    assert (both.total_execution_time_ns, both.peak_memory_usage_bytes) == (160, 100)
    assert first.reset().total_execution_time_ns == 100
    assert (first.metrics().execution_count, second.metrics().execution_count) == (0, 1)
    assert wattline.reset_kernel_metrics().min_latency_ns == 60
    assert second.metrics().execution_count == wattline.all_kernel_metrics().execution_count == 0


def test_a_timed_execution_fails_if_it_raises(name):
    gemm = wattline.kernel(name)
    with gemm.time():
        pass
    with pytest.raises(KeyError), gemm.time():
        raise KeyError
    assert (gemm.metrics().successful_executions, gemm.metrics().failed_executions) == (1, 1)


def test_handles_and_spans_pickle_into_another_process():
    dimensions = {"rank": (7, "east")}
    queue = wattline.track("queue", parent=wattline.device("gpu", 1))
    sent = [
        wattline.counter("sent", dimensions, "bytes"),
        wattline.timer("sending").time(),
        wattline.span("x"),
        wattline.track("row").span("y"),
        queue,
    ]
    dimensions.clear()
    printed = run_python(f"""
        import pickle
        wattline.set_level("basic")
        wattline.counter("takes the first handle")
        received = pickle.loads({pickle.dumps(sent)})
        received[0].add(5)
        print(wattline.counter("sent", {{"rank": 7}}, "bytes").value(), received)
    """)
    assert printed == (
        "5.0 [<wattline.Counter 'sent'>, <wattline.Timing <wattline.Timer 'sending'>>, "
        "<wattline.Span 'x'>, <wattline.Span 'y'>, <wattline.Track 'queue'>]\n"
    )


def test_a_track_keeps_its_first_dimensions(name):
    parent = wattline.track(name, {"shard": 1}, key=77)
    assert wattline.track(name, {"shard": (1, "one")}, key=77) == parent
    assert wattline.track("child", {"shard": 1}, parent) != parent
    with pytest.raises(ValueError, match=r"dimensions.*shard"):
        wattline.track("child", {"shard": 2}, parent)
    with pytest.raises(ValueError, match="dimensions"):
        wattline.track(name, {"shard": "1"}, key=77)


def test_a_subclass_of_str_is_a_name():
    stage = enum.Enum("Stage", {"LOAD": "load"}, type=str).LOAD
    assert wattline.kernel(stage) == wattline.kernel("load")


def gemm():
    return wattline.kernel("refusing")


def gpu():
    return wattline.device("refusing")


TEXT = [(TypeError, [None, 5, b"x"]), (ValueError, ["a\0b", "\ud800"])]
OPTIONAL_TEXT = [(TypeError, [5, b"x"]), TEXT[1]]
NO_NUMBER = (TypeError, [None, "1", True, numpy.True_, numpy.str_("1"), numpy.ones(2), 1j])
REAL = [NO_NUMBER, (ValueError, [math.nan, math.inf, -math.inf, 10**5000, numpy.float32("nan")])]
AMOUNT = [*REAL, (ValueError, [-1, -0.5, numpy.int64(-1), -(10**5000)])]
COUNT = [NO_NUMBER, (TypeError, [1.5, math.nan]), (ValueError, [-1, 1 << 63, 10**5000])]
PATH = [(TypeError, [5, ["a"]]), (ValueError, ["a\0b", "", "\ud800"])]
DIMENSIONS = [
    (TypeError, [5, "a", [("a", 1)], {1: 1}]),
    (TypeError, [{"a": each} for each in (None, 1.5, True, (1,), (1, 2), [1, "x"], b"x")]),
    (ValueError, [{each: 1} for each in ("", "machine", "gpu", "cpu", "process", "thread", "\0")]),
    (ValueError, [{"a": each} for each in (1 << 63, "\ud800", "x" * 257, (1, "\0"))]),
]
PROPERTIES = [
    (TypeError, [5, {1: 1}, {"a": None}, {"a": [1]}]),
    (ValueError, [{"a": math.nan}, {"a": 1 << 64}, {"a": "\0"}]),
]
REFUSALS = [
    ("name", TEXT, wattline.span),
    ("name", TEXT, wattline.mark),
    ("name", TEXT, wattline.track),
    ("name", TEXT, wattline.device),
    ("name", TEXT, wattline.counter),
    ("name", TEXT, wattline.kernel),
    ("name", TEXT, lambda bad: wattline.track("t").span(bad)),
    ("name", TEXT, lambda bad: wattline.event("c", bad)),
    ("name", TEXT, lambda bad: gpu().record(bad, 1, 2)),
    ("category", TEXT, lambda bad: wattline.event(bad, "n")),
    ("properties", PROPERTIES, lambda bad: wattline.event("c", "n", bad)),
    ("unit", OPTIONAL_TEXT, lambda bad: wattline.gauge("g", unit=bad)),
    ("help", OPTIONAL_TEXT, lambda bad: wattline.timer("t", help=bad)),
    ("text", TEXT, lambda bad: wattline.info("refusing info").set(bad)),
    ("amount", AMOUNT, lambda bad: wattline.counter("refusing counter").add(bad)),
    ("value", REAL, lambda bad: wattline.gauge("refusing gauge").set(bad)),
    ("change", REAL, lambda bad: wattline.gauge("refusing gauge").add(bad)),
    ("value", AMOUNT, lambda bad: wattline.histogram("refusing histogram").record(bad)),
    ("duration_ns", [*AMOUNT, (ValueError, [1e19])], lambda bad: gemm().record(bad)),
    ("success", [(TypeError, [None, 1, "yes"])], lambda bad: gemm().record(1, bad)),
    ("bytes", COUNT, lambda bad: gemm().allocated(bad)),
    ("bytes", COUNT, lambda bad: gemm().freed(bad)),
    ("count", COUNT, lambda bad: gemm().messages(bad)),
    ("joules", AMOUNT, lambda bad: gemm().energy(bad)),
    ("kernel_id", TEXT[:1], KernelMetrics.empty),
    ("dimensions", DIMENSIONS, lambda bad: wattline.track("t", bad)),
    ("dimensions", DIMENSIONS, lambda bad: wattline.histogram("h", bad)),
    ("dimensions", DIMENSIONS, lambda bad: wattline.Recorder(dimensions=bad)),
    ("parent", [(TypeError, [1, "t"])], lambda bad: wattline.track("t", parent=bad)),
    ("key", [(TypeError, ["k"]), (ValueError, [0])], lambda bad: wattline.track("t", key=bad)),
    ("index", COUNT, lambda bad: wattline.device("d", bad)),
    ("uuid", OPTIONAL_TEXT, lambda bad: wattline.device("d", uuid=bad)),
    ("start_ns", [*AMOUNT, (ValueError, [0])], lambda bad: gpu().record("k", bad, 9)),
    ("end_ns", [*AMOUNT, (ValueError, [4])], lambda bad: gpu().record("k", 5, bad)),
    ("launch", [(TypeError, [1])], lambda bad: gpu().record("k", 1, 2, launch=bad)),
    ("clock", [*TEXT, (ValueError, ["tai"])], lambda bad: gpu().record("k", 1, 2, clock=bad)),
    ("error", OPTIONAL_TEXT, lambda bad: gpu().record("k", 1, 2, error=bad)),
    ("track", [(ValueError, ["host"])], lambda bad: wattline.track(bad).record("k", 1, 2)),
    ("track", [(ValueError, ["d"])], lambda bad: wattline.device(bad).span("x")),
    ("function", [(TypeError, [5, None, int])], wattline.span("x")),
    ("path", PATH, wattline.Recorder),
    ("sysfs_root", PATH, lambda bad: wattline.Recorder(sysfs_root=bad)),
    (
        "sensor_interval_ns",
        [(TypeError, ["10ms"]), (ValueError, [0, 0.1, 9_999_999, 11e9, -1])],
        lambda bad: wattline.Recorder(sensor_interval_ns=bad),
    ),
]


@pytest.mark.parametrize(("argument", "cases", "call"), REFUSALS, ids=[row[0] for row in REFUSALS])
def test_a_bad_argument_is_named_at_every_level(argument, cases, call):
    before = wattline.losses()
    for level in ("off", "basic"):
        wattline.set_level(level)
        for error, values in cases:
            for value in values:
                with pytest.raises(error, match=argument):
                    call(value)
    assert wattline.losses() == before
    assert gemm().metrics().execution_count == 0


def test_a_reserved_dimension_is_called_reserved():
    with pytest.raises(ValueError, match="reserved"):
        wattline.Recorder(dimensions={"gpu": 0})
    assert wattline.track("t", {"GPU": 0}).name == "t"


def test_an_empty_histogram_has_no_extremes_or_percentiles():
    assert wattline.histogram("never used").snapshot() == wattline.Distribution(0, 0, *[None] * 6)
