"""What the program offers and the manual lists, as lines of the frozen lists.

`python3 surface.py options`, `keys`, `commands` or `defaults` prints them.
"""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
KEY_PAGES = ("topology-files.md", "cluster-daemons.md")


@functools.cache
def output_of(*words: str) -> str:
    return subprocess.check_output([os.environ["MILLRACE"], *words], text=True, timeout=60)


def cells_of(row: str) -> list[str]:
    return row.removeprefix("| ").removesuffix(" |").replace("| |", "|  |").split(" | ")


def options() -> list[str]:
    """`ROLE TYPE` for each type, and `ROLE TYPE OPTION | VALUE | DEFAULT` for each option."""
    lines = []
    role = component = ""
    for line in output_of("components", "--markdown").splitlines():
        if line.startswith("## "):
            role = line[3:].lower()
        elif line.startswith("### "):
            component = f"{role} {line[4:].strip('`')}"
            lines.append(component)
        elif line.startswith("| `"):
            name, value, default = cells_of(line)[:3]
            lines.append(f"{component} {name.strip('`')} | {value} | {default}")
    return lines


def keys() -> list[str]:
    """`SECTION: KEY` for each key that is no option. No verb lists them, so the manual does."""
    lines = []
    for page in KEY_PAGES:
        section, is_of_keys = "", False
        for line in (DOCS / page).read_text().splitlines():
            if line.startswith("## "):
                section = line[3:]
            is_of_keys = line.startswith("| Key |") or (is_of_keys and line.startswith("|"))
            if is_of_keys:
                lines += [f"{section}: {key}" for key in re.findall("`(.+?)`", cells_of(line)[0])]
    return lines


def commands(*verb: str) -> list[str]:
    """A line for each verb, and one for each of its flags, with VALUE if that takes one."""
    name = " ".join(("millrace", *verb))
    flags, _, verbs = output_of(*verb, "--help").partition("\nSubcommands:\n")
    lines = [name]
    for names, value in re.findall(r"^  (-[^\s{]+)( (?!Needs:|Excludes:)[A-Za-z])?", flags, re.M):
        is_valued = bool(value) and not re.search(rf"^  {names} [A-Z][a-z]+ ", flags, re.M)
        lines += [f"{name} {flag}{' VALUE' * is_valued}" for flag in names.split(",")]
    for inner in re.findall(r"^  ([a-z][\w-]*)", verbs, re.M):
        lines += commands(*verb, inner)
    return lines


def defaults() -> list[str]:
    """`VERB FLAG | DEFAULT` for each word, number and variable that `--help` gives as one."""
    lines = []
    for verb in (line for line in commands() if " -" not in line):
        flags = re.findall(
            r"^  (-[^\s{]+)(.*(?:\n {8}.*)*)", output_of(*verb.split()[1:], "--help"), re.M
        )
        for names, text in flags:
            values = re.findall(r"(\w+) \(the default\)", text)
            for aside in re.findall(r"\((.*?)\)", text):
                values += re.findall(r"(?<!\S)[$\d][\w.:]*", aside)
            lines += [f"{verb} {names.split(',')[-1]} | {value}" for value in values]
    return lines


if __name__ == "__main__":
    print("\n".join(globals()[sys.argv[1]]()))
