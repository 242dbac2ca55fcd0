"""`merge` of a job's ranks: one clock, and only what was chosen."""

import json
import re
from pathlib import Path

import pytest
from support.ranks import BASE_NS, MS, US, Fault, Job
from support.traces import figures
from support.wattline import ROOT, SCENARIOS, by_name, losses, notes, report, wattline

pytestmark = pytest.mark.sanitized

JOB = Job(ranks=6, ranks_per_host=2, offset_ms=40, drift_ppm=200, faults=(Fault(3, share=0.1),))
SPLIT = ("--by", "machine,rank,device")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return JOB.write(tmp_path_factory.mktemp("job"))


def merge(*arguments, output="all.pftrace"):
    done = wattline("merge", *arguments, "-o", output)
    assert done.returncode == 0, done.stderr
    return done.stderr


def moments(result):
    return [(it["first_work_ns"], it["last_work_ns"]) for it in result["devices"]]


def totals(result):
    keys = ("name", "dimensions", "executions", "total_ns")
    return [[row[key] for key in keys] for row in result["kernels"]]


def true_starts(run, rank):
    """Of its collectives, on the clock of the first host."""
    return [BASE_NS + round(each.starts[rank]) for each in run.collectives]


def test_collectives_end_on_the_true_clock_within_the_stated_error(run, perfetto_sql):
    error = re.search(r"remaining error is within ([\d.]+) us", merge(run.folder))
    [rows] = perfetto_sql(
        "all.pftrace",
        f"""select process.name, ts + dur - {BASE_NS} from slice
            join process_track on track_id = process_track.id join process using (upid)
            where category = 'kernel' and slice.name like 'nccl%' order by ts""",
    )
    for rank in range(JOB.ranks):
        ends = [end for name, end in rows if name.endswith(f"(rank {rank}) on {run.machine(rank)}")]
        truth = [each.ends[rank] for each in run.collectives]
        assert ends == pytest.approx(truth, abs=float(error[1]) * US)
    assert float(error[1]) < 50


def test_the_result_reports_as_its_inputs_do(run):
    merge(run.folder)
    merged, inputs = report("all.pftrace", *SPLIT), report(run.folder, *SPLIT)
    assert (merged["kernels"], merged["calls"]) == (inputs["kernels"], inputs["calls"])
    assert {tuple(row["dimensions"].values()) for row in merged["kernels"]} == {
        (run.machine(rank), rank, rank % 2) for rank in range(JOB.ranks)
    }
    spans = by_name(inputs["spans"], "total_ns")
    assert by_name(merged["spans"], "total_ns").keys() == spans.keys()
    whole = [sum(row["total_ns"] for row in each["spans"]) for each in (merged, inputs)]
    assert whole[0] == pytest.approx(whole[1], rel=200e-6)
    [straggler] = merged["stragglers"]
    assert (straggler["rank"], straggler["cause"]) == (3, "slower_kernels")
    assert straggler["late_ns"] == pytest.approx(run.late_ns(3), abs=50 * US)
    assert max(abs(it["offset_ns"]) for it in inputs["job"]["clocks"]) > 39 * MS
    assert max(abs(it["offset_ns"]) for it in merged["job"]["clocks"]) < 20 * US
    assert (losses(merged), set(notes(merged))) == ({}, {"clocks_aligned"})


def test_clocks_are_aligned_once_or_not_at_all(run):
    merge(run.folder)
    assert "aligned already" in merge("all.pftrace", output="again.pftrace")
    aligned = moments(report("all.pftrace"))
    assert moments(report("again.pftrace")) == aligned

    assert "lock" not in merge(run.folder, "--no-align", output="raw.pftrace")
    assert figures(report("raw.pftrace")) == figures(report(run.folder))
    merge("raw.pftrace", output="later.pftrace")
    assert moments(report("later.pftrace")) == aligned != moments(report("raw.pftrace"))


def test_too_few_collectives_leave_the_times_and_say_so():
    Job(ranks=2, ranks_per_host=1, steps=3, offset_ms=40).write()
    assert "could not be aligned" in merge("job")
    assert moments(report("all.pftrace")) == moments(report("job"))


def test_no_rank_is_moved_to_before_zero():
    run = Job(ranks=2, ranks_per_host=1, offset_ms=40, start_s=0.001).write()
    for rank, first_us in enumerate((200_000, 0)):
        trace = json.loads(run.path(rank).read_text())
        del trace["baseTimeNanoseconds"]
        events = [it for it in trace["traceEvents"] if it["ts"] > first_us]
        trace["traceEvents"] = [it | {"ts": it["ts"] - first_us} for it in events]
        run.path(rank).write_text(json.dumps(trace))
    merge("job")
    merged = report("all.pftrace")
    assert (merged["kernels"], losses(merged)) == (report("job")["kernels"], {})
    assert abs(merged["job"]["clocks"][1]["offset_ns"]) < 20 * US


def test_chosen_ranks_are_kept_whole_on_the_clock_of_the_job(run):
    merge(run.folder)
    whole = report("all.pftrace", "--by", "rank")
    assert "No input has ranks 7-9" in merge(run.folder, "--ranks", "2-3, 5,7-9")
    part = report("all.pftrace", "--by", "rank")
    assert part["kernels"] == [
        it for it in whole["kernels"] if it["dimensions"]["rank"] in (2, 3, 5)
    ]
    assert moments(part) == [moments(whole)[rank] for rank in (2, 3, 5)]


