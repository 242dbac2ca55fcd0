"""Maps files over a Dask cluster, and reduces their parts in a tree.

Each task runs one step of `wattline report`, which holds all that is known of merging.
"""

import io
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any

from wattline import _command
from wattline._types import FilePath

_FAN_IN = 16
# What a report depends on, beside its arguments.
_VARIABLES = ("WATTLINE_PRICE_PER_KWH", "WATTLINE_CO2_PER_KWH", "TZ")

Done = subprocess.CompletedProcess[bytes]


@dataclass(frozen=True)
class _Steps:
    """Runs the command as the client would have."""

    options: list[str]
    folder: str | None
    variables: dict[str, str]

    def run(self, step: str, *parts: bytes, paths: Sequence[str] = ("-",)) -> Done:
        """With no `step`, it is the whole report."""
        kept = {name: value for name, value in os.environ.items() if name not in _VARIABLES}
        return _command.run(
            ["report", *([f"--step={step}"] if step else []), *self.options, "--", *paths],
            input=b"".join(piece for part in parts for piece in (b"%d\n" % len(part), part)),
            cwd=self.folder,
            env=kept | self.variables,
        )

    def results(self, step: str, *parts: bytes) -> list[bytes]:
        done = self.run(step, *parts)
        _command.check(done.returncode, done.stderr)
        return _contents(done)

    def read(self, *files: bytes) -> list[bytes]:
        """For each file its head, which is small, and then its part."""
        return self.results("read", *files)

    def join(self, *parts: bytes) -> bytes:
        return self.results("join", *parts)[0]


def _contents(done: Done) -> list[bytes]:
    return [part for _, [part] in _command.frames(io.BytesIO(done.stdout))]


def report(client: Any, options: list[str], paths: list[str], meter: FilePath | None) -> Done:
    """What `wattline report` gives for these arguments."""
    _check_client(client)
    named = paths if meter is None else [*paths, os.fsdecode(meter)]
    for path in named:
        if not os.path.isfile(path) and not os.path.isdir(path):
            raise ValueError(f"{path} is no file or folder, so a cluster's workers cannot read it")
    steps = _Steps(
        options,
        folder=None if all(map(os.path.isabs, named)) else os.getcwd(),
        variables={name: os.environ[name] for name in _VARIABLES if name in os.environ},
    )

    submit = partial(client.submit, pure=False)  # A file may have changed.

    listing = steps.run("list", paths=paths)
    if listing.returncode != 0:
        return listing
    *files, rest = _contents(listing)
    if len(files) < 2:
        alone: Done = submit(steps.run, "", paths=paths).result()
        return alone

    reads = [submit(steps.read, file) for file in files]
    heads = client.gather([submit(getitem, read, 0) for read in reads])
    parts = [submit(getitem, read, 1) for read in reads]
    del reads
    # Files that hold one run, or that share a meter, are read again, together.
    for numbers in steps.results("plan", *heads):
        members = list(map(int, numbers.split()))
        together = submit(steps.read, *(files[member] for member in members))
        for index, member in enumerate(members):
            parts[member] = submit(getitem, together, 2 * index + 1)
    while len(parts) > _FAN_IN:
        starts = range(0, len(parts), _FAN_IN)
        parts = [submit(steps.join, *parts[start : start + _FAN_IN]) for start in starts]
    done: Done = submit(steps.run, "finish", *parts, rest).result()
    done.stderr = listing.stderr + done.stderr
    return done


def _check_client(client: Any) -> None:
    try:
        import distributed
    except ModuleNotFoundError as error:
        advice = "client needs Dask: pip install 'wattline[dask]'"
        raise ModuleNotFoundError(advice, name=error.name) from error
    if not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")
    if client.asynchronous:
        raise ValueError("client must not be asynchronous")
