"""The Parquet export, as DuckDB and pyarrow read it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import duckdb
import pyarrow.dataset
import pyarrow.parquet
import pytest
from support.fleet import RECORDINGS, broken_job, metered_traces, untidy_recordings, write_trace
from support.jobs import wait_until
from support.python import run_python
from support.ranks import Fault, Job
from support.wattline import ROOT, SMALL_TRACE, report, wattline
from wattline import parquet

MANUAL = (ROOT / "docs/fleets.md").read_text()
MODULE = [sys.executable, "-m", "wattline.parquet"]
DATABASE = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 2})


def export(*arguments, **options):
    """Into "out". Returns the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        parquet.export(list(arguments), "out", **options)
    return " ".join(str(each.message) for each in caught)


def query(table, columns="*", rest=""):
    types = "hive_types = {'job': varchar, 'rank': bigint}"
    files = f"read_parquet('out/{table}/*/*/*.parquet', {types})"
    return DATABASE.execute(f"select {columns} from {files} {rest}").fetchall()


def rows(table, rest=""):
    found = query(table, rest=rest)
    return [dict(zip((it[0] for it in DATABASE.description), row, strict=True)) for row in found]


def totals(listed, *keys):
    sums = Counter()
    for row in listed:
        job, rank = (row.get("dimensions", {}).get(each) for each in ("job", "rank"))
        for key in keys:
            sums[row.get("name"), None if job is None else str(job), rank, key] += row[key]
    return +sums


def record_totals(table, **columns):
    sums = Counter()
    name = "null" if table == "requests" else "name"
    listed = ", ".join(columns.values())
    for key in query(f"records/{table}", f"{name}, job, rank, {listed}", "group by 1, 2, 3"):
        for column, value in zip(columns, key[3:], strict=True):
            sums[(*key[:3], column)] = value or 0
    return +sums


def assert_records_add_up(*inputs):
    whole = report("--by", "job,rank", *inputs)
    whole["kernels"] = [row for row in whole["kernels"] if row["origin"] == "traced"]
    timed = {"count": "count(duration_ns)", "total_ns": "sum(duration_ns)"}
    for table, columns in {
        "kernels": {"executions": "count(*)", "total_ns": "sum(duration_ns)"},
        "copies": timed,
        "spans": timed,
        "calls": timed,
        "marks": {"count": "count(*)"},
    }.items():
        assert record_totals(table, **columns) == totals(whole[table], *columns), table
    billed = record_totals("requests", requests="count(*)", prompt_tokens="sum(prompt_tokens)")
    assert billed == totals(whole["bill"], "requests", "prompt_tokens")
    return whole


def as_reported(row, like):
    """A summary's row with the keys of the report's."""
    if row.get("type") == "info":
        row["value"] = row["text"]
    elif row.get("whole_value") is not None:
        assert row["value"] == float(row["whole_value"])
        row["value"] = row["whole_value"]
    nested = [key for key, value in like.items() if isinstance(value, dict | list)]
    return {key: json.loads(row[key]) if key in nested else row[key] for key in like}


def assert_summary_is_the_report(path):
    whole = report("--by", "job,rank", path)
    tables = ["kernels", "spans", "copies", "calls", "failures", "marks", "metrics", "devices"]
    for table in [*tables, "sensors", "bill", "requests", "last_moments"]:
        exported = rows(f"summary/{table}")
        assert len(exported) == len(whole[table]), table
        for row in whole[table]:
            exported.remove(next(it for it in exported if is_row(it, row)))


def is_row(exported, reported):
    try:
        return as_reported(dict(exported), reported) == reported
    except TypeError:  # It has null where that has a list.
        return False


