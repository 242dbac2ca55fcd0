"""Spans and timings as decorators."""

import asyncio
import functools
import inspect
import types

import pytest
import wattline
from support.python import pass_time


def test_a_decorated_function_keeps_its_face(timer):
    def function(a: int, /, *, b="b") -> str:
        """Text."""
        return a, b

    async def coroutine(a): ...
    def generator(a):
        yield

    async def async_generator(a):
        yield

    questions = (
        inspect.signature,
        inspect.getdoc,
        inspect.iscoroutinefunction,
        inspect.isgeneratorfunction,
        inspect.isasyncgenfunction,
        lambda each: (each.__qualname__, each.__module__, each.__annotations__),
    )
    for original in (function, coroutine, generator, async_generator):
        for decorate in (wattline.span, wattline.span("x"), wattline.step(), timer.time()):
            decorated = decorate(original)
            assert [ask(decorated) for ask in questions] == [ask(original) for ask in questions]
    assert timer.time()(function)(1, b=2) == (1, 2)
    assert timer.snapshot().count == 1


def test_a_decorated_callable_gets_self_only_if_it_did_before(timer):
    class Echo:
        def __call__(self, *arguments):
            return arguments

    class Owner:
        instance = timer.time()(Echo())
        twice = timer.time()(timer.time()(Echo()))
        partial = timer.time()(functools.partial(Echo(), 0))
        bound = timer.time()(Echo().__call__)
        builtin = timer.time()(abs)
        cached = timer.time()(functools.lru_cache(lambda *arguments: arguments))

    it = Owner()
    assert (it.instance(1), it.twice(1), it.bound(1)) == ((1,), (1,), (1,))
    assert (it.partial(1), it.builtin(-1), it.cached(1)) == ((0, 1), 1, (it, 1))
    assert timer.snapshot().count == 7
    assert it.cached.cache_info().currsize == 1
    it.cached.cache_clear()
    assert it.cached.cache_info().currsize == 0


def test_a_decorated_generator_can_be_awaited_if_it_could_before(timer):
    @types.coroutine
    def pause(result):
        yield
        return result

    async def main():
        return await timer.time()(pause)(1), await timer.time()(functools.partial(pause, 2))()

    assert (asyncio.run(main()), timer.snapshot().count) == ((1, 2), 2)
    plain = timer.time()(lambda: (yield))
    assert not inspect.isawaitable(plain())


def test_a_decorated_generator_takes_values_and_exceptions(timer):
    @timer.time()
    def generator():
        try:
            yield (yield 1)
        except KeyError:
            return "caught"

    running = generator()
    assert (next(running), running.send(2), timer.snapshot().count) == (1, 2, 0)
    with pytest.raises(StopIteration, match="caught"):
        running.throw(KeyError())
    assert timer.snapshot().count == 1


def test_a_decorated_async_generator_takes_values_and_exceptions_and_closes(timer, caplog):
    closed = []

    @timer.time()
    async def generator():
        try:
            try:
                yield (yield 1)
            except KeyError:
                yield "caught"
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    async def main():
        assert [each async for each in generator()] == [1, None]
        running = generator()
        assert [await anext(running), await running.asend(2)] == [1, 2]
        assert await running.athrow(KeyError()) == "caught"
        await running.aclose()
        abandoned = generator()
        await anext(abandoned)
        return abandoned

    asyncio.run(main())
    assert (len(closed), timer.snapshot().count, caplog.text) == (3, 3, "")


def test_a_decorated_object_whose_call_is_a_coroutine_is_timed_to_its_end(timer):
    class Handler:
        async def __call__(self):
            pass_time()

    asyncio.run(timer.time()(Handler())())
    assert timer.snapshot().sum >= 200_000
