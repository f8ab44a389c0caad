"""What a release accepted, every later one accepts. Add frozen files, and never edit one."""

import hashlib
import json
import os
import re
import shutil

import surface
from compat_rig import FORMATS, HERE, Case, frozen, frozen_lines, shape_of

UNITS = {"": 1, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400} | {
    unit: 1024**power for power, unit in enumerate(("B", "KiB", "MiB", "GiB", "TiB"))
}


def key_paths(path):
    """Each key of a file in YAML's block style, after the keys above it, and its value."""
    above = []
    for indent, key, value in re.findall(r"^( *)([\w.-]+): ?(.*)$", path.read_text(), re.M):
        above[len(indent) // 2 :] = [key]
        yield tuple(above), value


def options_in_use():
    used = set()
    for path in frozen("topologies/*.yaml"):
        values = dict(key_paths(path))
        for keys in values:
            if len(keys) == 3 and (kind := values.get((*keys[:2], "type"))):
                used |= {f"{keys[0]} {kind}", f"{keys[0]} {kind} {keys[2]}"}
    return used


def domain_of(value):
    """The kind, the choices, the least and the most that an option's description gives."""
    if value.startswith("one of "):
        return "choice", set(value.removeprefix("one of ").split(", ")), 0, 0
    kind, _, bounds = value.partition(", ")
    numbers = re.findall(r"(-?\d[\d.]*(?:e\+\d+)?)(\w*)", bounds)
    ends = [float(number) * UNITS[unit] for number, unit in numbers]
    return kind, set(), ends[0] if ends else 0, ends[1] if len(ends) > 1 else float("inf")


class Frozen(Case):
    def test_no_file_has_changed_or_gone_and_each_is_listed(self):
        lines = [line for path in HERE.glob("*.sha256") for line in path.read_text().splitlines()]
        found = [
            f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(HERE)}"
            for folder in ("api", "configs", "formats")
            for path in (HERE / folder).rglob("*")
            if path.is_file()
        ]
        self.assert_within(lines, found, "restore these files")
        self.assert_within(found, lines, "add these lines to the next release's .sha256 file")


class Configs(Case):
    def test_each_file_is_accepted(self):
        for name in ("input.txt", "old.key", "new.key"):
            (self.home / name).write_text(f"{name} has a line that is long enough to be a secret\n")
        for path in frozen("topologies/*"):
            with self.subTest(path.name):
                self.millrace("check", path)

    def test_a_plugin_is_a_topology(self):
        self.millrace("run", os.environ["COMPAT_PLUGIN"], "--set", "name=t", "--report", "r.json")
        report = json.loads((self.home / "r.json").read_text())
        self.assertEqual((report["name"], report["tuples"]), ("t", 1))

    def test_each_option_is_frozen_and_used(self):
        offered = [line.split(" | ")[0] for line in surface.options()]
        listed = [line.split(" | ")[0] for line in frozen_lines("options*.txt")]
        self.assert_within(listed, offered, "these have gone")
        self.assert_within(offered, listed, "add these to the next release's options.txt")
        self.assert_within(offered, options_in_use(), "use these in a new topology file")

    def test_no_default_has_changed_and_no_value_is_refused(self):
        offered = {line.split(" | ")[0]: line.split(" | ")[1:] for line in surface.options()}
        for line in frozen_lines("options*.txt"):
            name, *promised = line.split(" | ")
            if not promised:
                continue
            with self.subTest(name):
                if promised[1] != "required":
                    self.assertEqual(offered[name][1], promised[1])
                old_kind, old_choices, old_least, old_most = domain_of(promised[0])
                kind, choices, least, most = domain_of(offered[name][0])
                self.assertEqual(kind, old_kind)
                self.assertLessEqual(old_choices, choices)
                self.assertLessEqual(least, old_least)
                self.assertGreaterEqual(most, old_most)

    def test_each_key_in_the_manual_is_used(self):
        topologies = [keys for path in frozen("topologies/*") for keys, _ in key_paths(path)]
        daemons = [keys for path in frozen("daemons/*.yaml") for keys, _ in key_paths(path)]
        places = {"Top level": (), "State": ("state",), "Config": ("config",)}
        used = [
            f"{name}: {keys[-1]}"
            for name, at in places.items()
            for keys in topologies
            if keys[:-1] == at
        ]
        for name, section in (("Nodes", "nodes"), ("Components", "bolts")):
            used += [
                f"{name}: {keys[2]}" for keys in topologies if keys[0] == section and len(keys) == 3
            ]
        for name in ("Keys of both", "Keys of a supervisor"):
            used += [f"{name}: {keys[0]}" for keys in daemons]
        self.assertGreater(len(surface.keys()), 70, "the manual's tables were not found")
        self.assert_within(surface.keys(), used, "use these in a new file")

    def test_each_verb_and_flag_is_frozen(self):
        offered, listed = surface.commands(), frozen_lines("commands*.txt")
        self.assert_within(listed, offered, "these have gone")
        self.assert_within(offered, listed, "add these to the next release's commands.txt")

    def test_each_default_of_a_flag_is_frozen(self):
        offered, listed = surface.defaults(), frozen_lines("defaults*.txt")
        self.assert_within(listed, offered, "these have changed")
        self.assert_within(offered, listed, "add these to the next release's defaults.txt")


class Formats(Case):
    def assert_has_members(self, text, fixture):
        stored, now = json.loads((FORMATS / fixture).read_text()), json.loads(text)
        self.assertEqual((stored["version"], now["version"]), (1, 1))
        self.assert_within(shape_of(stored), shape_of(now), "these members have gone")

    def test_generate_and_pcap_go_on_from_their_positions(self):
        shutil.copytree(FORMATS / "positions_v1", self.home, dirs_exist_ok=True)
        # An input is known by its time too, which Git does not keep.
        os.utime(self.home / "feed.pcap", (1e9, 1e9))
        self.millrace("run", "t.yaml", "--set", "speed=0", "--set", "rate=0", "--report", "r.json")
        components = json.loads((self.home / "r.json").read_text())["components"]
        emitted = {one["name"]: one["emitted"] for one in components}
        self.assertEqual((emitted["numbers"], emitted["feed"]), (4, 2))
        self.assertEqual((self.home / "feed.tsv").read_text().split(), ["one", "two", "three"])
        self.assertEqual(
            (self.home / "numbers.tsv").read_text(), (self.home / "all_numbers.tsv").read_text()
        )

    def test_a_dead_letter_is_read(self):
        shutil.copytree(FORMATS / "dead_letter_v1", self.home, dirs_exist_ok=True)
        letter = json.loads(self.millrace("channel", "dump", "dead"))
        self.assertEqual(letter, json.loads((self.home / "dump.json").read_text()))
        self.millrace("channel", "reinject", ".", "dead")
        self.assertIn("poison", self.millrace("channel", "dump", "queue"))

    def test_a_report_keeps_its_members(self):
        self.millrace("run", FORMATS / "report_v1/t.yaml", "--report", "r.json")
        self.assert_has_members((self.home / "r.json").read_text(), "report_v1/report.json")

    def test_a_channels_summary_keeps_its_members(self):
        shutil.copytree(FORMATS / "channel_log_v2", self.home, dirs_exist_ok=True)
        summary = self.millrace("channel", "stat", "journal", "--json")
        self.assert_has_members(summary, "channel_stat_v1/stat.json")
