"""The rank that holds a job up, in traces of a simulated job that knows what truly happened."""

import csv
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support.ranks import BASE_NS, GEMM, LOADER, MS, SECOND, US, Fault, Job
from support.wattline import report, wattline

LATE = Job(faults=(Fault(5),))


def named(result):
    return [(each["rank"], each["cause"]) for each in result["stragglers"]]


def note(result, code):
    [text] = [each["text"] for each in result["notes"] if each["code"] == code]
    return text


def text_of(*arguments):
    done = wattline("report", *arguments)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def table(folder, name):
    done = wattline("report", folder, "--format", "csv", "--table", name)
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout)))


@pytest.mark.parametrize(
    ("fault", "cause", "evidence"),
    [
        ("slower_kernels", "slower_kernels", GEMM),
        ("more_work", "more_work", "more often"),
        ("larger_work", "more_work", "more blocks"),
        ("host_gap", "host_gap", LOADER),
    ],
)
def test_a_late_rank_is_named_with_its_cause_delay_and_cost(fault, cause, evidence):
    job = Job(faults=(Fault(5, fault),), ranks_per_host=4, offset_ms=40)
    run = job.write()
    result = report(run.folder)
    assert (result["job"]["verdict"], named(result)) == ("stragglers", [(5, cause)])
    [late] = result["stragglers"]
    assert evidence in " ".join(late["evidence"])
    assert (late["machine"], late["always_late"], late["cost_j"]) == ("node001", True, None)
    assert late["late_ns"] == pytest.approx(run.late_ns(5), rel=0.02)
    lost_ns = run.duration_ns - job.healthy().simulate().duration_ns
    assert late["cost_ns"] == pytest.approx(lost_ns, rel=0.1)


def test_a_throttled_gpu_is_told_from_slower_kernels_and_its_cost_has_joules():
    run = LATE.write()
    start = BASE_NS + (LATE.start_s - 1) * SECOND
    rows = [
        f"{start + at * 50 * MS},{gpu},300,{1300 if gpu == 5 else 1400},{0x20 * (gpu == 5):#018x}"
        for at in range(100)
        for gpu in range(8)
    ]
    head = "time_ns,index,power_w,clocks.sm,clocks_event_reasons.active"
    Path("power.csv").write_text("\n".join([head, *rows, ""]))
    result = report(run.folder, "--meter", "power.csv")
    assert named(result) == [(5, "throttled")]
    [late] = result["stragglers"]
    assert "1300 MHz" in " ".join(late["evidence"])
    assert late["cost_high_j"] == pytest.approx(8 * 300 * late["cost_ns"] / SECOND, rel=0.01)
    assert 0 < late["cost_low_j"] <= late["cost_j"] <= late["cost_high_j"]


def test_a_delay_that_nothing_recorded_explains_has_no_cause():
    run = replace(LATE, host_events=False).write()
    for path in run.folder.iterdir():
        trace = json.loads(path.read_text())
        trace["traceEvents"] = [it for it in trace["traceEvents"] if "nccl" in it["name"]]
        path.write_text(json.dumps(trace))
    assert named(report(run.folder)) == [(5, "unknown")]


@pytest.mark.parametrize(
    "shape", [{}, {"tensor_parallel": 2}, {"overlap": True}, {"synchronizes": False}], ids=str
)
def test_a_healthy_job_has_none_and_its_waiting_is_told_from_its_transfer(shape):
    run = Job(ranks_per_host=2, offset_ms=40, **shape).write()
    result = report(run.folder)
    assert (result["job"]["verdict"], named(result), result["hangs"]) == ("no_straggler", [], [])
    for row in result["job"]["ranks"]:
        assert row["waiting_ns"] == pytest.approx(run.waiting_ns(row["rank"]), abs=MS)
        assert row["transfer_ns"] == pytest.approx(run.transfer_ns(row["rank"]), abs=MS)


@pytest.mark.parametrize("group_names", [True, False])
def test_among_several_groups_those_that_pass_the_delay_on_are_not_blamed(group_names):
    run = Job(faults=(Fault(5, share=0.1),), tensor_parallel=2, group_names=group_names).write()
    result = report(run.folder)
    assert named(result) == [(5, "slower_kernels")]
    assert result["stragglers"][0]["passed_on_by"] == [4]
    used = [each["ranks"] for each in result["job"]["groups"] if each["collectives"]]
    assert [ranks for ranks in sorted(used) if len(ranks) == 2] == [[0, 1], [2, 3], [4, 5], [6, 7]]
    if group_names:
        assert sorted(used) == sorted(ranks for name, ranks in run.groups.items() if name != "0")


def test_a_delay_is_followed_through_a_chain_of_groups():
    chain = ([0, 1, 2], [2, 3, 4], [4, 5, 6], list(range(7)))
    run = Job(ranks=7, faults=(Fault(0, "host_gap", 0.2),), groups=chain).write()
    result = report(run.folder)
    assert named(result) == [(0, "host_gap")]
    assert {2, 4} <= set(result["stragglers"][0]["passed_on_by"])


def test_of_two_stragglers_the_worse_comes_first():
    run = Job(faults=(Fault(2, "more_work", 0.08), Fault(6, "host_gap", 0.15))).write()
    assert named(report(run.folder)) == [(6, "host_gap"), (2, "more_work")]


