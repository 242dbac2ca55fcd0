"""A folder with a file for each rank and profiling cycle, and what a report says of repeats."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support.cycles import cycle_path, shift, write_cycles
from support.ranks import ALL_REDUCE, BASE_NS, MS, SECOND, US, Fault, Job
from support.wattline import report, wattline

HEALTHY = Job(ranks=4, ranks_per_host=2, offset_ms=40, drift_ppm=20)
LATE = replace(HEALTHY, faults=(Fault(2, share=0.1),))


def named(result):
    return [it["rank"] for it in result["stragglers"]]


def notes(result):
    return {it["code"]: it["text"] for it in result["notes"]}


def text_of(*arguments):
    return " ".join(wattline("report", *arguments).stdout.split())


def collectives_in(events):
    return [it for it in events if it["name"] == ALL_REDUCE]


@pytest.mark.sanitized
@pytest.mark.parametrize("backend", ["nccl", "gloo"])
def test_short_cycles_are_one_job_whose_gaps_cost_nothing(backend):
    def move_to_host(rank, _, events):
        for it in collectives_in(events) * (backend == "gloo"):
            it.update(cat="user_annotation", name="gloo:all_reduce", pid=4_000 + rank, tid=1)

    run = write_cycles(LATE, cycles=5, edit=move_to_host)
    result = report("job")
    assert (named(result), result["notes"], result["hangs"]) == ([2], [], [])
    for row in result["job"]["ranks"]:
        assert (row["cycles"], row["collectives"], row["matched"]) == (5, 30, 30)
        assert row["waiting_ns"] == pytest.approx(run.waiting_ns(row["rank"]), abs=MS)
    [late] = result["stragglers"]
    lost_ns = run.duration_ns - HEALTHY.simulate().duration_ns
    assert late["cause"] == "slower_kernels"
    assert late["cost_ns"] == pytest.approx(lost_ns, rel=0.1)
    assert late["cost_share"] == pytest.approx(lost_ns / run.duration_ns, rel=0.1)
    assert "Job: 4 ranks on 2 hosts, in 5 profiling cycles" in text_of("job")


def test_a_straggler_of_earlier_cycles_is_late_only_in_them():
    job = replace(HEALTHY, faults=(Fault(2, share=0.2, steps=range(20)),))
    run = write_cycles(job, cycles=3)
    [late] = report("job")["stragglers"]
    assert (late["rank"], late["always_late"]) == (2, False)
    starts = [BASE_NS + run.step_starts[step] for step in (0, 10, 20)]
    true = [starts[0], starts[1], starts[1] + 60 * SECOND, starts[2] + 60 * SECOND]
    found = [it[key] for it in late["stretches"] for key in ("start_ns", "end_ns")]
    assert found == pytest.approx(true, abs=job.step_ms * MS)

    page = wattline("report", "job", "--format", "html").stdout
    heat = json.loads(page.partition("heat-data")[2].partition(">")[2].partition("</")[0])
    assert [it > 10 * MS / US for it in heat["late_us"][2]] == [True] * 20 + [False] * 10


def test_a_rank_that_comes_late_out_of_each_gap_is_no_straggler():
    def save_slowly(rank, cycle, events):
        """The others begin half a second sooner, and wait that long in their first collective."""
        first = collectives_in(events)[0]
        if rank != 1 and cycle > 0:
            shift([it for it in events if it["ts"] <= first["ts"]], -500)
            first["dur"] += 500 * MS / US

    write_cycles(replace(HEALTHY, steps=40), cycles=10, edit=save_slowly)
    job = report("job")["job"]
    assert job["verdict"] == "no_straggler"
    assert all(row["matched"] == 31 and abs(row["late_ns"]) < MS for row in job["ranks"])


@pytest.mark.parametrize("seed", range(3))
def test_cycles_that_lack_collectives_at_their_ends_match_across_an_hour(seed):
    dice = random.Random(seed)

    def fray(_rank, _cycle, events):
        found = collectives_in(events)
        for it in found[: dice.randrange(3)] + found[len(found) - dice.randrange(3) :]:
            events.remove(it)

    write_cycles(replace(LATE, seed=seed, steps=15, layers=4, overlap=True), 5, 3_600, edit=fray)
    job = report("job")["job"]
    assert all(row["matched"] >= 0.8 * row["collectives"] for row in job["ranks"])
    assert len(job["clocks"]) == 20
    assert max(it["error_ns"] for it in job["clocks"]) < 50 * US


@pytest.mark.parametrize("lacking", [(0, 0), (2, 1), (3, 2)], ids=str)
def test_a_cycle_that_one_rank_lacks_is_compared_among_the_others(lacking):
    write_cycles(LATE, cycles=3)
    cycle_path(*lacking).unlink()
    result = report("job")
    assert named(result) == [2]
    matched = [20 if rank == lacking[0] else 30 for rank in range(4)]
    assert [row["matched"] for row in result["job"]["ranks"]] == matched


def test_merge_aligns_every_cycle_of_a_clock_that_was_set_between_them():
    write_cycles(
        LATE, cycles=3, edit=lambda rank, cycle, events: shift(events, 5 * (rank > 1 == cycle))
    )
    done = wattline("merge", "job", "-o", "all.pftrace")
    assert "rank-" not in done.stderr
    merged = report("all.pftrace")
    assert named(merged) == [2]
    clocks = merged["job"]["clocks"]
    assert len(clocks) == 12
    assert max(abs(it["offset_ns"]) + it["error_ns"] for it in clocks) < 50 * US

    wattline("merge", "job", "-o", "last.pftrace", "--from", "100s")
    assert [row["collectives"] for row in report("last.pftrace")["job"]["ranks"]] == [10] * 4


@pytest.mark.parametrize("told_by", ["pid", "numbers"])
def test_an_earlier_run_is_named_once_and_not_compared(told_by):
    def mark(pids):
        def edit(_rank, cycle, events):
            for at, it in enumerate(collectives_in(events) * (told_by == "numbers")):
                it["args"]["Seq"] = 1 + 100 * cycle + at
            for it in events * (told_by == "pid"):
                it["pid"] += pids * (it["cat"] != "kernel")

        return edit

    write_cycles(LATE, cycles=3, folder="old", edit=mark(0))
    write_cycles(replace(HEALTHY, start_s=5_000), cycles=3, folder="new", edit=mark(100))
    result = report("old", "new")
    assert result["job"]["verdict"] == "no_straggler"
    assert list(notes(result)) == ["repeated_rank"]
    assert (
        f"rank 0 is compared as it is in {cycle_path(0, 0, 'new')} and 2 later cycles, not as in "
        f"{cycle_path(0, 0, 'old')} and 2 later cycles, from another time"
    ) in notes(result)["repeated_rank"]


def test_a_cut_copy_of_a_cycle_is_a_repeat():
    write_cycles(LATE, cycles=3)
    whole = cycle_path(1, 1).read_bytes()
    Path("job/cut.json").write_bytes(whole[: len(whole) * 2 // 3])
    result = report("job")
    assert [row["matched"] for row in result["job"]["ranks"]] == [30] * 4
    assert "not as in job/cut.json" in notes(result)["repeated_rank"]


def test_a_copied_file_is_a_note_in_every_format():
    run = LATE.write()
    shutil.copy(run.path(3), "job/z.json")
    words = f"Left out a trace in job/z.json: it is counted once, from {run.path(3)}."
    assert notes(report("job")) == {"copies_left_out": words}
    for form in ("text", "html"):
        assert words in text_of("job", "--format", form)
    assert wattline("merge", "job", "-o", "all.pftrace").stderr.count(words) == 1


def test_no_straggler_is_said_only_of_the_ranks_that_were_compared():
    run = LATE.write()
    replace(LATE, steps=3).write("short").path(2).replace(run.path(2))
    said = (
        "No straggler was found among the 3 ranks that could be compared, which leaves out rank 2."
    )
    assert said in text_of("job")


def test_a_group_has_the_programs_own_name_beside_its_ranks():
    replace(LATE, tensor_parallel=2).write()
    text = text_of("job")
    assert "group 2: ranks 2" in text
    assert "@" not in text
    assert "2@2" in [it["name"] for it in report("job")["job"]["groups"]]
