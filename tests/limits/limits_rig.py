"""Runs the program once, under a cap on time and memory. MILLRACE names the program."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from services.base import free_port

from rig import MILLRACE, is_bound

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SECONDS = 15
# Stops a runaway before it harms the host. A cap on address space would break jemalloc and DPDK.
DATA_BYTES = 3 * GIB
# Such a build is run for its reports. Its shadow memory fits no cap, and it is several times slower.
IS_SANITIZED = bool(os.environ.get("MILLRACE_SANITIZE"))
SLOWDOWN = 5 if IS_SANITIZED else 1


@dataclass
class Job:
    """`PORT` in a word or in `t.*` is a free port. Once that is bound, `talk` gets it and the job's
    folder, what it returns joins the output, and the program is stopped.

    `setting` gets the same, and gives a context to run the program in. `verdict` gets the folder
    once the program has ended, and what it returns joins the output."""

    words: str
    files: dict = field(default_factory=dict)
    talk: Callable | None = None
    setting: Callable | None = None
    verdict: Callable | None = None
    data_bytes: int = DATA_BYTES
    descriptors: int | None = None


@dataclass
class Limit:
    """`job(most)` works, and prints `gives`. `job(far)` ends with `status`, and prints `says`. So
    does `job(most + 1)`, if `most` is the very limit. With no `says`, the row bounds a cost, and
    `job(far)` must work as `job(most)` does."""

    job: Callable[[int], Job]
    most: int
    far: int
    says: str | None
    status: int = 2
    gives: str = ""
    is_exact: bool = True
    status_below: int = 0  # Where only a file or a command with another mistake gets that far.
    peak_bytes: int = 512 * MIB
    seconds: int = SECONDS


@dataclass
class Outcome:
    status: int
    output: str
    seconds: float
    peak_bytes: int


def write(path, content):
    """A number is that many zeros, and a list is pieces, so that neither takes memory here."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        if isinstance(content, int):
            file.truncate(content)
            return
        for piece in content if isinstance(content, list) else [content]:
            file.write(piece.encode() if isinstance(piece, str) else piece)


def repeated(unit, count):
    """`unit * count` in pieces."""
    return [unit * MIB] * (count // MIB) + [unit * (count % MIB)]


def await_that(condition, seconds=SECONDS):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)


def send_signal(group, number):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, number)


def has_ended(pid):
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def pid_in(home):
    """The program's, for `talk`."""
    return int((home / "pid").read_text())


def launch(job, home, port):
    caps = [f"--data={'unlimited' if IS_SANITIZED else job.data_bytes}"]
    caps += [f"--nofile={job.descriptors}"] * bool(job.descriptors)
    resident_cap = f"{os.environ.get('ASAN_OPTIONS', '')}:hard_rss_limit_mb={2 * DATA_BYTES // MIB}"
    # The kernel counts this process's peak in its child's, so bring that down to the present.
    Path("/proc/self/clear_refs").write_text("5")
    with (home / "output").open("wb") as output:
        child = subprocess.Popen(
            ["prlimit", *caps, MILLRACE, *job.words.replace("PORT", str(port)).split()],
            cwd=home,
            env={
                **os.environ,
                "HOME": str(home),
                "HADOOP_CONF_DIR": str(home),
                "ASAN_OPTIONS": resident_cap,
            },
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    write(home / "pid", str(child.pid))
    return child


def hear(job, pid, home, port):
    await_that(lambda: is_bound(port) or has_ended(pid))
    try:
        return str(job.talk(port, home))
    except OSError as error:
        return repr(error)


def execute(job, home, port, seconds):
    start = time.monotonic()
    child = launch(job, home, port)
    timer = threading.Timer(seconds, send_signal, (child.pid, signal.SIGKILL))
    timer.start()
    try:
        heard = hear(job, child.pid, home, port) if job.talk else ""
    finally:
        if job.talk:
            os.kill(child.pid, signal.SIGTERM)
        _, status, usage = os.wait4(child.pid, 0)
        timer.cancel()
    child.returncode = os.waitstatus_to_exitcode(status)
    taken = time.monotonic() - start
    with (home / "output").open(errors="replace") as output:
        text = f"{heard}\n{output.read(32 * MIB)}"
    return Outcome(child.returncode, text, taken, usage.ru_maxrss * KIB)


def run(job, seconds=SECONDS):
    with tempfile.TemporaryDirectory(prefix="millrace-limits-") as folder:
        home, port = Path(folder), free_port()
        for name, content in job.files.items():
            has_port = name.startswith("t.") and isinstance(content, str)
            write(home / name, content.replace("PORT", str(port)) if has_port else content)
        with job.setting(port, home) if job.setting else contextlib.nullcontext():
            outcome = execute(job, home, port, seconds)
            if job.verdict:
                outcome.output = f"{job.verdict(home)}\n{outcome.output}"
        return outcome
