"""What the collector tells a running server of its joules, and `report` on that server."""

import json

import pytest
from support import nvml
from support.hosts import either, hosts, under_run
from support.wattline import COMMAND, fake_cuda, report, wattline

SERVER = """
import json, subprocess
FOR_EVER = 10**6
engine = w.serving.Engine("m")

def serve(id, steps=1, step_seconds=0):
    request = engine.request(id, 10, tenant="a")
    for number in range(steps):
        with engine.step() as step:
            step.batch([request], prefill=0 if number else 10, decode=1)
            time.sleep(step_seconds)
    request.finish()
    return request
"""


def shown(*paths):
    return " ".join(wattline("report", *paths).stdout.split())


@hosts
def test_without_a_meter_nobody_waits_for_joules(host):
    source = """
        with w.Recorder("own.pftrace"):
            request = serve("a")
            print(request.energy(wait=FOR_EVER), engine.energy())
        print(request.energy(wait=FOR_EVER), engine.energy())
    """
    assert either(source, host, preamble=SERVER).split() == ["None"] * 4


def test_a_recorder_returns_with_its_requests_joules_in_place():
    source = """
        from support import nvml
        with w.Recorder("own.pftrace"):
            time.sleep(1.2)
            start = time.monotonic()
            nvml.draw(260)
            request = serve("a", 25, 0.04)
            nvml.draw(60)
            true_j = 200 * (time.monotonic() - start)
            time.sleep(0.3)
        energy, total = request.energy(), engine.energy(price_per_kwh=0.36)
        print(json.dumps([true_j, energy.joules, energy.is_estimate, total.joules,
                          total.output_tokens, total.cost_per_million_output_tokens]))
    """
    env = nvml.install(nvml.gpu(meter=nvml.Meter(idle_watts=60, period_ms=1)), env=fake_cuda())
    printed = either(source, "alone", preamble=SERVER, env=env)
    true_j, request_j, is_estimate, engine_j, tokens, cost = json.loads(printed)
    assert request_j == pytest.approx(true_j, rel=0.4)
    assert (is_estimate, tokens) == (False, 25)
    assert engine_j == pytest.approx(request_j)
    assert cost == pytest.approx(engine_j / 25 / 10)
    result = report("own.pftrace")
    assert result["bill"][0]["energy_j"] == pytest.approx(true_j, rel=0.4)
    says_estimate = "did not clearly show" in shown("own.pftrace")
    assert says_estimate == result["energy"]["idle_is_estimate"]


def test_steps_beside_an_open_one_wait_for_it_before_they_are_charged():
    source = """
        from support import nvml
        with w.Recorder("own.pftrace"):
            time.sleep(1.2)
            big = engine.request("big", 4000, tenant="b")
            nvml.draw(260)
            with engine.step() as step:
                step.batch([big], prefill=4000, decode=1)
                chat = serve("chat", 10, 0.02)
                early = chat.energy(wait=1)
            nvml.draw(60)
            big.finish()
            time.sleep(0.3)
        print(json.dumps([early and not early.is_estimate, big.energy().is_estimate]))
    """
    env = nvml.install(nvml.gpu(meter=nvml.Meter(idle_watts=60, period_ms=1)), env=fake_cuda())
    printed = either(source, "alone", preamble=SERVER, env=env)
    was_metered_early, is_estimate = json.loads(printed)
    assert not was_metered_early
    assert not is_estimate


def metered(devices):
    source = f"""
        engine = w.serving.Engine("m", devices={devices})
        with w.Recorder("own.pftrace"):
            serve("a", 20, 0.02)
    """
    env = nvml.install(nvml.gpu(meter=nvml.Meter(period_ms=1)), env=fake_cuda())
    return under_run(source, preamble=SERVER, env=env, options=["--level", "basic"])


def test_a_device_that_no_meter_has_is_named():
    run = metered(["0"])
    assert run.report["bill"][0]["energy_j"] is None
    assert "No meter has the UUID 0, which an engine named" in run.summary


def test_a_bill_of_recordings_that_share_a_meter_says_so_in_every_format():
    run = metered([nvml.uuid(0)])
    assert "The meter is shared" not in run.summary
    assert "The meter is shared" in shown(run.path, "own.pftrace")
    as_csv = wattline("report", run.path, "own.pftrace", "--format", "csv")
    assert "include what the others used" in as_csv.stderr


def test_a_running_servers_recording_gives_its_bill_so_far():
    source = f"""
        serve("done", 3)
        waiting = engine.request("waiting", 5, tenant="a")
        command = ["{COMMAND}", "report", "run.pftrace"]
        def counted():
            done = subprocess.run([*command, "--format", "json"], capture_output=True)
            bill = json.loads(done.stdout)["bill"] if done.returncode == 0 else []
            return [row["requests"] for row in bill]
        while counted() != [2]:
            time.sleep(0.1)
        subprocess.run(command)
        waiting.finish()
    """
    printed = " ".join(under_run(source, preamble=SERVER).stdout.split())
    assert "all requests 2 15 0 3" in printed
    assert "is truncated or still being recorded" in printed
