"""`wattline diff` on traces with planted changes, on real traces, and on real runs."""

import csv
import gzip
import io
import json
import random
import re
import shutil
from pathlib import Path

import pytest
import test_sampling
from support.ranks import GEMM, Fault, Job
from support.wattline import fake_cuda, record, script, wattline

KERNELS = {"gemm": 400, "softmax": 200, "relu": 50}  # Microseconds.


def trace(path, kernels=KERNELS, steps=20, jitter=0.0, marks=True, launches=None, host_us=0):
    """Each step launches each kernel once, or as often as `launches` says."""
    dice = random.Random(path)
    events, now = [], 1_000_000.0

    def add(category, name, start, **place):
        span = {"ph": "X", "cat": category, "name": name, "ts": start, "dur": now - start}
        events.append(span | place)

    for step in range(steps):
        step_start = now
        if host_us:
            now += host_us
            add("user_annotation", "load", step_start, pid=9, tid=9)
        for name, time in kernels.items():
            for _ in range((launches or {}).get(name, 1)):
                start = now
                now += time * dice.lognormvariate(0, jitter)
                add("kernel", name, start, pid=0, tid=7)
        if marks:
            add("user_annotation", f"ProfilerStep#{step}", step_start, pid=9, tid=9)
        now += 10
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps({"traceEvents": events}))
    return path


def slower(factor, name="gemm"):
    return KERNELS | {name: KERNELS[name] * factor}


def gate(before, after, *options):
    done = wattline("diff", before, after, "--fail-above", "5", "--format", "json", *options)
    result = json.loads(done.stdout)
    assert done.returncode == result["failed"], done.stderr
    return result


def offenders(result):
    return {each["name"] for each in result["offenders"]} - {None}


def row(result, name):
    [found] = [each for each in result["rows"] if (each["name"] or each["kind"]) == name]
    return found


def note(result, code):
    return " ".join(each["text"] for each in result["notes"] if each["code"] == code)


@pytest.mark.parametrize("marks", [True, False])
@pytest.mark.parametrize(("steps", "jitter"), [(2, 0), (5, 0.01), (20, 0.03), (400, 0.1)])
def test_a_tenth_more_fails_and_noise_does_not(steps, jitter, marks):
    shape = {"steps": steps, "jitter": jitter, "marks": marks}
    before = trace("before.json", **shape)
    assert not gate(before, before)["failed"]
    assert not gate(before, trace("again.json", **shape))["failed"]
    assert not gate(before, trace("faster.json", slower(0.7), **shape))["failed"]
    assert offenders(gate(before, trace("after.json", slower(1.1), **shape))) == {"gemm"}


def test_the_text_and_the_log_name_the_offender_and_only_a_gate_fails():
    before, after = trace("before.json"), trace("after.json", slower(1.3, "softmax"))
    done = wattline("diff", before, after, "--fail-above", "5%")
    assert done.returncode == 1
    assert done.stdout.startswith("Failed")
    assert "- Kernel softmax\n" in done.stdout
    assert re.search(r"softmax +200 .s +260 .s +\+30\.0% .* FAIL", done.stdout)
    assert "above 5%: Kernel softmax: +30.0%" in done.stderr
    assert "gemm" not in done.stderr
    assert wattline("diff", before, after, "--fail-above", "31").returncode == 0
    ungated = wattline("diff", before, after)
    assert (ungated.returncode, ungated.stderr) == (0, "")
    assert re.search("softmax .* slower", ungated.stdout)


def test_a_rise_that_noise_could_explain_passes_and_says_so():
    before = trace("before.json", steps=4, jitter=0.3)
    result = gate(before, trace("again.json", steps=4, jitter=0.3))
    assert row(result, "gemm")["change_percent"] > 5
    assert (row(result, "gemm")["gate"], result["failed"]) == ("unsure", False)
    assert "may be noise" in result["verdict"]


@pytest.mark.parametrize(("factor", "verdict"), [(1.06, "unsure"), (1.1, "failed")])
def test_a_little_more_in_every_kernel_may_be_the_machine(factor, verdict):
    before = trace("before.json")
    after = trace("after.json", {name: time * factor for name, time in KERNELS.items()})
    assert row(gate(before, after), "gemm")["gate"] == verdict
    assert offenders(gate(before, trace("one.json", slower(factor)))) == {"gemm"}


