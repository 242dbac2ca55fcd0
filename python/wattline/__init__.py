"""A flight recorder and energy meter for GPU programs."""

from wattline._native import __version__ as __version__

# Modules that need enum, dataclasses, typing or the like are imported on first use, since each of
# those takes longer than all of this package. `_LAZY` and the imports below list the same names.
_LAZY: dict[str, tuple[str, ...]] = {
    "_devices": (),
    "_level": (),
    "_telemetry": (),
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    pass
else:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                value = getattr(__import__(f"wattline.{module}", fromlist=names), name)
                globals()[name] = value
                return value
        raise AttributeError(f"module 'wattline' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = []
