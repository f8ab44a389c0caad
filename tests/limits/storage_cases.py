"""The limits of what is kept on disk."""

from jobs import DISCARD, HUGE, names, start, topology
from limits_rig import Job, Limit


def through(channel):
    text = topology({"type": "discard", "from": "c"}, channels={"c": {"from": "in", **channel}})
    return Job("run t.yaml", {"t.yaml": text})


CASES = {
    "Channels": {
        "Data directories": Limit(
            lambda n: through({"type": "file", "dirs": names(n), "segment_size": "64KiB"}),
            16,
            1000,
            "limit is 16",
        ),
    },
    "State": {
        "`interval`": Limit(
            lambda n: start(DISCARD, state={"dir": "s", "interval": f"{n}s"}), 3600, HUGE, "to 1h"
        ),
    },
}
