"""`report` and `merge` on small traces whose figures can be worked out by hand."""

import csv
import io
import json
from pathlib import Path

import pytest
from support.perfetto_proto import packets
from support.traces import SMALL, figures, trace_of, write
from support.wattline import ROOT, SMALL_TRACE, by_name, losses, report, wattline

pytestmark = pytest.mark.sanitized


def test_the_keys_and_figures_of_the_json():
    result = report(SMALL_TRACE)
    assert (result["schema"], result["energy"], result["requests"]) == (1, None, [])
    assert (result["stragglers"], losses(result)) == ([], {})
    assert result["kernels"][0] == {
        "name": "gemm",
        "dimensions": {},
        "executions": 2,
        "successful": None,
        "failed": None,
        "total_ns": 100_500,
        "mean_ns": 50_250,
        "min_ns": 0,
        "max_ns": 100_500,
        "p50_ns": 0,
        "p99_ns": 100_500,
        "estimated": False,
        "total_margin_ns": None,
        "traced_executions": None,
        "energy_j": None,
        "energy_method": None,
        "energy_low_j": None,
        "energy_high_j": None,
        "energy_is_partial": None,
        "origin": "traced",
        "messages": None,
        "allocated_bytes": None,
        "freed_bytes": None,
        "held_bytes": None,
        "peak_memory_bytes": None,
        "peak_memory_is_lower_bound": None,
        "span": "forward",
        "slowest_shape": {
            "grid": [8, 2, 1],
            "block": [128, 1, 1],
            "work_items": None,
            "registers": 64,
            "shared_bytes": 1024,
        },
        "spans": [{"name": "forward", "executions": 1, "total_ns": 100_500}],
    }
    assert result["kernels"][1]["name"] == "relu(float*)"
    assert by_name(result["spans"], "kernel_ns") == {"step": 200_500, "forward": 100_500}
    assert result["copies"][0]["bytes_per_second"] == 1e10
    [device] = result["devices"]
    assert device["first_work_ns"] == 1_700_000_000_001_100_001
    assert (device["busy_ns"], device["idle_ns"]) == (149_999 + 50_000, 550_000 + 50_000)
    assert (device["peak_memory_bytes"], device["peak_reserved_bytes"]) == (5096, 8192)
    assert device["idle_gaps"][0] == {
        "start_ns": 1_700_000_000_001_250_000,
        "duration_ns": 550_000,
        "thread": "main",
        "span": "step",
        "operation": "load",
        "on_launching_thread": True,
        "next_work_queued": False,
    }


def test_the_text_leads_with_findings():
    text = " ".join(wattline("report", SMALL_TRACE).stdout.split())
    findings = text[text.index("Findings") : text.index("Devices")]
    assert "GPU 0 (rank 3) was idle for 75.0%" in findings
    assert "the host was in step > load" in findings
    assert "gemm took 50.1% of kernel time" in findings
    assert "pageable memory" in findings


@pytest.mark.parametrize(
    ("window", "kernels", "busy_ns"),
    [
        (["--from", "150us"], {"relu(float*)": 1, "gemm": 1}, 150_000),
        (["--to", "0.00015"], {"gemm": 1}, 49_999),
        (["--from", "0.2ms", "--to", "825us"], {}, 75_000),
        (["--from", "1700000000001900000"], {"gemm": 1}, 0),
    ],
)
def test_a_time_range_takes_kernels_by_their_start_and_clips_busy_time(window, kernels, busy_ns):
    result = report(SMALL_TRACE, *window)
    assert by_name(result["kernels"], "executions") == kernels
    assert result["devices"][0]["busy_ns"] == busy_ns


@pytest.mark.parametrize(
    "arguments",
    [["--from", "soon"], ["--from", "2s", "--to", "1s"], ["--format", "xml"], ["--top", "0"]],
)
def test_wrong_usage_exits_2(arguments):
    assert wattline("report", SMALL_TRACE, *arguments).returncode == 2


def test_rows_cover_all_inputs_unless_they_are_grouped():
    other = write("other.json", SMALL.replace(b'"rank": 3', b'"rank": 4'))
    assert by_name(report(SMALL_TRACE, other)["kernels"], "executions")["gemm"] == 4
    rows = report(SMALL_TRACE, other, "--by", "rank", "--by", "stream,team")["kernels"]
    assert [row["dimensions"] for row in rows if row["name"] == "gemm"] == [
        {"rank": rank, "stream": 7, "team": None} for rank in (3, 4)
    ]


def test_csv_keeps_names_as_text():
    names = ['say "hi", twice', "two\nlines", "=cmd()", "@sum", "-1", "\x1b[2J"]
    path = trace_of(*[{"name": name, "dur": 9 - at} for at, name in enumerate(names)])
    text = wattline("report", path, "--format", "csv", "--by", "stream").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["name"] for row in rows] == [*names[:2], "'=cmd()", "'@sum", "'-1", "\\x1b[2J"]
    assert (rows[0]["total_ns"], rows[0]["successful"], rows[0]["stream"]) == ("9000", "", "7")


