"""Flume's and Flux's files are accepted, and mean what they did.

A file's `# Flags:` lines give the flags that it needs, and `converted/` beside it has what
`convert` printed. Only a file called `warned` may draw a warning, as an unknown key does.
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
from unittest import mock

from compat_rig import HERE, MILLRACE, Case, frozen

ROOT = HERE.parents[1]
# Java's properties and the environment would otherwise put this host into the result.
FLUME_FLAGS = ("-Duser.home=home", "-DHADOOP_USER_NAME=flume")
ENVIRONMENT = {"COMPAT_WORD": "word"}
SECRETS = ("keys.jceks", "store.password", "old.password", "flume.keytab", "storm.keytab")

TEXT = r'"([^"\s]+)"'
FLUME_KEYS = (
    rf"\b(?:find|require|text|flag|quantity|clamped|choice|moot|is_set|note_batch|under|key|jdbc_key)\(\s*(?:\w+ \+ )?{TEXT}",
    rf"\b(?:number_or|map_\w+)\(\s*mapper,\s*{TEXT}",
    r'"([^"\s{]+\|[^"\s{]+)"',
    rf"\{{{TEXT},\s*\"[^\"\s]*\"[,}}]",  # A row of a table: a type, or a choice.
    rf'\{{"\w+", {TEXT},\s*"\w+",\s*map_',  # The class of a type.
)
FLUME_LISTS = (
    r"(?:const char\* const (?:key|name|jetty) :\s*|std::string> (?:codecs|units|known))\{(.*?)\}"
)
FLUX_KEYS = (
    rf"\{{{TEXT}, \d",  # A method and its count of arguments, or a unit.
    rf"\b(?:moot|setter|setting)\({TEXT}",
    r'"((?:topology|supervisor|hdfs|kafka|flux\.wrappers|testing|grouping|hooks|tuple|java\.util)\.[\w.$]+)"',
    r'"([A-Z_]{2,})"[,}]',
)
FLUX_LISTS = r"(?:[kK]eys = |is_mapping\([^{;]*)\{(\".*?)\}"


def text_of(paths):
    return "\n".join(path.read_text() for path in paths)


def without_comments(paths):
    return re.sub(r"^#.*", "", text_of(paths), flags=re.M)


def words_in_reader(folder, patterns, lists):
    """No verb lists a reader's keys, so they are taken from its calls and its tables."""
    paths = (ROOT / "topo" / folder).glob("*.*")
    source = text_of(
        path for path in paths if path.stem != "substitution"
    )  # Its table is of dates.
    found = [word for pattern in patterns for word in re.findall(pattern, source)]
    found += re.findall(TEXT, " ".join(re.findall(lists, source, re.S)))
    return {word.lstrip("~") for names in found for word in names.split("|") if "{" not in word}


def unused(words, text):
    """A word may be some of the dotted parts of a key or of a class."""
    return sorted(
        word
        for word in words
        if not re.search(rf"(?<![\w-]){re.escape(word.strip('.'))}(?![\w$-])", text, re.I)
    )


def settings_in(yaml):
    """Each line after those that it is indented under."""
    above, found = [], []
    for indent, line in re.findall(r"^( *)([^#\s].*)$", yaml, re.M):
        above[len(indent) // 2 :] = [line]
        found.append(" ".join(above))
    return found


class Foreign(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, ENVIRONMENT))
        for name in [name for name in os.environ if name.startswith(("FLUME_", "HADOOP_"))]:
            del os.environ[name]
        for name in SECRETS:
            (self.home / name).write_text("Settings only name this file.\n")

    def arguments_for(self, path):
        shutil.copytree(path.parent, self.home, dirs_exist_ok=True)
        flags = shlex.split(" ".join(re.findall(r"^# Flags:(.*)", path.read_text(), re.M)))
        return [path.name, *flags, *(FLUME_FLAGS if path.suffix == ".conf" else ())]

    def assert_keep_their_meaning(self, paths):
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                arguments = self.arguments_for(path)
                self.millrace("check", *arguments, *["--strict"] * (path.stem != "warned"))
                stored = settings_in((path.parent / f"converted/{path.stem}.yaml").read_text())
                self.assertIn("spouts:", stored)
                now = settings_in(self.millrace("convert", *arguments))
                self.assert_within(stored, now, "these settings have gone")

    def test_each_flume_file_keeps_its_meaning(self):
        self.assert_keep_their_meaning(frozen("flume/*.conf"))

    def test_each_flux_file_keeps_its_meaning(self):
        self.assert_keep_their_meaning(frozen("flux/*.flux"))

    def test_each_file_of_the_avro_client_is_accepted(self):
        port = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        paths = frozen("flume/*.properties")
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                (self.home / path.name).write_text(path.read_text().replace("PORT", str(port)))
                result = subprocess.run(
                    [MILLRACE, "avro-client", "-P", self.home / path.name],
                    input="",
                    capture_output=True,
                    text=True,
                    timeout=60,
                )
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertNotIn("warning", result.stderr)

    def test_each_word_of_the_flume_reader_is_used(self):
        words = words_in_reader("flume", FLUME_KEYS, FLUME_LISTS)
        self.assertGreater(len(words), 300, "the reader's keys were not found")
        no_keys = {"sinkgroup", "thrift"}  # A noun, and the first of the types that are refused.
        used = without_comments(frozen("flume/*.conf") + frozen("flume/*.properties"))
        self.assertEqual(unused(words - no_keys, used), [], "use these in a new Flume file")

    def test_each_word_of_the_flux_reader_is_used(self):
        words = words_in_reader("flux", FLUX_KEYS, FLUX_LISTS)
        self.assertGreater(len(words), 150, "the reader's keys were not found")
        refused = {"topologySource"}
        used = without_comments(frozen("flux/*.flux"))
        self.assertEqual(unused(words - refused, used), [], "use these in a new Flux file")