def test_a_minor_kernel_is_reported_and_not_gated():
    before = trace("before.json", KERNELS | {"tiny": 2})
    result = gate(before, trace("after.json", KERNELS | {"tiny": 4}))
    assert (row(result, "tiny")["status"], row(result, "tiny")["gate"]) == ("rose", None)
    assert not result["failed"]


@pytest.mark.parametrize(("marks", "basis"), [(True, "step"), (False, "scaled_run")])
def test_runs_of_other_lengths_are_compared_like_for_like(marks, basis):
    before, longer = trace("before.json", marks=marks), trace("long.json", steps=50, marks=marks)
    result = gate(before, longer)
    assert (result["basis"], result["length_ratio"], result["failed"]) == (basis, 2.5, False)
    assert row(result, "gemm")["after"] == pytest.approx(400_000 if marks else 8_000_000)
    assert row(gate(before, longer, "--totals"), "gemm")["change_percent"] == pytest.approx(150)
    shorter = trace("short.json", slower(1.1), steps=8, marks=marks)
    assert offenders(gate(before, shorter)) == {"gemm"}


@pytest.mark.parametrize("marks", [True, False])
def test_more_launches_of_a_kernel_fail(marks):
    after = trace("after.json", launches={"gemm": 2}, marks=marks)
    result = gate(trace("before.json", marks=marks), after)
    assert offenders(result) == {"gemm"}
    assert "more launches" in result["offenders"][0]["text"]


def test_a_slower_span_on_the_host_fails():
    result = gate(trace("before.json", host_us=500), trace("after.json", host_us=600))
    assert offenders(result) == {"load"}
    assert row(result, "step")["change_percent"] == pytest.approx(100 * 100 / 1150)


@pytest.mark.parametrize(
    ("kernels", "failing"),
    [
        ({"gemm": 400, "fused": 240}, set()),
        ({"gemm": 400, "fused": 300}, {"fused"}),
        (KERNELS | {"fused": 100}, {"fused"}),
        (KERNELS | {"fused": 10}, set()),
    ],
)
def test_new_kernels_stand_against_those_that_vanished(kernels, failing):
    result = gate(trace("before.json"), trace("after.json", kernels))
    assert row(result, "fused")["status"] == "new"
    assert row(result, "relu")["status"] == ("same" if "relu" in kernels else "vanished")
    assert offenders(result) == failing


def power_log(path, watts):
    """Beside a trace of 4 s from 1 s on, with an idle 60 W before and after."""
    lines = [f"{ms * 10**6},{watts if 1000 < ms <= 5000 else 60}" for ms in range(10, 7000, 10)]
    Path(path).write_text("\n".join(["time_ns,power_w", *lines]))
    return path


@pytest.mark.parametrize("name", ["gemm", "another"])
def test_more_joules_in_the_same_time_fail(name):
    before = trace("before.json", {"gemm": 100_000}, steps=40)
    after = trace("after.json", {name: 100_000}, steps=40)
    logs = ["--meter-before", power_log("before.csv", 260), "--meter-after"]
    assert not gate(before, after, *logs, "before.csv")["failed"]
    result = gate(before, after, *logs, power_log("after.csv", 360))
    assert offenders(result) == {name}
    assert row(result, name)["energy_after"] == pytest.approx(30, rel=0.03)
    energy = row(result, "energy")
    assert [energy["before"], energy["after"]] == pytest.approx([26, 36], rel=0.03)
    assert (energy["gate"], row(result, "step")["gate"]) == ("failed", "passed")
    assert "no meter" in note(gate(before, after, *logs[:2]), "no_meter")


