"""What the vLLM plugin adds to a step, beside the time of vLLM's own scheduler."""

from common import Build, show


def measure(build: Build) -> None:
    print("The vLLM plugin, for a step of 256 requests")
    root = build.folder.parent
    python = root / ".cache/vllm/bin/python"
    if not python.exists():
        show("the plugin", "not measured; `make test-vllm` installs vLLM")
        return
    env = {
        "PYTHONPATH": f"{root / 'tests'}:{build.folder / 'python'}",
        "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    }
    times, report = build.record([python, root / "bench/vllm_steps.py"], level="basic", env=env)
    if times["batch"] != 256 or not report["serving"]:
        raise RuntimeError(f"steps of 256 requests were not recorded: {times}")
    scheduler_ns = times["scheduler_basic_ns"]
    show("vLLM's schedule and update_from_output", f"{scheduler_ns / 1e3:.0f} µs")
    for level in ("basic", "off"):
        ours_ns = times[f"{level}_ns"]
        show(
            f"the plugin at {level}",
            f"{ours_ns / 1e3:.1f} µs, {ours_ns / scheduler_ns:.1%} of that",
        )
