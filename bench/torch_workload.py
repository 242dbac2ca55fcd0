"""A small training loop for gpu.py: torch_workload.py eager|graphs|compile [profiled|recorded]

With `profiled`, torch.profiler watches its steps, and it prints the kernels that it counted. With
`recorded`, two Recorders in turn do, and it prints the kernels of each.
"""

import collections
import json
import sys
import tempfile
from collections.abc import Callable

import torch

STEPS = 20


def make_step(mode: str) -> Callable[[], None]:
    torch.manual_seed(1)
    layers = [torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 512)]
    model = torch.nn.Sequential(*layers).cuda()
    forward = torch.compile(model) if mode == "compile" else model
    batch = torch.randn(64, 512, device="cuda")

    def step() -> None:
        forward(batch).square().mean().backward()

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    if mode != "graphs":
        return step
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def run_steps(step: Callable[[], None]) -> None:
    torch.cuda.synchronize()
    with torch.cuda.nvtx.range("measured"):
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()


def profiled_kernels(step: Callable[[], None]) -> dict[str, int]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        run_steps(step)
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        with open(f"{folder}/trace.json") as file:
            events = json.load(file)["traceEvents"]
    return collections.Counter(each["name"] for each in events if each.get("cat") == "kernel")


def recorded_kernels(step: Callable[[], None]) -> dict[str, int]:
    import wattline

    with tempfile.TemporaryDirectory() as folder:
        with wattline.Recorder(f"{folder}/run.pftrace"):
            run_steps(step)
        rows = wattline.read(f"{folder}/run.pftrace")["kernels"]
    return {row["name"]: row["executions"] for row in rows}


if __name__ == "__main__":
    training_step = make_step(sys.argv[1])
    if "profiled" in sys.argv:
        print(json.dumps(profiled_kernels(training_step)))
    elif "recorded" in sys.argv:
        print(json.dumps([recorded_kernels(training_step) for _ in range(2)]))
    else:
        run_steps(training_step)
        print("{}")
