import gzip
import json
import pickle
import shutil
from pathlib import Path

import pytest
import wattline
from support.python import run_python
from support.traces import trace_of
from support.wattline import ROOT, SMALL_TRACE, by_name, report
from test_opencl import PREAMBLE

TWO_RANKS = ROOT / "tests/recordings/format-1.pftrace"


def test_a_report_is_the_commands_json_with_keys_as_attributes():
    with pytest.warns(UserWarning, match="From another job"):
        result = wattline.read(TWO_RANKS)
    assert result == report(TWO_RANKS) == json.loads(json.dumps(result))
    assert result.kernels is result["kernels"]
    assert result.devices[0].dimensions.stage == "decode"
    assert pickle.loads(pickle.dumps(result)).schema == 1
    assert "kernels" in dir(result)
    with pytest.raises(AttributeError, match=r"kernel' among .*kernels"):
        _ = result.kernel


@pytest.mark.parametrize("name", ["-o", "--help", "-", "++", "merge", "[a,b]", "a b", "\udcff"])
def test_any_file_name_is_a_path(name):
    shutil.copy(SMALL_TRACE, name)
    assert wattline.read(name).kernels == report(SMALL_TRACE)["kernels"]


def test_several_paths_and_a_window():
    Path(trace_of({"name": "a"}, {"name": "late", "ts": 5000})).rename("first.json")
    trace_of({"name": "b"}, {"name": "b", "ts": 20})
    assert by_name(wattline.read(Path().glob("*.json")).kernels, "executions") == {
        "a": 1,
        "late": 1,
        "b": 2,
    }
    assert [row.name for row in wattline.read(b"first.json", start="1ms").kernels] == ["late"]
    assert [row.name for row in wattline.read("first.json", end="1ms").kernels] == ["a"]


def test_a_power_log_alone_gives_energy_and_its_cost():
    rows = "".join(f"{10**18 + second * 10**9},100\n" for second in range(37))
    Path("power.csv").write_text("time_ns,power_w\n" + rows)
    energy = wattline.read([], meter="power.csv", price_per_kwh=2, co2_per_kwh=400.0).energy
    assert [energy.total_j, energy.cost, energy.co2e_g] == pytest.approx([3600, 0.002, 0.4])


def test_failures_raise_with_their_cause():
    Path("text.json").write_text("no trace")
    with pytest.raises(FileNotFoundError, match="absent"):
        wattline.read("absent")
    with pytest.raises(ValueError, match=r"wattline: .*text\.json"):
        wattline.read("text.json")
    with pytest.raises(ValueError, match="'soon' is not a time"):
        wattline.read(SMALL_TRACE, start="soon")
    for argument, value in (("path", 5), ("path", [None]), ("by", 5), ("start", 1.5), ("meter", 1)):
        with pytest.raises(TypeError, match=argument):
            wattline.read(**{"path": SMALL_TRACE, argument: value})
    for argument, value in (("path", []), ("path", "\0"), ("by", ""), ("end", "")):
        with pytest.raises(ValueError, match=argument):
            wattline.read(**{"path": SMALL_TRACE, argument: value})


def test_a_file_that_is_left_out_of_a_folder_is_a_warning():
    trace_of({})
    Path("broken.json").write_text("no trace")
    with pytest.warns(UserWarning, match=r"broken\.json"):
        assert wattline.read(".").losses.unreadable_files == 1


def test_pandas_groups_rows_by_their_dimensions():
    pandas = pytest.importorskip("pandas")
    trace_of(*({"args": {"stream": stream, "device": 0}, "dur": 2} for stream in (7, 7, 9)))
    with pytest.warns(UserWarning, match="dimension 'name'"):
        table = pandas.DataFrame(wattline.read("trace.json", by=["stream", "name"]).kernels)
    assert table.groupby("stream").total_ns.sum().to_dict() == {7: 4000, 9: 2000}
    assert (list(table.name), list(table.dimension_name)) == (["k", "k"], [None, None])


@pytest.mark.parametrize("by", [["dimension_name", "name"], ["name", "dimension_name"]])
def test_no_column_of_a_dimension_replaces_another(by):
    run_python("""
        with wattline.Recorder("run.pftrace", "basic", {"name": 1, "dimension_name": 2}):
            wattline.kernel("k").record(5)
    """)
    [row] = wattline.read("run.pftrace", by=by).kernels
    assert (row.name, row.dimension_name, row.dimension_dimension_name) == ("k", 2, 1)


def test_the_manuals_sum_of_joules_is_not_zero_without_a_meter():
    pandas = pytest.importorskip("pandas")
    trace_of({"name": "k"})
    kernels = pandas.DataFrame(wattline.read("trace.json").kernels).assign(rank=0)
    lines = (ROOT / "docs/python.md").read_text().splitlines()
    [example] = [line for line in lines if line.startswith("kernels.groupby")]
    assert list(eval(example, {"kernels": kernels}).isna()) == [True]


def test_pandas_takes_the_rows_of_a_real_pytorch_trace(test_data):
    pandas = pytest.importorskip("pandas")
    path = test_data / "data/kineto/h100-qwen.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    expected = sum(event.get("cat") == "kernel" for event in events)
    assert pandas.DataFrame(wattline.read(path).kernels).executions.sum() == expected


def test_an_opencl_kernel_names_the_span_that_launched_it():
    pandas = pytest.importorskip("pandas")
    source = """
        import asyncio

        async def request(name, times):
            with wattline.span(name):
                for _ in range(times):
                    await asyncio.sleep(0)
                    with wattline.span("decode"):
                        launch()

        async def serve():
            await asyncio.gather(request("short", 2), request("long", 3))

        with wattline.Recorder("run.pftrace"):
            set_up()
            with wattline.span("forward"):
                launch(7)
            asyncio.run(serve())
            queue.finish()
    """
    run_python(source, PREAMBLE)
    result = wattline.read("run.pftrace")
    table = pandas.DataFrame(result.kernels)
    longest = max(result.kernels[0].spans, key=lambda span: span.total_ns).name
    assert table[["name", "executions", "span"]].values.tolist() == [["twice", 12, longest]]
    launches = pandas.json_normalize(result.kernels, "spans", "name", meta_prefix="kernel.")
    assert dict(zip(launches.name, launches.executions, strict=True)) == {"forward": 7, "decode": 5}
    inside = {"forward": 7, "decode": 5, "long": 3, "short": 2}
    assert by_name(result.spans, "kernel_executions") == inside
