"""The limits of tuples and their sources."""

import socket

from jobs import (
    DISCARD,
    HUGE,
    ONE,
    OUT,
    SHELL,
    About,
    check,
    lua,
    lua_silent,
    names,
    nested,
    output_in,
    reading,
    start,
)
from limits_rig import GIB, MIB, Limit, await_that, repeated


def csv(content, *bolts, kind="string"):
    return reading("csv", content, *bolts, fields={"a": kind})


def tcp_line(size):
    def send(port, home):
        with socket.create_connection(("127.0.0.1", port), 10) as connection:
            for piece in [*repeated(b"x", size), b"\n1234567\n"]:
                connection.sendall(piece)
        await_that(lambda: "7" in output_in(home).splitlines())

    spout = {"type": "tcp", "address": "PORT", "max_line": "16MiB"}
    last = {"type": "map", "script": "emit(#line)", "fields": ["n"]}
    return start(last, OUT, spout=spout, talk=send)


def option(kind, name, unit="", **options):
    return lambda n: check(spout={"type": kind, name: f"{n}{unit}", **options})


def generating(expression):
    return lambda n: start(
        {"type": "discard"}, spout={**ONE, "fields": {"x": expression.format(n)}}
    )


def layout(fields):
    return check({"type": "unpack", "fields": fields})


def anchoring(count):
    spout = {**ONE, "count": count, "config": {"max_pending": count}}
    return start(
        {**SHELL, "command": [*SHELL["command"], str(count)]}, OUT, spout=spout, files={"say": ""}
    )


CASES = {
    "Tuples": {
        "A tuple": About(
            lambda n: lua_silent(f"emit(('x'):rep({n}))", memory_limit="256MiB"),
            16 * MIB,
            100 * MIB,
            "16 MiB|16777216",
            0,
        ),
        "Containers within containers": Limit(
            lambda n: lua(f"local t = 1 for i = 1, {n} do t = {{t}} end emit(t)"),
            32,
            200_000,
            "32",
            0,
            r"\[{32}1",
        ),
        "Trees that a tuple belongs to": Limit(
            anchoring, 65_535, 100_000, "65,?535 (trees|anchors|tuples)", 0, "all"
        ),
    },
    "File sources": {
        "A line": [
            Limit(
                lambda n: reading("lines", repeated("x", n) if n < GIB else n, DISCARD),
                16 * MIB,
                64 * GIB,
                "16 MiB",
                1,
            ),
            About(
                lambda n: reading(
                    "jsonl", ['{"a":"', *repeated("x", n), '"}'], DISCARD, fields={"a": "string"}
                ),
                16 * MIB - 8,
                100 * MIB,
                "16 MiB",
                1,
            ),
        ],
        "A CSV row": [
            About(
                lambda n: csv(["a\n", *repeated("x", n)], DISCARD), 16 * MIB, 100 * MIB, "16 MiB", 1
            ),
            Limit(
                lambda n: csv(",".join(["a", *names(n - 1)]) + "\nok" + ",1" * (n - 1)),
                65_536,
                1_000_000,
                "65,?536",
                1,
                "ok",
            ),
            About(
                lambda n: csv(["a,b\nok,1\nok", *repeated(",1", n)]),
                1,
                8_000_000,
                "cells",
                0,
                "ok\nok",
            ),
            About(
                lambda n: csv(['a,b\nok,"', *repeated("\n", n), '"\n']),
                999_999,
                10_000_000,
                "(million|1,?000,?000) lines",
                0,
                "ok",
            ),
        ],
        "Title rows above a CSV header": Limit(
            lambda n: csv(["title\n" * n, "a,b\nok,1\n"]), 100, 1_000_000, r"\b100\b", 1, "ok"
        ),
        "A number": Limit(
            lambda n: csv(["a\n1.", "0" * (n - 2)], kind="double"),
            1024,
            10_000_000,
            "1,?024|too long",
            0,
            r"\n1",
        ),
        "Lists and maps in a JSON value": Limit(
            lambda n: reading("jsonl", f'{{"a":1}}\n{{"a":{nested(n)}}}', fields={"a": "any"}),
            32,
            5_000_000,
            "deep|nest",
            0,
            r"\[{32}1",
        ),
        "Lines before the first JSON object": Limit(
            lambda n: reading("jsonl", "x\n" * n + '{"a":"ok"}', fields={"a": "string"}),
            19,
            1_000_000,
            "first 20",
            1,
            "ok",
        ),
        "`rate`": Limit(
            lambda n: reading("lines", "ok", rate=n), 10**9, HUGE, "to 1000000000", gives="ok"
        ),
    },
    "Live sources and feeds": {
        "A line of `tcp`": [
            Limit(tcp_line, 16 * MIB, 600 * MIB, "max_line", 0, "16777216\n"),
            Limit(option("tcp", "max_line", "MiB", address=0), 16, HUGE, "16MiB"),
        ],
        "Keys and exponent of `zipf`": [
            Limit(generating("zipf({}, 1)"), 10**9, 10**18, "at most 1000000000"),
            Limit(generating("zipf(5, {})"), 10, 10**18, "at most 10"),
        ],
        "Text that `generate` puts in a tuple": Limit(
            generating("text({})"), 16 * MIB, 10**18, "16 ?MiB|16777216"
        ),
        "Datagrams behind a gap": Limit(
            option("udp", "gap_buffer", "GiB", address=0, sequence="u64be at 0"), 4, HUGE, "4GiB"
        ),
        "A layout's header or message": [
            Limit(lambda n: layout(dict.fromkeys(names(n), "u8")), 1024, 50_000, "1,?024"),
            Limit(lambda n: layout({"a": f"u8 at {n - 1}"}), MIB, HUGE, "1 ?MiB|104857"),
        ],
        "`scale` of a layout's field": Limit(
            lambda n: layout({"a": f"u64 scale {n}"}), 18, HUGE, "to 18"
        ),
    },
}
