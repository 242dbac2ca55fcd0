"""`wattline.read` on a local Dask cluster, and the steps that its tasks run."""

import os
import random
import warnings
from pathlib import Path

import pytest
import wattline
from distributed import Client, LocalCluster, get_task_stream
from support.cycles import write_cycles
from support.fleet import broken_job, metered_traces, untidy_recordings
from support.ranks import Fault, Job
from support.wattline import SMALL_TRACE, report
from wattline import _cluster


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster, timeout=300) as connected,
    ):
        yield connected


def outcome(*arguments, **options):
    """The report or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = wattline.read(*arguments, **options)
        except ValueError as error:
            result = str(error)
    return result, [(str(it.message), it.filename) for it in caught if it.category is UserWarning]


def read_both_ways(client, *arguments, **options):
    on_cluster = outcome(*arguments, client=client, **options)
    assert on_cluster == outcome(*arguments, **options)
    return on_cluster[0]


def test_a_jobs_straggler_is_found_by_a_tree_of_tasks(client):
    Job(ranks=18, layers=1, offset_ms=40, drift_ppm=20, faults=[Fault(5, share=0.1)]).write("job")
    with get_task_stream(client) as tasks:
        result = read_both_ways(client, "job")
    assert [row.rank for row in result.stragglers] == [5]
    assert "join" in {task["key"].partition("-")[0] for task in tasks.data}


def test_cycles_that_were_read_apart_are_joined(client):
    write_cycles(Job(ranks=3, layers=1, faults=[Fault(1, share=0.1)]), cycles=3)
    result = read_both_ways(client, "job")
    assert [(row.rank, row.late_collectives) for row in result.stragglers] == [(1, 30)]


def test_a_hang_is_found_from_ranks_that_were_read_apart(client):
    [hang] = read_both_ways(client, broken_job("job")).hangs
    assert (hang.operation, hang.entered, hang.not_entered) == ("barrier", [0], [1])
    assert [span.name for span in hang.ranks[1].open_spans] == ["load"]


def test_real_traces(client, test_data):
    traces = sorted((test_data / "data/kineto").glob("[arc]*.json.gz"))
    assert len(read_both_ways(client, traces, by="rank").sources) == len(traces) > 2


def test_copies_unreadable_files_and_every_kind_of_recording(client):
    folder = untidy_recordings("in")
    result = read_both_ways(client, [folder, "in/b.json"], by=["rank", "gpu"], spread_idle=True)
    assert result.losses.unreadable_files > 0
    assert not [row for row in result.sources if "cut" in row.path or "copy" in row.path]
    assert "copies_left_out" in [it.code for it in result.notes]


def test_a_shared_meter_counts_once_at_the_clients_price(client, monkeypatch):
    monkeypatch.setenv("WATTLINE_PRICE_PER_KWH", "3")
    log = metered_traces("traces", 3)
    result = read_both_ways(client, "traces", meter=log)
    assert result.energy.cost > 0
    assert "meter_in_several_sources" in [note.code for note in result.sources[2].notes]


def test_a_window_a_request_one_file_and_a_log_alone(client):
    files = [SMALL_TRACE, SMALL_TRACE.with_name("format-1-serving.pftrace")]
    assert read_both_ways(client, files, start="1ms", end="2s").sources[0].window
    sought = report(files[1])["requests"][0]["id"]
    assert read_both_ways(client, files, request=sought).requests[0].id == sought
    assert read_both_ways(client, SMALL_TRACE).kernels
    assert read_both_ways(client, [], meter=metered_traces("traces", 1)).energy


def test_errors_are_those_of_the_local_call(client):
    Job(ranks=2, steps=1).write("in")
    os.mkdir("bad")
    os.mkdir("empty")
    for name in ("bad/a.json", "bad/b.pftrace"):
        Path(name).write_text("no trace")
    assert "cannot read bad/a.json" in read_both_ways(client, ["in", "bad/a.json", "bad/b.pftrace"])
    assert "none of the files" in read_both_ways(client, "bad")
    assert "holds no" in read_both_ways(client, "empty")
    assert "not a time" in read_both_ways(client, "in", start="soon")
    assert "cannot read bad/a.json" in read_both_ways(client, "in", meter="bad/a.json")
    assert "no request has" in read_both_ways(client, "in", request="absent")
    os.mkfifo("pipe")
    with pytest.raises(ValueError, match="pipe is no file"):
        wattline.read("pipe", client=client)
    with pytest.raises(TypeError, match=r"distributed\.Client"):
        wattline.read("in", client="a scheduler")


def listed(steps, path):
    *files, rest = _cluster._contents(steps.run("list", paths=[path]))
    return files, rest


@pytest.mark.parametrize("is_metered", [False, True])
def test_joining_parts_is_associative_to_the_last_byte(is_metered):
    options = []
    if is_metered:
        options = [f"--meter={metered_traces('in', 4)}"]
    else:
        untidy_recordings("in")
        Job(ranks=4, faults=[Fault(1, share=0.2)]).write("in/job")
    steps = _cluster._Steps(options, None, {})
    files, rest = listed(steps, "in")
    leaves = steps.read(*files)[1::2]
    # JSON has every digit, and the page has the readings over time.
    for form in ("json", "html"):
        last = _cluster._Steps([*options, f"--format={form}"], None, {})
        expected = last.run("", paths=["in"])
        assert expected.returncode == 0
        dice, parts = random.Random(form), [*leaves, rest]
        while len(parts) > 1:
            start = dice.randrange(len(parts) - 1)
            stop = start + dice.randrange(2, 3 + len(parts) // 2)
            parts[start:stop] = [steps.join(*parts[start:stop])]
        done = last.run("finish", *parts)
        assert (done.stdout, done.stderr) == (expected.stdout, expected.stderr), form


def test_a_worker_that_lacks_a_file_or_has_another_release_is_an_error():
    Job(ranks=2).write("job")
    steps = _cluster._Steps([], None, {})
    files, _ = listed(steps, "job")
    _, part = steps.read(files[0])
    older = part.replace(wattline.__version__.encode(), b"0.0.0", 1)
    with pytest.raises(ValueError, match=r"0\.0\.0.* same release"):
        steps.join(older)
    with pytest.raises(ValueError, match="damaged"):
        steps.join(part[:-1])
    os.rename("job", "elsewhere")
    with pytest.raises(ValueError, match=r"job/.* at the same paths"):
        steps.read(files[0])
