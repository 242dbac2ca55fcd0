"""Programs that know nothing of wattline, under `python -m wattline.transformers`."""

import json
import sys
import urllib.request
from pathlib import Path

from support.generate import load
from support.servers import running
from support.wattline import COMMAND, losses, report

MODEL = "distilbert/distilgpt2"
LAUNCH = [sys.executable, "-m", "wattline.transformers"]


def serving():
    command = [COMMAND, "run", "-o", "run.pftrace", "--", *LAUNCH]
    command += [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--device", "cpu"]
    command += ["--host", "127.0.0.1", "--port", "0", "--log-level", "info"]
    return running(command, r"http://127.0.0.1:[1-9]\d+")


def usage(address, **body):
    data, headers = json.dumps({"model": MODEL, **body}), {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{address}/v1/completions", data.encode(), headers)
    directly = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with directly.open(request, timeout=300) as answer:
        told = json.load(answer)["usage"]
    return told["prompt_tokens"], told["completion_tokens"]


def test_transformers_serve_is_billed_what_it_told_its_clients():
    load(MODEL)  # Downloads it.
    with serving() as address:
        told = [
            usage(address, prompt="One, two, three,", max_tokens=5),
            usage(address, prompt="Hello", max_tokens=3),
        ]
    assert "wattline: generate" not in Path("log").read_text()
    result = report("run.pftrace", "--by", "model")
    assert losses(result) == {}
    found = [(row["prompt_tokens"], row["output_tokens"]) for row in result["requests"]]
    assert sorted(found) == sorted(told)
    assert [(row["dimensions"], row["completed"]) for row in result["bill"]] == [
        ({"model": MODEL}, 2)
    ]
