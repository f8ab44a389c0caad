"""What `cmake --install` gives, and the verbs that it is made with."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

MILLRACE = Path(os.environ["MILLRACE"])
ROOT = Path(__file__).parents[2]


class Case(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="millrace release ")))

    def call(self, *words, status=0):
        result = subprocess.run(
            words, cwd=self.home, capture_output=True, text=True, timeout=600, check=False
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + result.stderr


class Verbs(Case):
    def test_the_version_names_the_build_and_its_libraries(self):
        text = self.call(MILLRACE, "--version")
        self.assertRegex(text, r"^millrace \d+\.\d+\.\d+\ncommit \S+, \w+ build by \w+ \d")
        for library in re.split(r",\s", text.split("built with ")[1].strip()):
            self.assertRegex(library, r"^[\w-]+ \d+\.\d")

    def test_new_writes_only_into_an_empty_place(self):
        self.call(MILLRACE, "new", "my projects/shop/")
        topology = self.home / "my projects/shop/topology.yaml"
        self.assertIn("name: shop\n", topology.read_text())
        topology.write_text("mine")
        self.assertIn(
            "is not an empty directory", self.call(MILLRACE, "new", topology.parent, status=2)
        )
        self.assertEqual(topology.read_text(), "mine")
        self.assertIn("cannot name a project", self.call(MILLRACE, "new", "a) message(b", status=2))

    def test_bash_completes_verbs_and_their_flags(self):
        (self.home / "completions").write_text(self.call(MILLRACE, "completions", "bash"))
        script = 'source completions; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _millrace "$1" "${!#}"; echo "${COMPREPLY[*]}"'
        for words, wanted in (
            (["ch"], "check channel"),
            (["channel", "re"], "repair reinject"),
            (["run", "t.yaml", "--fr"], "--fresh"),
            (["work"], ""),
            (["run", ""], ""),
        ):
            self.assertEqual(
                self.call("bash", "-c", script, "bash", "millrace", *words).strip(), wanted
            )


class Installed(Case):
    def setUp(self):
        super().setUp()
        self.call("cmake", "--install", MILLRACE.parent, "--prefix", self.home / "first")
        self.prefix = (self.home / "first").rename(self.home / "moved")

    def test_a_new_project_builds_against_it_and_passes_its_tests(self):
        self.call(self.prefix / "bin/millrace", "new", "test")
        with (self.home / "test/CMakeLists.txt").open("a") as lists:
            lists.write("millrace_export_api(shout_test)\n")
        self.call("cmake", "-S", "test", "-B", "build", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.call("cmake", "--build", "build", "--parallel", "2")
        self.assertIn("0 tests failed out of 2", self.call("ctest", "--test-dir", "build"))
        if not os.environ.get("MILLRACE_SANITIZE"):
            self.assertIn("libjemalloc", self.call("objdump", "-p", "build/shout_test"))

    def test_the_units_the_man_page_and_the_completions(self):
        for name in ("agent@", "coordinator", "supervisor"):
            unit = (self.prefix / f"lib/systemd/system/millrace-{name}.service").read_text()
            self.assertIn(f"ExecStart={self.home}/first/bin/millrace {name.strip('@')} ", unit)
        page = self.call("man", "--warnings", "-l", self.prefix / "share/man/man1/millrace.1")
        self.assertRegex(page, r"millrace channel dump PATH \[NAME\]\n(.*\n)*.*--limit N")
        self.assertNotIn("warning:", page)

        rules = self.prefix / "share/fish/vendor_completions.d/millrace.fish"
        offered = self.call(
            "fish", "--no-config", "-c", "source $argv; complete -C 'millrace channel d'", rules
        )
        self.assertEqual(offered.split("\t")[0], "dump")
        script = "compadd() { print -r -- $@ }; words=(millrace cluster ''); CURRENT=3; f() { source $1 }; f $1"
        self.assertEqual(
            self.call(
                "zsh", "-fc", script, "zsh", self.prefix / "share/zsh/vendor-completions/_millrace"
            ),
            "-- dev\n",
        )


class OldCpu(Case):
    def test_it_counts_words_with_no_more_than_sse42(self):
        (self.home / "in").write_text(("the river turns the wheel " * 20 + "\n") * 1000)
        topology = [
            ROOT / "examples/wordcount-two-nodes.yaml",
            "--set",
            "input=in",
            "--set",
            "output=out",
            "--set",
            "data=data",
        ]
        self.call("qemu-x86_64", "-cpu", "Nehalem", MILLRACE, "run", *topology)
        self.assertEqual(
            sorted((self.home / "out").read_text().splitlines()),
            ["river\t20000", "the\t40000", "turns\t20000", "wheel\t20000"],
        )
