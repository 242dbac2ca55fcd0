"""The span object. Its timings share its code, and show single durations without a recording."""

import asyncio
import contextlib
import contextvars
import functools
import gc
import inspect
import json
import sys
import threading
import tracemalloc
import types

import pytest
import wattline
from support.python import record_python, run_python, span_counts
from support.wattline import by_name, losses, record, script


@pytest.fixture
def timer(request):
    wattline.set_level("basic")
    yield wattline.timer(request.node.name)
    wattline.set_level("off")


def pass_time():
    until = wattline.now() + 200_000
    while wattline.now() < until:
        pass


def assert_first_in_first_out(timer, first, second):
    """Each of the two advances a block. The first ends first, and must keep its own start."""
    before = wattline.now()
    first()
    entered = wattline.now()
    pass_time()
    second()
    leaving = wattline.now()
    first()
    assert leaving - entered <= timer.snapshot().sum <= wattline.now() - before
    second()
    assert timer.snapshot().count == 2


def test_generators_that_share_a_span_are_each_timed(timer):
    shared = timer.time()

    def block():
        with shared:
            yield
        yield

    assert_first_in_first_out(timer, block().__next__, block().__next__)


def test_tasks_that_enter_a_shared_span_by_hand_are_each_timed(timer):
    shared = timer.time()

    def block():
        with contextlib.ExitStack() as stack:
            stack.enter_context(shared)
            yield
        yield

    turns = [functools.partial(contextvars.Context().run, next, block()) for _ in range(2)]
    assert_first_in_first_out(timer, *turns)


def test_a_span_entered_by_hand_may_be_left_on_another_thread(timer):
    timing = timer.time().__enter__()
    thread = threading.Thread(target=timing.__exit__, args=[None] * 3)
    thread.start()
    thread.join()
    assert timer.snapshot().count == 1
    with pytest.raises(ValueError, match="not been entered"):
        timing.__exit__(None, None, None)


def test_exits_that_are_kept_for_later_end_the_newest_entry(timer):
    timing, exits = timer.time(), []
    for _ in range(2):
        pass_time()
        before = wattline.now()
        timing.__enter__()
        exits.append(timing.__exit__)
    exits.pop()(None, None, None)
    assert timer.snapshot().sum <= wattline.now() - before
    exits.pop()(None, None, None)
    assert timer.snapshot().count == 2


def test_a_block_counts_if_the_level_was_on_when_it_began(timer):
    timing = timer.time()
    wattline.set_level("off")
    with timing:
        wattline.set_level("basic")
        with timing:
            pass
    assert timer.snapshot().count == 1


def test_wrong_calls_are_refused():
    span = wattline.span(name="x")
    for call in (
        wattline.span,
        span,
        span.__exit__,
        wattline.Span,
        lambda: wattline.span("a", "b"),
        lambda: wattline.span(text="a"),
        lambda: wattline.span(int),
        lambda: wattline.step(1),
        lambda: span.__enter__(1),
        lambda: wattline.Span.__enter__(5),
        lambda: wattline.Span.__exit__(span),
    ):
        with pytest.raises(TypeError):
            call()


def test_spans_leak_no_reference_and_no_memory(timer):
    name, track = "".join(["un", "interned"]), wattline.track("leaks")

    def work():
        for _ in range(2000):
            with wattline.span(name), wattline.step(), track.span(name), timer.time():
                pass
            with contextlib.ExitStack() as stack, contextlib.suppress(KeyError):
                stack.enter_context(wattline.span(name))
                with wattline.span(name):
                    raise KeyError
            with contextlib.suppress(TypeError):
                wattline.span(track)

    def references():
        gc.collect()
        return [sys.getrefcount(each) for each in (name, track, timer, wattline.Span)]

    work()
    before = references()
    tracemalloc.start()
    work()
    after = references()
    held_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    # The cache of names holds one reference, until another name takes its slot.
    assert after == pytest.approx(before, abs=1)
    assert held_bytes < 2000


