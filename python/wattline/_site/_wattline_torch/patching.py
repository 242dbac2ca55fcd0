"""Ways into torch that the program, pybind11 and torch.compile do not notice."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from . import probe

_torch: Any = sys.modules["torch"]
# torch.compile may trace into a wrapper, and must then find nothing but the call that it wraps.
is_compiling: Callable[[], bool] = bool


def find_is_compiling() -> None:
    """Only once all of torch is imported."""
    global is_compiling
    is_compiling = getattr(getattr(_torch, "compiler", None), "is_compiling", bool)


def wrap(owner: object, name: str, wrapper: Callable[..., Any], *details: object) -> None:
    """A call of the function becomes `wrapper(original, *details, arguments, keywords)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        if is_compiling():
            return original(*arguments, **keywords)
        return wrapper(original, *details, arguments, keywords)

    setattr(owner, name, wrapped)


def call_after(owner: object, name: str, action: Callable[..., None]) -> None:
    """`action` gets the function's arguments, once that has returned."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        probe.safely(action, *arguments, *keywords.values())
        return result

    setattr(owner, name, wrapped)


def as_native_method(function: Callable[..., Any]) -> object:
    """The kind of method that pybind11 makes. Dynamo does not look inside one."""
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
    return prototype(("PyInstanceMethod_New", ctypes.pythonapi))(function)


class Method:
    """A method of a pybind11 class, wrapped as by `wrap` for the objects that `applies` picks.

    A plain function would not do: pybind11 takes it for an override in each Python subclass.
    """

    def __init__(
        self,
        owner: type,
        name: str,
        applies: Callable[[Any], bool],
        wrapper: Callable[..., Any],
        *details: object,
    ) -> None:
        self._original, self._applies = vars(owner)[name], applies
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapped(*arguments: Any, **keywords: Any) -> Any:
            return wrapper(original, *details, arguments, keywords)

        self._wrapped = wrapped
        setattr(owner, name, self)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None or is_compiling() or not self._applies(instance):
            return self._original.__get__(instance, owner)
        return MethodType(self._wrapped, instance)


def hide_from_dynamo(*modules: ModuleType) -> None:
    """After a graph break, Dynamo would compile each of these modules' functions that is called."""
    frames = getattr(getattr(_torch._C, "_dynamo", None), "eval_frame", None)
    if frames is None:
        return
    for module in modules:
        for code in _codes_in(vars(module).values(), module):
            if hasattr(frames, "skip_code"):  # Until torch 2.6.
                frames.skip_code(code)
            else:
                skip, default = frames._FrameAction.SKIP, frames._FrameAction.DEFAULT
                # A wrapper calls the program's code, and `safely` only the hook's own.
                inside = skip if code is probe.safely.__code__ else default
                frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, inside))


def _codes_in(values: Iterable[Any], module: ModuleType) -> list[CodeType]:
    codes = []
    for value in values:
        if isinstance(value, CodeType):
            codes += [value, *_codes_in(value.co_consts, module)]
        elif getattr(value, "__module__", None) != module.__name__:
            continue
        elif isinstance(value, type):
            codes += _codes_in(vars(value).values(), module)
        elif isinstance(function := getattr(value, "__wrapped__", value), FunctionType):
            codes += _codes_in([function.__code__], module)
    return codes
