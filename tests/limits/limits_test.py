"""Tries each row of docs/limits.md just below its limit and far above. A class is a section."""

import re
import unittest
from pathlib import Path

from limits_cases import CASES
from limits_rig import DATA_BYTES, IS_SANITIZED, MIB, SLOWDOWN, run
from not_tried import ELSEWHERE, UNTRIED

ROOT = Path(__file__).resolve().parents[2]


def rows():
    """The section and the first cell of each."""
    found, section = [], ""
    for line in (ROOT / "docs/limits.md").read_text().splitlines():
        if line.startswith("## "):
            section = line[3:]
        elif line.startswith("| ") and not line.startswith("| What |"):
            found.append((section, line.split("|")[1].strip()))
    return found


def rows_in(*tables):
    return [(section, row) for table in tables for section in table for row in table[section]]


def joined(text):
    return "".join(word.capitalize() for word in re.findall(r"\w+", text))


class Inventory(unittest.TestCase):
    maxDiff = None

    def test_each_row_is_accounted_for_once_and_nothing_else_is(self):
        self.assertCountEqual(rows(), rows_in(CASES, ELSEWHERE, UNTRIED))

    def test_the_other_tests_exist(self):
        known = set()
        for path in (ROOT / "tests").rglob("*_test.cpp"):
            known |= set(map(".".join, re.findall(r"TEST\w*\((\w+),\s*(\w+)\)", path.read_text())))
        for path in (ROOT / "tests").rglob("*_test.py"):
            known |= set(re.findall(r"def (test_\w+)", path.read_text()))
        named = {name for section in ELSEWHERE.values() for name in section.values()}
        self.assertEqual(named - known, set())

    def test_ctest_runs_each_section(self):
        listed = set(re.findall(r"\w+", (ROOT / "tests/limits/CMakeLists.txt").read_text()))
        self.assertEqual(set(map(joined, CASES)) - listed, set())


class Section(unittest.TestCase):
    def attempt(self, limit, size):
        job = limit.job(size)
        if IS_SANITIZED and job.data_bytes < DATA_BYTES and size > limit.most:
            self.skipTest("a sanitizer ends the program when memory runs out")
        outcome = run(job, limit.seconds * SLOWDOWN)
        text = outcome.output
        shown = text if len(text) < 900 else f"{text[:500]} ... {text[-400:]}"
        is_past = size > limit.most and limit.says is not None
        self.assertLess(outcome.seconds, limit.seconds * SLOWDOWN, shown)
        if not IS_SANITIZED:
            self.assertLess(outcome.peak_bytes // MIB, limit.peak_bytes // MIB, shown)
        self.assertEqual(outcome.status, limit.status if is_past else limit.status_below, shown)
        is_said = bool(limit.says and re.search(limit.says, text))
        self.assertEqual(is_said, is_past, f"{limit.says!r} in {shown}")
        self.assertTrue(is_past or re.search(limit.gives, text), f"{limit.gives!r} in {shown}")


def trial_of(limits):
    def test(self):
        for limit in limits if isinstance(limits, list) else [limits]:
            for size in sorted({limit.most, limit.most + limit.is_exact, limit.far}):
                with self.subTest(most=limit.most, size=size):
                    self.attempt(limit, size)

    return test


for title, cases in CASES.items():
    tests = {
        "test_" + "_".join(re.findall(r"\w+", row.lower())): trial_of(cases[row]) for row in cases
    }
    globals()[joined(title)] = type(joined(title), (Section,), tests)
