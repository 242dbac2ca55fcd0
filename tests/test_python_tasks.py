"""Spans under asyncio, and which task's spans own a kernel."""

import json

import pytest
from support.python import record_python, span_counts
from support.wattline import by_name, losses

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
