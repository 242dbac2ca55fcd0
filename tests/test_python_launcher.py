"""`python -m wattline.transformers COMMAND`, where the command has no real transformers."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

LAUNCH = [sys.executable, "-m", "wattline.transformers"]


def launch(*command):
    return subprocess.run([*LAUNCH, *command], capture_output=True, text=True, timeout=120)


def on_path(monkeypatch, files):
    for name, text in files.items():
        Path("theirs", name).parent.mkdir(parents=True, exist_ok=True)
        Path("theirs", name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("theirs"), prepend=":")


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 7"], 7),
        (["--", "sh", "-c", "kill -PIPE $$"], -signal.SIGPIPE),
        (["./absent"], 127),
        (["/"], 126),
        ([], 2),
        (["--help"], 2),
    ],
)
def test_it_exits_as_its_command_does(command, status):
    assert launch(*command).returncode == status


@pytest.mark.parametrize("again", [[], LAUNCH], ids=["once", "twice"])
def test_a_python_without_transformers_starts_as_before(monkeypatch, again):
    on_path(monkeypatch, {"sitecustomize.py": "OWNER = 'theirs'"})
    source = "import sitecustomize, sys; print(sitecustomize.OWNER, 'wattline' in sys.modules)"
    done = launch(*again, sys.executable, "-c", source)
    assert (done.stdout, done.stderr) == ("theirs False\n", "")


def test_a_transformers_that_it_cannot_follow_is_imported_with_one_message(monkeypatch):
    files = ["__init__.py", "generation/__init__.py", "generation/utils.py"]
    on_path(monkeypatch, {f"transformers/{each}": "WORKS = True" for each in files})
    source = "from transformers.generation import utils; print(utils.WORKS, type(utils.__loader__))"
    done = launch(sys.executable, "-c", source)
    assert done.stdout.startswith("True")
    assert "SourceFileLoader" in done.stdout
    assert done.stderr.count("generate is not recorded") == done.stderr.count("\n") == 1


def test_a_timeout_while_it_hooks_transformers_reaches_the_program(monkeypatch):
    files = ["__init__.py", "generation/__init__.py", "generation/utils.py"]
    files = {f"transformers/{each}": "" for each in files}
    on_path(monkeypatch, files | {"torch.py": "import signal; signal.raise_signal(signal.SIGALRM)"})
    source = """if True:
        import signal
        def handler(number, frame):
            raise TimeoutError
        signal.signal(signal.SIGALRM, handler)
        try:
            import transformers.generation.utils
        except TimeoutError:
            print("timeout")
    """
    done = launch(sys.executable, "-c", source)
    assert (done.stdout, done.stderr) == ("timeout\n", "")
