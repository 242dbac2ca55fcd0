"""Makes each kind of record that the library has. tests/recordings/format-1-library.pftrace is a
recording of it."""

import asyncio
import os

import wattline


def measure(process):
    """What each of two processes does."""
    wattline.counter("jobs", {"queue": "fast"}).add(2**53 + 1)
    wattline.counter("jobs", {"queue": 5}).add(0.25)
    wattline.gauge("depth", unit="bytes").set(1024 * process)
    wattline.gauge("limit").set(-8)
    wattline.info("model").set(f"=llama {process}")
    for value in range(1, 51):
        wattline.timer("wait").record((2 * value + process - 2) * 1000)
    gemm = wattline.kernel("gemm")
    with wattline.span("train"), wattline.span("forward"):
        gemm.record(1000 * process)
        gemm.record(500, success=False)
    gemm.allocated(1000 * process)
    gemm.freed(400)
    if process == 1:
        gemm.energy(2.5)


async def serve(name, ready, other):
    with wattline.span(name):
        ready.set()
        await other.wait()
        with wattline.span(f"{name} step"):
            launches[name] = wattline.launch()


async def serve_both():
    one, other = asyncio.Event(), asyncio.Event()
    await asyncio.gather(serve("a", one, other), serve("b", other, one))


if (child := os.fork()) == 0:
    measure(2)
    os._exit(0)
os.waitpid(child, 0)
measure(1)
wattline.kernel("ring", {"lane": 1}).messages(7)
wattline.kernel("k" * 1000).record(10)
wattline.event("cache", "miss", {"error": "none", "status": 404, "cause": 0.5, "unfinished": True})

outer, inner = wattline.span("ends first"), wattline.span("outlives")
outer.__enter__()
inner.__enter__()
outer.__exit__(None, None, None)
inner.__exit__(None, None, None)

launches = {}
asyncio.run(serve_both())
card = wattline.device("Card", 2, "GPU-own", {"slot": 1})
queue = wattline.track("Compute", {"queue": "compute"}, card)
with wattline.track("Engine", {"stage": "decode"}).span("request"):
    start = wattline.now()
    queue.record("gemm", start, start + 300, launch=launches["a"])
    queue.record("relu", start + 200, start + 400, launch=launches["b"])
