"""The limits of `millrace bench`."""

import json
from functools import partial
from pathlib import Path

from jobs import DISCARD, HUGE, About, names, nested, topology
from limits_rig import GIB, MIB, Job, Limit, repeated


def bench(flags, text=None, files=()):
    text = text or topology(DISCARD, spout={"type": "generate"})
    defaults = {"--rate": "1k", "--warm-up": "0s", "--duration": "10ms"}
    rest = " ".join(f"{flag} {value}" for flag, value in defaults.items() if flag not in flags)
    return Job(f"bench t.yaml {flags} {rest}", {"t.yaml": text, **dict(files)})


def bench_flag(flag):
    """A trial at the limit would take too long, so this has a second mistake, found later."""
    return lambda n: Job(f"bench missing.yaml {flag.format(n)}")


def senders(count):
    spouts = {name: {"type": "tcp", "address": 0} for name in names(count)}
    return json.dumps({"spouts": spouts, "bolts": {"out": {**DISCARD, "from": list(spouts)}}})


def comparing(edit):
    result = (Path(__file__).parents[1] / "engine/lab/output/bench_result_seeds").iterdir()
    text = max(result, key=lambda path: path.stat().st_size).read_text().strip()
    return Job("bench compare a.json b.json", {"a.json": text, "b.json": edit(text)})


Later = partial(Limit, status_below=2, gives="missing.yaml")


def repeating(spout, flags=""):
    """Offers 5,000 numbered lines, and logs the last number before each that starts again."""
    script = "local n = tonumber(line:sub(1, 9)) if n == 1 and last then emit(last) end last = n"
    laps = {"type": "map", "init": "last = false", "script": script, "fields": ["lap"]}
    text = topology(laps, {"type": "log"}, spout=spout)

    def job(count):
        lines = [piece for n in range(count) for piece in (f"{n + 1:09}", filler)]
        return bench(f"--rate 1k --duration 5s {flags}", text, {"in": lines})

    filler = "x" * 59_990 + "\n"
    return job


CASES = {
    "Benchmarks": {
        "`--rate`": [
            Later(bench_flag("--rate {}"), 10**9, HUGE, "1000M"),
            Later(
                lambda n: bench_flag("--rate " + ",".join(names(n, "1")))(n), 64, 10_000, "64 rates"
            ),
        ],
        "`--burst`": Limit(lambda n: bench(f"--burst {n}"), 10**6, HUGE, "to 1,?000,?000"),
        "`--warm-up`, `--duration`": [
            Later(bench_flag(flag + " {}h"), 24, HUGE, "24 ?h|1d")
            for flag in ("--warm-up", "--duration")
        ],
        "`--repeats`": Later(bench_flag("--repeats {}"), 100, HUGE, "to 100"),
        "`--bytes`, or a line of `--input`": [
            Limit(lambda n: bench(f"--bytes {n}", senders(1)), 60_000, HUGE, "60,?000"),
            Limit(
                lambda n: bench("--input in", senders(1), {"in": repeated("x", n)}),
                60_000,
                100 * MIB,
                "60,?000",
            ),
        ],
        "Spouts that one sender drives": Limit(
            lambda n: bench("", senders(n)), 16, 1000, "at most 16"
        ),
        "A file for `bench compare`": [
            About(
                lambda n: comparing(lambda text: [text, *repeated(" ", n)] if n < GIB else n),
                255 * MIB,
                64 * GIB,
                "256 MiB",
                peak_bytes=GIB,
            ),
            About(
                lambda n: comparing(lambda text: f'{text[:-1]},"more":{nested(n - 1)}}}'),
                32,
                5_000_000,
                "deep|nest",
            ),
        ],
        "Input that is repeated from memory": [
            About(repeating(*way), 1100, 2500, r"lap=1118\b", 0, r"lap=1100\b")
            for way in (
                [{"type": "lines", "path": "in"}],
                [{"type": "tcp", "address": 0}, "--input in"],
            )
        ],
    },
}
