"""Collectives, from the C interface, NCCL's ranges and PyTorch's traces into recordings."""

import json
import subprocess
from pathlib import Path

import pytest
from support.collectives import both, events, groups
from support.jobs import Job, wait_until
from support.wattline import PACKAGES, ROOT, by_name, losses, record, report, script, wattline

ENV = {"PYTHONPATH": f"{ROOT / 'tests'}:{PACKAGES}"}
PREAMBLE = "import os, threading\nfrom support.collectives import *\n"
KEPT = ROOT / "tests/recordings/format-1-collectives.pftrace"
SLICES = """select name, extract_arg(arg_set_id, 'debug.group'),
    extract_arg(arg_set_id, 'debug.sequence'), extract_arg(arg_set_id, 'debug.outcome')
    from slice where category = 'collective' order by ts"""


def run(source, env=None, options=()):
    command = script(source, PREAMBLE)
    return record(*command, env=ENV | (env or {}), options=("--level", "basic", *options))


def merged(*inputs):
    done = wattline("merge", *inputs, "-o", "merged.pftrace")
    assert done.returncode == 0, done.stderr
    return "merged.pftrace"


def test_overlapping_collectives_are_stored_and_merged():
    done = run("""
        pair = declare("pair", 2, 3, [1, 3])
        first, second = enter(pair, "all_reduce", 1), enter(pair, "all_gather", 2)
        end(first, "enqueued")
        end(enter(0, "send", 0), "failed")
        end(second)
        enter(pair, "barrier", 3)
    """)
    for path in (done.path, merged(done.path)):
        assert groups(path) == [("pair", 2, 3, [1, 3])]
        assert events(path) == [
            ("pair", "all_reduce", 1, "entered"),
            ("pair", "all_gather", 2, "entered"),
            ("pair", "all_reduce", 1, "enqueued"),
            *both("", "send", 0, "failed"),
            ("pair", "all_gather", 2, "completed"),
            ("pair", "barrier", 3, "entered"),
        ]
        result = report(path)
        assert (result["spans"], result["marks"], losses(result)) == ([], [], {})


def test_an_end_follows_its_begin_though_its_thread_is_drained_first():
    with Job() as job:
        job.do(PREAMBLE + "group = declare('g', 2); end(enter(group, 'barrier', 1)); held = []")
        wait_until(lambda: Path(job.path).exists() and events(job.path))
        job.stop_collector()
        job.do("""
other = threading.Thread(target=lambda: held.append(enter(group, 'all_reduce', 2)))
other.start(); other.join(); end(held[0])""")
        job.continue_collector()
        job.end()
    assert events(job.path) == both("g", "barrier", 1) + both("g", "all_reduce", 2)


def test_one_that_was_entered_ends_even_at_level_off():
    done = run("""
        entered = enter(0, "barrier", 1)
        library().wattline_set_level(0)
        assert enter(0, "barrier", 2) == 0
        def finish():
            end(entered)
            assert enter(0, "barrier", 3) == 0
        other = threading.Thread(target=finish)
        other.start(); other.join()
    """)
    assert events(done.path) == both("", "barrier", 1)


def test_a_recorder_has_the_groups_from_before_it_and_a_fork_has_none():
    source = """
        import wattline
        group = declare("early", 4)
        with wattline.Recorder("own.pftrace", level="basic"):
            if os.fork() == 0:
                wattline.mark("loader")
                os._exit(0)
            os.wait()
            end(enter(group, "barrier", 7))
    """
    subprocess.run(
        ["env", f"PYTHONPATH={ENV['PYTHONPATH']}", *script(source, PREAMBLE)], check=True
    )
    assert groups("own.pftrace") == [("early", 4, None, [])]
    assert events("own.pftrace") == both("early", "barrier", 7)
    assert list(by_name(report("own.pftrace")["marks"])) == ["loader"]


def test_bad_input_is_refused_or_counted():
    done = run("""
        for bad in [("", 2), ("g", 0), ("g", 2**24 + 1), ("g", 2, -2), (None, 2, 2),
                    ("g", 2, 0, [0, 0]), ("g", 2, 5, [0, 1]), (None, 2, 0, [0, 2])]:
            assert declare(*bad) == -1, bad
        assert enter(9999, "barrier", 1) == 0
        end(2**64 - 1)
        end(0)
        end(enter(0, "barrier", 1), "entered")
        assert all(declare("same", 2) > 0 for _ in range(5000))
        assert all(declare(str(number), 2) > 0 for number in range(4095))
        assert declare("one too many", 2) == -4
    """)
    assert losses(done.report) == {"invalid_calls": 3, "names_over_limit": 1}
    assert len(groups(done.path)) == 4096