def test_a_million_names_leave_memory_bounded():
    printed = run_python("""
        def resident_bytes():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        def use(numbers):
            for number in numbers:
                with wattline.span(f"name {number}"):
                    pass

        use(range(20_000))
        assert wattline.losses()["names_over_limit"] == 0
        wattline.set_level("basic")
        use(range(200_000))
        before = resident_bytes()
        use(range(200_000, 1_000_000))
        print(resident_bytes() - before, wattline.losses()["names_over_limit"])
    """)
    grown_bytes, over_limit = map(int, printed.split())
    assert grown_bytes < 4 << 20
    assert over_limit > 900_000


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


def test_spans_decorators_marks_and_events_reach_the_recording():
    run = record_python("""
        import functools

        class Model:
            @wattline.span
            def forward(self, depth):
                return depth and self.forward(depth - 1)

            @wattline.span("built")
            @classmethod
            def build(cls):
                return cls()

        for _ in range(3):
            with wattline.step():
                Model.build().forward(4)
        wattline.span(functools.partial(divmod, 7))(2)
        try:
            with wattline.span('größe "1"\\n'):
                raise KeyError
        except KeyError:
            wattline.mark("caught")
        wattline.event("cache", "miss", {"key": "a", "size": 3, "ratio": 0.5, "cold": True})
    """)
    expected = {"step": 3, "Model.forward": 15, "built": 3, "divmod": 1, 'größe "1"\n': 1}
    assert span_counts(run.report) == expected
    assert by_name(run.report["marks"], "count") == {"caught": 1, "miss": 1}
    assert losses(run.report) == {}


def test_a_span_made_at_off_measures_once_the_level_is_on():
    run = record_python(
        """
        wattline.set_level("off")
        with early:
            wattline.set_level("basic")
            with early:
                pass
        """,
        preamble='early = wattline.span("early")\n',
    )
    assert (span_counts(run.report), losses(run.report)) == ({"early": 1}, {})


def test_names_whose_strings_take_each_others_addresses_stay_apart():
    run = record_python("""
        for _ in range(3):
            for number in range(3000):
                with wattline.span(f"layer {number}"):
                    pass
    """)
    assert span_counts(run.report) == {f"layer {number}": 3 for number in range(3000)}


def test_threads_share_a_span():
    run = record_python("""
        import threading
        sys.setswitchinterval(1e-5)
        shared, row = wattline.span("shared"), wattline.track("row")

        def work():
            for _ in range(300):
                with shared, row.span("on a track"), shared:
                    time.sleep(0)

        threads = [threading.Thread(target=work) for _ in range(8)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """)
    assert span_counts(run.report) == {"shared": 4800, "on a track": 2400}
    assert losses(run.report) == {}


TASKS = """
    import asyncio, json
    bounds = {}

    @wattline.span("request")
    async def request(number):
        before = wattline.now()
        with wattline.span(f"task {number}"):
            entered = wattline.now()
            await asyncio.sleep(number * 7 % 30 / 1000)
            leaving = wattline.now()
        bounds[f"task {number}"] = (leaving - entered, wattline.now() - before)

    async def main():
        cancelled = asyncio.create_task(wattline.span("cancelled")(asyncio.sleep)(1000))
        await asyncio.gather(*map(request, range(500)))
        cancelled.cancel()

    with wattline.span("serve"):
        asyncio.run(main())
    print(json.dumps(bounds))
"""


def test_hundreds_of_interleaved_tasks_are_each_timed():
    run = record_python(TASKS)
    bounds, totals = json.loads(run.stdout), by_name(run.report["spans"], "total_ns")
    others = {"request": 500, "cancelled": 1, "serve": 1}
    assert span_counts(run.report) == dict.fromkeys(bounds, 1) | others
    for name, (least_ns, most_ns) in bounds.items():
        assert least_ns * 0.99 - 1000 <= totals[name] <= most_ns * 1.01 + 1000
    assert losses(run.report) == {}


def test_perfetto_nests_each_tasks_spans_and_no_others(perfetto_sql):
    run = record_python(TASKS)
    totals = by_name(run.report["spans"], "total_ns")
    [rows] = perfetto_sql(
        run.path,
        """select a.name, a.dur, b.name as parent, b.depth from slice a
           join slice b on b.id = a.parent_id where a.name like 'task %'""",
    )
    assert sorted(rows) == [
        (name, pytest.approx(totals[name], rel=0.01, abs=1000), "request", 0)
        for name in sorted(totals)
        if name.startswith("task ")
    ]


