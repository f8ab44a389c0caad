"""The limits of what is kept on disk."""

import contextlib
import os
import signal
import time
from dataclasses import replace

import avro_wire
from jobs import (
    DISCARD,
    HUGE,
    ONE,
    OUT,
    About,
    Cost,
    broker,
    kafka_source,
    names,
    output_in,
    running,
    start,
    topology,
)
from limits_rig import (
    GIB,
    KIB,
    MIB,
    SECONDS,
    Job,
    Limit,
    await_that,
    has_ended,
    pid_in,
    write,
)
from rig import FILE, MILLRACE, conf, is_bound, listening


def through(channel):
    text = topology({"type": "discard", "from": "c"}, channels={"c": {"from": "in", **channel}})
    return Job("run t.yaml", {"t.yaml": text})


def fill_channel(port, home, batches):
    """Through an agent with no sink. Each batch is a commit."""
    write(home / "fill.conf", conf(listening("avro", port), FILE).replace("a1.sinks=k1", ""))
    with running([MILLRACE, "agent", "-n", "a1", "-f", "fill.conf"], home / "fill.log") as agent:
        agent.wait_until(lambda: is_bound(port), SECONDS)
        with avro_wire.Client(port) as client:
            for batch in batches:
                assert client.append(batch) == avro_wire.OK
        agent.end(signal.SIGTERM)


def draining(setting, verdict):
    sink = "type=file_roll sink.directory=out sink.rollInterval=0 sink.batchSize=10"
    files = {"t.conf": conf(listening("avro", "PORT"), FILE, sink)}
    return Job("agent -n a1 -f t.conf --drain", files, setting=setting, verdict=verdict)


def backlog(mebibytes):
    @contextlib.contextmanager
    def filled(port, home):
        fill_channel(port, home, [[b"x" * (64 * KIB - 1)] * 16] * mebibytes)
        yield

    def verdict(home):
        return (
            f"whole: {sum(path.stat().st_size for path in home.glob('out/*')) == mebibytes * MIB}"
        )

    return draining(filled, verdict)


def damaging(commits):
    """Every other commit, so that no two losses merge. Each gets two warnings."""
    bodies = [b"%s %d" % (b"fragile" if n % 2 else b"sound", n) for n in range(2 * commits + 1)]

    @contextlib.contextmanager
    def damaged(port, home):
        fill_channel(port, home, [[body] for body in bodies])
        for segment in home.glob("data/*/*.seg"):
            segment.write_bytes(segment.read_bytes().replace(b"fragile", b"damaged"))
        yield

    def verdict(home):
        delivered = b"".join(path.read_bytes() for path in home.glob("out/*")).splitlines()
        warnings = output_in(home).count("check the disk")
        return f"{warnings} warnings, the rest delivered: {delivered == bodies[::2]}"

    return draining(damaged, verdict)