def test_a_full_ring_counts_what_it_drops_and_has_room_for_an_end():
    with Job() as job:
        job.do(PREAMBLE + "first = enter(0, 'barrier', 1)")
        job.stop_collector()
        job.do("""
import wattline
while not wattline.losses().get('dropped_records'):
    spans('flood', 1000)
before = wattline.losses()['dropped_records']
for number in range(2, 7):
    enter(0, 'barrier', number)
end(first)
assert wattline.losses()['dropped_records'] - before == 5""")
        job.continue_collector()
        job.end()
    assert events(job.path) == both("", "barrier", 1)


def test_the_launcher_that_gave_the_rank_gives_the_size():
    launchers = [
        "RANK=1 WORLD_SIZE=4 SLURM_PROCID=0 SLURM_NTASKS=2",
        "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3",
        "PMIX_RANK=1 SLURM_PROCID=1 SLURM_NTASKS=2",
        "RANK=1 SLURM_PROCID=1 SLURM_NTASKS=5",
        "PMI_RANK=6 PMI_SIZE=6",
    ]
    program = " ".join(script("enter(0, 'barrier', 1)", PREAMBLE))
    each = "; ".join(f"{variables} {program}" for variables in launchers)
    done = record("env", "-u", "WORLD_SIZE", "sh", "-c", each, env=ENV)
    assert len(events(done.path)) == len(launchers)
    assert sorted(groups(done.path)) == [("", 2, 1, []), ("", 3, 2, []), ("", 4, 1, [])]


def test_a_rank_that_the_user_gave_has_no_size():
    launcher = {"RANK": "1", "WORLD_SIZE": "4"}
    assert groups(run("enter(0, 'barrier', 1)", launcher, ("--dimension", "rank=2")).path) == []


def test_a_blocked_process_shows_its_collective_and_recover_finds_a_later_one():
    with Job() as job:
        job.do(PREAMBLE + "group = declare('g', 2); first = enter(group, 'all_reduce', 1)")
        wait_until(lambda: Path(job.path).exists() and events(job.path))
        assert events(job.path) == [("g", "all_reduce", 1, "entered")]
        job.stop_collector()
        job.do("end(first); enter(group, 'barrier', 2)")
        job.kill_collector()
        job.kill_program()
    [path] = wattline("recover").stdout.splitlines()
    assert groups(path) == [("g", 2, None, [])]
    assert events(path) == [*both("g", "all_reduce", 1), ("g", "barrier", 2, "entered")]


def test_a_trimmed_file_and_its_snapshot_still_say_who_entered(perfetto_sql):
    source = """
        import subprocess
        from support import flood
        from support.wattline import COMMAND
        if os.fork() == 0:
            enter(declare("dead", 2), "barrier", 9)
            os._exit(0)
        os.wait()
        data, model = declare("data", 2), declare("model", 2)
        for number in (1, 2):
            end(enter(data, "all_reduce", number))
            end(enter(model, "all_gather", number), "enqueued")
        stuck, slow = enter(data, "barrier", 3), enter(0, "recv", 0)
        flood.fill("run.pftrace", rewrites=2)
        subprocess.run([COMMAND, "snapshot", "-o", "snapshot.pftrace"], check=True)
        end(slow)
    """
    done = run(source, options=("--max-size", "1MiB"))
    standing = [
        *both("data", "all_reduce", 2),
        *both("model", "all_gather", 2, "enqueued"),
        ("data", "barrier", 3, "entered"),
        ("", "recv", 0, "entered"),
    ]
    for path, more in [("snapshot.pftrace", []), (done.path, [("", "recv", 0, "completed")])]:
        assert sorted(name for name, *_ in groups(path)) == ["data", "dead", "model"]
        found = events(path)
        found.remove(("dead", "barrier", 9, "entered"))
        assert found == standing + more
    assert perfetto_sql(done.path, SLICES)[0] == [
        ("barrier", "dead", 9, "unfinished"),
        ("barrier", "data", 3, "unfinished"),
        ("recv", None, None, "completed"),
    ]


def test_the_kept_recording_opens_whole():
    assert losses(report(KEPT)) == {}
    path = merged(KEPT)
    assert groups(path) == [("", 4, 1, []), ("pair", 2, 1, [0, 1])]
    assert events(path) == [
        *both("pair", "all_reduce", 1),
        *both("pair", "broadcast", 2, "enqueued"),
        *both("", "send", 0, "failed"),
        ("pair", "barrier", 3, "entered"),
    ]


def test_nccl_counts_each_communicator_at_every_level():
    done = run("""
from support.nccl import *
init(0xfedcba9876543210, 8, 5)
init(0xb, 8, 5, "ncclCommSplit")
call("ncclAllReduce", 0xfedcba9876543210)
call("ncclSend", 0xfedcba9876543210)
call("ncclAllGather", 0xb)
call("ncclAllReduce", 0)
library().wattline_set_level(0)
call("ncclAllReduce", 0xfedcba9876543210)
library().wattline_set_level(1)
call("ncclAllGather", 0xfedcba9876543210)
""")
    whole = "nccl:fedcba9876543210"
    assert groups(done.path) == [(whole, 8, None, [])]
    assert events(done.path) == [
        *both(whole, "all_reduce", 1, "enqueued"),
        *both(whole, "send", 0, "enqueued"),
        *both("nccl:b", "all_gather", 1, "enqueued"),
        *both(whole, "all_gather", 3, "enqueued"),
    ]
    assert by_name(done.report["spans"], "count")["ncclCommInitRank"] == 1
    assert losses(done.report) == {}


