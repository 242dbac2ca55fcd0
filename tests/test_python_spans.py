"""The span object. Its timings share its code, and show single durations without a recording."""

import contextlib
import contextvars
import functools
import gc
import sys
import threading
import tracemalloc

import pytest
import wattline
from support.python import pass_time, record_python, run_python, span_counts
from support.wattline import by_name, losses, record, script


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


def test_a_known_key_gives_the_track_as_it_was_declared():
    wattline.track("first", key=90_210)
    again = wattline.track("second", parent=wattline.device("gpu"), key=90_210)
    assert again.name == "first"
    with again.span("still no queue"):
        pass


def test_spans_need_no_recorder_under_run():
    run = record(
        *script("""
            import wattline
            with wattline.span("x"):
                print(wattline.level())
        """)
    )
    assert (run.stdout, span_counts(run.report)) == ("kernel\n", {"x": 1})