def test_folders_of_ranks():
    Job(ranks=4, steps=10).write("before")
    Job(ranks=4, steps=15, seed=1).write("again")
    Job(ranks=4, steps=10, seed=2, faults=(Fault(2, share=0.12),)).write("after")
    result = gate("before", "again")
    assert (result["after"]["ranks"], result["after"]["steps"], result["failed"]) == (4, 15, False)
    failing = offenders(gate("before", "after", "--by", "rank"))
    assert {name for name in failing if GEMM in name} == {f"[rank=2] {GEMM}"}

    Path("again/rank-1.pt.trace.json").unlink()
    Path("again/config.json").write_text("{}")
    result = gate("before", "again")
    assert result["per_rank"]
    assert not result["failed"]
    assert "AFTER lacks rank 1" in note(result, "other_ranks")
    assert "config.json" in note(result, "unrelated_files")


def test_repeated_runs_show_how_much_runs_differ():
    for side, factors in [("before", [1, 0.85, 1.15, 0.95]), ("after", [1.1, 0.9, 1.2, 1.05])]:
        for run, factor in enumerate(factors):
            trace(f"{side}/{run}.json", slower(factor))
    assert gate("before/0.json", "after/0.json")["failed"]
    result = gate("before", "after")
    assert (result["after"]["runs"], row(result, "gemm")["gate"]) == (4, "unsure")


def test_what_could_not_be_read_never_passes():
    whole = trace("whole.json")
    Path("cut.json").write_bytes(Path(whole).read_bytes()[:5000])
    for sides in [(whole, "cut.json"), ("cut.json", whole)]:
        result = gate(*sides)
        assert result["failed"]
        assert "cut.json" in note(result, "truncated")
        assert row(result, "gemm")["status"] == "same"
    assert wattline("diff", whole, "cut.json").returncode == 0

    trace("folder/run.json")
    Path("folder/empty.json").touch()
    result = gate(whole, "folder")
    assert result["failed"]
    assert "empty.json" in note(result, "unreadable_files")

    for path in ["absent.json", "folder/empty.json"]:
        done = wattline("diff", whole, path, "--fail-above", "5")
        assert (done.returncode, done.stdout) == (1, "")
        assert path in done.stderr
    result = gate(whole, trace("host.json", {}, host_us=650))
    assert result["failed"]
    assert result["why_incomparable"] == "only BEFORE has traced kernels"


def test_wrong_usage():
    path = trace("run.json")
    limits = [["--fail-above", limit] for limit in ["", "-1", "nan", "five", "5,5"]]
    for more in [*limits, ["--fail-above"], ["--format", "xml"], [path], ["-o", path]]:
        assert wattline("diff", path, path, *more).returncode == 2, more
    assert wattline("diff", path).returncode == 2


HOSTILE = ["a|b", "``x`", "<img src=x>", "[a](b) @all #1", "=1+1", "one\n# two", "\x1b[2J", 'q",\\']


def test_names_stay_text_in_every_form():
    before = trace("before.json", dict.fromkeys(HOSTILE, 100))
    after = trace("`after`.json", dict.fromkeys(HOSTILE, 150))
    assert {each["name"] for each in gate(before, after)["rows"]} == {None, *HOSTILE}

    def printed(form):
        done = wattline("diff", before, after, "--fail-above", "5", "--format", form)
        assert "\x1b" not in done.stderr
        return done.stdout

    assert "\x1b" not in printed("text")
    rows = [each for each in csv.DictReader(io.StringIO(printed("csv"))) if each["name"]]
    assert [float(each["change_percent"]) for each in rows] == pytest.approx([50] * len(HOSTILE))
    assert {"'=1+1", 'q",\\'} <= {each["name"] for each in rows}

    markdown = printed("markdown")
    table = [line for line in markdown.splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in table} == {8}
    assert sum("FAIL" in line for line in table) == len(HOSTILE) + 2
    # As CommonMark has it, a code span ends at the next run of as many backticks.
    outside = re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", markdown)
    assert not set(outside) & set("`<[@#\x1b")


def test_markdown_fits_into_a_comment():
    names = [f"kernel_{number}_" + "x" * 300 for number in range(500)]
    before = trace("before.json", dict.fromkeys(names, 10), steps=2)
    after = trace("after.json", dict.fromkeys(names, 30), steps=2)
    wattline("diff", before, after, "--format", "markdown", "--top", "500", "-o", "diff.md")
    markdown = Path("diff.md").read_text()
    assert 30_000 < len(markdown) < 65_536
    assert re.search(r"And \d+ more", markdown)


