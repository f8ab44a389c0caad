"""What the tests of shell components and Flux files share."""

import json
import os
import shutil
import textwrap
from pathlib import Path

from rig import Case

PROGRAMS = Path(__file__).parent / "programs"
EXAMPLE = Path(__file__).parents[2] / "examples" / "python" / "wordcount.flux"
SHELL_SPOUT = "org.apache.storm.flux.wrappers.spouts.FluxShellSpout"
SHELL_BOLT = "org.apache.storm.flux.wrappers.bolts.FluxShellBolt"
LOG_BOLT = "org.apache.storm.flux.wrappers.bolts.LogInfoBolt"
WORD_SPOUT = "org.apache.storm.testing.TestWordSpout"
WORD_COUNTER = "org.apache.storm.testing.TestWordCounter"
# Debian's own starts in a few milliseconds, which a version manager's wrapper does not.
PYTHON = "/usr/bin/python3"


def write_child(directory, name, code):
    """Returns its command."""
    directory.mkdir(exist_ok=True)
    shutil.copy(PROGRAMS / "raw.py", directory)
    (directory / f"{name}.py").write_text("from raw import *\n" + textwrap.dedent(code))
    return [PYTHON, "-B", f"{name}.py"]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def java(name, class_name, *arguments, calls=(), **more):
    """An object of a Flux file. Each of `calls` is a method's name and its arguments."""
    made = {"id": name, "className": class_name, **more}
    if arguments:
        made["constructorArgs"] = arguments
    if calls:
        made["configMethods"] = [{"name": call[0], "args": call[1:]} for call in calls]
    return made


def ref(name):
    return {"ref": name}


def stream(source, target, kind="SHUFFLE", **more):
    return {"from": source, "to": target, "grouping": {"type": kind, **more}}


def flux(spouts, bolts, streams=None, **more):
    """Without `streams`, each leads to the next."""
    chain = [one["id"] for one in [*spouts, *bolts]]
    if streams is None:
        streams = [stream(*pair) for pair in zip(chain, chain[1:], strict=False)]
    return json.dumps(
        {"name": "t", **more, "spouts": spouts, "bolts": bolts, "streams": streams},
        indent=1,
        ensure_ascii=False,
    )


class StormCase(Case):
    def launch(self, command, env=os.environ, **options):
        """A run that is killed leaves its children's pid folders."""
        return super().launch(command, env=env | {"TMPDIR": str(self.home)}, **options)

    def child(self, code, name="child"):
        return write_child(self.home, name, code)

    def notes(self, name="notes"):
        return [json.loads(line) for line in self.lines_of(name)]

    def await_notes(self, count, process, name="notes"):
        self.until(lambda: len(self.notes(name)) >= count, process)
        return self.notes(name)


class ShellCase(StormCase):
    def run_bolt(self, code, count=20, source=None, top=None, **options):
        """in -> child -> out.jsonl"""
        bolt = {"type": "shell", "command": self.child(code), "fields": ["n"], "from": "in"}
        topology = {
            "spouts": {"in": source or {"type": "generate", "count": count}},
            "bolts": {
                "work": bolt | options,
                "out": {"type": "write", "from": "work", "path": "out.jsonl", "format": "jsonl"},
            },
        }
        return self.run_topology(json.dumps(topology | (top or {})), "--report", "report.json")

    def run_spout(self, code, bolt="for one in tuples(): relay(one)", top=None, **options):
        spout = {"type": "shell", "command": self.child(code, "spout"), "fields": ["n"]}
        work = {"type": "shell", "command": self.child(bolt), "fields": ["n"], "from": "in"}
        out = {"type": "write", "from": "work", "path": "out.jsonl", "format": "jsonl"}
        topology = {"spouts": {"in": spout | options}, "bolts": {"work": work, "out": out}}
        return self.run_topology(json.dumps(topology | (top or {})), "--report", "report.json")

    def output(self):
        return [row["n"] for row in self.notes("out.jsonl")]

    def figures(self, name):
        components = json.loads((self.home / "report.json").read_text())["components"]
        return (
            components[name]
            if isinstance(components, dict)
            else next(one for one in components if one["name"] == name)
        )
