"""Reports as plain objects, from the package's own command."""

import json
import os
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from wattline import _cluster, _command, _native
from wattline._types import FilePath


class Record(dict[str, Any]):
    """An object of the JSON report: a dict whose keys are attributes too."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no {name!r} among {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


def read(
    path: FilePath | Iterable[FilePath],
    by: str | Iterable[str] | None = None,
    *,
    start: str | int | None = None,
    end: str | int | None = None,
    meter: FilePath | None = None,
    meter_gpus: str | None = None,
    price_per_kwh: float | None = None,
    co2_per_kwh: float | None = None,
    request: str | int | None = None,
    spread_idle: bool = False,
    client: Any = None,
) -> Record:
    """The JSON of `wattline report` for recordings, PyTorch traces or folders of them.

    Each dimension of `by` splits the rows, and is a key of theirs. `start` and `end` are the
    command's --from and --to; the other arguments are its options of those names.

    With `client`, a `distributed.Client`, its workers read the files, and the result is the same.
    They need this package, and must see the files at the same paths.
    """
    paths = existing_paths(path)
    if not paths and meter is None:
        raise ValueError("path must name at least one file")
    dimensions = [] if by is None else _dimension_names(by)
    options = [
        "--format=json",
        *(f"--by={name}" for name in dimensions),
        *_option("--from", "start", start, str, Integral),
        *_option("--to", "end", end, str, Integral),
        *([] if request is None else ["--request", _native.clients_text(request, "request")]),
        *energy_options(meter, meter_gpus, price_per_kwh, co2_per_kwh, spread_idle),
    ]
    if client is None:
        done = _command.run(["report", *options, "--", *paths])
    else:
        done = _cluster.report(client, options, paths, meter)
    _command.check(done.returncode, done.stderr)
    report: Record = json.loads(done.stdout, object_hook=Record)
    for table in report.values():
        if isinstance(table, list):
            _add_columns(table, dimensions)
    return report


def existing_paths(path: object) -> list[str]:
    return [_existing(each, "path") for each in _several(path)]


def energy_options(
    meter: object, meter_gpus: object, price: object, co2: object, spread_idle: object
) -> list[str]:
    if not isinstance(spread_idle, bool):
        raise TypeError(f"spread_idle must be a bool, not {type(spread_idle).__name__}")
    return [
        *([] if meter is None else [f"--meter={_existing(meter, 'meter')}"]),
        *_option("--meter-gpus", "meter_gpus", meter_gpus, str),
        *_option("--price-per-kwh", "price_per_kwh", price, Real),
        *_option("--co2-per-kwh", "co2_per_kwh", co2, Real),
        *(["--spread-idle"] if spread_idle else []),
    ]


def _several(value: Any) -> Iterable[Any]:
    is_one = isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable)
    return [value] if is_one else value


def path_text(path: object, argument: str) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"{argument} must be a str or a path, not {type(path).__name__}")
    text = os.fsdecode(path)
    if "\0" in text:
        raise ValueError(f"{argument} must not hold a NUL character")
    return text


def _existing(path: object, argument: str) -> str:
    text = path_text(path, argument)
    os.stat(text)
    # The command's parser takes "[a,b]" for a list.
    return f"./{text}" if text.startswith("[") else text


def _dimension_names(by: object) -> list[str]:
    names = []
    for each in _several(by):
        if not isinstance(each, str):
            raise TypeError(f"by must be a str or several, not {type(each).__name__}")
        names += each.split(",")
    if not all(names):
        raise ValueError("by must not hold an empty name")
    return list(dict.fromkeys(names))


def _option(flag: str, argument: str, value: object, *types: type) -> list[str]:
    if value is None:
        return []
    if isinstance(value, bool) or not isinstance(value, types):
        raise TypeError(f"{argument} cannot be a {type(value).__name__}")
    if value == "":
        raise ValueError(f"{argument} must not be empty")
    return [f"{flag}={value}"]


def _add_columns(table: list[Record], dimensions: list[str]) -> None:
    """A dimension with the name of a column, such as `count`, becomes `dimension_count`."""
    rows = [row for row in table if "dimensions" in row]
    for name in dimensions:
        key = name
        while any(key in row for row in rows) or (key != name and key in dimensions):
            key = f"dimension_{key}"
        for row in rows:
            row[key] = row["dimensions"].get(name)
