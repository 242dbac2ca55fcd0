"""Writes a server's records as docs/recording-format.md lays them out, with none of our code."""

from itertools import pairwise
from pathlib import Path

START_NS = 1_700_000_000 * 10**9
OURS, DESCRIPTOR = 7700, 60


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, dict):
        value = b"".join(field(*each) for each in value.items())
    elif isinstance(value, list):
        value = b"".join(map(varint, value))
    elif isinstance(value, str):
        value = value.encode()
    return varint(number << 3 | 2) + varint(len(value)) + value


def column(values):
    changes = (value - before for before, value in pairwise([0, *values]))
    return [2 * change if change >= 0 else -2 * change - 1 for change in changes]


class ServingFile:
    """Writes to the newest engine, which has one account. Times are nanoseconds from the start."""

    def __init__(self, pid=41, tenant="acme"):
        self.packets = [
            {OURS: {1: {1: 1, 2: pid, 3: "wattline", 6: START_NS}}},
            {DESCRIPTOR: {1: 1, OURS: {1: 1, 2: pid, 5: "server"}}},
        ]
        self.add_engine(tenant)

    def add_engine(self, tenant="acme"):
        self.engine, self.account = engine, account = len(self.packets), len(self.packets) + 1
        dimension = {1: "tenant", 3: tenant}
        self.packets += [
            {DESCRIPTOR: {1: engine, 5: 1, OURS: {1: 15, 5: "llama", 7: engine}}},
            {DESCRIPTOR: {1: account, 5: engine, 21: dimension, OURS: {1: 16, 7: account}}},
        ]
        self.steps = 0

    def add(self, kind, key, number, time, fields):
        self.packets.append({OURS: {kind: {1: key, 2: number, 3: START_NS + time} | fields}})

    def begin(self, number, name, arrival, prompt=0):
        self.add(5, self.account, number, arrival, {4: name, 5: [prompt, 0]})

    def preempt(self, number, time):
        self.add(6, self.account, number, time, {})

    def step(self, start, end, prefill=None, decode=()):
        """`prefill` has the tokens of some requests, and each of `decode` gets one."""
        parts = [(number, tokens, 0) for number, tokens in (prefill or {}).items()]
        parts += [(number, 0, 1) for number in decode]
        numbers, prefills, decodes = map(column, zip(*parts, strict=True))
        accounts = column([self.account] * len(parts))
        self.steps += 1
        fields = {8: end - start, 14: len(parts), 17: numbers, 18: accounts}
        self.add(
            7, self.engine, self.steps, start, fields | {20: prefills, 22: decodes, 23: decodes}
        )

    def end(self, number, name, arrival, time, tokens=(), outcome=0, moments=()):
        """`moments` are its first step, first token and last token."""
        fields = {4: name, 5: list(tokens), 6: outcome, 8: time - arrival}
        fields |= {9 + at: moment - arrival for at, moment in enumerate(moments)}
        self.add(8, self.account, number, arrival, fields)

    def save(self, path, end):
        status = {OURS: {3: {1: START_NS + end, 9: 1}}}
        Path(path).write_bytes(b"".join(field(1, packet) for packet in [*self.packets, status]))
        return path