def test_the_records_of_every_real_trace_add_up_to_its_report(test_data):
    traces = sorted((test_data / "data/kineto").glob("*.json.gz"))
    export(*traces)
    whole = assert_records_add_up(*traces)
    assert len(traces) == len(whole["sources"]) >= 7
    assert query("summary/sources", "bool_and(records_add_up)") == [(True,)]
    in_all = sum(row["total_ns"] for row in whole["kernels"])
    assert query("summary/kernels", "sum(total_ns)") == query("records/kernels", "sum(duration_ns)")
    assert query("summary/kernels", "sum(total_ns)") == [(in_all,)]


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_a_recordings_summary_is_its_report_and_says_whether_the_records_add_up(path):
    said = export(path)
    assert_summary_is_the_report(path)
    lacks = {it for [text] in query("summary/sources", "records_lack") for it in json.loads(text)}
    assert ("do not add up" in said) == bool(lacks)
    assert query("summary/sources", "bool_and(records_add_up)") == [(not lacks,)]
    if "sampled" in path.name or "capped" in path.name:
        assert "kernels" in lacks
    else:
        assert lacks <= {"recorded_kernels"}
        assert_records_add_up(path)


def test_a_cut_range_is_one_row_and_one_that_never_ended_has_no_duration():
    source = """
        def block(name):
            with wattline.span(name):
                yield

        with wattline.Recorder("run.pftrace"):
            blocks = [block(name) for name in ("outer", "middle", "inner")]
            for _ in range(2):
                for each in blocks:
                    next(each, None)
            wattline.event("train", "saved", {"loss": 0.5, "to": 'a"b'})
            wattline.span("open").__enter__()
    """
    run_python(source)
    export("run.pftrace")
    assert_records_add_up("run.pftrace")
    spans = query("records/spans", "name, duration_ns is null", "order by start_ns")
    assert spans == [("outer", False), ("middle", False), ("inner", False), ("open", True)]
    [(properties,)] = query("records/marks", "properties")
    assert json.loads(properties) == {"loss": 0.5, "to": 'a"b'}


def test_a_kernels_row_has_what_its_trace_says():
    arguments = {"device": 1, "stream": 7, "grid": [4, 2, 1], "block": [64, 1, 1], "correlation": 5}
    write_trace("t.json", [{"name": "gemm", "ts": 2.5, "dur": 0.75, "args": arguments}], rank=3)
    export("t.json")
    [row] = rows("records/kernels")
    assert {key: value for key, value in row.items() if value is not None} == {
        "source": 0,
        "process": row["process"],
        "dimensions": '{"device":1,"rank":3,"stream":7}',
        "device": 1,
        "stream": 7,
        "name": "gemm",
        "start_ns": 1_700_000_000_000_002_500,
        "duration_ns": 750,
        "correlation": 5,
        **{"grid_x": 4, "grid_y": 2, "grid_z": 1, "block_x": 64, "block_y": 1, "block_z": 1},
        "rank": 3,
    }


def test_requests_readings_and_memory_are_those_of_the_report():
    path = ROOT / "tests/recordings/format-1-sampled.pftrace"
    inputs = [path.with_name(f"format-1{it}.pftrace") for it in ("-sampled", "-serving", "")]
    export(*inputs)
    whole = report(*inputs)
    keys = ["id", "outcome", "arrival_ns", "e2e_ns", "queue_ns", "ttft_ns", "output_tokens"]
    ended = [row for row in whole["requests"] if row["outcome"] != "unfinished"]
    exported = query("records/requests", ", ".join(keys), "where outcome != 'unfinished'")
    assert sorted(exported) == sorted(tuple(row[key] for key in keys) for row in ended) != []
    [(joules,)] = query("records/readings", "max(value) - min(value)", "where use = 'energy'")
    assert joules == pytest.approx(whole["energy"]["total_j"], rel=0.05)
    allocated = sum(row["allocated_bytes"] or 0 for row in whole["devices"])
    assert allocated > 0
    assert query("records/memory", "sum(change_bytes)", "where change_bytes > 0") == [(allocated,)]


def test_a_jobs_collectives_ranks_and_straggler():
    Job(ranks=4, offset_ms=40, ranks_per_host=2, faults=[Fault(2, share=0.2)]).write("job")
    export("job")
    whole = report("job")
    assert [row["rank"] for row in whole["stragglers"]] == [2]
    for table, reported in {
        "stragglers": whole["stragglers"],
        "ranks": whole["job"]["ranks"],
        "clocks": whole["job"]["clocks"],
    }.items():
        exported = rows(f"summary/{table}", "order by source")
        assert list(map(as_reported, exported, reported)) == reported
    assert query("summary/jobs", "verdict") == [("stragglers",)]
    counted = query(
        "records/collectives", "rank, count_if(state = 'kernel')", "group by 1 order by 1"
    )
    assert counted == [(row["rank"], row["collectives"]) for row in whole["job"]["ranks"]]


