"""What `report` says of requests. Their times are given, so every figure is known."""

import csv
import io
import re
import sys
from pathlib import Path

import pytest
from support.hosts import under_run
from support.python import record_python
from support.wattline import ROOT, SMALL_TRACE, losses, notes, record, report, wattline

KEPT = ROOT / "tests/recordings/format-1-serving.pftrace"
MS = 1_000_000
# "long" prefills for 400 ms while "short" waits between two of its tokens, and "late" queues.
SCENE = """
    MS = 1_000_000
    start = wattline.now()
    engine = wattline.serving.Engine("m")
    def arrive(id, at, tokens, tenant, **more):
        return engine.request(id, tokens, tenant=tenant, arrival_ns=start + at * MS, **more)
    def step(begin, end, requests, **tokens):
        time.sleep(max(start + end * MS - wattline.now(), 0) / 1e9 + 0.001)
        engine.record_step(requests, start_ns=start + begin * MS, end_ns=start + end * MS, **tokens)
    short = arrive("short", 0, 16, "acme")
    step(0, 10, [short], prefill=16, decode=1)
    step(10, 20, [short], decode=1)
    long = arrive("long", 20, 4000, TENANT, cached_tokens=1000)
    late = arrive("late", 20, 8, "acme")
    step(20, 420, [long], prefill=3000, decode=1)
    step(420, 430, [short, long], decode=1)
    step(430, 440, [late], prefill=8)
    short.finish(); long.finish(); late.cancel()
"""


def scene(tenant="globex"):
    return record_python(SCENE, preamble=f"TENANT = {tenant!r}\n").path


