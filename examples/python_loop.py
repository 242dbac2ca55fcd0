"""Records a loop from inside the program, and reads the report back."""

import wattline

dot = wattline.kernel("dot")
loss = wattline.gauge("loss")


@wattline.span
def update(weight: float, inputs: list[float], targets: list[float]) -> float:
    with dot.time():
        slope = sum((weight * x - y) * x for x, y in zip(inputs, targets, strict=True))
    return weight - slope / len(inputs)


with wattline.Recorder("loop.pftrace", dimensions={"model": "line"}):
    with wattline.span("load"):
        inputs = [at / 1000 for at in range(1000)]
        targets = [3 * x for x in inputs]
    weight = 0.0
    for _ in range(20):
        with wattline.step():
            weight = update(weight, inputs, targets)
            loss.set(abs(weight - 3))
    print(dot.metrics())

for row in wattline.read("loop.pftrace").spans:
    print(f"{row.name:8} {row.count:3} times, {row.total_ns / 1e6:.3f} ms")
