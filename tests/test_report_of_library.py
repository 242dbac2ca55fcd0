"""`report` and `merge` on what a program recorded through the library."""

import csv
import io
import json
import sys

import pytest
from support.traces import figures
from support.wattline import ROOT, by_name, losses, notes, record, report, script, wattline

KEPT = ROOT / "tests/recordings/format-1-library.pftrace"


@pytest.fixture(params=[pytest.param("kept", marks=pytest.mark.sanitized), "new"])
def recording(request):
    if request.param == "kept":
        return KEPT
    program = ROOT / "tests/programs/every_record.py"
    return record(sys.executable, program, options=["--level", "basic"]).path


def kernels(result, origin):
    return by_name(row for row in result["kernels"] if row["origin"] == origin)


def picked(row, wanted):
    return {key: row[key] for key in wanted}


def table(path, name, *options):
    text = wattline("report", path, "--format", "csv", "--table", name, *options).stdout
    return list(csv.DictReader(io.StringIO(text)))


def test_every_record_reaches_the_report(recording):
    result = report(recording)
    assert losses(result) == {}
    check_kernels(result)
    check_spans(by_name(result["spans"]))
    check_metrics(result["metrics"])
    assert result["marks"] == [{"name": "miss", "dimensions": {}, "domain": "cache", "count": 1}]
    card = {"name": "Card", "index": 2, "uuid": "GPU-own", "dimensions": {"slot": 1}}
    assert [picked(row, card) for row in result["devices"]] == [card]
    assert result["devices"][0]["busy_ns"] == 400


def check_kernels(result):
    recorded, traced = kernels(result, "recorded"), kernels(result, "traced")
    gemm = {"executions": 4, "successful": 2, "failed": 2, "total_ns": 4000, "mean_ns": 1000}
    gemm |= {"min_ns": 500, "max_ns": 2000, "p99_ns": 2000, "span": "forward"}
    gemm |= {"allocated_bytes": 3000, "freed_bytes": 800, "held_bytes": 2200}
    gemm |= {"peak_memory_bytes": 2000, "peak_memory_is_lower_bound": True}
    gemm |= {"energy_j": 2.5, "energy_method": "reported", "energy_is_partial": True}
    gemm |= {"spans": [{"name": "forward", "executions": 4, "total_ns": 4000}]}
    assert picked(recorded["gemm"], gemm) == gemm
    ring = {"dimensions": {"lane": 1}, "executions": 0, "messages": 7}
    ring |= {"mean_ns": None, "energy_j": None, "span": None}
    assert picked(recorded["ring"], ring) == ring
    assert (traced["gemm"]["span"], traced["relu"]["span"]) == ("a step", "b step")
    assert list(traced["gemm"]) == list(recorded["k" * 1000])
    assert [row["total_ns"] for row in result["kernels"]] == [4000, 300, 200, 10, 0]
    assert result["energy"] is None


def check_spans(spans):
    assert {name: (row["count"], row["kernel_ns"]) for name, row in spans.items()} == {
        **dict.fromkeys(["train", "forward"], (2, 4000)),
        **dict.fromkeys(["a", "a step"], (1, 300)),
        **dict.fromkeys(["b", "b step"], (1, 200)),
        **dict.fromkeys(["ends first", "outlives", "request"], (1, 0)),
    }
    assert (spans["train"]["recorded_ns"], spans["a"]["recorded_ns"]) == (4000, 0)


def check_metrics(rows):
    *plain, wait = [{key: it for key, it in row.items() if it not in (None, {})} for row in rows]
    assert plain == [
        {
            "name": "depth",
            "type": "gauge",
            "unit": "bytes",
            "count": 2,
            "sum": 3072,
            "min": 1024,
            "max": 2048,
        },
        {"name": "jobs", "type": "counter", "dimensions": {"queue": 5}, "value": 0.5},
        {"name": "jobs", "type": "counter", "dimensions": {"queue": "fast"}, "value": 2**54 + 2},
        {
            "name": "limit",
            "type": "gauge",
            "value": -8,
            "count": 2,
            "sum": -16,
            "min": -8,
            "max": -8,
        },
        {"name": "model", "type": "info", "value": "=llama 1", "count": 1},
        {"name": "model", "type": "info", "value": "=llama 2", "count": 1},
    ]
    # The two processes recorded 1 to 100 microseconds between them.
    exact = {
        "type": "histogram",
        "unit": "ns",
        "count": 100,
        "sum": 5_050_000,
        "min": 1000,
        "max": 100_000,
    }
    assert picked(wait, exact) == exact
    assert [wait["p50"], wait["p90"], wait["p99"]] == pytest.approx([5e4, 9e4, 99e3], rel=0.011)


