"""`make bench`: measures each target beside its floor or peer. Name some to run only those."""

import re
import subprocess
import sys
from pathlib import Path

import collectives
import estimates
import fleets
import gates
import jobs
import joules
import launches
import ledger
import library
import many_ranks
import overhead
import page
import python_package
import python_serving
import reading
import scraping
import serving
import serving_files
import soak
import telemetry
import torch_hook
import vllm_plugin
import windows
from common import Build, json_from, show, show_none_dropped


def ranges(build: Build) -> None:
    print("An NVTX range under `wattline run`")
    times, report = build.record([build.program("nvtx_ranges")])
    floor = times["floor_ns"]
    show("two reads of the time-stamp counter", f"{floor:.1f} ns")
    for key, what in (("registered_ns", "by registered string"), ("text_ns", "by text")):
        ratio = times[key] / floor
        show(what, f"{times[key]:.1f} ns, {ratio:.2f} times that", "2 times", ratio <= 2)
    show_none_dropped("200,000 a second in bursts of 2,000", report, times["ranges"])


def off(build: Build) -> None:
    print("Level off")
    times, _ = build.record([build.program("nvtx_ranges")], level="off")
    unloaded = json_from([build.program("nvtx_ranges")])
    show("a push and a pop", f"{times['text_ns']:.1f} ns; no tool {unloaded['text_ns']:.1f} ns")
    listing = subprocess.run(
        ["objdump", "-dC", "--no-show-raw-insn", build.folder / "lib/libwattline.so"],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    hook = re.search(r"^\w+ <[^\n]*::pop_in_domain\(nvtxD[^\n]*>:\n(.*?)\n\n", listing, re.M | re.S)
    if not hook:
        raise RuntimeError("the hook for nvtxDomainRangePop is not in the library")
    print("  all of the hook for nvtxDomainRangePop:")
    for line in hook.group(1).splitlines():
        if "nop" not in line:
            print("   ", re.sub(r"wattline::|\(anonymous namespace\)::", "", line).strip()[:90])


def collector(build: Build) -> None:
    print("The collector, on one core, with a launch call for each kernel")
    path = build.folder / "collector_rate.pftrace"
    runs = [json_from([build.program("collector_rate"), path]) for _ in range(3)]
    path.unlink()
    result = sorted(runs, key=lambda run: float(run["per_second"]))[1]
    if result["kernels"] != result["sent"]:
        raise RuntimeError(f"the collector lost kernels: {result}")
    rate, size = result["per_second"], result["bytes_each"]
    show("kernels a second", f"{rate:,}", "700,000", rate >= 700_000)
    show("bytes a kernel on disk", f"{size}", "32", size <= 32)


def serving_collector(build: Build) -> None:
    print("The collector under `run`, on one core, with 10 million requests of one token")
    for what, steps_per_poll in (("keeping up", "10"), ("falling behind", "400")):
        result = json_from([build.program("serving_rate"), steps_per_poll])
        counted = f"{result['billed']:,} billed, {result['dropped']:,} records dropped"
        show(what, counted, "exact totals", result["billed"] == result["sent"])
        half, last = (result[key] / 1e6 for key in ("halfway_bytes", "last_bytes"))
        show(
            "  memory", f"{half:.0f} MB halfway, {last:.0f} MB at last", "flat", last < 1.05 * half
        )
        if result["dropped"] == 0:
            show("  requests a second", f"{result['sent'] / result['collector_ns'] * 1e9:,.0f}")
            show("  a step of 256 into the channel", f"{result['step_ns']} ns")


def cuda(build: Build) -> None:
    has_gpu = subprocess.run([build.program("cuda_launch"), "illegal"], capture_output=True)
    fakes = build.folder / "tests/fake_cuda"
    fake_env = {"LD_LIBRARY_PATH": f"{fakes}/driver:{fakes}/cupti13"}
    is_real = has_gpu.returncode == 0
    launches.measure(build, {} if is_real else fake_env, is_real)


def main() -> None:
    build = Build(Path(__file__).resolve().parent.parent / "build")
    benchmarks = {
        "ranges": ranges,
        "off": off,
        "metrics": library.metrics,
        "spans": library.spans,
        "calls-off": library.off,
        "python": python_package.measure,
        "python-steps": python_serving.steps,
        "generate": python_serving.generate,
        "torch-hook": torch_hook.measure,
        "collectives": collectives.on_disk,
        "telemetry": telemetry.measure,
        "serving": serving.calls,
        "requests": serving.millions,
        "ledger": ledger.millions,
        "slow-causes": ledger.causes,
        "stragglers": jobs.stragglers,
        "sampled-totals": estimates.accuracy,
        "live-summary": estimates.live,
        "cuda": cuda,
        "overhead": overhead.costs,
        "sampled-opencl": overhead.sampled_totals,
        "collector": collector,
        "serving-collector": serving_collector,
        "soak": soak.measure,
        "scrape": scraping.measure,
        "reading": reading.measure,
        "page": page.measure,
        "ranks": many_ranks.scale,
        "hta": many_ranks.beside_hta,
        "parquet": fleets.parquet,
        "dask": fleets.dask,
        "serving-files": serving_files.measure,
        "diff": gates.simulated,
        "diff-traces": gates.resampled,
        "diff-opencl": gates.opencl,
        "energy": joules.fit,
        "request-energy": joules.requests,
        "sampling": joules.sampling,
        "windows": windows.costs,
        "vllm": vllm_plugin.measure,
    }
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name](build)


if __name__ == "__main__":
    main()
