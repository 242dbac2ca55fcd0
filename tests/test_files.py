"""The files that `report` and `merge` read and write, as users really have them."""

import gzip
import json
import os
import pty
import subprocess
import time
from pathlib import Path

import pytest
from support.traces import SMALL, figures, trace_of, write
from support.wattline import (
    COMMAND,
    SCENARIOS,
    SMALL_TRACE,
    by_name,
    losses,
    notes,
    report,
    wattline,
)

pytestmark = pytest.mark.sanitized


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + SMALL,
        b"\n\n" + SMALL.replace(b"\n", b"\r\n"),
        json.dumps(json.loads(SMALL), separators=(",", ":"), sort_keys=True).encode(),
        json.dumps(json.loads(SMALL), indent="\t").encode(),
        SMALL.replace(b'"main"}}\n', b'"main"}},\n'),
        gzip.compress(SMALL[:900]) + gzip.compress(SMALL[900:]),
    ],
    ids=["bom", "crlf", "sorted-keys", "indented", "trailing-comma", "two-gzip-members"],
)
def test_a_trace_as_other_tools_save_it_gives_the_same_figures(content):
    assert figures(report(write("saved.dat", content))) == figures(report(SMALL_TRACE))


def test_a_trace_from_a_pipe():
    done = wattline("report", "--format", "json", "/dev/stdin", input=SMALL.decode())
    assert figures(json.loads(done.stdout)) == figures(report(SMALL_TRACE))


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        (b"bad \xff name", "bad \ufffd name"),
        (b"two\nlines", "two\nlines"),
        (b'say "hi" now', 'say "hi" now'),
        (b"C:\\dir", "C:\\dir"),
    ],
)
def test_names_that_kineto_wrote_unescaped_survive(raw, name):
    result = report(write("trace.json", SMALL.replace(b"_Z4reluPf", raw)))
    assert (by_name(result["kernels"], "executions"), losses(result)) == ({"gemm": 2, name: 1}, {})


