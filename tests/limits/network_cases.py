"""The limits of the network between nodes."""

import contextlib
import json
from functools import partial

from services.base import free_port

from jobs import HUGE, ONE, About, check, running
from limits_rig import Job, Limit, write
from relay import Overtaking
from rig import MILLRACE


def one_port(**options):
    return check(
        nodes={"a": {"ports": {"p": {"device": "net_null0", "address": "10.0.0.1", **options}}}}
    )


def two_nodes(spout, port_of_a, port_of_b):
    nodes = {
        name: {"address": f"127.0.0.1:{port}", "transport": "udp"}
        for name, port in (("a", port_of_a), ("b", port_of_b))
    }
    sink = {"type": "write", "from": "in", "path": "out", "node": "b"}
    return json.dumps(
        {
            "name": "t",
            "nodes": nodes,
            "spouts": {"in": {**spout, "node": "a"}},
            "bolts": {"out": sink},
        }
    )


def relayed(make_relay, count, rate, describe=lambda relay: ""):
    """The job is node `a`, whose numbered tuples each fill a packet."""
    spout = {**ONE, "count": count, "rate": rate, "fields": {"n": "sequence", "x": "x" * 1000}}
    relays = []

    @contextlib.contextmanager
    def path_and_peer(port, home):
        far_port = free_port()
        with make_relay([port, far_port]) as relay:
            relays.append(relay)
            write(home / "a.yaml", two_nodes(spout, port, relay.ports[1]))
            write(home / "b.yaml", two_nodes(spout, relay.ports[0], far_port))
            with running([MILLRACE, "run", "b.yaml", "--node", "b"], home / "b.log"):
                yield

    def verdict(home):
        rows = (home / "out").read_text().splitlines() if (home / "out").exists() else []
        is_whole = [int(row.split()[0]) for row in rows] == list(range(count))
        return f"whole: {is_whole}, {describe(relays[0])}"

    return Job("run a.yaml --node a", setting=path_and_peer, verdict=verdict)


def lateness_of(relay):
    """A receiver measures the lateness of a packet only if it accepts it."""
    return f"{relay.lateness_us} us late" if relay.replies_since_release else "never released"


def overtaken_by(packets):
    path = partial(Overtaking, is_due=lambda passed, _: passed >= packets)
    return relayed(path, packets + 2000, 5000, lateness_of)


def overtaken_for(milliseconds):
    path = partial(Overtaking, is_due=lambda _, seconds: seconds * 1000 >= milliseconds)
    return relayed(path, milliseconds // 2 + 500, 500, lateness_of)


CASES = {
    "Ports": {
        "`mtu`": [
            Limit(lambda n: one_port(mtu=n), 9000, HUGE, "to 9000"),
            Limit(lambda n: one_port(mtu=1000 - n), 424, 10**18, "from 576"),
        ],
    },
    "The link": {
        "How far a packet may be overtaken": About(
            overtaken_by, 2000, 10_000, "whole: True, 0 us", 0, r"whole: True, [1-9]\d* us"
        ),
        "Reordering that is waited for": About(
            overtaken_for, 20, 1000, "whole: True, 100000 us", 0, r"whole: True, \d{4,5} us"
        ),
    },
}
