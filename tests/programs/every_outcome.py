"""As rank 1 of 4, ends collectives in each way, and leaves the last one open.

tests/recordings/format-1-collectives.pftrace is a recording of it.
"""

from support.collectives import declare, end, enter

pair = declare("pair", 2, 1, [0, 1])
end(enter(pair, "all_reduce", 1))
end(enter(pair, "broadcast", 2), "enqueued")
end(enter(0, "send", 0), "failed")
enter(pair, "barrier", 3)