def large_entry(mebibytes):
    """One window keeps 8 MiB for each field. The input does not end, so the window stays open."""
    fields = names(mebibytes // 8)
    last = len(fields)
    script = f"local t = {{}} t[x + 1] = ('x'):rep(2^23) emit(unpack(t, 1, {last}))"
    window = {"type": "window", "length": 10**6, "compute": {f"l{f}": f"last({f})" for f in fields}}

    def await_checkpoint(_, home):
        def is_stored():
            return sum(path.stat().st_size for path in home.glob("s/*/*.state")) >= mebibytes * MIB

        await_that(lambda: is_stored() or has_ended(pid_in(home)))
        return f"stored: {is_stored()}"

    text = topology(
        {"type": "filter", "where": f"x < {last}"},
        {"type": "map", "script": script, "fields": fields},
        window,
        {"type": "discard"},
        spout={"type": "generate", "rate": 1000, "fields": {"x": "sequence"}},
        state={"dir": "s", "interval": "2s"},
    )
    return Job("run t.yaml --console PORT", {"t.yaml": text}, await_checkpoint)


def staging(mebibytes):
    """Each checkpoint's rows have a file of their own."""
    rows = mebibytes * KIB

    def watch(_, home):
        counts = set()
        await_that(
            lambda: counts.add(len(list(home.glob("s/**/*.rows")))) or has_ended(pid_in(home))
        )
        return f"{max(counts)} staged at most, whole: {(home / 'out').stat().st_size == rows * KIB}"

    text = topology(
        {"type": "write", "path": "out"},
        spout={**ONE, "count": rows, "rate": 100_000, "fields": {"x": "x" * (KIB - 1)}},
        guarantee="exactly-once",
        state={"dir": "s", "interval": "20ms"},
    )
    return Job("run t.yaml --console PORT", {"t.yaml": text}, watch)


def noting_partitions(count):
    """A Kafka source's note has about 247 bytes for each."""
    topic = "t" * 240

    @contextlib.contextmanager
    def served(_, home):
        with broker(home, topic, count) as address:
            state = {"dir": "s", "interval": "100ms"}
            write(
                home / "t.yaml", topology(DISCARD, spout=kafka_source(address, topic), state=state)
            )
            yield

    def await_checkpoint(_, home):
        def noted():
            return sum(
                path.read_bytes().count(topic.encode()) for path in home.glob("s/*/manifest")
            )

        await_that(lambda: noted() >= count or has_ended(pid_in(home)))
        return f"all noted: {noted() >= count}"

    return Job("run t.yaml --console PORT", talk=await_checkpoint, setting=served)


def counting_in_little_memory(keys):
    """Of 64 KiB each."""
    spout = {**ONE, "count": keys, "fields": {"n": "sequence", "x": "x" * 64 * KIB}}
    by_key, by_count = (
        {"type": "count", "by": ["n", "x"]},
        {"type": "count", "by": ["count"], "as": ["c"]},
    )
    job = start(by_key, by_count, OUT, spout=spout, state={"dir": "s", "interval": "1h"})
    return replace(job, data_bytes=400 * MIB)


def failing_for(rollbacks):
    """Fails a tuple that differs each time, for the time that so many rollbacks pause."""

    @contextlib.contextmanager
    def from_now(_, home):
        until_ms = time.time_ns() // 10**6 + 5 * rollbacks
        script = f"emit(x < {until_ms} and ('%.0f0'):format(x) or 'passed')"
        text = topology(
            {"type": "map", "script": script, "fields": ["line"]},
            {"type": "picky"},
            {"type": "write", "path": "out"},
            spout={**ONE, "fields": {"x": "now"}},
            plugins=[os.environ["PICKY_PLUGIN"]],
            guarantee="exactly-once",
            state={"dir": "s"},
        )
        write(home / "t.yaml", text)
        yield

    return Job("run t.yaml", setting=from_now, verdict=lambda home: (home / "out").read_text())


CASES = {
    "Channels": {
        "Data directories": Limit(
            lambda n: through({"type": "file", "dirs": names(n), "segment_size": "64KiB"}),
            16,
            1000,
            "limit is 16",
        ),
        "A file channel's buffers, whatever the backlog": Cost(
            backlog, 8, 400, gives="whole: True", peak_bytes=96 * MIB
        ),
        "Warnings of damage in a run": Limit(
            damaging,
            49,
            300,
            "(?s)^100 warnings, the rest delivered: True.*only counted",
            0,
            "^98 warnings, the rest delivered: True",
        ),
    },
    "State": {
        "State": About(counting_in_little_memory, 500, 10**9, "out of memory", 1, "1\t500\n"),
        "Rollbacks for failed tuples, with no progress between": About(
            failing_for, 900, 10**9, "1000 rollbacks", 1, "^passed\n\n", seconds=90
        ),
        "`interval`": Limit(
            lambda n: start(DISCARD, state={"dir": "s", "interval": f"{n}s"}), 3600, HUGE, "to 1h"
        ),
        "One key with its value": About(
            large_entry, 248, 320, "one key is over 256 MiB", 1, "^stored: True", peak_bytes=2 * GIB
        ),
        "A task's note or position": About(
            noting_partitions, 260, 1000, "note is over 64 KiB", 1, "all noted: True"
        ),
    },
    "Writing files": {
        "Space in the `state` directory": Cost(
            staging, 16, 256, gives="^[12] staged at most, whole: True"
        ),
    },
}