def test_one_that_comes_and_goes_has_its_stretches():
    steps = [*range(10, 25), *range(45, 60)]
    run = Job(ranks=4, steps=70, faults=(Fault(1, share=0.1, steps=steps),)).write()
    [late] = report(run.folder)["stragglers"]
    assert (late["rank"], late["always_late"], late["first_step"]) == (1, False, 10)
    edges = [each[edge] - BASE_NS for each in late["stretches"] for edge in ("start_ns", "end_ns")]
    assert edges == pytest.approx([run.step_starts[at] for at in (10, 25, 45, 60)], abs=120 * MS)
    assert late["late_while_late_ns"] == pytest.approx(10 * MS, rel=0.1)
    before = report(run.folder, "--from", "2700ms", "--to", "4600ms")
    assert (named(before), before["hangs"]) == ([], [])


def test_clocks_are_aligned_in_offset_and_drift_within_the_stated_error():
    run = Job(ranks=4, ranks_per_host=1, steps=60, offset_ms=300, drift_ppm=200).write()
    job = report(run.folder)["job"]
    assert [clock["reference"] for clock in job["clocks"]] == [True, False, False, False]
    for rank, clock in enumerate(job["clocks"][1:], 1):
        assert clock["drift_ppm"] == pytest.approx(run.drift_ppm(rank), abs=2)
        assert 0 < clock["error_ns"] < 30 * US  # The ends themselves scatter by some 5 us.
        for true_ns in (run.step_starts[0], run.step_starts[-1]):
            ahead_ns = run.ahead_ns(rank, true_ns)
            since_ns = true_ns + ahead_ns - (clock["at_ns"] - BASE_NS)
            fitted_ns = clock["offset_ns"] + clock["drift_ppm"] / 1e6 * since_ns
            assert fitted_ns == pytest.approx(ahead_ns, abs=clock["error_ns"])
    assert "the remaining error is within" in text_of(run.folder)


BARE = replace(LATE, marks_steps=False, host_events=False, group_names=False)


@pytest.mark.parametrize("ranks", [2, 8])
def test_twenty_collectives_suffice_without_steps_or_host_events(ranks):
    job = replace(BARE, ranks=ranks, steps=20, faults=(Fault(1),), ranks_per_host=1, offset_ms=40)
    assert named(report(job.write().folder)) == [(1, "slower_kernels")]


@pytest.mark.parametrize("steps", [1, 5])
def test_too_few_collectives_give_no_guess(steps):
    run = replace(BARE, steps=steps, faults=(Fault(5, share=0.5),)).write()
    result = report(run.folder)
    assert (result["job"]["verdict"], named(result)) == ("cannot_tell", [])
    assert "cannot tell" in text_of(run.folder)


def test_a_missing_rank_and_unrelated_files_are_named():
    run = LATE.write()
    run.path(7).unlink()
    (run.folder / "train.log").write_text("loss 0.3\n")
    (run.folder / "config.json").write_text('{"layers": 2}')
    result = report(run.folder)
    assert (result["job"]["missing_ranks"], named(result)) == ([7], [(5, "slower_kernels")])
    assert "Rank 7 of 8" in note(result, "missing_ranks")
    for said in (note(result, "unrelated_files"), text_of(run.folder)):
        assert "train.log" in said
        assert "config.json" in said


def test_a_missing_straggler_gets_nobody_else_blamed():
    run = LATE.write()
    run.path(5).unlink()
    assert named(report(run.folder)) == []
    assert "Rank 5 of 8 is missing" in text_of(run.folder)


def test_two_files_with_one_rank_are_named():
    run = LATE.write()
    shutil.copy(replace(LATE, seed=1).write("other").path(2), run.folder / "again.json")
    result = report(run.folder)
    assert named(result) == [(5, "slower_kernels")]
    assert "again.json" in note(result, "repeated_rank")
    assert run.path(2).name in note(result, "repeated_rank")


@pytest.mark.parametrize("other", [{"ranks": 16}, {"start_s": 9_000}], ids=str)
def test_a_file_of_another_job_is_named_and_not_compared(other):
    run = LATE.write()
    stranger = Job(seed=1, faults=(Fault(3, share=0.5),), **other).simulate()
    run.path(3).write_text(stranger.trace(3))
    result = report(run.folder)
    assert (named(result), result["hangs"]) == ([(5, "slower_kernels")], [])
    assert run.path(3).name in note(result, "other_job")


@pytest.mark.parametrize("gzip", [False, True])
def test_a_cut_file_is_named(gzip):
    run = replace(LATE, gzip=gzip).write()
    whole = run.path(2).read_bytes()
    run.path(2).write_bytes(whole[: len(whole) * 2 // 3])
    result = report(run.folder)
    assert (named(result), result["hangs"]) == ([(5, "slower_kernels")], [])
    cut = [Path(source["path"]).name for source in result["sources"] if source["truncated"]]
    assert cut == [run.path(2).name]
    assert run.path(2).name in text_of(run.folder)


def test_names_stay_text():
    run = LATE.write()
    hostile = '=cmd|"x",\x1b[2J\n'
    for path in run.folder.iterdir():
        text = path.read_text()
        for old in (GEMM, "node000"):
            text = text.replace(json.dumps(old), json.dumps(hostile))
        path.write_text(text.replace(': "0"', ": " + json.dumps(hostile)))
    [late] = report(run.folder)["stragglers"]
    assert late["machine"] == late["group_name"] == hostile
    assert "\x1b" not in text_of(run.folder)
    for name, column in {
        "stragglers": "group_name", "ranks": "machine", "groups": "name", "clocks": "machine",
    }.items():  # fmt: skip
        rows = table(run.folder, name)
        assert rows[0][column].startswith('\'=cmd|"x",')
        assert "\x1b" not in "".join(cell for row in rows for cell in row.values())