def test_ranks_are_chosen_within_one_recording():
    ranks = "; ".join(f"RANK={rank} {SCENARIOS} ten" for rank in range(3))
    wattline("run", "-o", "run.pftrace", "--", "sh", "-c", ranks)
    merge("run.pftrace", "--ranks", "0,2")
    part = report("all.pftrace", "--by", "rank")
    assert {it["dimensions"]["rank"]: it["count"] for it in part["spans"]} == {0: 10, 2: 10}
    assert (losses(part), notes(part)[-1]) == ({}, "excerpt")


def test_a_window_is_the_same_time_on_every_rank(run, perfetto_sql):
    # So near that the offset of 40 ms would put a collective on the other side.
    first, last = true_starts(run, 0)[10] - 12 * MS, true_starts(run, 0)[20] - 12 * MS
    start = report(run.path(0))["sources"][0]["start_ns"]
    for window in ((first, last), (f"{first - start}ns", f"{last - start}ns")):
        merge(run.folder, "--from", str(window[0]), "--to", str(window[1]))
        part = report("all.pftrace", "--by", "rank")
        counts = [it["executions"] for it in part["kernels"] if it["name"].startswith("nccl")]
        assert (counts, losses(part)) == ([10] * JOB.ranks, {})
    [[(earliest, latest, unended)]] = perfetto_sql(
        "all.pftrace", f"select min(ts) - {first}, max(ts) - {last}, sum(dur < 0) from slice"
    )
    assert (abs(earliest) < 50 * MS, latest < MS, unended) == (True, True, 0)


@pytest.mark.parametrize("name", ["capped", "library", "sampled", "sensors", "serving"])
def test_a_window_of_a_recording_reports_as_that_window_does(name):
    path = ROOT / f"tests/recordings/format-1-{name}.pftrace"
    [source] = report(path)["sources"]
    start = source["timeline_start_ns"] or source["start_ns"]
    quarter = (source["end_ns"] - start) // 4
    window = ("--from", str(start + quarter), "--to", str(start + 3 * quarter))
    merge(path, *window)
    part, expected = report("all.pftrace"), report(path, *window)
    assert totals(part) == totals(expected)
    ended = [[it for it in each["spans"] if it["count"]] for each in (part, expected)]
    assert by_name(ended[0], "total_ns") == by_name(ended[1], "total_ns")
    assert [it["id"] for it in part["requests"]] == [it["id"] for it in expected["requests"]]
    assert (part["metrics"], losses(part)) == ([], losses(expected))
    for ours, theirs in zip(part["devices"], expected["devices"], strict=name != "library"):
        assert ours["peak_memory_bytes"] == theirs["peak_memory_bytes"]
    for ours, theirs in zip(part["sensors"], expected["sensors"], strict=True):
        for key in ("peak_w", "peak_celsius", "throttled_ns"):
            assert ours[key] == theirs[key]
    if name in ("capped", "sampled"):
        watts = [each["sensors"][0]["mean_w"] for each in (part, expected)]
        assert watts[0] == pytest.approx(watts[1], rel=0.1)


def test_a_part_never_takes_the_place_of_the_whole():
    Job(ranks=2).write()
    whole = report("job")["kernels"]
    merge("job", output="whole.pftrace")
    merge("job", "--to", "1s", output="job/a-part.pftrace")
    assert report("job")["kernels"] == whole
    assert report("job/a-part.pftrace", "whole.pftrace")["kernels"] == whole


def test_a_hang_shows_in_the_whole_and_is_not_sought_in_a_part():
    call = {"ph": "X", "cat": "user_annotation", "name": "gloo:all_reduce", "pid": 7, "tid": 7}
    Path("job").mkdir()
    for rank, name in enumerate(("gloo:all_reduce", "checkpoint", "gloo:all_reduce")):
        events = [call | {"ts": 1e5 * at, "dur": 900} for at in range(1, 11)]
        events.append(call | {"name": name, "ts": 11e5, "dur": 30e6})
        trace = {"distributedInfo": {"rank": rank, "world_size": 3}, "traceEvents": events}
        Path(f"job/{rank}.json").write_text(json.dumps(trace))
    merge("job")
    assert [it["not_entered"] for it in report("all.pftrace")["hangs"]] == [[1]]
    merge("job", "--to", "2s")
    assert report("all.pftrace")["hangs"] == []


def test_ranks_with_one_pid_stay_apart_in_the_viewer(perfetto_sql):
    run = Job(ranks=2, ranks_per_host=1).write()
    run.path(1).write_text(run.path(1).read_text().replace('id": 4001', 'id": 4000'))
    merge("job")
    [rows] = perfetto_sql(
        "all.pftrace",
        """select process.name, count(*) from slice
           join thread_track on track_id = thread_track.id join thread using (utid)
           join process using (upid) where slice.name like 'ProfilerStep%' group by 1 order by 1""",
    )
    assert [(name.strip(), count) for name, count in rows] == [
        ("(rank 0) on node000", 30),
        ("(rank 1) on node001", 30),
    ]


def test_a_rank_in_a_pipe_is_aligned_too(run):
    merge(run.path(0), run.path(5))
    arguments = (run.path(0), "/dev/stdin", "-o", "piped.pftrace")
    assert wattline("merge", *arguments, input=run.path(5).read_text()).returncode == 0
    assert moments(report("piped.pftrace")) == moments(report("all.pftrace"))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        *((f"--ranks={it}", 2, "not a list") for it in ("3-1", "-1", "1,", "a", "1-", "9" * 20)),
        ("--from=2s --to=1s", 2, "must be earlier"),
        ("--ranks=6-99999999999", 1, "the inputs have ranks 0-5"),
        ("--from=1h", 1, "the inputs last 3."),
    ],
)
def test_a_choice_that_makes_no_sense_is_refused(run, options, status, words):
    done = wattline("merge", run.folder, *options.split(), "-o", "all.pftrace")
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr
    assert list(Path().glob("all.pftrace*")) == []
