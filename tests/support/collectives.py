"""Reports collectives through the C interface, and finds them in a recording without our reader."""

import ctypes
import functools
from pathlib import Path

from support.wattline import BUILD

PHASES = ["entered", "enqueued", "completed", "failed"]
OURS, COLLECTIVE, GROUP = 7700, 14, 15


@functools.cache
def library():
    loaded = ctypes.CDLL(str(BUILD / "lib/libwattline.so"))
    loaded.wattline_collective_enter.restype = ctypes.c_uint64
    return loaded


def declare(name, size, own_rank=-1, ranks=None):
    """The group's handle, or minus the status that refuses it."""
    group = ctypes.c_uint32()
    listed = ranks and (ctypes.c_uint32 * len(ranks))(*ranks)
    status = library().wattline_group_declare(
        None if name is None else name.encode(),
        size,
        ctypes.c_int64(own_rank),
        listed,
        ctypes.byref(group),
    )
    return -status or group.value


def enter(group, operation, sequence):
    name = library().wattline_name_of(operation.encode())
    return library().wattline_collective_enter(group, name, sequence)


def end(collective, phase="completed"):
    library().wattline_collective_end(ctypes.c_uint64(collective), PHASES.index(phase))


def fields_of(message):
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    return {each.field_number: each.data for each in UnknownFieldSet(Empty.FromString(message))}


def messages(path, kind):
    from support.perfetto_proto import packets

    for packet in packets(Path(path).read_bytes()):
        if packet.HasField("track_event"):
            continue
        ours = fields_of(fields_of(packet.SerializeToString()).get(OURS, b""))
        if kind in ours:
            yield fields_of(ours[kind])


def events(path):
    """Each one's group, operation, sequence and phase, in the file's order."""
    return [
        (it.get(3, b"").decode(), it[2].decode(), it.get(5, 0), PHASES[it[4]])
        for it in messages(path, COLLECTIVE)
    ]


def groups(path):
    """Each one's name, size, own rank and ranks. Those are below 128, and so a byte each."""
    return [
        (it.get(2, b"").decode(), it[3], it.get(4), list(it.get(5, b"")))
        for it in messages(path, GROUP)
    ]


def both(group, operation, sequence, phase="completed"):
    return [(group, operation, sequence, "entered"), (group, operation, sequence, phase)]
