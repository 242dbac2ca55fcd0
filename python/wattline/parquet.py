"""Exports records and summaries as Parquet, partitioned by job and rank."""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import IO, Any

from wattline import _command, _report
from wattline._types import FilePath

try:
    from wattline._parquet_folder import Tables, new_tables
    from wattline._parquet_tables import (
        SOURCE_COLUMNS,
        SUMMARY_COLUMNS,
        Row,
        record_table,
        summary_table,
    )
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] != "pyarrow":
        raise
    _ADVICE = "Parquet needs pyarrow: pip install 'wattline[parquet]'"
    if __name__ == "__main__":
        sys.exit(f"wattline: {_ADVICE}")
    raise ModuleNotFoundError(_ADVICE, name="pyarrow") from None

__all__ = ["export"]


def export(
    path: FilePath | Iterable[FilePath],
    folder: FilePath,
    *,
    meter: FilePath | None = None,
    meter_gpus: str | None = None,
    price_per_kwh: float | None = None,
    co2_per_kwh: float | None = None,
    spread_idle: bool = False,
) -> None:
    """Writes the tables of recordings, PyTorch traces or folders of them into a new `folder`.

    The other arguments, the warnings and the errors are those of `wattline.read`.
    """
    paths = _report.existing_paths(path)
    if not paths:
        raise ValueError("path must name at least one file")
    options = _report.energy_options(meter, meter_gpus, price_per_kwh, co2_per_kwh, spread_idle)
    command = [_command.command_path(), "report", "--step=records", *options, "--", *paths]
    with (
        new_tables(_report.path_text(folder, "folder")) as tables,
        tempfile.TemporaryFile() as stderr,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr) as child,
    ):
        assert child.stdout
        try:
            lacking = _Export(tables).write_all(child.stdout)
        except BaseException:
            child.kill()
            raise
        status = child.wait()
        stderr.seek(0)
        _command.check(status, stderr.read())
    if lacking:
        others = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
        warnings.warn(
            f"wattline: the records of {lacking[0]!r}{others} do not add up to the report. Take "
            "totals from summary/, and see records_lack in summary/sources",
            stacklevel=2,
        )


class _Export:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._record_columns: dict[str, str] = {}
        self._partitions: list[tuple[str, str]] = []  # Of each source.
        self._lacking: list[str] = []

    def write_all(self, stream: IO[bytes]) -> list[str]:
        """Returns the paths of the sources whose records do not add up to their report."""
        for kind, parts in _command.frames(stream):
            if kind == "rows":
                name, job, rank = map(_text, parts[:3])
                table = record_table(self._record_columns[name], parts[3:])
                self._tables.write(f"records/{name}", job, rank, table)
            elif kind == "table":
                self._record_columns[_text(parts[0])] = _text(parts[1])
            elif kind == "source":
                self._write_source(*map(_text, parts))
            else:
                self._write_end(json.loads(parts[0]))
        return self._lacking

    def _write_source(self, job: str, rank: str, fingerprint: str, lacks: str, text: str) -> None:
        report = json.loads(text)
        [source] = report["sources"]
        source |= source["sampling"] | {
            "fingerprint": f"{int(fingerprint):016x}",
            "records_add_up": not lacks,
            "records_lack": lacks.split(),
            "kernels_without_launch": report["kernels_without_launch"],
        }
        if lacks:
            self._lacking.append(source["path"])
        for row in report["metrics"]:
            if row["type"] == "info":
                row["text"] = row.pop("value")
            elif isinstance(row["value"], int):
                row["whole_value"] = row["value"]
        del report["losses"]["truncated"]
        report["losses"] = [{"kind": key, "count": n} for key, n in report["losses"].items() if n]
        number = len(self._partitions)
        self._partitions.append((job, rank))
        for name in SOURCE_COLUMNS:
            self._write_summary(name, [row | {"source": number} for row in report[name]])

    def _write_end(self, report: dict[str, Any]) -> None:
        notes = report["notes"]
        for number, source in enumerate(report["sources"]):
            notes += [note | {"source": number} for note in source["notes"]]
        self._write_summary("notes", notes)
        hangs = [row | {"dimensions": {"job": row["job"]}} for row in report["hangs"]]
        self._write_summary("hangs", hangs)
        if job := report["job"]:
            self._write_summary("clocks", job["clocks"])
            found = {"jobs": [job], "ranks": job["ranks"], "stragglers": report["stragglers"]}
            for name, rows in found.items():
                for row in rows:
                    row["dimensions"] = {"job": job["name"], "rank": row.get("rank")}
                self._write_summary(name, rows)
        # A query of a table without rows should still find its columns.
        blanks = {f"summary/{name}": summary_table(name, []) for name in SUMMARY_COLUMNS}
        for name, columns in self._record_columns.items():
            blanks[f"records/{name}"] = record_table(columns)
        for name, blank in blanks.items():
            if not self._tables.has(name):
                self._tables.write(name, "", "", blank)

    def _write_summary(self, name: str, rows: list[Row]) -> None:
        by_partition = defaultdict(list)
        for row in rows:
            by_partition[self._partition_of(row)].append(row)
        for (job, rank), some in by_partition.items():
            self._tables.write(f"summary/{name}", job, rank, summary_table(name, some))

    def _partition_of(self, row: Row) -> tuple[str, str]:
        if "dimensions" not in row:
            return self._partitions[row["source"]] if "source" in row else ("", "")
        job, rank = (row["dimensions"].get(key) for key in ("job", "rank"))
        return "" if job is None else str(job), str(rank) if isinstance(rank, int) else ""


def _text(part: bytes) -> str:
    return part.decode(errors="replace")


def _main() -> int:
    parser = argparse.ArgumentParser(prog="python -m wattline.parquet", description=__doc__)
    add = parser.add_argument
    add("path", nargs="+", metavar="FILE", help="recordings, PyTorch traces, or folders of them")
    add("-o", "--output", dest="folder", required=True, help="a new or empty folder")
    add("--meter", metavar="CSV", help="a power log recorded beside the trace")
    add("--meter-gpus", metavar="LIST", help="the log's GPU for each of the trace's")
    add("--price-per-kwh", type=float, metavar="PRICE", help="give the energy's cost")
    add("--co2-per-kwh", type=float, metavar="GRAMS", help="give its CO2e")
    add("--spread-idle", action="store_true", help="charge the idle joules to the requests too")
    arguments = parser.parse_intermixed_args()
    # Leaving by an exception removes the draft.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
    try:
        export(**vars(arguments))
    except (OSError, RuntimeError, ValueError) as error:
        print(f"wattline: {str(error).removeprefix('wattline: ')}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_main())