def test_zero_reversed_and_impossible_times_are_losses():
    bad = [{"ts": 0}, {"ts": -5}, {"dur": -1}, {"ts": 1e30}, {"dur": None}, {"ts": "soon"}]
    result = report(trace_of({}, *bad))
    assert by_name(result["kernels"], "executions") == {"k": 1}
    assert losses(result) == {"invalid_timestamps": len(bad)}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"time,power\n1,2\n", "neither a wattline recording"),
        (b"\x89PNG\r\n", "neither a wattline recording"),
        (b'{"name": "package"}', "no traceEvents"),
        (b"[1, 2, 3]", "none of its events"),
        (b'{"traceEvents": [{"ph": "X", "cat": "v8", "ts": 1, "dur": 1}]}', "none of its events"),
        (SMALL[:60], "cut before its first event"),
        (SMALL + SMALL, "more text follows"),
        (SMALL.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(SMALL)[:12], "gzip data is cut"),
        (b'{"traceEvents": [{"name": "' + b"x" * (5 << 20), "larger than 4 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(content, cause):
    if content is not None:
        write("input.json", content)
    for command in (["report"], ["merge", "-o", "out.pftrace"]):
        done = wattline(*command, SMALL_TRACE, "input.json")
        assert (done.returncode, done.stdout) == (1, "")
        assert "input.json" in done.stderr
        assert cause in done.stderr
    assert list(Path().glob("out.pftrace*")) == []


@pytest.mark.parametrize("kind", ["json", "gzip", "recording"])
def test_a_cut_file_gives_what_it_holds_and_is_flagged(kind):
    path = trace_of(*[{"ts": 10 + at * at, "dur": at} for at in range(2000)])
    wattline("merge", path, "-o", "whole.pftrace")
    whole = Path("whole.pftrace" if kind == "recording" else path).read_bytes()
    whole = gzip.compress(whole) if kind == "gzip" else whole
    result = report(write("cut", whole[: len(whole) // 2]))
    [kernel] = result["kernels"]
    kept = kernel["executions"]
    assert 500 < kept < 1500
    assert kernel["total_ns"] == sum(range(kept)) * 1000
    assert losses(result) == {"truncated": True}
    assert "cut is truncated" in wattline("report", "cut").stdout
    assert "cut is truncated" in wattline("merge", "cut", "-o", "again.pftrace").stderr
    assert figures(report("again.pftrace")) == figures(result)


def test_a_folder_is_read_and_its_unreadable_files_are_named():
    Path("job/node").mkdir(parents=True)
    write("job/a.json", SMALL)
    write("job/node/b.json.gz", gzip.compress(SMALL.replace(b'"rank": 3', b'"rank": 4')))
    write("job/empty.json", b"")
    done = wattline("report", "job", "--format", "json")
    assert by_name(json.loads(done.stdout)["kernels"], "executions")["gemm"] == 4
    assert "empty.json" in done.stderr
    assert losses(json.loads(done.stdout)) == {"unreadable_files": 1}
    wattline("merge", "job", "-o", "job.pftrace")
    assert losses(report("job.pftrace")) == {"unreadable_files": 1}
    Path("nothing").mkdir()
    assert "holds no .pftrace" in wattline("report", "nothing").stderr


def test_an_input_is_never_overwritten():
    write("trace.json", SMALL)
    Path("link").symlink_to("trace.json")
    for command in ("report", "merge"):
        assert wattline(command, "trace.json", "-o", "./trace.json").returncode == 2
        assert wattline(command, ".", "-o", "link").returncode == 2
    assert Path("trace.json").read_bytes() == SMALL


def test_a_trace_counts_once_however_many_files_hold_it():
    write("trace.json", SMALL)
    write("copy.json.gz", gzip.compress(SMALL))
    wattline("merge", "trace.json", "-o", "converted.pftrace")
    done = wattline("report", "--format", "json", ".", "trace.json")
    result = json.loads(done.stdout)
    assert result["notes"].pop(0)["code"] == "copies_left_out"
    assert figures(result) == figures(report(SMALL_TRACE))
    assert done.stderr.count("counted once") == 3


def test_a_recording_counts_once_beside_a_copy_that_differs():
    wattline("run", "-o", "run.pftrace", "--", SCENARIOS, "ten")
    whole = Path("run.pftrace").read_bytes()
    for files in (["run.pftrace", write("cut.pftrace", whole[:-1])], [write("two", whole * 2)]):
        assert by_name(report(*files)["spans"], "count") == {"ten": 10}


def test_merge_says_what_it_leaves_out():
    done = wattline("merge", trace_of(*[{}] * 1030), "-o", "all.pftrace")
    assert "left out 6 records" in done.stderr


def test_events_that_are_not_read_are_counted():
    path = trace_of({}, *({"ph": phase, "cat": "user_annotation"} for phase in "BEbeCisf"))
    assert losses(report(path)) == {"unsupported_records": 4}


def test_traces_of_two_processes_in_one_file_are_flagged():
    launch = {"cat": "cuda_runtime", "name": "cudaLaunchKernel"}
    launches = [launch | {"pid": pid, "args": {"correlation": pid}} for pid in (10, 11)]
    assert notes(report(trace_of({}, launches[0]))) == []
    assert notes(report(trace_of({}, *launches))) == ["several_processes"]


def test_an_earlier_report_in_the_folder_is_no_input():
    write("trace.json", SMALL)
    for _ in range(2):
        assert wattline("report", ".", "--format", "json", "-o", "report.json").returncode == 0
        assert losses(json.loads(Path("report.json").read_text())) == {}


def test_a_wrong_gzip_checksum_is_told_from_a_cut():
    packed = gzip.compress(SMALL.replace(b"  ", b" " * 9_000))
    assert "gzip_checksum" in notes(report(write("a.gz", packed[:-8] + bytes(4) + packed[-4:])))
    assert "gzip_cut" in notes(report(write("b.gz", packed[:-8])))


@pytest.mark.parametrize("output", ["-", "all.json", "all.pftrace.gz"])
def test_merge_refuses_a_name_that_promises_another_format(output):
    assert wattline("merge", SMALL_TRACE, "-o", output).returncode == 2
    assert not Path(output).exists()


@pytest.mark.parametrize("command", ["report", "merge"])
def test_an_output_that_cannot_be_written_fails(command):
    done = wattline(command, SMALL_TRACE, "-o", "/dev/full")
    assert done.returncode == 1
    assert "cannot write /dev/full: No space left" in done.stderr


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_read_shows_progress_only_on_a_terminal(is_terminal):
    text = Path(trace_of(*[{"ts": 10 + at} for at in range(20_000)])).read_bytes()
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    command = [COMMAND, "report", "/dev/stdin", "-o", "report.txt"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs) as process:
        process.stdin.write(text[:500_000])
        process.stdin.flush()
        time.sleep(0.5)
        process.communicate(text[500_000:])
    os.write(theirs, b".")
    assert (b"Reading /dev/stdin" in os.read(ours, 4096)) == is_terminal
