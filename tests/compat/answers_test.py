"""Routes and verbs answer as they did, with at least the members that they had.

A script has a step on each line that is not indented, and under it what the answer must have:
`PATH TYPE` for a member of JSON, and `NAME TYPE` or `NAME{LABEL} label` for a metric. The type `any`
is for a member whose type depends on the host or on the moment. A step is one of

    [supervisor] METHOD ROUTE [BODY] [-> STATUS]
    millrace VERB...
"""

import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request

from services import Cluster
from services.base import free_port

import surface
from compat_rig import FORMATS, HERE, MILLRACE, Case, frozen, shape_of

PATIENCE_SECONDS = 90
READING_STEP = re.compile(r"(supervisor )?GET |millrace (list|logs|errors|top) ")


def steps_of(path):
    steps = re.findall(r"^([^#\s].*)\n((?:  .*\n)*)", path.read_text(), re.M)
    return [(step, {tuple(one.split()) for one in rest.splitlines()}) for step, rest in steps]


def all_steps():
    paths = frozen("routes*.txt") + sorted(FORMATS.glob("answers_*/verbs*.txt"))
    return [step for path in paths for step in steps_of(path)]


def members_of(text):
    if text.startswith("# HELP"):
        members = set(re.findall(r"^# TYPE (\w+) (\w+)", text, re.M))
        for name, labels in re.findall(r"^(\w+)\{(.*)\} ", text, re.M):
            members |= {(f"{name}{{{one}}}", "label") for one in re.findall(r'(\w+)="', labels)}
        return members
    shape = shape_of(json.loads(text)) if text.startswith("{") else set()
    return shape | {(path, "any") for path, _ in shape}


def fetch(url, method, body):
    request = urllib.request.Request(
        url, f"{body}\n".encode() if body else None, {"X-XSRF-Header": "1"}, method=method
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(request, timeout=60) as response:
            return response.status, response.read().decode(errors="replace")
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode(errors="replace")


class ScriptCase(Case):
    def setUp(self):
        super().setUp()
        self.urls = {}
        for folder in FORMATS.glob("answers_*"):
            shutil.copytree(folder, self.home, dirs_exist_ok=True)

    def until(self, attempt):
        """Repeats it while it returns a problem."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while problem := attempt():
            self.assertLess(time.monotonic(), deadline, problem)
            time.sleep(0.1)

    def answer_to(self, step):
        """Whether its status is the promised one, and its text."""
        if step.startswith("millrace "):
            result = subprocess.run(
                [MILLRACE, *step.split()[1:]],
                cwd=self.home,
                env=os.environ | {"MILLRACE_COORDINATOR": self.urls.get("", "")},
                capture_output=True,
                text=True,
                timeout=PATIENCE_SECONDS,
            )
            return result.returncode == 0, result.stderr if result.returncode else result.stdout
        daemon, method, route, body, promised = re.fullmatch(
            r"(supervisor)? ?(GET|POST) (\S+) ?(\{.*\})?(?: ?-> (\d+))?", step
        ).groups("")
        status, text = fetch(self.urls[daemon] + route, method, body)
        is_promised = status == int(promised or 200)
        return is_promised, text if is_promised else f"{status} {text}"

    def take(self, step, members):
        """Figures come with the first reports, and a change is refused while another is under way."""

        def attempt():
            is_promised, text = self.answer_to(step)
            if not is_promised:
                return f"{step}: {text}"
            gone = sorted(members - members_of(text))
            if not READING_STEP.match(step):
                self.assertEqual(gone, [], f"{step}: these members have gone")
            return gone and f"{step}: these members have gone: {gone}"

        self.until(attempt)

    def follow(self, script):
        steps = steps_of(script)
        self.assertTrue(any(members for _, members in steps))
        for step, members in steps:
            self.take(step, members)


class Routes(ScriptCase):
    def launch(self, *words, log):
        with log.open("w") as file:
            process = subprocess.Popen([MILLRACE, *words], cwd=self.home, stderr=file)
        self.addCleanup(process.wait, 60)
        self.addCleanup(process.kill)
        return process

    def follow_in_a_run(self, script):
        log = self.home / "log"
        run = self.launch("run", "t.yaml", "--console", "0", log=log)
        address = re.compile(r"the console is at (http[^\s\"]+)\s")
        self.until(lambda: not address.search(text := log.read_text()) and f"no console: {text}")
        self.urls[""] = address.search(log.read_text())[1].rstrip("/")
        self.follow(script)
        self.assertEqual(run.wait(60), 0, "the script ends by killing it")

    def test_a_run_answers_each_route(self):
        scripts = frozen("routes_run*.txt")
        self.assertTrue(scripts)
        for script in scripts:
            self.follow_in_a_run(script)

    def test_an_agent_keeps_flumes_counters(self):
        shutil.copytree(FORMATS / "agent_counters_v1", self.home, dirs_exist_ok=True)
        silent_broker = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        port, log = free_port(), self.home / "log"
        properties = {
            "broker": f"127.0.0.1:{silent_broker.getsockname()[1]}",
            "flume.monitoring.type": "http",
            "flume.monitoring.bind": "127.0.0.1",
            "flume.monitoring.port": port,
        }
        flags = [f"-D{name}={value}" for name, value in properties.items()]
        self.launch("agent", "-f", "a.conf", *flags, log=log)
        self.until(lambda: "is starting" not in (text := log.read_text()) and f"no agent: {text}")
        self.urls[""] = f"http://127.0.0.1:{port}"
        self.take("GET /metrics", shape_of(json.loads((self.home / "metrics.json").read_text())))

    def test_verbs_that_need_no_cluster_keep_their_members(self):
        shutil.copy(FORMATS / "bench_result_v1/result.json", self.home)
        shutil.copytree(FORMATS / "channel_log_v2", self.home, dirs_exist_ok=True)
        scripts = sorted(FORMATS.glob("answers_*/verbs*.txt"))
        self.assertTrue(scripts)
        for script in scripts:
            self.follow(script)

    def test_each_verb_that_prints_json_is_in_a_script(self):
        verbs = [line[: -len("--json")] for line in surface.commands() if line.endswith("--json")]
        self.assertIn("millrace list ", verbs)
        steps = [step for step, members in all_steps() if members]
        used = [verb for verb in verbs if any(step.startswith(verb) for step in steps)]
        self.assert_within(verbs, used, "use these in a new script")

    def test_each_metric_is_in_a_script(self):
        source = (HERE.parents[1] / "engine/console/prometheus.cpp").read_text()
        names = re.findall(r'(?:\bfamily\(|\badd\(|Count::\w+, )\s*"(\w+)"', source)
        self.assertGreater(len(names), 25, "the metrics were not found")
        used = {name for _, members in all_steps() for name, _ in members}
        self.assert_within([f"millrace_{name}" for name in names], used, "add these to a script")


class ClusterRoutes(ScriptCase):
    def test_the_daemons_answer_each_route_and_verb(self):
        cluster = self.enterContext(Cluster(self.home, MILLRACE, hosts=1))
        self.urls = {
            "": cluster.urls("coordinator", 7627)[0],
            "supervisor": cluster.urls("host", 7628)[0],
        }
        scripts = frozen("routes_cluster*.txt")
        self.assertTrue(scripts)
        for script in scripts:
            self.follow(script)
