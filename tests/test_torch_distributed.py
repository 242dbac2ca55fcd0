"""Real torchrun jobs of gloo ranks. `make test-frameworks` installs what they need.

WATTLINE_TEST_PYTHON names a Python with another torch.
"""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
from support.wattline import COMMAND, ROOT, losses, notes, report

PYTHON = os.environ.get("WATTLINE_TEST_PYTHON", sys.executable)
pytestmark = pytest.mark.skipif(
    sys.executable == PYTHON and not find_spec("torch"), reason="`make test-frameworks` runs these"
)

RUN = [COMMAND, "run", "-o", "traces/", "--"]
PIPELINES = ["blocking", "posted_early", "reducing"]


def torchrun(ranks, program, *arguments, recorded="job", succeeds=True):
    """`recorded` is "job" for one run around torchrun, and "ranks" for one around each rank."""
    launcher = [PYTHON, "-m", "torch.distributed.run", f"--nproc_per_node={ranks}", "--no_python"]
    launcher += ["--rdzv_backend=c10d", "--rdzv_endpoint=localhost:0"]
    rank = [PYTHON, ROOT / "tests/programs" / program, *arguments]
    command = [*RUN * (recorded == "job"), *launcher, *RUN * (recorded == "ranks"), *rank]
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=600)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done


def faulty_job(workload, fault, recorded):
    program = "faulty_stage.py" if workload in PIPELINES else "faulty_rank.py"
    succeeds = fault in ("none", "slow")
    done = torchrun(4, program, workload, fault, recorded=recorded, succeeds=succeeds)
    result = report("traces")
    assert [each["rank"] for each in result["job"]["ranks"]] == [0, 1, 2, 3]
    return result, " ".join(done.stderr.split())


each_workload = pytest.mark.parametrize("workload", ["all_reduce", "ddp"])
each_way = pytest.mark.parametrize("recorded", ["job", "ranks"])


@each_workload
@each_way
def test_a_slowed_rank_is_named(workload, recorded):
    result, summary = faulty_job(workload, "slow", recorded)
    [straggler] = result["stragglers"]
    assert (straggler["rank"], straggler["cause"]) == (2, "host_gap")
    assert straggler["late_ns"] > 100e6
    assert ("DataLoader.__next__" in str(straggler["evidence"])) == (workload == "ddp")
    assert ("rank 2" in summary.lower()) or recorded == "ranks"
    assert (result["hangs"], losses(result)) == ([], {})


@each_workload
@each_way
def test_a_healthy_job_names_nobody(workload, recorded):
    result, _ = faulty_job(workload, "none", recorded)
    assert all(each["matched"] >= 30 for each in result["job"]["ranks"])
    assert (result["stragglers"], result["hangs"]) == ([], [])


@each_workload
@each_way
@pytest.mark.parametrize("fault", ["stopped", "asleep", "killed"])
def test_a_hang_is_named(workload, fault, recorded):
    result, _ = faulty_job(workload, fault, recorded)
    [hang] = result["hangs"]
    assert (hang["operation"], hang["root_ranks"]) == ("all_reduce", [2])
    assert (hang["entered"], hang["not_entered"]) == ([0, 1, 3], [2])
    [stuck] = (each for each in hang["ranks"] if each["rank"] == 2)
    doing = [span["name"] for span in stuck["open_spans"]]
    assert doing == ["DataLoader.__next__"] * (workload == "ddp")


def stage(hang, rank):
    return next(each for each in hang["ranks"] if each["rank"] == rank)


@pytest.mark.parametrize(
    ("workload", "fault"), [*((each, "none") for each in PIPELINES), ("blocking", "slow")]
)
def test_a_pipeline_that_runs_has_no_hang_and_its_stages_are_not_compared(workload, fault):
    result, _ = faulty_job(workload, fault, "job")
    assert (result["stragglers"], result["hangs"], losses(result)) == ([], [], {})
    assert "sends and receives, which are not compared" in result["job"]["why_cannot_tell"]


def test_a_slow_stage_is_named_at_a_collective_and_not_the_one_that_waits_for_it():
    result, _ = faulty_job("reducing", "slow", "job")
    assert [(each["rank"], each["passed_on_by"]) for each in result["stragglers"]] == [(2, [3])]


@pytest.mark.parametrize(
    ("workload", "recorded"), [("blocking", "job"), ("blocking", "ranks"), ("posted_early", "job")]
)
@pytest.mark.parametrize("fault", ["stopped", "asleep", "killed"])
def test_a_stuck_stage_is_named(workload, fault, recorded):
    result, summary = faulty_job(workload, fault, recorded)
    [hang] = result["hangs"]
    assert (hang["entered"], hang["not_entered"], hang["root_ranks"]) == ([0, 1, 3], [2], [2])
    assert [stage(hang, rank)["peer"] for rank in (0, 1, 3)] == [1, 2, 2]
    assert [span["name"] for span in stage(hang, 2)["open_spans"]] == ["DataLoader.__next__"]
    assert "rank 2 did not answer" in summary or recorded == "ranks"


def test_a_collective_leads_through_a_receive_to_the_stopped_stage():
    result, _ = faulty_job("reducing", "stopped", "job")
    [reduction] = (each for each in result["hangs"] if each["operation"] == "all_reduce")
    assert (reduction["entered"], reduction["not_entered"]) == ([0, 1], [2, 3])
    assert stage(result["hangs"][stage(reduction, 3)["waits_in"]], 3)["peer"] == 2
    assert [each["root_ranks"] for each in result["hangs"]] == [[2], [2]]


@each_way
def test_two_stages_that_both_receive_first_are_a_deadlock(recorded):
    result, _ = faulty_job("blocking", "receives", recorded)
    [hang] = result["hangs"]
    assert (hang["kind"], hang["cycle"], hang["root_ranks"]) == ("all_waiting", True, [])
    assert [each["peer"] for each in hang["ranks"]] == [1, 2, 3, 2]


def test_each_kind_of_collective_is_recorded_and_gives_its_result():
    torchrun(3, "every_collective.py")
    result = report("traces")
    assert "collectives_stopped" not in notes(result)
    assert [each["matched"] > 50 for each in result["job"]["ranks"]] == [True] * 3


def test_compiled_code_has_the_same_graphs_and_learns_the_same_weights():
    alone, hooked = (torchrun(2, "compiled_ranks.py", recorded=each) for each in (None, "job"))
    assert json.loads(hooked.stdout) == json.loads(alone.stdout)
    assert "_wattline" not in hooked.stderr
    assert "collectives_stopped" not in notes(report("traces"))
