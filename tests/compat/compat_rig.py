"""What the tests of compatibility share. MILLRACE names the program."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
FORMATS = HERE / "formats"
MILLRACE = os.environ["MILLRACE"]


def frozen(pattern):
    return sorted(HERE.glob(f"configs/*/{pattern}"))


def frozen_lines(pattern):
    return [line for path in frozen(pattern) for line in path.read_text().splitlines()]


def shape_of(value, path=""):
    """The path and the type of a JSON value, and of each of its members."""
    shape = {(path, "number" if type(value) in (int, float) else type(value).__name__)}
    if isinstance(value, dict):
        return shape.union(*(shape_of(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return shape.union(*(shape_of(inner, f"{path}[]") for inner in value))
    return shape


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def millrace(self, *words):
        result = subprocess.run(
            [MILLRACE, *words], cwd=self.home, capture_output=True, text=True, timeout=60
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def assert_within(self, some, others, problem):
        self.assertEqual(sorted(set(some) - set(others)), [], problem)
