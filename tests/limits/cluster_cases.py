"""The limits of a cluster and the console."""

import json

from jobs import DISCARD, HUGE, ONE, About, names, output_in, topology
from limits_rig import GIB, MIB, Job, Limit, await_that
from rig import fetch


def asking(path, body=None):
    """Of a run's console, which shares the coordinator's routes."""

    def send(port, home):
        url, data = (
            f"http://127.0.0.1:{port}/v1/topologies/t/{path}",
            body and json.dumps(body).encode(),
        )
        await_that(lambda: fetch(f"http://127.0.0.1:{port}/v1/topologies/t")[0] == 200)
        return fetch(url, data, {"X-XSRF-Header": "1"})

    return Job(
        "run t.yaml --console PORT",
        {"t.yaml": topology(DISCARD, spout={"type": "generate", "rate": 1})},
        send,
    )


def sampling(fields):
    def send(port, _):
        url = f"http://127.0.0.1:{port}/v1/topologies/t/"
        await_that(lambda: fetch(url + "components/in")[0] == 200)
        fetch(url + "sample", b'{"component":"in"}', {"X-XSRF-Header": "1"})
        await_that(lambda: samples(url))
        return "whole" if "end" in samples(url)[0]["values"][-1] else "cut short"

    def samples(url):
        return json.loads(fetch(url + "components/in")[1])["samples"]

    text = topology(DISCARD, spout={"type": "generate", "rate": 100, "fields": fields})
    return Job("run t.yaml --console PORT", {"t.yaml": text}, send)


def long_log(lines):
    """Of a little over 300 bytes each."""

    def read(port, home):
        await_that(lambda: output_in(home).count("n=") == lines)
        url = f"http://127.0.0.1:{port}/v1/topologies/t/logs?lines=100000"
        await_that(lambda: f"n={lines - 1} ".encode() in fetch(url)[1])
        return "whole" if b"n=0 " in fetch(url)[1] else "cut short"

    spouts = {
        "in": {**ONE, "count": lines, "fields": {"n": "sequence", "x": "x" * 256}},
        "endless": {"type": "generate", "rate": 1},
    }
    text = topology({"type": "log", "rate": lines}, spouts=spouts)
    return Job("run t.yaml --console PORT", {"t.yaml": text}, read)


def submitting(files):
    """Nothing listens, so a bundle that fits gets as far as connecting."""
    words = "submit t.yaml --resource r --coordinator http://127.0.0.1:PORT"
    return Job(words, {"t.yaml": topology(DISCARD), **files})


CASES = {
    "The console": {
        "A sample": [
            Limit(
                lambda n: sampling({**dict.fromkeys(names(n - 1), "a"), "z": "end"}),
                64,
                1024,
                "cut short",
                0,
                "whole",
            ),
            About(
                lambda n: sampling({"z": "x" * (n - 3) + "end"}),
                200,
                500_000,
                "cut short",
                0,
                "whole",
            ),
        ],
        "The log of a run": About(long_log, 3000, 50_000, "cut short", 0, "whole"),
    },
    "A cluster": {
        "Plug-ins and resources": [
            About(
                lambda n: submitting({"r": n}),
                127 * MIB,
                64 * GIB,
                "128 MiB",
                status_below=1,
                gives="127.0.0.1",
                peak_bytes=GIB,
            ),
            Limit(
                lambda n: submitting(dict.fromkeys(names(n, "r/"), "")),
                10_000,
                20_000,
                "10,000 files",
                status_below=1,
                gives="127.0.0.1",
            ),
        ],
        "A wait": Limit(
            lambda n: asking("kill", {"wait": n}), 86_400, 10**18, "86400 seconds", 0, r"\(20\d"
        ),
        "`logs`": Limit(
            lambda n: asking(f"logs?lines={n}"), 100_000, HUGE, "100,?000", 0, r"\(200"
        ),
    },
}
