"""Installs wattline outside the checkout, and uses it there as a stranger would."""

import json
import os
import re
import subprocess
import sys

from support.wattline import ROOT, by_name

VERSION = re.search(r"wattline VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
# A job on the fake torch, which does not import wattline.
RANK = [
    sys.executable,
    "-c",
    f"import sys; sys.path.append('{ROOT}/tests/fake_torch'); import torch;"
    "torch.distributed.init_process_group(); next(torch._BaseDataLoaderIter(list))",
]


def attempt(*command, env=None, **options):
    """Nothing in the command's environment leads back to the checkout."""
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        command, capture_output=True, text=True, env=clean | (env or {}), **options
    )


def call(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def spans_under_run(wattline, *command, env=None):
    call(wattline, "run", "-o", "run.pftrace", "--", *command, env=env)
    result = json.loads(call(wattline, "report", "--format", "json", "run.pftrace"))
    return by_name(result["spans"], "count")


def configure_consumer(language, prefix, wanted):
    source = ROOT / "tests/consumers" / language
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED={wanted}"]
    return attempt("cmake", "-GNinja", "-S", source, "-B", "consumer", *options)


def check_cmake_consumer(language, prefix):
    done = configure_consumer(language, prefix, VERSION)
    assert done.returncode == 0, done.stderr
    call("cmake", "--build", "consumer")
    assert call("consumer/measured") == VERSION
    assert spans_under_run(prefix / "bin/wattline", "consumer/measured") == {"turn": 3}
    assert spans_under_run(prefix / "bin/wattline", "consumer/compiled_out") == {}
    assert "libwattline" not in call("objdump", "-p", "consumer/compiled_out")
