"""The C and C++ interfaces in processes of their own. tests/api holds the programs, and the tests
that need no such process."""

import subprocess
from pathlib import Path

import pytest
from support.wattline import BUILD, by_name, fake_cuda, losses, record, report

SCENARIOS = BUILD / "tests/api/api_scenarios"


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


@pytest.mark.sanitized
def test_structs_of_other_sizes_null_pointers_and_exported_forms_from_c():
    assert output_of(BUILD / "tests/api/api_from_c") == ""


def test_the_library_starts_at_off_where_it_runs_no_code_thread_or_driver(monkeypatch):
    drivers = fake_cuda("cupti13", "../fake_nvml/current")["LD_LIBRARY_PATH"]
    monkeypatch.setenv("LD_LIBRARY_PATH", drivers)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([SCENARIOS, "off"], **pipes) as program:
        assert [program.stdout.readline() for _ in range(2)] == ["off\n", "0 allocations\n"]
        process = Path(f"/proc/{program.pid}")
        assert len(list((process / "task").iterdir())) == 1
        mapped = (process / "maps").read_text()
    assert "libwattline" in mapped
    assert not [name for name in ("libcuda", "libcupti", "libnvidia", "OpenCL") if name in mapped]
    assert not list(Path().rglob("*"))


@pytest.mark.sanitized
@pytest.mark.parametrize("level", ["basic", "kernel"])
def test_spans_marks_and_kernels_reach_the_report(level):
    result = record(SCENARIOS, "timeline", options=["--level", level]).report
    counts = {"step": 3, "timeline": 3, "view": 3, "number 0": 2, "number 1": 1}
    assert by_name(result["spans"], "count") == counts
    assert by_name(result["marks"], "count") == {"saved": 1, "miss": 1}
    (gemm,) = result["kernels"]  # A reset takes nothing from a recording.
    expected = {"name": "gemm", "executions": 2, "failed": 1, "total_ns": 2000, "energy_j": 0.25}
    assert {key: gemm[key] for key in expected} == expected
    assert losses(result) == {}


def test_a_run_at_level_off_records_nothing():
    result = record(SCENARIOS, "timeline", options=["--level", "off"]).report
    assert result["spans"] + result["marks"] + result["kernels"] == []


def test_perfetto_shows_the_nesting_and_an_events_typed_properties(perfetto_sql):
    nesting, properties = perfetto_sql(
        record(SCENARIOS, "timeline").path,
        "select distinct name, depth from slice where name in ('step', 'timeline', 'view')",
        "select key, value_type, display_value from slice join args using (arg_set_id)"
        " where name = 'miss' and key like 'debug.%'",
    )
    assert set(nesting) == {("step", 0), ("timeline", 1), ("view", 2)}
    assert set(properties) == {
        ("debug.bytes", "int", "4096"),
        ("debug.age", "real", "0.5"),
        ("debug.cold", "bool", "true"),
        ("debug.key", "string", "k1"),
    }


@pytest.mark.sanitized
def test_a_dimension_reaches_its_tracks_descendants_and_nothing_else():
    path = record(SCENARIOS, "dimensions", options=["--dimension", "rank=3"]).path

    def work_by(name):
        rows = report("--by", name, path)["spans"]
        return {row["dimensions"][name]: row["count"] for row in rows if row["name"] == "work"}

    assert work_by("shard") == {7: 3, "7": 1, None: 1}
    assert work_by("stage") == {"decode": 1, None: 4}
    assert work_by("rank") == {3: 5}
    assert by_name(report("--by", "shard", path)["kernels"], "dimensions") == {"gemm": {"shard": 9}}


@pytest.mark.sanitized
def test_gpu_spans_belong_to_the_span_of_their_launch_on_any_clock():
    run = record(SCENARIOS, "gpu_spans")
    kernels = by_name(run.report["kernels"])
    assert (kernels["owned"]["min_ns"], kernels["owned"]["max_ns"]) == (4000, 5000)
    assert kernels["clocks"]["total_ns"] == 300
    assert kernels["broken"]["failed"] == 1
    assert by_name(run.report["failures"], "error") == {"broken": "device lost"}
    assert by_name(run.report["spans"], "kernel_ns") == {"submit": 9300, "collect": 0}
    (device,) = run.report["devices"]
    (source,) = run.report["sources"]
    assert (device["name"], device["index"]) == ("Example GPU", 1)
    assert source["start_ns"] < device["first_work_ns"] < device["last_work_ns"] < source["end_ns"]
    lanes = by_name(report("--by", "lane", run.path)["kernels"], "dimensions")
    assert (lanes["owned"], lanes["clocks"]) == ({"lane": "compute"}, {"lane": None})
    assert losses(run.report) == {}


@pytest.mark.sanitized
def test_calls_during_static_destruction_count():
    assert output_of(SCENARIOS, "static_destructor", "basic") == "3\n"
    run = record(SCENARIOS, "static_destructor")
    assert run.stdout == "3\n"
    assert by_name(run.report["spans"], "count")["literal"] == 2


def test_a_fork_works_whatever_its_parents_other_threads_were_doing():
    assert output_of(SCENARIOS, "forks", "basic") == "20 good, 1.5\n"
    run = record(SCENARIOS, "forks")
    assert run.stdout == "20 good, 1.5\n"
    assert by_name(run.report["spans"], "count")["literal"] == 1 + 20 * 2
    assert by_name(run.report["kernels"], "executions")["kernel"] == 2 * (1 + 20 * 2)
    assert losses(run.report) == {}


def test_a_fork_serves_from_zero_while_its_parent_holds_the_engine():
    assert output_of(SCENARIOS, "serving_forks", "basic") == "20 good, 1\n"


def test_a_million_names_of_each_kind_leave_memory_bounded():
    early_kib, late_kib, executions, *lost = output_of(SCENARIOS, "million_names", "basic").split()
    assert int(late_kib) - int(early_kib) < 2 * 1024
    assert int(late_kib) < 256 * 1024
    assert executions == "1000000"
    assert lost == ["names_over_limit", "series_over_limit", "tracks_over_limit"]


@pytest.mark.sanitized
def test_the_example_in_c():
    assert output_of(BUILD / "examples/library_c").startswith("hash")
    result = report("--by", "rank", "library.pftrace")
    assert by_name(result["spans"], "count") == {"step": 10, "load": 10}
    assert [(row["executions"], row["dimensions"]) for row in result["kernels"]] == [
        (10, {"rank": 3})
    ]


@pytest.mark.sanitized
def test_the_example_in_cpp():
    printed = output_of(BUILD / "examples/library_cpp")
    assert 'tokens_total{model="tiny"} 320\n' in printed
    result = report("library.pftrace")
    assert by_name(result["kernels"], "executions") == {"attention": 10, "gemm": 10, "sample": 10}
    assert by_name(result["spans"], "kernel_executions") == {"step": 20, "forward": 20, "wait": 0}
    assert losses(result) == {}


@pytest.mark.parametrize(
    ("example", "tokens"),
    [
        ("serving_c", {"acme": (40, 5), "globex": (200, 5)}),
        ("serving_cpp", {"acme": (40, 8), "globex": (1000, 4)}),
    ],
)
def test_the_examples_of_serving_end_in_a_bill(example, tokens):
    run = record(BUILD / "examples" / example)
    assert f"{tokens['acme'][1]} tokens, the first after" in run.stdout
    rows = report(run.path, "--by", "tenant")["bill"]
    billed = {it["dimensions"]["tenant"]: (it["prompt_tokens"], it["output_tokens"]) for it in rows}
    assert (billed, losses(run.report)) == (tokens, {})
