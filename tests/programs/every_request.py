"""Makes each kind of record that an engine has. tests/recordings/format-1-serving.pftrace is a
recording of it."""

import time

import wattline.serving

MS = 1_000_000
START = wattline.now()
time.sleep(0.2)  # Every time below is then in the past.
engine = wattline.serving.Engine("llama", dimensions={"replica": 2})


def at(milliseconds):
    return START + milliseconds * MS


def step(begin, end, requests, **tokens):
    engine.record_step(requests, start_ns=at(begin), end_ns=at(end), **tokens)


chat = engine.request("chat", 16, tenant="acme", arrival_ns=at(0))
step(2, 10, [chat], prefill=16, decode=1)
long = engine.request("löng", 1000, cached_tokens=200, tenant="globex", arrival_ns=at(10))
step(10, 60, [long], prefill=800, decode=1)
step(60, 70, [chat, long], decode=[3, 1], drafts=[4, 0], accepted=[2, 0])
chat.finish(time_ns=at(70))
long.preempt(time_ns=at(70))
step(120, 180, [long], prefill=1001, decode=1)
long.cancel(time_ns=at(180))
engine.request("refused", 5, tenant="acme", arrival_ns=at(150)).fail(time_ns=at(151))
forgotten = engine.request("forgotten", 7, tenant="acme", arrival_ns=at(190))
