"""The limits of Flume agents and the stores that they write to."""

import socket
import zlib

import avro_wire
from jobs import HUGE, About, check, names, output_in, topology
from limits_rig import GIB, KIB, MIB, Job, Limit, await_that
from rig import conf, fetch, listening, talk

NULL = "type=null"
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


def including(hrefs):
    links = "".join(f'<xi:include href="{href}"/>' for href in hrefs)
    return f'<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{links}</configuration>'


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
    },
}
