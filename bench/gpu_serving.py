"""The checks of gpu.py that concern serving."""

import sys
from pathlib import Path
from typing import Any

from common import Build, Command, json_from, show
from gpu_energy import show_meter
from windows import package_of

WORKLOAD: Command = [sys.executable, Path(__file__).with_name("serving_workload.py")]
LANES: Command = [sys.executable, Path(__file__).with_name("lane_workload.py")]
TOKENS = {"prefill": "prefill_tokens", "decode": "output_tokens"}  # By tenant.


def lanes(build: Build) -> None:
    print("Lanes beside PyTorch's events, and around graph captures")
    found = json_from(LANES, package_of(build))
    for what, (ours, theirs) in found["ms"].items():
        error = ours / theirs - 1
        measured = f"{ours:.2f} ms against {theirs:.2f} ms, {error:+.1%}"
        show(what, measured, "within 2%", abs(error) <= 0.02)
    for what, holds in found["claims"].items():
        show(what, str(holds), "True", holds)
    show("a lane", f"{found['lane_us']:.1f} us, and PyTorch's pair {found['pair_us']:.1f} us")


def bill_of(build: Build, mode: str) -> tuple[dict[str, Any], Any]:
    by_tenant = ("--by", "tenant")
    computed, report = build.record([*WORKLOAD, mode], "basic", package_of(build), by_tenant)
    rows = {row["dimensions"]["tenant"]: row for row in report["bill"]}
    billed = {tenant: row[TOKENS[tenant]] for tenant, row in rows.items()}
    show(f"tokens billed in {mode}", str(billed), f"those computed, {computed}", billed == computed)
    return rows, report


def joules_per_token(row: Any, tenant: str) -> float:
    if row["energy_j"] is None:
        raise RuntimeError("no meter was readable, so there are no joules to compare")
    return float(row["energy_j"] / row[TOKENS[tenant]])


def mix_against_alone(build: Build) -> None:
    print("A token's joules in a mix and alone, on a randomly initialised transformer")
    alone = {tenant: bill_of(build, tenant)[0][tenant] for tenant in TOKENS}
    rows, report = bill_of(build, "mix")
    for tenant in TOKENS:
        mixed, apart = (joules_per_token(it[tenant], tenant) for it in (rows, alone))
        error = mixed / apart - 1
        measured = f"{mixed * 1e3:.3f} mJ against {apart * 1e3:.3f} mJ, {error:+.1%}"
        show(tenant, measured, "within 10%", abs(error) <= 0.1)
    show("the fit", str(report["serving"]))
    show_meter(report)