@pytest.mark.parametrize("name", ["amd-vllm-decode", "h100-qwen", "rank-0-of-128"])
def test_a_real_trace_against_itself_and_an_edited_copy(test_data, name):
    original = test_data / f"data/kineto/{name}.json.gz"
    result = gate(original, original)
    assert not result["failed"]
    assert {each["status"] for each in result["rows"]} <= {"same", None}
    kernels = [each for each in result["rows"] if each["kind"] == "kernel"]
    main = max(kernels, key=lambda each: each["before"])["name"]
    edited = json.loads(gzip.decompress(original.read_bytes()))
    for event in edited["traceEvents"]:
        if event.get("name") == main:
            event["dur"] *= 1.1
    Path("edited.json").write_text(json.dumps(edited))
    result = gate(original, "edited.json")
    assert offenders(result) == {main}
    assert row(result, main)["change_percent"] == pytest.approx(10, abs=0.1)


def test_kernels_that_a_program_timed_itself():
    program = script("""
        import random, sys, wattline
        dice = random.Random(sys.argv[1])
        for _ in range(int(sys.argv[3])):
            with wattline.step():
                wattline.kernel("gemm").record(int(float(sys.argv[2]) * dice.gauss(1, 0.03)))
    """)
    for name, time, steps in [("before", 1e9, 100), ("again", 1e9, 150), ("after", 1.1e9, 100)]:
        shutil.move(record(*program, name, str(time), str(steps)).path, f"{name}.pftrace")
    assert not gate("before.pftrace", "again.pftrace")["failed"]
    assert offenders(gate("before.pftrace", "after.pftrace")) == {"gemm"}


def test_a_sampled_recording_against_a_full_one():
    source = """
        import sys
        begin()
        steps(40, lambda: (launch("gemm", int(sys.argv[1]), 2), launch("relu", 50_000)))
    """
    env = fake_cuda("cupti13") | test_sampling.AT_ONCE
    for name, time, every in [("full", 100_000, 1), ("again", 100_000, 4), ("after", 110_000, 4)]:
        program = (*script(source, test_sampling.CUDA), str(time))
        run = record(*program, options=("--kernel-span-every", str(every)), env=env)
        shutil.move(run.path, f"{name}.pftrace")
    result = gate("full.pftrace", "again.pftrace")
    assert row(result, "gemm")["estimated"]
    assert "AFTER was sampled" in note(result, "sampled")
    assert (row(result, "gemm")["status"], row(result, "relu")["status"]) == ("same", "same")
    assert offenders(gate("full.pftrace", "after.pftrace")) & {"gemm", "relu"} == {"gemm"}


MANY = {f"k{number}": 100 for number in range(100)}


@pytest.mark.parametrize(("steps", "marks"), [(1, False), (3, True), (10, False), (10, True)])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (MANY, MANY | {f"k{number}": 250 for number in range(8)}),
        (
            {"gemm": 1000} | dict.fromkeys("abcdef", 3),
            {"gemm": 1000} | dict.fromkeys("abcdef", 4),
        ),
        (KERNELS, slower(2, "softmax")),
        (KERNELS, {"gemm": 400, "relu": 50}),
    ],
)
def test_all_kernels_change_by_the_sum_of_each(before, after, steps, marks):
    shape = {"steps": steps, "marks": marks}
    result = gate(trace("before.json", before, **shape), trace("after.json", after, **shape))
    true = 100 * (sum(after.values()) / sum(before.values()) - 1)
    total = row(result, "all_kernels")
    assert total["change_percent"] == pytest.approx(true, abs=0.01)
    assert total["gate"] == ("failed" if true > 5 else "passed")
    assert total["high_percent"] - total["low_percent"] < (40 if steps == 1 else 10)


def test_replaced_kernels_change_by_their_sum():
    old = {f"old{number}": 100 for number in range(20)} | {"old": 300}
    new = {f"new{number}": 100 for number in range(20)} | {"new": 600}
    before, after = trace("before.json", old, 5, marks=False), trace("after.json", new, 5, 0, False)
    replaced = row(gate(before, after), "replaced_kernels")
    assert replaced["change_percent"] == pytest.approx(100 * 300 / 2300)
    assert replaced["gate"] == "failed"


