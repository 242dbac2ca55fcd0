"""Runs the package's own command, and reads the frames in which it hands over bytes."""

import os
import subprocess
import warnings
from collections.abc import Iterator
from typing import IO, Any

from wattline import get_prefix


def command_path() -> str:
    return os.path.join(get_prefix(), "bin", "wattline")


def run(arguments: list[str], **options: Any) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([command_path(), *arguments], capture_output=True, **options)


def check(status: int, stderr: bytes) -> None:
    """Raises the command's failure, or warns the caller's caller of what else it said."""
    message = stderr.decode(errors="replace").strip()
    if status in (1, 2):
        raise ValueError(message)
    if status != 0:
        raise RuntimeError(f"wattline ended with status {status}. {message}")
    if message:
        warnings.warn(message, stacklevel=3)


def frames(stream: IO[bytes]) -> Iterator[tuple[str, list[bytes]]]:
    """Each is a line with its kind and the sizes of its parts, and then the parts. It stops at one
    that is cut short, since the command's status says why."""
    while (line := stream.readline()).endswith(b"\n"):
        kind, *sizes = line.decode().split()
        parts = [stream.read(int(size)) for size in sizes]
        if sum(map(len, parts)) != sum(map(int, sizes)):
            return
        yield kind, parts
