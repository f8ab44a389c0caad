"""The limits of a cluster and the console."""

import contextlib
import json
import os
import signal
import threading
import time
from pathlib import Path
from unittest import mock

from services import Cluster

from jobs import DISCARD, HUGE, ONE, SHELL, About, including, names, output_in, topology
from limits_rig import GIB, MIB, Job, Limit, await_that, write
from rig import MILLRACE, fetch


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


def own_metrics(count):
    """Four tasks share an executor, since one child may have only 1,000 names."""
    all_names = [f"m{n:04}" for n in range(count)]
    says = {
        f"say.{task}": [
            json.dumps({"command": "metrics", "name": name}) + "\nend\n"
            for name in all_names[task::4]
        ]
        for task in range(4)
    }

    def read(port, home):
        def shown():
            status, body = fetch(f"http://127.0.0.1:{port}/v1/topologies/t/components/in")
            return sorted(json.loads(body)["metrics"]) if status == 200 else []

        await_that(lambda: shown() == all_names[:1000])
        return f"the first are shown: {shown() == all_names[:1000]}"

    text = topology(DISCARD, spout={**SHELL, "tasks": 4})
    return Job("run t.yaml --console PORT", {"t.yaml": text, **says}, read)


def loader_of(coordinator):
    """The child in which the coordinator loads a topology, if there is one."""
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{coordinator}/task").glob("*/children"):
            for pid in children.read_text().split():
                if b"\0describe\0" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    return int(pid)
    return None


def hold_up_loader(coordinator, seconds, ends):
    while not (pid := loader_of(coordinator)):
        if ends.wait(0.002):
            return
    os.kill(pid, signal.SIGSTOP)
    if not ends.wait(seconds):
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def slow_loading(cluster, seconds):
    ends, coordinator = threading.Event(), cluster.parts["coordinator-1"].popen.pid
    holder = threading.Thread(target=hold_up_loader, args=(coordinator, seconds, ends))
    holder.start()
    try:
        yield
    finally:
        ends.set()
        holder.join()


def loading_for(seconds):
    """The cluster's site files are large, so that its loader runs long enough to be held up."""

    @contextlib.contextmanager
    def slow_cluster(_, home):
        sink = {"type": "hdfs", "path": f"{home}/out"}
        write(home / "t.yaml", topology(sink, spout={"type": "seq", "count": 0}))
        with (
            mock.patch.dict(os.environ, HADOOP_CONF_DIR=str(home / "site")),
            Cluster(home, MILLRACE, hosts=1) as cluster,
            mock.patch.dict(os.environ, cluster.env),
            slow_loading(cluster, seconds),
        ):
            yield

    def verdict(home):
        waited = time.time() - (home / "pid").stat().st_mtime
        return f"held up: {waited >= min(seconds, 30) - 1}"

    setting = "<property><name>a</name><value>b</value></property>"
    files = {
        "site/core-site.xml": including(["large.xml"] * 10),
        "site/large.xml": f"<configuration>{setting * 70_000}</configuration>",
    }
    return Job("submit t.yaml", files, setting=slow_cluster, verdict=verdict)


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
        "Own metrics": Limit(
            own_metrics,
            1000,
            4000,
            "(?s)shown: True.*only the first 1,000 metrics",
            0,
            "shown: True",
        ),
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
        "Loading a topology, on the coordinator": About(
            loading_for,
            25,
            3600,
            "over 30 s to load",
            gives="(?s)^held up: True.*t is (active|finished)",
            seconds=45,
        ),
    },
}