def test_a_hang_and_the_calls_that_led_to_it():
    assert "do not add up" not in export(broken_job("job"))
    whole = report("job")
    for table in ("hangs", "last_moments"):
        exported = rows(f"summary/{table}", "order by source")
        assert list(map(as_reported, exported, whole[table])) == whole[table] != []
    columns = "rank, operation, state, count(duration_ns), max(sequence)"
    assert query("records/collectives", columns, "group by all order by all") == [
        (0, "all_reduce", "completed", 20, 20),
        (0, "barrier", "failed", 1, 21),
        (1, "all_reduce", "completed", 20, 20),
    ]


def test_copies_of_a_source_and_a_shared_meter_count_once():
    log = metered_traces("traces", 3)
    shutil.copy("traces/01.json", "traces/copy.json")
    assert "counted once" in export("traces", meter=log)
    whole = report("traces", "--meter", log)
    assert query("records/kernels", "count(*)") == [(30,)]
    [(total,)] = query("summary/sensors", "sum(total_j)", "where counted")
    [(charged,)] = query("summary/kernels", "sum(energy_j)")
    energy = whole["energy"]
    assert [total, charged] == pytest.approx([energy["total_j"], energy["attributed_j"]], rel=1e-9)
    assert query("summary/notes", "count(*)", "where code = 'meter_in_several_sources'") == [(1,)]


def test_what_is_left_out_of_a_folder_is_a_warning_a_loss_and_a_note():
    assert "left out in/broken.pftrace" in export(untidy_recordings("in"))
    whole = report("in")
    lost = dict(query("summary/losses", "kind, sum(count)", "group by 1"))
    assert lost == {kind: n for kind, n in whole["losses"].items() if n and kind != "truncated"}
    listed = [whole, *whole["sources"]]
    expected = sorted((note["code"], note["text"]) for each in listed for note in each["notes"])
    assert sorted(query("summary/notes", "code, text")) == expected


def test_any_job_name_stays_text_and_inside_the_folder():
    names = ["../../up", "..", "a/b=c%2F", "NULL", "__HIVE_DEFAULT_PARTITION__", "007", "é *?", 12]
    long_names = ["é" * 127 + "a", "é" * 127 + "b"]
    run_python(f"""
        with wattline.Recorder("run.pftrace"):
            for rank, job in enumerate({names + long_names}):
                track = wattline.track(str(rank), dimensions={{"job": job, "rank": rank}})
                with track.span("load"):
                    pass
            with wattline.track("x", {{"rank": "chief"}}).span("load"):
                pass
    """)
    before = set(os.listdir())
    export("run.pftrace")
    assert set(os.listdir()) == before | {"out"}
    assert {len(path.parts) for path in Path("out").rglob("*.parquet")} == {6}
    for table in ("records/spans", "summary/spans"):
        found = query(table, "job, rank, dimensions", "order by rank nulls last")
        assert [job for job, *_ in found[: len(names)]] == list(map(str, names))
        assert [json.loads(text).get("job") for *_, text in found] == [*names, *long_names, None]
        assert found[-1][:2] == (None, None)
        assert found[-2][0] != found[-3][0]
    read = pyarrow.dataset.dataset("out/records/spans", partitioning="hive").to_table()
    assert "../../up" in read["job"].to_pylist()


def test_every_table_has_the_manuals_columns_in_types_that_spark_reads():
    export(*RECORDINGS)
    write_trace("t.json", [{}])
    parquet.export("t.json", "nearly-empty")
    tables = sorted(path.relative_to("out") for path in Path("out").glob("*/*"))
    for table in tables:
        files = [it for top in ("out", "nearly-empty") for it in Path(top, table).glob("*/*/*")]
        assert {file.parts[0] for file in files} == {"out", "nearly-empty"}
        [schema] = {pyarrow.parquet.read_schema(file) for file in files}
        assert set(map(str, schema.types)) <= {"int64", "double", "bool", "string"}
        assert not {"job", "rank"} & set(schema.names)
        assert f"`{table.name}`" in MANUAL
        if table.parent.name == "records":
            line = re.search(rf"^\| `{table.name}` \|.*\|(.*)\|", MANUAL, re.M)[1]
            assert schema.names[:4] == ["source", "machine", "process", "dimensions"]
            assert [it for it in schema.names[4:] if f"`{it}`" not in line] == []