@pytest.mark.parametrize(("steps", "jitter"), [(1, 0), (2, 0.1), (3, 0.1)])
def test_twice_the_time_in_a_few_launches_fails(steps, jitter):
    shape = {"steps": steps, "jitter": jitter, "marks": False}
    result = gate(trace("before.json", **shape), trace("after.json", slower(2), **shape))
    assert "gemm" in offenders(result)


def test_an_unsure_figure_shows_what_is_above_the_limit():
    before, after = trace("before.json", marks=False), trace("after.json", marks=False)
    stalled = json.loads(Path(after).read_text())
    stalled["traceEvents"][-3]["dur"] += 4000
    Path(after).write_text(json.dumps(stalled))
    said = wattline("diff", before, after, "--fail-above", "5").stderr
    assert re.search(r"gemm: \+50\.0% in time, .* but 0\.0% without outliers", said)

    before, after = trace("a.json", steps=2, jitter=0.5), trace("b.json", slower(1.3), 2, 0.5)
    assert "too few launches" in wattline("diff", before, after, "--fail-above", "5").stderr


def test_what_is_not_of_the_job_is_named_and_left_out():
    Job(ranks=4, steps=10).write("before")
    Job(ranks=4, steps=10, faults=tuple(Fault(rank, share=0.2) for rank in range(4))).write("after")
    Job(ranks=8, steps=2).write("large")
    Job(ranks=4, steps=2, seed=3).write("old")
    clean = gate("before", "after")
    assert clean["failed"]
    trace("after/stray.json")
    shutil.copy("large/rank-6.pt.trace.json", "after/alien.json")
    old = json.loads(Path("old/rank-1.pt.trace.json").read_text())
    old["baseTimeNanoseconds"] = old.get("baseTimeNanoseconds", 0) + 10**12
    Path("after/again.json").write_text(json.dumps(old))
    result = gate("before", "after")
    assert (result["rows"], result["after"]) == (clean["rows"], clean["after"])
    assert note(result, "left_out") == (
        "AFTER: Left out: after/again.json, which repeats rank 1; after/alien.json, which is from "
        "another job; after/stray.json, which has no rank."
    )

    Job(ranks=4, steps=10, seed=1).write("before/second")
    result = gate("before", "after")
    assert (result["before"]["runs"], result["before"]["ranks"]) == (2, 4)
    assert "BEFORE" not in note(result, "left_out")


def test_another_program_among_repeated_runs_is_left_out():
    trace("after/run.json", slower(1.2))
    trace("after/stray.json", {"other": 5000})
    result = gate(trace("before.json"), "after")
    assert offenders(result) == {"gemm"}
    assert "stray.json" in note(result, "left_out")


@pytest.mark.parametrize("options", [(), ("--by", "rank")])
def test_a_step_is_that_of_one_rank(options):
    Job(ranks=4, steps=10).write("job")
    one = "job/rank-0.pt.trace.json"
    step = row(gate("job", "job", *options), "step")
    assert step["before"] == pytest.approx(row(gate(one, one), "step")["before"], rel=0.02)
    for form in ("text", "markdown"):
        assert "per rank" in wattline("diff", "job", "job", "--format", form, *options).stdout


def test_a_name_is_told_from_those_of_rows_that_are_not_shown():
    kernels = {"void gemm<64>(int)": 100, "void gemm<128>(int)": 100}
    after = trace("after.json", kernels | {"void gemm<64>(int)": 200})
    done = wattline("diff", trace("before.json", kernels), after, "--format", "markdown")
    assert "| `gemm<64>` |" in done.stdout


@pytest.mark.parametrize("form", ["md", "json", "csv"])
def test_the_name_of_the_output_chooses_the_form(form):
    both = ["diff", trace("run.json"), "run.json"]
    wattline(*both, "-o", f"out.{form}")
    assert Path(f"out.{form}").read_text() == wattline(*both, "--format", form).stdout
    wattline(*both, "-o", f"out.{form}", "--format", "text")
    assert Path(f"out.{form}").read_text() == wattline(*both).stdout