def spans_by_kernel(result):
    return {row["name"]: {span["name"] for span in row["spans"]} for row in result["kernels"]}


SUBMIT = """
import asyncio, contextvars, threading
queue = wattline.device("gpu")

def submit(name):
    queue.record(f"launched {name}", wattline.now(), wattline.now(), launch=wattline.launch())
"""


@pytest.mark.parametrize(
    ("call", "prefix"),
    [
        ("wattline.kernel(name).record(10)", ""),
        ("with wattline.kernel(name).time(): await asyncio.sleep(0)", ""),
        ("submit(name)", "launched "),
    ],
)
def test_a_kernel_after_an_await_goes_to_its_own_tasks_span(call, prefix):
    run = record_python(
        f"""
        async def work(name):
            await asyncio.sleep(0)
            {call}
            await asyncio.sleep(0)

        async def request(name):
            with wattline.span(name):
                await work(name)

        async def main():
            with wattline.span("main"):
                requests = [request(f"task {{number}}") for number in range(600)]
                await asyncio.gather(*requests[:300], work("bare"), *requests[300:])
                await work("last")

        with wattline.span("loop"):
            asyncio.run(main())
        """,
        SUBMIT,
    )
    tasks = [f"task {number}" for number in range(600)]
    owners = {name: name for name in tasks} | {"bare": "loop", "last": "main"}
    assert spans_by_kernel(run.report) == {prefix + name: {span} for name, span in owners.items()}
    assert span_counts(run.report) == dict.fromkeys([*tasks, "main", "loop"], 1)
    assert (run.report["marks"], losses(run.report)) == ([], {})


def test_a_kernel_keeps_its_task_however_other_spans_end():
    run = record_python(
        """
        def begin(task, name):
            return task.run(wattline.span(name).__enter__)

        def end(span):
            span.__exit__(None, None, None)

        one, other = contextvars.Context(), contextvars.Context()
        theirs = [begin(other, name) for name in ("other", "moved")]
        own = [begin(one, name) for name in ("outer", "middle", "inner")]
        thread = threading.Thread(target=end, args=[theirs.pop()])
        thread.start()
        thread.join()
        time.sleep(0.3)  # Lets the collector see that end first.
        one.run(submit, "first")
        end(own.pop(1))
        end(own.pop())
        one.run(submit, "second")
        with wattline.span("thread"):
            submit("third")
        end(own.pop())
        end(theirs.pop())
        """,
        SUBMIT,
    )
    assert spans_by_kernel(run.report) == {
        "launched first": {"inner"},
        "launched second": {"outer"},
        "launched third": {"thread"},
    }


def test_resume_task_marks_only_a_switch(perfetto_sql):
    run = record_python("""
        import contextvars
        task = contextvars.Context()
        span = task.run(wattline.span("task").__enter__)
        for _ in range(3):
            wattline.resume_task()
        for _ in range(3):
            task.run(wattline.resume_task)
        span.__exit__(None, None, None)
        wattline.resume_task()
    """)
    of_tasks = """select s.name from slice s join track t on t.id = s.track_id
                  where t.name = 'Tasks' order by ts"""
    assert perfetto_sql(run.path, of_tasks) == [[("task",), ("suspend",), ("resume",)]]


def test_a_known_key_gives_the_track_as_it_was_declared():
    wattline.track("first", key=90_210)
    again = wattline.track("second", parent=wattline.device("gpu"), key=90_210)
    assert again.name == "first"
    with again.span("still no queue"):
        pass


def test_a_thread_that_set_a_context_variable_keeps_its_spans(perfetto_sql):
    run = record_python("""
        import contextvars
        contextvars.ContextVar("set").set(1)
        with wattline.span("plain"):
            contextvars.Context().run(wattline.span("task")(time.time))
    """)
    of_tasks = "select s.name from slice s join track t on t.id = s.track_id where t.name = 'Tasks'"
    assert perfetto_sql(run.path, of_tasks) == [[("task",)]]
    assert span_counts(run.report) == {"plain": 1, "task": 1}


def test_spans_need_no_recorder_under_run():
    run = record(
        *script("""
            import wattline
            with wattline.span("x"):
                print(wattline.level())
        """)
    )
    assert (run.stdout, span_counts(run.report)) == ("kernel\n", {"x": 1})
