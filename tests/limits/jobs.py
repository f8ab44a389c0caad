"""What the cases of several areas build their jobs from."""

import contextlib
import json
import sys
from functools import partial
from pathlib import Path

from services.base import Daemon

from limits_rig import Job, Limit

About = partial(Limit, is_exact=False)  # `most` is a little under the limit.
Cost = partial(About, says=None)
ONE = {"type": "generate", "count": 1, "fields": {"x": 1}}
OUT = {"type": "write", "path": "-"}
DISCARD = {"type": "discard", "from": "in"}
HUGE = 10**30


def names(count, prefix="f"):
    return [f"{prefix}{index}" for index in range(count)]


def topology(*bolts, spout=ONE, **top):
    """A chain from the spout `in`."""
    chain = ["in", *names(len(bolts), "b")]
    linked = {chain[at + 1]: {"from": chain[at], **bolt} for at, bolt in enumerate(bolts)}
    return json.dumps({"spouts": {"in": spout}, "bolts": linked, **top}, separators=(",", ": "))


def check(*bolts, **options):
    return check_text(topology(*bolts or [DISCARD], **options))


def check_text(text, flags=""):
    return Job(f"check t.yaml {flags}", {"t.yaml": text})


def start(*bolts, files=(), talk=None, **options):
    return Job("run t.yaml", {"t.yaml": topology(*bolts or [OUT], **options), **dict(files)}, talk)


def nested(depth, inside="1"):
    return "[" * depth + inside + "]" * depth


def reading(kind, content, *bolts, **options):
    return start(*bolts, spout={"type": kind, "path": "in", **options}, files={"in": content})


def lua(script, **options):
    return start({"type": "map", "script": script, "fields": ["v"], **options}, OUT)


def lua_silent(script, **options):
    return start({"type": "map", "script": script, "fields": ["v"], **options}, {"type": "discard"})


def output_in(home):
    return (home / "output").read_text(errors="replace")


def including(hrefs):
    links = "".join(f'<xi:include href="{href}"/>' for href in hrefs)
    return f'<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{links}</configuration>'


def helper(script, *arguments):
    """The command for a script of this folder."""
    return [sys.executable, "-B", str(Path(__file__).with_name(script)), *map(str, arguments)]


@contextlib.contextmanager
def running(command, log, **options):
    daemon = Daemon(command, log, **options)
    try:
        yield daemon
    finally:
        daemon.end()


@contextlib.contextmanager
def broker(home, topic, partitions):
    """Gives its address."""
    with running(helper("broker.py", topic, partitions), home / "broker.log", piped=True) as mock:
        yield mock.popen.stdout.readline().decode().strip()


def kafka_source(address, topic):
    earliest = {"auto.offset.reset": "earliest"}
    return {
        "type": "kafka",
        "servers": [address],
        "topics": [topic],
        "group": "g",
        "properties": earliest,
    }


SHELL = {"type": "shell", "command": helper("child.py"), "fields": ["v"]}
