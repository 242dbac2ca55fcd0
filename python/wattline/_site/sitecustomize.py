"""`python -m wattline.transformers` puts this folder on PYTHONPATH, so each Python of its command
runs this file first. That includes those that a server spawns, and those that have no wattline. So
it imports nothing of ours until the program imports transformers' `generate`.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _GenerateFinder:
    """Finds nothing itself. It adds a last step to the loading of one module."""

    _is_finding = False

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name != "transformers.generation.utils" or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec = find_spec(name)
        finally:
            self._is_finding = False
        if spec is not None and spec.loader is not None:
            spec.loader = _ThenInstrument(spec.loader)  # type: ignore[assignment]
        return spec


class _ThenInstrument:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        try:
            from wattline._generate_hooks import instrument_all

            instrument_all()
        except Exception as error:
            import logging

            logging.getLogger("wattline").warning("wattline: generate is not recorded: %r", error)


def _run_the_one_that_this_hides() -> None:
    after_this = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec = PathFinder.find_spec("sitecustomize", after_this)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _GenerateFinder())
_run_the_one_that_this_hides()