def text(*arguments):
    done = wattline("report", *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    assert max(map(len, done.stdout.splitlines())) <= 80
    return " ".join(done.stdout.split())


def table(*arguments):
    return list(
        csv.DictReader(io.StringIO(wattline("report", "--format", "csv", *arguments).stdout))
    )


def with_meter(path, outside=50):
    """A device that draws 200 W during the recording, and `outside` for a while around it."""
    [source] = report(path)["sources"]
    times = range(source["start_ns"] - 3000 * MS, source["end_ns"] + 3000 * MS, 10 * MS)
    is_busy = range(source["start_ns"], source["end_ns"])
    rows = [f"{time},{200 if time in is_busy else outside}\n" for time in times]
    Path("power.csv").write_text("time_ns,power_w\n" + "".join(rows))
    return path, "--meter", "power.csv"


def test_the_bill_gives_each_tenants_requests_and_tokens_without_a_meter():
    path = scene()
    result = report(path, "--by", "tenant")
    keys = ["requests", "completed", "cancelled", "prompt_tokens", "cached_tokens", "output_tokens"]
    assert {row["dimensions"]["tenant"]: [row[key] for key in keys] for row in result["bill"]} == {
        "acme": [2, 1, 1, 24, 0, 3],
        "globex": [1, 1, 0, 4000, 1000, 2],
    }
    assert sum(row["gpu_ns"] for row in result["bill"]) == 440 * MS
    unknown = ["energy_j", "cost", "joules_per_token", "cost_per_million_tokens"]
    assert {row[key] for row in result["bill"] for key in unknown} == {None}
    assert (result["serving"]["energy"], result["notes"], losses(result)) == (None, [], {})
    shown = text(path, "--by", "tenant")
    assert "tenant=globex 1 4,000 1,000 2" in shown
    assert "all requests 3 4,024 1,000 5 440 ms" in shown
    assert "Joules and cost are unknown without a meter." in shown
    assert "No row here has the dimension" not in shown


def test_the_bill_prices_joules_that_add_up_to_the_meter():
    arguments = *with_meter(scene()), "--by", "tenant", "--price-per-kwh", "0.36"
    result = report(*arguments)
    energy = result["serving"]["energy"]
    assert sum(row["energy_j"] for row in result["bill"]) == pytest.approx(energy["requests_j"])
    parts = energy["requests_j"] + energy["idle_j"] + energy["unattributed_j"]
    assert parts == pytest.approx(result["energy"]["total_j"])
    row = result["bill"][0]
    assert row["dimensions"] == {"tenant": "globex"}
    assert row["energy_j"] == pytest.approx(0.4 * 150, rel=0.25)
    assert row["cost"] == pytest.approx(row["energy_j"] / 1e7)
    assert row["cost_per_million_tokens"] == pytest.approx(row["cost"] / 4002 * 1e6)
    assert row["cost_per_million_output_tokens"] == pytest.approx(row["cost"] / 2 * 1e6)
    assert "Energy Per token Cost Per million tokens" in text(*arguments)

    spread = report(*arguments, "--spread-idle")
    assert spread["serving"]["energy"]["idle_j"] == 0
    for before, after in zip(result["bill"], spread["bill"], strict=True):
        share = energy["idle_j"] * before["gpu_ns"] / (440 * MS)
        assert after["spread_idle_j"] == pytest.approx(share)
        assert after["energy_j"] == pytest.approx(before["energy_j"] + share)
    assert "of idle, by GPU time" in text(*arguments, "--spread-idle")


def test_the_bill_says_when_idle_power_is_a_guess():
    path = scene()
    assert "did not clearly show" in text(*with_meter(path, outside=200))
    assert "did not clearly show" not in text(*with_meter(path, outside=200), "--spread-idle")


def test_csv_holds_the_table_that_was_asked_about_and_keeps_text_as_text():
    path = scene(tenant='=cmd("x"),\x1b[2J')
    bill = table(path, "--by", "tenant")
    assert [(row["tenant"], row["requests"], row["energy_j"]) for row in bill] == [
        ('\'=cmd("x"),\\x1b[2J', "1", ""),
        ("acme", "2", ""),
    ]
    assert [row["id"] for row in table(path, "--table", "requests")] == ["short", "long", "late"]
    assert [(row["id"], row["tenant"]) for row in table(path, "--request", "late")] == [
        ("late", "acme")
    ]
    assert "\x1b" not in text(path, "--by", "tenant") + text(path, "--request", "long")


def test_a_request_is_explained_by_parts_that_add_up():
    path = scene()
    [short] = report(path, "--request", "short")["requests"]
    parts = {key: time for key, time in short.items() if key.startswith("in_")}
    assert sum(parts.values()) == short["e2e_ns"]
    assert (short["ttft_ns"], short["tpot_ns"], short["queue_ns"]) == (10 * MS, 210 * MS, 0)
    assert (short["in_prefill_ns"], short["in_decoding_ns"]) == (10 * MS, 20 * MS)
    assert short["in_stall_ns"] >= 400 * MS
    assert short["stalled_behind"] == "long"
    shown = text(path, "--request", "short")
    assert "16 prompt tokens, 3 output tokens" in shown
    assert "first token after 10.0 ms, then one every 210 ms" in shown
    assert "own prefill 10.0 ms" in shown
    assert "energy unknown" in shown
    assert "late (cancelled)" in text(path)


def test_an_unknown_id_is_an_error_that_says_why():
    done = wattline("report", scene(), "--request", "nobody")
    assert (done.returncode, done.stdout) == (1, "")
    assert "no request has the id 'nobody'" in done.stderr
    assert "holds no requests" in wattline("report", SMALL_TRACE, "--request", "x").stderr


def test_an_id_that_was_cut_is_found_by_the_whole_of_it():
    whole = "x" * 255 + "é" * 20
    path = record_python(f"wattline.serving.Engine('m').request({whole!r}).finish()").path
    assert [each["id"] for each in report(path, "--request", whole)["requests"]] == ["x" * 255]


def test_a_request_that_is_still_open_is_named_beside_the_slowest():
    assert re.search(r"not ranked. 'forgotten' had been open for [\d.]+ ms", text(KEPT))


def test_requests_that_two_inputs_hold_are_said_to_count_twice():
    run = under_run("""
        with w.Recorder("inner.pftrace"):
            w.serving.Engine("m").request("a").finish()
    """)
    assert "and inner.pftrace, and count once for each" in text(run.path, "inner.pftrace")
    assert report(KEPT, scene())["notes"] == []


def test_rows_past_the_top_are_one_row_and_a_dimension_that_no_request_has_is_named():
    path = scene()
    assert "1 more (--top N) 2 24 0 3" in text(path, "--by", "tenant", "--top", "1")
    assert "No request has the dimension 'team'." in text(path, "--by", "team")
    assert "No row of bill has the dimension 'team'." in str(report(path, "--by", "team")["notes"])


def test_a_trace_without_requests_has_no_bill():
    result = report(SMALL_TRACE)
    assert (result["serving"], result["bill"], result["requests"]) == (None, [], [])
    assert table(SMALL_TRACE, "--table", "bill") == table(SMALL_TRACE, "--table", "requests") == []


def test_the_engines_instruments_are_shown_together():
    recording = record_python("""
        engine = wattline.serving.Engine("m")
        for accepted in (0, 1, 3, 3):
            engine.verify(3, accepted)
        engine.draft(0.95, True); engine.draft(0.91, False)
        engine.kv_blocks(30, 100)
        engine.count("graph_replay")
    """)
    [speculation] = recording.report["serving"]["speculation"]
    assert speculation == {
        "dimensions": {"model": "m"},
        "acceptance_by_depth": [0.75, 0.5, 0.5],
        "acceptance_by_confidence": [{"confidence": 0.9, "drafts": 2, "acceptance": 0.5}],
    }
    shown = text(recording.path)
    assert "Serving model=m In all: graph replays 1 At the end: KV blocks free 30," in shown
    assert "by depth: 75%, 50%, 50%" in shown
    assert "serving_" not in shown


def test_a_batchs_size_is_a_whole_number():
    recording = record_python("""
        engine = wattline.serving.Engine("m")
        requests = [engine.request(str(each), 1) for each in range(20)]
        for size in (1, 7, 7, 7, 20):
            with engine.step() as step:
                step.batch(requests[:size], decode=1)
    """)
    assert "batch size 5 7 20 20" in text(recording.path)


@pytest.mark.parametrize("kept", [pytest.param(True, marks=pytest.mark.sanitized), False])
def test_every_record_of_an_engine_reaches_the_report(kept):
    program = ROOT / "tests/programs/every_request.py"
    path = KEPT if kept else record(sys.executable, program, options=["--level", "basic"]).path
    result = report(path, "--by", "tenant,replica")
    keys = ["completed", "cancelled", "failed", "unfinished", "preemptions"]
    kinds = ["prompt", "cached", "prefill", "redone", "output", "rejected"]
    keys += [f"{kind}_tokens" for kind in kinds]
    assert [[*row["dimensions"].values(), *map(row.get, keys)] for row in result["bill"]] == [
        ["globex", 2, 0, 1, 0, 0, 1, 1000, 200, 1801, 1001, 3, 0],
        ["acme", 2, 1, 0, 1, 1, 0, 28, 0, 16, 0, 4, 2],
    ]
    assert sum(row["gpu_ns"] for row in result["bill"]) == 128 * MS
    *ended, forgotten = result["requests"]
    keys = ["id", "steps", "ttft_ns", "e2e_ns", "cause", "stalled_behind"]
    assert [[*map(each.get, keys)] for each in ended] == [
        ["chat", 2, 10 * MS, 70 * MS, "stall", "löng"],
        ["löng", 3, 50 * MS, 170 * MS, "preemption", None],
        ["refused", 0, None, 1 * MS, "queueing", None],
    ]
    assert (forgotten["id"], forgotten["outcome"]) == ("forgotten", "unfinished")
    assert result["serving"]["speculation"][0]["acceptance_by_depth"] == [1, 1, 0, 0]
    assert losses(result) == {"unfinished_requests": 1}
    assert notes(result) == []
