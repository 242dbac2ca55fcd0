"""Names for the annotations of arguments."""

from collections.abc import Mapping
from os import PathLike
from typing import SupportsIndex, TypeAlias

Dimensions: TypeAlias = Mapping[str, SupportsIndex | str | tuple[SupportsIndex | str, str | None]]
FilePath: TypeAlias = str | bytes | PathLike[str] | PathLike[bytes]
