"""A span or a timing as a decorator: the function runs as if its body stood in the `with`."""

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager
from typing import Any

Function = Callable[..., Any]
Block = AbstractContextManager[object]


class _Unbound(functools.partial[Any]):
    """A function that gets no `self` as a class's attribute. `inspect` sees through a partial."""

    def __get__(self, instance: object, owner: type | None = None) -> "_Unbound":
        return self

    def __reduce__(self) -> Any:
        return vars(self)["__qualname__"]


def name_of(function: Function) -> str:
    while isinstance(function, functools.partial) and not hasattr(function, "__qualname__"):
        function = function.func
    return getattr(function, "__qualname__", type(function).__qualname__)


def decorate(block: Block, function: Any) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(block, function.__func__))
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"function must be a function or a method, not {function!r}")

    is_routine = inspect.isroutine(function) or isinstance(function, functools.partial)
    body = function if is_routine else type(function).__call__
    if inspect.iscoroutinefunction(body):
        wrapper = _around_coroutine(block, function)
    elif inspect.isgeneratorfunction(body):
        wrapper = _around_generator(block, function)
        if _can_be_awaited(body):
            wrapper = types.coroutine(wrapper)
    elif inspect.isasyncgenfunction(body):
        wrapper = _around_async_generator(block, function)
    else:
        wrapper = _around_call(block, function)

    is_bound = isinstance(function, functools.partial | types.MethodType)
    if is_bound or not hasattr(type(function), "__get__"):
        wrapper = functools.update_wrapper(_Unbound(wrapper), wrapper)
    # Such as `cache_clear`, which `update_wrapper` leaves behind because it is the type's.
    for name in dir(type(function)):
        if not name.startswith("_") and inspect.isroutine(getattr(type(function), name, None)):
            vars(wrapper)[name] = getattr(function, name)
    return functools.update_wrapper(wrapper, function)


def _can_be_awaited(generator_function: Any) -> bool:
    while isinstance(generator_function, functools.partial):
        generator_function = generator_function.func
    return bool(generator_function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE)


def _around_call(block: Block, function: Function) -> Function:
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with block:
            return function(*arguments, **keywords)

    return wrapper


def _around_coroutine(block: Block, function: Function) -> Function:
    async def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with block:
            return await function(*arguments, **keywords)

    return wrapper


def _around_generator(block: Block, function: Function) -> Function:
    def wrapper(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with block:
            return (yield from function(*arguments, **keywords))

    return wrapper


def _around_async_generator(block: Block, function: Function) -> Function:
    # There is no `yield from` for these.
    async def wrapper(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        with block:
            inner = function(*arguments, **keywords)
            turn = _first_turn(inner)
            while True:
                try:
                    item = await turn
                except StopAsyncIteration:
                    return
                try:
                    turn = inner.asend((yield item))
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as error:
                    turn = inner.athrow(error)

    return wrapper


def _first_turn(inner: AsyncGenerator[Any, Any]) -> Any:
    """Hides it from the event loop, which at its end would close it and its wrapper at once."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
