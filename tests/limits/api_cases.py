"""The limits of the C++ API, reached by the components of limits_plugin.cpp."""

import os
from dataclasses import replace

from jobs import ONE, OUT, About, Cost, start
from limits_rig import GIB, KIB, MIB, Limit


def plugged(*bolts, **options):
    return start(*bolts, plugins=[os.environ["LIMITS_PLUGIN"]], **options)


def sized(size, *types, **options):
    bolts = [{"type": name} for name in types]
    return plugged(*bolts, OUT, spout={**ONE, "fields": {"x": size}}, **options)


def checkpointed(*bolts, **options):
    sink = {"type": "write", "path": "out"}
    job = plugged(*bolts, sink, guarantee="exactly-once", state={"dir": "s"}, **options)
    return replace(job, verdict=lambda home: (home / "out").read_text())


def placed(size):
    return checkpointed(spout={"type": "placed"}, config={"position.bytes": size})


def kept(kind):
    return lambda size: checkpointed({"type": kind}, spout={**ONE, "fields": {"x": size}})


def batched(count):
    return plugged({"type": "absorb"}, OUT, spout={**ONE, "count": count})


CASES = {
    "Tuples": {
        "A source's position": Limit(placed, 64 * KIB, 200 * MIB, "over 64 KiB", 1, "placed"),
    },
    "The C++ API": {
        "A packed value": About(kept("keep_box"), 16 * MIB - 64, 200 * MIB, "16 MiB", 1, "kept"),
        "A key and its string": About(
            kept("keep_string"),
            256 * MIB - 64,
            512 * MIB,
            "over 256 MiB",
            1,
            "kept",
            peak_bytes=3 * GIB // 2,
        ),
        "Keys of a `MultiCountMetric`": Limit(
            lambda n: sized(n, "count_keys", config={"metrics_consumers": ["log"]}),
            10_000,
            5_000_000,
            r"seen\.other=",
            0,
            r"seen\.9999=1",
            peak_bytes=96 * MIB,
        ),
        "Tuples in a `Batch`": Cost(batched, 100_000, 5_000_000, gives=r"largest 256\."),
    },
    "Packed objects": {
        "A packed object": About(
            lambda n: sized(n, "pack_box", "unpack_box", config={"serializers": ["box"]}),
            16 * MIB - 64,
            200 * MIB,
            "16 MiB",
            1,
            "unpacked 16777152",
        ),
    },
}
