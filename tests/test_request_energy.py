"""Requests' joules from a run's own sensors, in the report and in the server."""

import json

import pytest
from support import nvml
from support.energy import assert_adds_up
from support.wattline import fake_cuda, record, report, script

# "reader" sends long prompts, which draw 300 W above idle, and "writer" generates, at 150 W.
SERVER = f"""
    import json, time
    import wattline.serving
    from support import nvml

    engine = wattline.serving.Engine("m", devices=["{nvml.uuid(1)}"])
    nvml.draw(600, index=0)
    time.sleep(1.5)
    true_j, requests = dict(reader=0, writer=0), []
    for tenant, watts, prefill in [("reader", 300, 500), ("writer", 150, 0)]:
        request = engine.request(len(requests), 50 * prefill, tenant=tenant)
        start = time.monotonic()
        nvml.draw(60 + watts, index=1)
        for _ in range(50):
            with engine.step() as step:
                step.batch([request], prefill=prefill, decode=int(prefill == 0))
                time.sleep(0.03)
        true_j[tenant] += watts * (time.monotonic() - start)
        request.finish()
        requests.append(request)
    nvml.draw(60, index=1)
    live = [request.energy(wait=60) for request in requests]
    time.sleep(0.5)
    print(json.dumps([true_j, [energy.joules for energy in live if not energy.is_estimate]]))
"""


def test_a_run_bills_tenants_what_their_steps_drew_on_the_engines_gpu():
    # So short a run may not show when a coarse meter updates. The simulated ones are coarse.
    gpus = [nvml.gpu(card, meter=nvml.Meter(idle_watts=60, period_ms=1)) for card in range(2)]
    run = record(*script(SERVER), env=nvml.install(*gpus, env=fake_cuda()))
    true_j, live_j = json.loads(run.stdout)
    result = report(run.path, "--by", "tenant")
    billed = {row["dimensions"]["tenant"]: row["energy_j"] for row in result["bill"]}
    assert billed == pytest.approx(true_j, rel=0.25)
    assert len(live_j) == 2
    assert sum(live_j) == pytest.approx(sum(true_j.values()), rel=0.25)

    assert [row["id"] for row in result["sensors"] if row["counted"]] == [nvml.uuid(1)]
    assert_adds_up(result)
    energy = result["serving"]["energy"]
    assert energy["requests_j"] == pytest.approx(sum(billed.values()))
    assert energy["requests_j"] == pytest.approx(sum(row["energy_j"] for row in result["requests"]))
    parts = energy["requests_j"] + energy["idle_j"] + energy["unattributed_j"]
    assert parts == pytest.approx(result["energy"]["total_j"])
