"""Switches each hook on when the program imports the module that it is for. Until then, nothing
is imported that Python does not hold already."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any


class _AfterImport:
    """Finds nothing itself. It adds a last step to the loading of one module."""

    def __init__(self, name: str, step: "Callable[[Any], None]") -> None:
        self._name, self._step = name, step
        self._is_finding = False

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name != self._name or self._is_finding:
            return None
        from importlib.util import find_spec

        self._is_finding = True
        try:
            spec = find_spec(name)
        finally:
            self._is_finding = False
        if spec is not None and spec.loader is not None:
            spec.loader = _LoadThen(spec.loader, self._step)  # type: ignore[assignment]
        return spec


class _LoadThen:
    def __init__(self, loader: "Any", step: "Callable[[Any], None]") -> None:
        self._loader, self._step = loader, step

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._step(module)


def _import_own(name: str) -> "Any":
    """A module of `_wattline_torch`, which is no longer on the path. None if its files have gone,
    and with them the means to say so."""
    from importlib import import_module
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    spec: Any = PathFinder.find_spec("_wattline_torch", [os.path.dirname(__file__)])
    if spec is None:
        return None
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        sys.modules.setdefault(spec.name, module_from_spec(spec))
        return import_module(f"{spec.name}.{name}")
    except Exception as error:
        if isinstance(error, ImportError | SyntaxError) or getattr(error, "errno", None):
            return None
        raise  # The program's own, from a signal handler.
    finally:
        sys.dont_write_bytecode = before


def _hook_generate(_: object) -> None:
    try:
        from wattline._generate_hooks import instrument_all

        instrument_all()
    except Exception as error:
        if (signals := _import_own("signals")) and signals.is_from_signal_handler(error):
            raise
        import logging

        logging.getLogger("wattline").warning("wattline: generate is not recorded: %r", error)


def _hook_collectives(c10d: object) -> None:
    if hook := _import_own("hook"):
        hook.install(c10d, _library)


_library = os.environ.get("WATTLINE_LIBRARY")
if _library and os.environ.get("WATTLINE_TORCH") != "0":
    sys.meta_path.insert(0, _AfterImport("torch.distributed.distributed_c10d", _hook_collectives))
if os.environ.get("WATTLINE_TRANSFORMERS") == "1":
    sys.meta_path.insert(0, _AfterImport("transformers.generation.utils", _hook_generate))
