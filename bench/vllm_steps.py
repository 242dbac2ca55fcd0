"""Run by vllm_plugin.py in vLLM's environment: steps of 256 decodes on the tests' made-up model."""

import importlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import wattline

REQUESTS, STEPS = 256, 400


def time_calls(owner: Any, name: str, spent: Counter[str], key: str) -> None:
    call = getattr(owner, name)

    def timed(*arguments: Any) -> Any:
        start_ns = time.perf_counter_ns()
        result = call(*arguments)
        spent[key] += time.perf_counter_ns() - start_ns
        return result

    setattr(owner, name, timed)


def main(folder: Path) -> dict[str, float]:
    install = importlib.import_module("support.vllm_install")
    os.environ.update(install.install(folder), VLLM_ENABLE_V1_MULTIPROCESSING="0")
    sys.path.insert(0, str(folder))
    model = install.write_model(folder / "model")
    engine = importlib.import_module("support.vllm_engine").Engine(model, max_num_seqs=REQUESTS)
    for number in range(REQUESTS):
        engine.ask(f"r{number}", 100, 2 * STEPS + 100, tenant=f"tenant {number % 8}")
    engine.step(50)

    spent: Counter[str] = Counter()
    time_calls(engine.scheduler, "_wattline_tell", spent, "plugin")
    for name in ("schedule", "update_from_output"):
        time_calls(engine.scheduler, name, spent, "both")
    medians: dict[str, float] = {}
    for level in ("basic", "off"):
        wattline.set_level(level)
        steps = []
        for _ in range(STEPS):
            spent.clear()
            engine.step()
            steps.append((spent["plugin"], spent["both"] - spent["plugin"]))
        plugin, scheduler = map(statistics.median, zip(*steps, strict=True))
        medians |= {f"{level}_ns": plugin, f"scheduler_{level}_ns": scheduler}
    return medians | {"batch": len(engine.model.batches[-1])}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        print(json.dumps(main(Path(temporary))))
