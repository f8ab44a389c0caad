"""The limits of components in other languages."""

import json

from jobs import HUGE, SHELL, About, helper, names, nested, output_in, start, topology
from limits_rig import KIB, MIB, SLOWDOWN, Job, Limit, await_that, repeated

END = "\nend\n"


def child_says(*pieces, last=None):
    return start(SHELL, last or {"type": "discard"}, files={"say": list(pieces)})


EMIT = '{"command":"emit","need_task_ids":false,"tuple":'


def spout_id(size):
    def wait(_, home):
        await_that(lambda: any(word in output_in(home) for word in ("done", "warning")))

    say = f'{EMIT}["done"],"id":"{"x" * size}"}}{END}'
    job = start(spout=SHELL, files={"say": say}, talk=wait)
    return Job(job.words + " --console PORT", job.files, wait)


def metrics(all_names):
    return child_says(
        *(json.dumps({"command": "metrics", "name": name, "params": 1}) + END for name in all_names)
    )


def logging(text):
    return child_says(json.dumps({"command": "log", "msg": text}) + END)


def hoarding(count):
    """They are all of one tree, since `max_pending` would stop a source first."""

    def wait(_, home):
        await_that(lambda: "held all" in output_in(home), 60)
        return "remembered" if "had acked" in output_in(home) else "forgotten"

    text = topology(
        {
            "type": "map",
            "script": f"for i = 1, {count} do emit(1) end",
            "fields": ["v"],
            "memory_limit": "1GiB",
            "time_limit": "1m",
        },
        {"type": "shell", "command": helper("hoarder.py", count)},
        config={"message_timeout": "1h", "stop_timeout": f"{SLOWDOWN}s"},
    )
    return Job("run t.yaml --console PORT", {"t.yaml": text}, wait)


CASES = {
    "Other languages": {
        "A message from a child": [
            About(
                lambda n: child_says('{"command":"sync"', *repeated(" ", n), "}", END),
                32 * MIB - 100,
                200 * MIB,
                "32 MiB",
                0,
            ),
            About(
                lambda n: child_says(EMIT, nested(n - 1), "}", END), 32, 5_000_000, "deep|nest", 0
            ),
            Limit(
                lambda n: child_says(EMIT, f"[{n}]}}", END), 2**64 - 1, HUGE, "64 bits|integer", 0
            ),
        ],
        "A spout's `id`": About(spout_id, 64 * KIB - 8, 10 * MIB, "64 KiB", 0, "done"),
        "Metrics of a child": [
            Limit(lambda n: metrics(names(n)), 1000, 200_000, "1,000 names", 0),
            Limit(lambda n: metrics(["x" * n]), 256, 10 * MIB, "256 bytes", 0),
        ],
        "A `log` message": [
            Limit(
                lambda n: logging("x\n" * (n - 1) + "last"), 1000, 5_000_000, r"(?s)\A(?!.*last)", 0
            ),
            Limit(
                lambda n: logging("x" * (n - 4) + "last"),
                16 * KIB,
                20 * MIB,
                r"(?s)\A(?!.*last)",
                0,
            ),
        ],
        "Tracked tuples that a child holds": Limit(
            hoarding,
            MIB,
            2 * MIB,
            "(?s)^forgotten.*held all",
            0,
            "(?s)^remembered.*held all",
            seconds=60,
        ),
    },
}