def test_csv_of_another_table_and_of_an_empty_one():
    def table(name):
        return wattline("report", SMALL_TRACE, "--format", "csv", "--table", name).stdout

    assert table("copies").splitlines()[1].startswith("Memcpy HtoD (Pageable -> Device),host_to")
    assert table("marks") == "name,domain,count,traced_share,overhead_percent,losses\n"


def test_csv_of_devices_says_whose_they_are_and_what_was_lost():
    path = write("cut.json", SMALL[: SMALL.index(b'{"ph": "M"')])
    text = wattline("report", path, "--format", "csv", "--table", "devices").stdout
    [row] = csv.DictReader(io.StringIO(text))
    assert (row["rank"], row["path"], row["losses"]) == ("3", "cut.json", "truncated")


def test_a_dimension_that_a_table_lacks_is_named():
    result = report(SMALL_TRACE, "--by", "thread")
    assert "No row of kernels has the dimension 'thread'." in [n["text"] for n in result["notes"]]
    assert result["spans"][0]["dimensions"] == {"thread": 41}


def test_a_window_outside_the_trace_gives_no_device_figures():
    result = report(SMALL_TRACE, "--from", "10s")
    assert (result["devices"], result["notes"][0]["code"]) == ([], "window_outside_source")


def test_memory_held_when_a_window_opens_is_its_peak():
    [device] = report(SMALL_TRACE, "--from", "100us", "--to", "200us")["devices"]
    assert (device["peak_memory_bytes"], device["allocations"]) == (5096, 0)


def test_ranks_with_one_pid_stay_apart_in_perfetto(perfetto_sql):
    other = write("other.json", SMALL.replace(b'"rank": 3', b'"rank": 4'))
    wattline("merge", SMALL_TRACE, other, "-o", "job.pftrace")
    assert figures(report("job.pftrace")) == figures(report(SMALL_TRACE, other))
    processes, kernels, arrows, memory = perfetto_sql(
        "job.pftrace",
        "select name from process where name like 'python%' order by name",
        """select count(*), sum(dur), max(extract_arg(arg_set_id, 'debug.grid'))
           from slice where category = 'kernel'""",
        "select count(*) from flow",
        """select max(value) from counter join counter_track t on t.id = track_id
           where t.name = 'Memory in use (bytes)'""",
    )
    assert processes == [("python (rank 3)",), ("python (rank 4)",)]
    assert (kernels, arrows, memory) == ([(6, 2 * 200_500, "8,2,1")], [(6,)], [(5096,)])


def test_perfettos_classes_decode_the_track_tree():
    wattline("merge", SMALL_TRACE, "-o", "it.pftrace")
    tracks = {
        packet.track_descriptor.uuid: packet.track_descriptor
        for packet in packets(Path("it.pftrace").read_bytes())
        if packet.HasField("track_descriptor")
    }
    streams = [track for track in tracks.values() if track.name == "Stream 7"]
    assert len(streams) == 2  # Two kernels overlap, so the stream has two lanes.
    assert len({track.sibling_merge_key_int for track in streams}) == 1
    device = tracks[streams[0].parent_uuid]
    assert (device.name, tracks[device.parent_uuid].process.pid) == ("GPU 0: Example GPU", 41)
    [thread] = [track for track in tracks.values() if track.HasField("thread")]
    assert thread.disallow_merging_with_system_tracks
    assert thread.parent_uuid == device.parent_uuid


def test_a_recording_of_format_1_still_opens_whole():
    recordings = ROOT / "tests/recordings"
    expected = json.loads((recordings / "format-1.report.json").read_text())

    def assert_holds(found, wanted):
        """Later releases may add keys, and may change none."""
        if isinstance(wanted, dict):
            for key in wanted.keys() - {"path"}:
                assert_holds(found[key], wanted[key])
        elif isinstance(wanted, list):
            for pair in zip(found, wanted, strict=True):
                assert_holds(*pair)
        else:
            assert found == wanted

    found = report(recordings / "format-1.pftrace", "--by", "rank,stage")
    # It was merged from two unrelated runs.
    assert found["notes"].pop()["code"] == "other_job"
    assert_holds(found, expected)


def test_a_table_needs_csv():
    done = wattline("report", SMALL_TRACE, "--table", "spans")
    assert (done.returncode, "--format csv" in done.stderr) == (2, True)


@pytest.mark.parametrize("command", [[], ["run"], ["report"], ["merge"]])
def test_help_fits_80_columns(command):
    assert max(map(len, wattline(*command, "--help").stdout.splitlines())) <= 80


def test_a_window_inside_a_gap_is_all_idle():
    text = wattline("report", SMALL_TRACE, "--from", "300us", "--to", "700us").stdout
    assert "busy 0 ns (0.0%), idle 400 us, clipped to the window" in text
