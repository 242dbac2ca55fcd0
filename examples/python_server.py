"""Times concurrent requests, and prints what a /metrics route would return.

Under `wattline run`, each request is also a span on the timeline.
"""

import asyncio

import wattline

requests = wattline.counter("requests", {"route": "chat"}, help="Requests answered")
request_time = wattline.timer("request_time", {"route": "chat"})
in_flight = wattline.gauge("in_flight")


@wattline.span("request")
@request_time.time()
async def answer(tokens: int) -> None:
    in_flight.add(1)
    try:
        with wattline.span("decode"):
            await asyncio.sleep(tokens / 10_000)
        requests.add()
    finally:
        in_flight.add(-1)


async def serve() -> None:
    await asyncio.gather(*(answer(tokens) for tokens in range(100)))


wattline.set_level(max(wattline.level(), wattline.Level.BASIC))
asyncio.run(serve())
print(wattline.prometheus_text(), end="")
