"""How much is measured."""

from enum import Enum
from typing import NoReturn


class Level(str, Enum):
    """Equal to its name as a string, and ordered: each level includes those below."""

    OFF = "off"
    BASIC = "basic"
    KERNEL = "kernel"

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise ValueError(f"level must be 'off', 'basic' or 'kernel', not {value!r}")

    def __str__(self) -> str:
        return self.value

    def __int__(self) -> int:
        return list(Level).index(self)

    # All four, since str has its own.
    def __lt__(self, other: str) -> bool:
        return int(self) < int(Level(other))

    def __le__(self, other: str) -> bool:
        return int(self) <= int(Level(other))

    def __gt__(self, other: str) -> bool:
        return int(self) > int(Level(other))

    def __ge__(self, other: str) -> bool:
        return int(self) >= int(Level(other))
