"""The limits of Flume agents and the stores that they write to."""

import contextlib
import re
import socket
import time
import zlib
from functools import partial
from pathlib import Path

from services.base import free_port
from services.base import run as run_to_end

import avro_wire
from jobs import (
    HUGE,
    ONE,
    About,
    broker,
    check,
    helper,
    including,
    kafka_source,
    names,
    output_in,
    topology,
)
from limits_rig import GIB, KIB, MIB, Job, Limit, await_that, write
from rig import MEMORY, MILLRACE, avro_sink, conf, fetch, listening, talk

NULL = "type=null"
LAST_DATUM = 0x1234_5678_9ABC
RECORD_HEAD_BYTES = 8  # The least that Kafka adds to these records.
ROOMY = "type=memory capacity=2000000 transactionCapacity=2000000 byteCapacity=0"


def agent_check(more, source="type=seq"):
    return Job("check t.conf", {"t.conf": conf(source, sink=NULL) + more})


def serving(kind, send, more=""):
    return Job(
        "agent -n a1 -f t.conf", {"t.conf": conf(listening(kind, "PORT") + more, ROOMY, NULL)}, send
    )


def avro(events):
    def send(port, _):
        with avro_wire.Client(port) as client:
            return f"status {client.append(events)}"

    return serving("avro", send)


def posting(events):
    return serving(
        "http", lambda port, _: fetch(f"http://127.0.0.1:{port}/", b"[" + b",".join(events) + b"]")
    )


def http_head(size):
    head = b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nX: " + b"x" * size + b"\r\n\r\n[]"
    return serving("http", lambda port, _: talk(port, head, 1))


