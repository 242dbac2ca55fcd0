"""For gpu_serving.py: times lanes beside PyTorch's events. It needs a GPU, and prints JSON."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
import wattline
import wattline.serving

ROUNDS = 50

wattline.set_level("kernel")
engine = wattline.serving.Engine("lanes")
square = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
product = torch.empty_like(square)


def multiply() -> None:
    torch.matmul(square, square, out=product)


def in_lane(name: str, work: Callable[[], None]) -> None:
    with engine.lane(name, torch.cuda.current_stream()):
        work()


def in_pair(work: Callable[[], None]) -> list[torch.cuda.Event]:
    pair = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    pair[0].record()
    work()
    pair[1].record()
    return pair


def both_ms(name: str, work: Callable[[], None]) -> tuple[float, float]:
    pairs = [in_pair(lambda: in_lane(name, work)) for _ in range(ROUNDS)]
    torch.cuda.synchronize()
    return engine.lane_times(name).sum / 1e6, sum(start.elapsed_time(end) for start, end in pairs)


def untimed() -> int:
    return wattline.losses()["untimed_lanes"]


def microseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(10_000):
        call()
    return (time.perf_counter() - start) * 100


def main() -> None:
    multiply()
    side = torch.cuda.Stream()
    ms = {"the default stream": both_ms("default", multiply)}
    with torch.cuda.stream(side):
        ms["another stream"] = both_ms("side", multiply)

    for _ in range(ROUNDS):
        in_lane("queued", multiply)
    claims = {"a read does not wait": engine.lane_times("queued").count < ROUNDS}
    torch.cuda.synchronize()
    with ThreadPoolExecutor(1) as thread:
        elsewhere = thread.submit(engine.lane_times, "queued").result()
        claims["a thread without a context reads all"] = elsewhere.count == ROUNDS
        claims["none is untimed"] = untimed() == 0

        # A capture that is ruined raises as it ends.
        graph, capturing = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        with torch.cuda.stream(capturing):
            in_lane("before", multiply)
        with torch.cuda.graph(graph, stream=capturing):
            thread.submit(engine.lane_times, "before").result()
            in_lane("captured", multiply)
            with engine.lane("beside", side):
                pass
            engine.lane_times("beside")
    claims["only the captured lane is untimed"] = untimed() == 1
    ms["a graph's replay"] = both_ms("replay", graph.replay)
    counts = [engine.lane_times(name).count for name in ("before", "beside", "captured")]
    claims["lanes before and beside a capture are timed"] = counts == [1, 1, 0]

    lane_us = microseconds(lambda: in_lane("empty", lambda: None))
    pair_us = microseconds(lambda: in_pair(lambda: None))
    print(json.dumps({"ms": ms, "claims": claims, "lane_us": lane_us, "pair_us": pair_us}))


if __name__ == "__main__":
    main()