def test_the_manuals_query_reads_several_exports():
    for day, duration in (("monday", 1), ("tuesday", 2)):
        write_trace(f"{day}.json", [{"dur": duration}], rank=0)
        parquet.export(f"{day}.json", f"lake/{day}")
    statement = re.search(r"```sql\n(.*?)```", MANUAL, re.S)[1]
    assert DATABASE.execute(statement).fetchall() == [(None, 0, "k", 2, 3000)]


def test_more_rows_than_are_held_and_more_ranks_than_files_are_kept_open():
    run_python("""
        with wattline.Recorder("run.pftrace"):
            for rank in range(140):
                with wattline.track(str(rank), {"rank": rank}).span("load"):
                    pass
    """)
    event = '{"ph":"X","cat":"kernel","name":"k%d","pid":0,"tid":7,"ts":%d,"dur":1}'
    events = ",".join(event % (at % 2, 10 + 2 * at) for at in range(220_000))
    Path("t.json").write_text(f'{{"traceEvents":[{events}]}}')
    export("run.pftrace", "t.json")
    assert query("records/spans", "rank", "order by 1") == [(rank,) for rank in range(140)]
    found = query("records/kernels", "name, count(distinct start_ns)", "group by 1 order by 1")
    assert found == [("k0", 110_000), ("k1", 110_000)]
    [file] = Path("out/records/kernels").glob("*/*/*")
    assert pyarrow.parquet.read_metadata(file).num_row_groups > 1


def test_a_second_export_and_a_failed_one_change_nothing():
    export(SMALL_TRACE)
    Path("broken.json").write_text("no trace")
    os.mkdir("empty")
    before = sorted(Path().rglob("*"))
    for taken in ("out", "broken.json"):
        with pytest.raises(FileExistsError, match="not empty"):
            parquet.export(SMALL_TRACE, taken)
    with pytest.raises(ValueError, match="is a URL"):
        parquet.export(SMALL_TRACE, "file://lake")
    for folder in ("new", "empty"):
        with pytest.raises(ValueError, match=r"cannot read broken\.json"):
            parquet.export([SMALL_TRACE, "broken.json"], folder)
    assert sorted(Path().rglob("*")) == before
    parquet.export(SMALL_TRACE, "empty")
    assert sorted(os.listdir("empty")) == ["records", "summary"]


def test_the_command_line_exports_says_why_it_cannot_and_cleans_up_when_stopped():
    def run(*arguments):
        return subprocess.run([*MODULE, *arguments], capture_output=True, text=True, timeout=120)

    assert "python -m wattline.parquet" in wattline("report", "--help").stdout
    assert run(SMALL_TRACE, "-o", "out").returncode == 0
    assert_records_add_up(SMALL_TRACE)
    again = run(SMALL_TRACE, "-o", "out")
    assert (again.returncode, again.stderr.count("\n")) == (1, 1)
    os.mkfifo("pipe")
    with subprocess.Popen([*MODULE, SMALL_TRACE, "pipe", "-o", "stopped"]) as process:
        wait_until(lambda: list(Path().glob(".wattline-*/**/*.parquet")))
        process.send_signal(signal.SIGTERM)
    assert (process.returncode, sorted(os.listdir())) == (143, ["out", "pipe"])


def test_a_missing_extra_is_named():
    def without_packages(*arguments):
        done = subprocess.run([sys.executable, "-S", *arguments], capture_output=True, text=True)
        assert done.returncode == 1
        return done.stderr.splitlines()[-1]

    assert "wattline[parquet]" in without_packages("-m", "wattline.parquet", "x", "-o", "out")
    assert "wattline[parquet]" in without_packages("-c", "import wattline.parquet")
    code = (
        f"import wattline; p = {str(SMALL_TRACE)!r}; wattline.read(p); wattline.read(p, client=1)"
    )
    assert "wattline[dask]" in without_packages("-c", code)