def test_nccl_gives_no_number_that_could_be_wrong():
    done = run("""
from support.nccl import *
nccl.begin_old(b"ncclAllGather", 4); nccl.finish()
init(0xa, 2, 0); init(0xa, 2, 1)
call("ncclAllReduce", 0xa)
""")
    assert events(done.path) == both("nccl:a", "all_reduce", 0, "enqueued")


def converted(info, *slices):
    trace = {
        "distributedInfo": info,
        "traceEvents": [{"ph": "X", "pid": 1, "tid": 1, "dur": 5} | each for each in slices],
    }
    Path("trace.json").write_text(json.dumps(trace))
    return merged("trace.json")


def kernel(ts, group, ranks, size, collective="allreduce"):
    arguments = {"Process Group Name": group, "Process Group Ranks": ranks, "Group size": size}
    arguments |= {"Collective name": collective, "Seq": ts}
    return {"cat": "kernel", "name": "ncclDevKernel_Generic", "ts": ts, "args": arguments}


def test_a_traces_kernels_have_groups_of_their_own_and_perfetto_shows_them(perfetto_sql):
    configs = [
        {"pg_name": "0", "pg_size": 4, "ranks": [0, 1, 2, 3]},
        {"pg_name": "1", "pg_size": 2, "ranks": "[2, 3]"},
    ]
    path = converted(
        {"rank": 3, "world_size": 4, "pg_config": configs},
        kernel(10, "0", "[]", 4),
        kernel(20, "1", "[2, 3]", 2),
        kernel(30, "1", "[2, 3]", 2, "send"),
        kernel(40, "2", "[1, 3]", 2),
        kernel(50, "3", "[2, 3, ...]", 40),
        {"cat": "kernel", "name": "gemm", "ts": 60},
    )
    assert groups(path) == [
        ("", 4, 3, []),
        ("0", 4, 3, [0, 1, 2, 3]),
        ("1@2", 2, 3, [2, 3]),
        ("2@1", 2, 3, [1, 3]),
        ("3@2", 40, 3, []),
    ]
    query = """select extract_arg(arg_set_id, 'debug.group'),
        extract_arg(arg_set_id, 'debug.sequence')
        from slice where category = 'kernel' order by ts"""
    kernels, collectives = perfetto_sql(merged("trace.json", KEPT), query, SLICES)
    assert collectives == [
        ("all_reduce", "pair", 1, "completed"),
        ("broadcast", "pair", 2, "enqueued"),
        ("send", None, None, "failed"),
        ("barrier", "pair", 3, "unfinished"),
    ]
    assert kernels == [
        ("0", 10),
        ("1@2", 20),
        ("1@2", None),
        ("2@1", 40),
        ("3@2", 50),
        (None, None),
    ]


@pytest.mark.parametrize(("count", "group"), [(1, "0"), (3, "")])
def test_gloos_ranges_are_collectives_of_the_only_group_or_of_an_unknown_one(count, group):
    config = {"pg_name": "0", "pg_size": 2, "ranks": [0, 1]}
    path = converted(
        {"rank": 0, "world_size": 2, "pg_count": count, "pg_config": [config]},
        {"cat": "user_annotation", "name": "gloo:all_reduce", "ts": 10, "tid": 2, "dur": 50},
        {"cat": "user_annotation", "name": "gloo:recvAnySource", "ts": 20},
        {"cat": "user_annotation", "name": "forward", "ts": 30},
    )
    entered, completed = both(group, "all_reduce", 0)
    assert events(path) == [entered, *both(group, "recv", 0), completed]
    assert by_name(report(path)["spans"], "total_ns")["gloo:all_reduce"] == 50_000


def test_nccls_ranges_are_launches_of_the_operation_that_they_name():
    operations = {
        "nccl:_all_gather_base": "all_gather",
        "nccl:all_reduce_barrier": "barrier",
        "nccl:allreduce_coalesced": "all_reduce",
        "nccl:reduce_scatter_tensor_coalesced": "reduce_scatter",
        "nccl:_reduce_oop": "reduce",
        "nccl:recv 1<-0": "recv",
    }
    ranges = [
        {"cat": "user_annotation", "name": name, "ts": 10 * number}
        for number, name in enumerate([*operations, "nccl:coalesced", "my all_reduce"], 1)
    ]
    expected = [it for each in operations.values() for it in both("", each, 0, "enqueued")]
    assert events(converted({"rank": 0}, *ranges)) == expected
