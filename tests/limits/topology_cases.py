"""The limits of topology files, in YAML and in Flux."""

import json
from pathlib import Path

from jobs import DISCARD, HUGE, ONE, About, check, check_text, names, nested, start, topology
from limits_rig import GIB, KIB, MIB, Job, Limit, repeated


def plain(more):
    return f"spouts: {{in: {json.dumps(ONE)}}}\nbolts: {{out: {json.dumps(DISCARD)}}}\n{more}\n"


def fan(count, bolt=DISCARD, **options):
    return check_text(topology(**options, bolts=dict.fromkeys(names(count), bolt)))


def inputs(count):
    """Up to 64 for each bolt."""
    spouts = names(64, "s")
    bolts = {f"b{at}": {**DISCARD, "from": spouts[: count - at]} for at in range(0, count, 64)}
    return check_text(json.dumps({"spouts": dict.fromkeys(spouts, ONE), "bolts": bolts}))


def aliased(count, value):
    """That many lists of 1,000 values."""
    more = "".join(f", a.b{index}: *a" for index in range(1, count))
    return check_text(plain(f"config: {{a.b: &a [{','.join([value] * 1000)}]{more}}}"))


def alias_bomb(depth):
    levels = "".join(f"  a.b{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(depth))
    return check_text(plain(f"config:\n  a.b0: &a0 x\n{levels}"))


def ports(count):
    all_ports = {
        f"p{n}": {"device": f"net_null{n}", "address": f"10.{n // 250}.{n % 250}.1"}
        for n in range(count)
    }
    return check(nodes={"a": {"ports": all_ports}})


def nodes(count):
    spouts = {name: {**ONE, "node": name} for name in names(count)}
    return check_text(json.dumps({"nodes": {name: {} for name in spouts}, "spouts": spouts}))


def machine(size):
    xml = (Path(__file__).parents[1] / "topo/server.xml").read_bytes()
    content = [xml, *repeated("\n", size - len(xml))] if size < GIB else size
    return Job("plan t.yaml --machine m.xml", {"t.yaml": topology(DISCARD), "m.xml": content})


def flux(argument="x", files=(), flags="", **top):
    spout = {"id": "in", "className": "a.Spout", "constructorArgs": [argument]}
    bolt = {"id": "out", "className": "org.apache.storm.flux.wrappers.bolts.LogInfoBolt"}
    stream = {"from": "in", "to": "out", "grouping": {"type": "SHUFFLE"}}
    text = json.dumps({"name": "t", "spouts": [spout], "bolts": [bolt], "streams": [stream], **top})
    return Job(f"check t.flux --map a.Spout=seq {flags}", {"t.flux": text, **dict(files)})


def flux_includes(count):
    return flux(
        includes=[{"file": name} for name in names(count)],
        files=dict.fromkeys(names(count), "config: {a.b: 1}"),
    )


def flux_references(depth):
    beans = [
        {"id": f"b{n + 1}", "className": "a.B", "constructorArgs": [{"ref": f"b{n}"} if n else 1]}
        for n in range(depth)
    ]
    return flux({"ref": f"b{depth}"}, components=beans)


def flux_children(count):
    shell = {
        "className": "org.apache.storm.flux.wrappers.bolts.FluxShellBolt",
        "constructorArgs": [["true"], ["v"]],
    }
    streams = [{"from": "in", "to": name, "grouping": {"type": "SHUFFLE"}} for name in names(count)]
    return flux(
        bolts=[{"id": name, **shell} for name in names(count)],
        streams=streams,
        config={"big": "x" * (MIB // 2)},
    )


CASES = {
    "Topology files": {
        "File": Limit(
            lambda n: check_text(plain("#").ljust(n, "#") if n < GIB else n), MIB, 64 * GIB, "1 MiB"
        ),
        "Nesting": Limit(
            lambda n: check_text(plain(f"config: {{a.b: {nested(n - 2)}}}")),
            32,
            400_000,
            "32 deep",
            status_below=2,
            gives="a.b",
        ),
        "Keys and values, with aliases expanded": [
            About(lambda n: aliased(n, "x"), 197, 1000, "200,?000"),
            About(lambda n: aliased(n, "x" * 1000), 7, 100, "8 MiB"),
            About(alias_bomb, 1, 1000, "200,?000|32 levels"),
        ],
        "Text that variables put in": About(
            lambda n: check_text(plain(f"config: {{a.b: '{'${v}' * n}'}}"), "--set v=" + "x" * KIB),
            8190,
            200_000,
            "8 MiB",
        ),
        "Nodes or workers": [
            Limit(nodes, 64, 5000, r"(most|than|to) 64"),
            Limit(lambda n: check({**DISCARD, "parallelism": 64}, workers=n), 64, HUGE, "to 64"),
        ],
        "Ports of a node": Limit(ports, 16, 1000, r"(most|than) 16"),
        "Components": Limit(lambda n: fan(n - 1), 1024, 20_000, "(most|than|is) 1,?024"),
        "Inputs, over all components": Limit(inputs, 4096, 60_000, "4,?096"),
        "Executors": Limit(
            lambda n: check({**DISCARD, "parallelism": n - 1}), 4096, HUGE, "(than|to|most) 4,?096"
        ),
        "Tasks": Limit(
            lambda n: check({**DISCARD, "tasks": n - 1}), 32_768, HUGE, "(than|to|most) 32,?768"
        ),
        "Lanes: sending times receiving executors, summed over the inputs": Limit(
            lambda n: check({**DISCARD, "parallelism": n}, spout={**ONE, "parallelism": n}),
            256,
            2048,
            "65,?536 lanes",
        ),
        "Fields of a stream, items of a list, or keys of a mapping or of one `config`": [
            Limit(
                lambda n: check(spout={**ONE, "fields": dict.fromkeys(names(n), 1)}),
                1024,
                70_000,
                "1,?024",
            ),
            Limit(
                lambda n: check({"type": "map", "script": "emit()", "fields": names(n)}),
                1024,
                100_000,
                "1,?024",
            ),
            Limit(lambda n: check(config=dict.fromkeys(names(n, "a."), 1)), 1024, 70_000, "1,?024"),
        ],
        "A name": Limit(lambda n: check(name="x" * n), 64, 1_000_000, "64"),
        "`max_pending`": Limit(lambda n: start(config={"max_pending": n}), MIB, HUGE, "to 1048576"),
        "`max_tries`": Limit(
            lambda n: check(
                config={"max_tries": n, "dead_letter": "d"},
                channels={"d": {"type": "file", "dir": "d"}},
            ),
            10**6,
            HUGE,
            "to 1000000",
        ),
        "`tick`, and the timeouts in `config`": [
            Limit(lambda n, key=key: start(config={key: f"{n}d"}), 365, HUGE, "365d")
            for key in (
                "tick",
                "message_timeout",
                "stop_timeout",
                "peer_timeout",
                "rejoin_timeout",
                "watermark_idle_timeout",
            )
        ],
        "Problems that are listed for a file": Limit(
            lambda n: check(**dict.fromkeys(names(n), 1)),
            100,
            70_000,
            "more|further|too many",
            status_below=2,
            gives="f99",
        ),
        "A [machine's description](placement.md)": Limit(machine, 16 * MIB, 64 * GIB, "16 MiB"),
    },
    "Flux files": {
        "Includes": Limit(flux_includes, 64, 2000, r"(most|than|over) 64"),
        "Text that filters put in": About(
            lambda n: flux(
                config={"a.b": "${v}" * n}, flags="--filter f", files={"f": "v=" + "x" * KIB}
            ),
            8100,
            200_000,
            "8 MiB",
        ),
        "An argument of a mapped class, with its references": [
            About(lambda n: flux(["x" * n]), 64 * KIB - 8, 10**6, "64 KiB"),
            About(flux_references, 15, 10_000, "16 deep"),
        ],
        "All arguments with their references, and each child's copy of `config`": About(
            flux_children, 120, 1000, "64 MiB"
        ),
    },
}
