"""A folder of Parquet tables, partitioned as Hive does, that appears whole or not at all."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

_UNKNOWN = "__HIVE_DEFAULT_PARTITION__"
_MOST_OPEN_FILES = 128
_MOST_NAME_BYTES = 200


class Tables:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._writers: dict[Path, pq.ParquetWriter] = {}  # The one last used is last.
        self._files = 0

    def has(self, name: str) -> bool:
        return (self._root / name).exists()

    def write(self, name: str, job: str, rank: str, table: pa.Table) -> None:
        """An empty `job` or `rank` is unknown."""
        folder = self._root / name / f"job={_folder_name(job)}" / f"rank={rank or _UNKNOWN}"
        writer = self._writers.pop(folder, None) or self._open(folder, table.schema)
        self._writers[folder] = writer
        writer.write_table(table)

    def close(self) -> None:
        while self._writers:
            self._writers.popitem()[1].close()

    def _open(self, folder: Path, schema: pa.Schema) -> pq.ParquetWriter:
        if len(self._writers) == _MOST_OPEN_FILES:
            self._writers.pop(next(iter(self._writers))).close()
        folder.mkdir(parents=True, exist_ok=True)
        self._files += 1
        # Without Arrow's own schema in the file, text reads back as plain text everywhere.
        return pq.ParquetWriter(
            pa.OSFile(os.fsencode(folder / f"part-{self._files}.parquet"), "w"),
            schema,
            compression="zstd",
            use_dictionary=[name for name in schema.names if not name.endswith("_ns")],
            store_schema=False,
        )


def _folder_name(job: str) -> str:
    if not job:
        return _UNKNOWN
    name = quote(job, safe="")
    if name == _UNKNOWN or name.upper() == "NULL":  # Readers would take these for unknown.
        return f"%{ord(name[0]):02X}{name[1:]}"
    if len(name) <= _MOST_NAME_BYTES:
        return name
    digest = hashlib.sha256(job.encode()).hexdigest()[:16]
    while len(quote(job, safe="")) > _MOST_NAME_BYTES - len(digest) - 1:
        job = job[:-1]
    return f"{quote(job, safe='')}~{digest}"


@contextmanager
def new_tables(folder: str) -> Iterator[Tables]:
    """`folder` must be new or empty. It is drafted beside its place, and then renamed."""
    if "://" in folder:
        raise ValueError(f"{folder} is a URL: export to a local folder, and copy that")
    final = Path(folder).resolve()
    if final.exists() and (not final.is_dir() or any(final.iterdir())):
        advice = "The output is not empty. Choose a new folder, or remove it first"
        raise FileExistsError(errno.EEXIST, advice, folder)
    if final == Path.cwd() or final.is_mount():
        raise ValueError(f"{folder} cannot be replaced: choose a new folder inside it")
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".wattline-", dir=final.parent) as scratch:
        # One level down, no pattern that matches the finished folder's tables matches these.
        draft = Path(scratch, "draft")
        with closing(Tables(draft)) as tables:
            yield tables
        draft.rename(final)
