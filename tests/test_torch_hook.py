"""How the hook for torch.distributed gets into a program, and what it records, on a fake torch."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.collectives import events, groups
from support.python import run_python, span_counts
from support.wattline import BUILD, ROOT, notes, record, report, script

FAKE = f"{ROOT}/tests/fake_torch:{ROOT}/tests"
PREAMBLE = """
import os, sys, torch, torch.distributed as dist
from torch import Tensor
from torch.distributed import all_reduce
from support.collective_spy import Spy
def fail():
    raise OSError("closed by peer")
def raised(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return repr(error)
"""
IS_HOOKED = "import sys, torch; print('_wattline_torch' in sys.modules)"


def run(source):
    """In a Python that has no wattline."""
    return record(*script(source, PREAMBLE), env={"PYTHONPATH": FAKE})


def all_reduce_events(sequence, end="completed"):
    return [("0", "all_reduce", sequence, phase) for phase in ("entered", end)]


def test_work_that_is_left_at_exit_does_not_look_stuck():
    recording = run("dist.init_process_group(); left = all_reduce(Tensor(), async_op=True)")
    assert events(recording.path) == all_reduce_events(1, "enqueued")


def test_a_collective_on_the_host_ends_with_its_wait():
    run("""
        spy = Spy()
        world = dist.init_process_group(rank=1, size=4)
        assert all_reduce(Tensor()) is None
        waited, dropped = (all_reduce(Tensor(), async_op=True) for _ in range(2))
        del dropped
        assert raised(all_reduce, None) == "TypeError('no tensor')"
        world.send([Tensor()], 0).wait()
        open_ended = all_reduce(Tensor(), async_op=True)
        assert waited.wait() is waited.wait() is True
        broken = dist.new_group([3, 1], meet=fail)
        assert raised(all_reduce, Tensor(), broken) == "OSError('closed by peer')"
        assert spy.take() == [
            "0 1 all_reduce completed", "0 2 all_reduce completed", "0 3 all_reduce enqueued",
            "0 4 all_reduce failed", "0 0 send to 0 completed", "0 4 all_reduce entered",
            "1 1 all_reduce failed",
        ]
        assert spy.groups == {None: (4, 1, []), "0": (4, 1, []), "1": (2, 1, [3, 1])}
        dist.destroy_process_group()
        dist.init_process_group()
        all_reduce(Tensor())
        assert spy.take() == ["0#2 1 all_reduce completed"]
    """)


def test_a_send_or_a_receive_names_its_peer_and_on_the_host_is_its_wait():
    run("""
        spy = Spy()
        world = dist.init_process_group(rank=1, size=4)
        early, dropped = world.recv([Tensor()], srcRank=2), world.send([Tensor()], 3)
        del dropped
        assert spy.take() == []
        world.recv_anysource([Tensor()], 3).wait()
        assert early.wait() is early.wait() is True
        assert raised(world.recv, [Tensor()], 1) == "ValueError('from itself')"
        assert raised(dist.new_group([3, 1], meet=fail).send([Tensor()], 0).wait)
        dist.new_group([1, 2], "nccl").recv([Tensor("cuda")], 1).wait()
        all_reduce(Tensor())
        assert spy.take() == [
            "0 0 recv completed", "0 0 recv from 2 completed", "0 0 recv from 1 failed",
            "1 0 send to 3 failed", "2 0 recv from 2 enqueued", "0 1 all_reduce completed",
        ]
    """)


def test_groups_to_which_torch_gives_one_name_stay_apart():
    run("""
        spy = Spy()
        dist.init_process_group(rank=3, size=4)
        part, first, again = (dist.new_group([2, 3]) for _ in range(3))
        part.group_desc = "default_pg:split:0"
        dist.distributed_c10d._world.pg_names |= {first: "hash", again: "hash"}
        for group in (part, first, again):
            all_reduce(Tensor(), group)
        assert spy.take() == [f"{it} all_reduce completed" for it in ("1@2 1", "hash 1", "hash 2")]
    """)


def test_a_collective_on_a_gpu_ends_with_its_call():
    run("""
        spy = Spy()
        dist.init_process_group("nccl")
        mixed, fake = dist.new_group([0, 1], "cpu:gloo,cuda:nccl"), dist.new_group([0], "fake")
        work = all_reduce(Tensor("cuda"), async_op=True)
        for device in ("cuda", "cpu"):
            all_reduce(Tensor(device), mixed)
        all_reduce(Tensor(), fake)
        assert spy.take() == [
            "0 1 all_reduce enqueued", "1 1 all_reduce enqueued", "1 2 all_reduce completed"
        ]
    """)


def test_a_backward_pass_is_one_collective_around_its_wait():
    run("""
        spy, seen = Spy(), []
        world = dist.init_process_group(meet=lambda: seen.extend(spy.take()))
        model = torch.DistributedDataParallel(world)
        model.forward().backward()
        model._match_all_reduce_for_bwd_pass()
        model._match_unused_params_allreduce()
        dist._broadcast_coalesced(world, [Tensor()])
        assert seen == ["0 1 all_reduce entered", "0 2 all_reduce entered", "0 3 broadcast entered"]
        world.meet = lambda: None
        model.forward().backward()
        world.meet = fail
        assert raised(model.forward().backward) == "OSError('closed by peer')"
        model.require_backward_grad_sync = False
        raised(model.forward().backward)
        assert spy.take() == ["0 4 all_reduce completed", "0 5 all_reduce failed"]
    """)


def test_a_pass_without_gradients_leaves_the_reduction_due():
    run("""
        spy = Spy()
        model = torch.DistributedDataParallel(dist.init_process_group())
        output = model.forward()
        torch.is_grad_enabled = lambda: False
        model.forward()
        output.backward()
        assert spy.take() == ["0 1 all_reduce completed"]
    """)


def test_a_refused_collective_from_cpp_gives_its_number_back():
    recording = run("""
        from types import SimpleNamespace
        world = dist.init_process_group()
        hooks = sys.modules["_wattline_torch"].dispatched._Hooks(world)
        call = SimpleNamespace(name=SimpleNamespace(name="ALLREDUCE"), op_id=1)
        hooks.before(call)
        all_reduce(Tensor())
        for hook in (hooks.before, hooks.before, hooks.after, hooks.before):
            hook(call)
    """)
    ends = [(1, "failed"), (1, "completed"), (2, "failed"), (2, "enqueued"), (3, "failed")]
    assert events(recording.path) == [each for end in ends for each in all_reduce_events(*end)]


def test_what_a_signal_handler_raises_reaches_the_program_and_recording_goes_on():
    run("""
        import functools, signal
        def once(*arguments):
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            raise TimeoutError
        def tidy(number, frame):
            del number, frame
            raise TimeoutError
        def alarm(*_):
            signal.raise_signal(signal.SIGALRM)
        class Interrupting(Tensor):
            __init__, device = object.__init__, property(alarm)
        spy = Spy()
        torch.ProcessGroup.barrier = alarm
        dist.init_process_group()
        group = dist.new_group([0, 1], "cpu:gloo,cuda:nccl")
        for handler in (once, tidy, functools.partial(tidy)):
            signal.signal(signal.SIGALRM, handler)
            assert raised(all_reduce, Interrupting(), group) == "TimeoutError()"
        assert raised(group.barrier) == "TimeoutError()"
        all_reduce(Tensor(), group)
        assert spy.take() == ["1 1 barrier enqueued", "1 2 all_reduce completed"]
    """)


def test_only_a_rank_has_ranges_for_its_batches():
    recording = run("""
        batches = torch._BaseDataLoaderIter(lambda: "batch")
        next(batches)
        assert "libwattline" not in open("/proc/self/maps").read()
        dist.init_process_group()
        assert next(batches) == "batch"
        assert raised(next, torch._BaseDataLoaderIter(fail)) == "OSError('closed by peer')"
        if os.fork() == 0:
            os._exit(next(batches) != "batch")
        assert os.wait()[1] == 0
    """)
    assert span_counts(recording.report) == {"DataLoader.__next__": 2}


@pytest.mark.parametrize(
    "change",
    [
        "del torch.DistributedDataParallel._match_unused_params_allreduce",
        "dist.distributed_c10d.get_backend = lambda group: None",
        "dist.distributed_c10d._world.pg_group_ranks = type('', (dict,), {'get': None})()",
    ],
)
def test_a_torch_that_it_cannot_follow_runs_on_and_the_summary_says_so(change):
    recording = run(f"""
        {change}
        dist.init_process_group()
        group = dist.new_group([0, 1], meet=lambda: print("met"))
        for _ in range(2):
            all_reduce(Tensor(), group)
    """)
    assert recording.stdout == "met\nmet\n"
    assert notes(recording.report).count("collectives_stopped") == 1
    assert "Collectives are no longer recorded: the hook for torch.distributed" in recording.summary


def test_a_python_without_torch_starts_as_before():
    Path("theirs").mkdir()
    Path("theirs/sitecustomize.py").write_text("OWNER = 'theirs'")
    command = script("""
        import sitecustomize, sys
        print(sitecustomize.OWNER, sys.path, sorted(sys.modules.keys() - {"_wattline_start"}))
    """)
    env = {"PYTHONPATH": "theirs"}
    alone = subprocess.run(command, env=os.environ | env, capture_output=True, text=True).stdout
    assert alone.startswith("theirs")
    assert record(*command, env=env).stdout == alone


def test_a_python_too_old_for_it_can_read_what_it_runs():
    source = (BUILD / "lib/wattline/_site/sitecustomize.py").read_text()
    assert source.isascii()
    newer = (ast.FunctionDef, ast.AnnAssign, ast.JoinedStr, ast.NamedExpr)
    assert not any(isinstance(node, newer) for node in ast.walk(ast.parse(source)))
    pretend = "import site, sys; sys.version_info = 3, 9; site.execsitecustomize(); " + IS_HOOKED
    assert record(sys.executable, "-Sc", pretend, env={"PYTHONPATH": FAKE}).stdout == "False\n"


def test_the_path_gains_one_folder_unless_it_is_switched_off():
    def path(**env):
        return record("printenv", "PYTHONPATH", env=env).stdout.strip()

    site = (BUILD / "lib").resolve() / "wattline/_site"
    assert path(PYTHONPATH="") == f"{site}/."
    assert path(PYTHONPATH="a:b") == f"{site}:a:b"
    assert path(PYTHONPATH="a", WATTLINE_TORCH="0") == "a"
    inside = ["env", "WATTLINE_TORCH=0", sys.executable, "-c", IS_HOOKED]
    assert record(*inside, env={"PYTHONPATH": FAKE}).stdout == "False\n"


def test_extending_an_empty_path_still_finds_the_current_folder():
    Path("src").mkdir()
    Path("src/find.py").write_text("import os, sys; print(os.getcwd() in sys.path)")
    shell = """
        "$0" src/find.py
        PYTHONPATH=$PYTHONPATH:more "$0" src/find.py
        PYTHONPATH=more:$PYTHONPATH "$0" src/find.py
    """
    command = ["sh", "-c", shell, sys.executable]
    for theirs, found in (("", "False\nTrue\nTrue\n"), ("theirs", "False\n" * 3)):
        assert record(*command, env={"PYTHONPATH": theirs}).stdout == found


def test_the_hook_leaves_no_bytecode_and_the_program_still_does():
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(BUILD / "lib/wattline/_site", "site", ignore=ignored)
    Path("theirs.py").touch()
    env = {"PYTHONPATH": f"site:{FAKE}", "WATTLINE_LIBRARY": "unused"}
    command = [sys.executable, "-c", IS_HOOKED + "; import theirs"]
    assert subprocess.check_output(command, env=env) == b"True\n"
    # Python stores sitecustomize before it runs it.
    assert {it.name.split(".")[0] for it in Path().rglob("*.pyc")} == {"sitecustomize", "theirs"}


def test_it_works_beside_the_launcher_of_transformers(monkeypatch):
    Path("transformers/generation").mkdir(parents=True)
    Path("transformers/generation/utils.py").touch()
    monkeypatch.setenv("PYTHONPATH", FAKE, prepend=":")
    command = [sys.executable, "-c", "import transformers.generation.utils; " + IS_HOOKED]
    for launcher in ([], [sys.executable, "-m", "wattline.transformers"]):
        recording = record(*launcher, *command)
        assert recording.stdout == "True\n"
        assert recording.summary.count("generate is not recorded") == bool(launcher)


def test_an_explicit_call_does_the_same_and_only_once(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", FAKE, prepend=":")
    source = """
        import wattline
        dist.init_process_group()
        for _ in range(2):
            wattline.distributed.instrument()
        all_reduce(Tensor())
        with wattline.Recorder("own.pftrace"):
            all_reduce(Tensor())
            next(torch._BaseDataLoaderIter(list))
    """
    run_python(source, PREAMBLE)
    assert span_counts(report("own.pftrace")) == {"DataLoader.__next__": 1}
    assert events("own.pftrace") == all_reduce_events(2)
    assert groups("own.pftrace") == [("", 2, 0, []), ("0", 2, 0, [])]
    recording = record(*script(source, PREAMBLE))
    assert span_counts(recording.report) == {"DataLoader.__next__": 1}
    assert events(recording.path) == all_reduce_events(1) + all_reduce_events(2)