def dawdling(milliseconds):
    def send(port, _):
        with socket.create_connection(("127.0.0.1", port), milliseconds / 1000) as connection:
            connection.sendall(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n[")
            try:
                return f"cut off {connection.recv(100)}"
            except TimeoutError:
                connection.sendall(b"]")
                connection.settimeout(10)
                return connection.recv(100)

    return serving("http", send, "millrace.request_timeout=1s")


def spooling(content, source):
    def wait(_, home):
        done = home / "in/file.COMPLETED"
        await_that(lambda: done.exists() or "warning" in output_in(home))
        return "completed" if done.exists() else "stays"

    text = conf(f"type=spooldir spoolDir=in {source}", ROOMY, NULL)
    return Job("agent -n a1 -f t.conf --console PORT", {"t.conf": text, "in/file": content}, wait)


def avro_block(mebibytes):
    record = avro_wire.blob(bytes(MIB - 4))
    packer = zlib.compressobj(1, wbits=-15)
    packed = b"".join(packer.compress(record) for _ in range(mebibytes)) + packer.flush()
    head = avro_wire.container('"bytes"', [])
    return spooling(
        [head, avro_wire.number(mebibytes), avro_wire.blob(packed), head[-16:]], "deserializer=avro"
    )


def listed(key, count, each):
    """In place of the list `key`."""
    return f"a1.{key}={' '.join(names(count))}\n" + "".join(
        f"a1.{key}.{name}.{one}\n" for name in names(count) for one in each
    )


def substituting(value, more=""):
    static = "type=seq interceptors=i interceptors.i.type=static"
    return agent_check(f"a1.sources.r1.interceptors.i.value={value}\n{more}", static)


def site(files):
    text = topology({"type": "hdfs", "path": "/out"}, spout={"type": "seq", "count": 0})
    return Job("check t.yaml --strict", {"t.yaml": text, **files})


def site_chain(depth):
    chain = ["core-site.xml", *names(depth)]
    return site({name: including(chain[at + 1 : at + 2]) for at, name in enumerate(chain)})


def columns(count):
    return check(
        {
            "type": "sql",
            "url": "sqlite:a.db",
            "table": "t",
            "columns": dict.fromkeys(names(count), "x"),
        }
    )


def rotating(count):
    """Adds and deletes that many files behind a full channel, and then lets it drain. With 256
    descriptors, 64 files stay open, and the one that filled the channel is among them."""
    onward, new_files, filling = free_port(), names(count, "logs/new"), 200_000

    def rotate(_, home):
        positions = home / "positions"
        await_that(lambda: positions.exists() and output_in(home).count("refused") > 1)
        for name in new_files:
            write(home / name, "new\n")
        await_that(lambda: positions.read_text().count("logs/new") == count, 5)
        for name in new_files:
            (home / name).unlink()
        return drain(home)

    def drain(home):
        with contextlib.closing(avro_wire.Collector(onward)) as sink:
            await_that(lambda: len(sink.bodies) >= filling + min(count, 63))
            await_that(lambda: len(sink.bodies) == filling + count or is_loss_logged(home))
            return f"{sink.bodies.count(b'new')} kept, a loss logged: {is_loss_logged(home)}"

    source = "type=taildir positionFile=positions filegroups=g filegroups.g=logs/.* writePosInterval=20 idleTimeout=3000"
    text = conf(source, MEMORY, avro_sink(onward) + "batch-size=1000")
    files = {"t.conf": text, "logs/first": ["x" * 99 + "\n"] * filling}
    return Job("agent -n a1 -f t.conf --console PORT", files, rotate, descriptors=256)


def is_loss_logged(home):
    return "went before its last 4 bytes were read" in output_in(home)


def remembering_schemas(count):
    """Names that many, deletes the first, and names it again."""

    def send(port, home):
        headers = [{"flume.avro.schema.url": f"file://{home}/{name}"} for name in names(count)]
        with avro_wire.Client(port) as client:
            # The warning for the empty body shows that the sink has seen all before it.
            client.append([*((one, b"\x02") for one in headers), (headers[-1], b"")])
            await_that(lambda: "warning" in output_in(home))
            (home / "f0").unlink()
            client.append([(headers[0], avro_wire.number(LAST_DATUM))])

    def verdict(home):
        written = b"".join(path.read_bytes() for path in home.glob("out/Flume*"))
        return f"written: {avro_wire.number(LAST_DATUM) in written}"

    @contextlib.contextmanager
    def configured(port, home):
        sink = f"type=hdfs hdfs.path=file://{home}/out millrace.journal_dir=j hdfs.fileType=DataStream hdfs.rollSize=0 hdfs.rollCount=0 serializer=org.apache.flume.sink.hdfs.AvroEventSerializer$Builder"
        write(home / "t.conf", conf(listening("avro", port), ROOMY, sink))
        yield

    schemas = dict.fromkeys(names(count), '"long"')
    return Job("agent -n a1 -f t.conf", schemas, send, configured, verdict)


def produce(home, address, count, size):
    """In small batches, since the mock answers a fetch with a batch of each partition."""
    spout = {**ONE, "count": count, "fields": {"body": "x" * size}}
    batching = {"batch.size": 50_000, "sticky.partitioning.linger.ms": 0}
    sink = {
        "type": "kafka",
        "servers": [address],
        "topic": "t",
        "batch_size": 5000,
        "properties": batching,
    }
    write(home / "fill.yaml", topology(sink, spout=spout))
    run_to_end([MILLRACE, "run", "fill.yaml"], home)


def bytes_received_from(address):
    """Once no more than heartbeats has come for two seconds."""

    def so_far():
        sockets = run_to_end(["ss", "-tinH", "dst", address], Path())
        return sum(map(int, re.findall(r"bytes_received:(\d+)", sockets)))

    await_that(lambda: so_far() > MIB)
    before, now = 0, so_far()
    while now - before > 100 * KIB:
        time.sleep(2)
        before, now = now, so_far()
    return now


def fetching_ahead(count, size, most):
    """Its bolt acks nothing. The task itself holds 4 MiB, and a fetch may be on its way."""
    addresses = []

    @contextlib.contextmanager
    def filled(_, home):
        with broker(home, "t", 64) as address:
            addresses.append(address)
            produce(home, address, count, size)
            holder = {"type": "shell", "command": helper("hoarder.py", -1)}
            config = {"max_pending": 1, "stop_timeout": "1s"}
            write(
                home / "t.yaml", topology(holder, spout=kafka_source(address, "t"), config=config)
            )
            yield

    def measure(*_):
        records = bytes_received_from(addresses[0]) // (size + RECORD_HEAD_BYTES)
        if records >= count:
            return "fetched all"
        return f"{records} fetched, near the limit: {0.9 * most < records < 1.25 * most}"

    return Job("run t.yaml --console PORT", talk=measure, setting=filled)


CASES = {
    "Flume agents": {
        "An Avro or HTTP request, once inflated": [
            About(lambda n: avro([bytes(MIB)] * n), 31, 64, "33554432 bytes", 0, "status 0"),
            About(
                lambda n: posting([b'{"body":"%s"}' % (b"x" * MIB)] * n),
                31,
                64,
                "33554432 bytes",
                0,
                r"\(200",
            ),
            Limit(
                lambda n: posting([b'{"body":""}'] * n),
                10**6,
                2_500_000,
                "1,000,000 events",
                0,
                r"\(200",
            ),
            Limit(
                lambda n: avro([(dict.fromkeys(names(n), ""), b"")]),
                10_000,
                500_000,
                "10,?000 headers",
                0,
                "status 0",
            ),
        ],
        "An HTTP request's head": About(
            http_head, 16 * KIB - 100, 20 * MIB, "16 KiB|header limit", 0, "200 OK"
        ),
        "Finishing a request, or reading its answer": About(
            dawdling, 500, 10_000, "cut off", 0, "200 OK"
        ),
        "A block of an Avro file": About(avro_block, 64, 600, "64 MiB|67108864", 0, "completed"),
        "A pattern's work on one event": About(
            lambda n: spooling(
                "a" * n + "!\n",
                "interceptors=i interceptors.i.type=regex_filter interceptors.i.regex=^(a++)++$",
            ),
            18,
            2000,
            "steps|unchanged",
            0,
        ),
        "Sources, channels or sinks; interceptors of a source": [
            Limit(
                lambda n: agent_check(listed("sources", n, ["type=seq", "channels=c1"])),
                256,
                10_000,
                "(most|than|over) 256",
            ),
            Limit(
                lambda n: agent_check(listed("sinks", n, ["type=null", "channel=c1"])),
                256,
                10_000,
                "(most|than|over) 256",
            ),
            Limit(
                lambda n: agent_check(listed("sources.r1.interceptors", n, ["type=timestamp"])),
                256,
                10_000,
                "(most|than|over) 256",
            ),
        ],
        "Substitution": [
            About(lambda n: substituting("${a:-" * n + "x" + "}" * n), 32, 100_000, "deep"),
            Limit(lambda n: substituting("${a:-}" * n + "x"), 100_000, 170_000, "100,000"),
            About(lambda n: substituting("${v}" * n, "v=" + "x" * KIB), 8100, 90_000, "8 MiB"),
        ],
        "New files that `taildir` holds open while its channel is full": Limit(
            rotating,
            63,
            500,
            "^63 kept, a loss logged: True",
            0,
            "^63 kept, a loss logged: False",
            seconds=45,
        ),
    },
    "HDFS, Kafka and SQL": {
        "Open files": Limit(
            lambda n: check(
                {"type": "hdfs", "path": "file:///out", "max_open_files": n}, spout={"type": "seq"}
            ),
            10**6,
            HUGE,
            "to 1000000",
        ),
        "Site files": [
            Limit(
                lambda n: site({"core-site.xml": including([]).ljust(n) if n < GIB else n}),
                4 * MIB,
                64 * GIB,
                "4 MiB|4194304|too large",
            ),
            Limit(
                lambda n: site({"core-site.xml": including(["f"] * (n - 1)), "f": including([])}),
                64,
                100_000,
                "64 files",
            ),
            Limit(site_chain, 8, 1000, "8 deep"),
        ],
        "Columns that the [SQL](sql.md) sink stores": Limit(columns, 1024, 50_000, "1,?024"),
        "Avro schemas that are remembered": Limit(
            remembering_schemas, 256, 5000, "(?s)^written: False.*no schema at", 0, "^written: True"
        ),
        "What a [Kafka](kafka.md) task fetches ahead": [
            About(
                partial(fetching_ahead, size=100, most=300_000),
                290_000,
                1_000_000,
                "near the limit: True",
                0,
                "fetched all",
                seconds=30,
            ),
            About(
                partial(fetching_ahead, size=8 * KIB, most=8 * KIB),
                7800,
                24_000,
                "near the limit: True",
                0,
                "fetched all",
                seconds=30,
            ),
        ],
    },
}