@pytest.mark.sanitized
def test_the_text_never_adds_traced_and_recorded_time():
    text = " ".join(wattline("report", KEPT).stdout.split())
    assert "gemm took 60.0% of traced kernel time: 300 ns in 1 run." in text
    assert "gemm took 99.8% of the kernel time that the program recorded: 4.00 us in 4" in text
    assert "The program recorded 2 of its 5 kernel runs as failed." in text
    assert "Traced kernels: 500 ns in 2 runs" in text
    assert "gemm 2.93 KiB 2.15 KiB >1.95 KiB 0 >2.50 J" in text
    assert "depth gauge 1.00 KiB to 2.00 KiB [queue=5] jobs counter 0.5" in text


@pytest.mark.sanitized
def test_csv_has_a_column_for_each_dimension_of_an_instrument():
    rows = table(KEPT, "metrics")
    assert [(row["value"], row["queue"]) for row in rows[1:5]] == [
        ("0.5", "5"),
        (str(2**54 + 2), "fast"),
        ("-8", ""),
        ("'=llama 1", ""),
    ]
    first, *_, last = table(KEPT, "kernels")
    assert (first["origin"], first["span"], first["held_bytes"]) == ("recorded", "forward", "2200")
    assert (last["name"], last["lane"], last["messages"]) == ("ring", "1", "7")


def test_csv_does_not_grow_a_column_for_each_of_many_dimensions():
    program = "import wattline\nfor n in range(100): wattline.counter('c', {f'd{n:02}': n}).add()"
    rows = table(record(*script(program), options=["--level", "basic"]).path, "metrics")
    assert (rows[63]["d63"], "d64" in rows[0]) == ("63", False)
    assert json.loads(rows[99]["dimensions"]) == {"d99": 99}


@pytest.mark.sanitized
def test_rows_split_by_process_and_by_the_dimensions_of_own_tracks():
    result = report(KEPT, "--by", "process")
    assert sorted(row["value"] for row in result["metrics"] if row["name"] == "depth") == [
        1024,
        2048,
    ]
    assert not any(row["peak_memory_is_lower_bound"] for row in result["kernels"])
    result = report(KEPT, "--by", "gpu,queue,stage")
    assert kernels(result, "traced")["relu"]["dimensions"] == {
        "gpu": "GPU-own",
        "queue": "compute",
        "stage": None,
    }
    assert by_name(result["spans"])["request"]["dimensions"]["stage"] == "decode"


@pytest.mark.sanitized
def test_a_thread_is_not_said_to_have_recorded_no_kernels():
    rows = [row for row in report(KEPT, "--by", "thread")["spans"] if row["name"] == "forward"]
    assert [(row["count"], row["recorded_ns"]) for row in rows] == [(1, None), (1, None), (0, 4000)]


@pytest.mark.sanitized
def test_a_window_leaves_out_totals_and_says_so():
    result = report(KEPT, "--from", "1ns")
    assert (result["metrics"], kernels(result, "recorded")) == ([], {})
    assert list(kernels(result, "traced")) == ["gemm", "relu"]
    assert "totals_left_out" in notes(result)


def test_merge_keeps_it_all_and_perfetto_shows_it(perfetto_sql):
    wattline("merge", KEPT, "-o", "merged.pftrace")
    assert figures(report("merged.pftrace")) == figures(report(KEPT))
    properties, counters, pieces, lanes = perfetto_sql(
        "merged.pftrace",
        """select key, value_type, display_value from slice join args using (arg_set_id)
           where name = 'miss' and key like 'debug.%' order by key""",
        """select t.name, max(value) from counter join counter_track t on t.id = track_id
           where t.name in ('depth', 'jobs (queue 5)') group by 1 order by 1""",
        "select count(*) from slice where name = 'outlives'",
        """select s.name, t.name as track from slice s join track t on t.id = track_id
           where s.name in ('a', 'b', 'relu', 'request') order by 1""",
    )
    assert properties == [
        ("debug.cause", "real", "0.5"),
        ("debug.error", "string", "none"),
        ("debug.status", "int", "404"),
        ("debug.unfinished", "bool", "true"),
    ]
    assert (counters, pieces) == ([("depth", 2048), ("jobs (queue 5)", 0.25)], [(2,)])
    assert lanes == [("a", "Tasks"), ("b", "Tasks"), ("relu", "Compute"), ("request", "Engine")]
