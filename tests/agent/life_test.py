"""Routing, sink groups, reloads, kills and monitoring."""

import contextlib
import itertools
import os
import random
import threading
import time

from avro_wire import FAILED, OK, Client
from rig import (
    FILE,
    MEMORY,
    RECORDER,
    Case,
    avro_sink,
    conf,
    fetch,
    free_port,
    keys,
    listening,
    metrics,
    monitoring,
    numbered,
    talk,
)


def two_sinks(port, first, second, group=""):
    text = conf(listening("avro", port), FILE, avro_sink(first) + "batch-size=10") + keys(
        "", "sinks=k1+k2"
    )
    text += keys("sinks.k2.", avro_sink(second) + "batch-size=10 channel=c1")
    return text + (
        keys("", "sinkgroups=g") + keys("sinkgroups.g.", "sinks=k1+k2 " + group) if group else ""
    )


class Routing(Case):
    def test_failover_moves_on_and_comes_back(self):
        preferred, reserve = free_port(), self.collector()
        self.start(
            two_sinks(
                self.port,
                reserve.port,
                preferred,
                "processor.type=failover processor.priority.k1=1 processor.priority.k2=9 processor.maxpenalty=300",
            ),
            port=self.port,
        )
        self.send(numbered(0, 1000))
        self.until(lambda: len(reserve.bodies) >= 1000)
        self.assertCountEqual(reserve.bodies, numbered(0, 1000))
        returned = self.collector(preferred)
        self.until(lambda: self.send([b"probe"]) or returned.bodies)
        self.send(numbered(1000, 2000))
        self.until(lambda: b"line 1999" in returned.bodies + reserve.bodies)
        self.assertGreater(len(returned.bodies), 900)

    def test_sinks_share_a_channel_and_cover_for_each_other(self):
        for group in (
            "",
            "processor.type=load_balance",
            "processor.type=load_balance processor.selector=random processor.backoff=true",
        ):
            one, other = self.collector(), self.collector()
            agent = self.start(two_sinks(self.port, one.port, other.port, group), port=self.port)
            self.send(numbered(0, 2000))
            self.until(lambda one=one, other=other: len(one.bodies + other.bodies) >= 2000)
            self.assertGreater(min(len(one.bodies), len(other.bodies)), 200)
            one.status = FAILED
            self.send(numbered(2000, 4000))
            self.until(lambda one=one, other=other: len(one.bodies + other.bodies) >= 4000)
            self.stop(agent)
            self.assertCountEqual(one.bodies + other.bodies, numbered(0, 4000))

    def test_a_group_of_dead_sinks_backs_off(self):
        one, other = (self.collector(on_connect=lambda link, index: False) for _ in range(2))
        self.start(
            two_sinks(self.port, one.port, other.port, "processor.type=failover"), port=self.port
        )
        self.send(numbered(0, 100))
        time.sleep(2)
        self.assertLess(len(one.connections + other.connections), 300)

    def test_a_full_optional_channel_holds_nothing_up(self):
        for channel in ("type=memory", FILE):
            text = conf(
                listening("avro", self.port) + "channels=c1+c2 selector.optional=c2"
            ) + keys("", "channels=c1+c2")
            agent = self.start(
                text
                + keys(
                    "channels.c2.", channel + " capacity=100 transactionCapacity=100 keep-alive=1"
                ),
                port=self.port,
            )
            before = len(self.events())
            self.send([b"x" * 1000] * 5000)
            self.await_events(before + 5000)
            agent.kill()

    def test_load_balancing_takes_the_channels_in_turn(self):
        text = conf(
            listening("avro", self.port) + "channels=c1+c2 selector.type=load_balancing"
        ) + keys("", "channels=c1+c2 sinks=k1+k2")
        text += keys("channels.c2.", MEMORY) + keys(
            "sinks.k2.", RECORDER.replace("=out", "=other") + " channel=c2"
        )
        agent = self.start(text, port=self.port)
        self.send(numbered(0, 10))
        self.stop(agent)
        self.assertEqual(
            [self.bodies(), self.bodies("other")], [numbered(0, 10)[::2], numbered(0, 10)[1::2]]
        )

    def test_an_event_that_defeats_a_pattern_passes_unchanged(self):
        chain = (
            "interceptors=a+b interceptors.a.type=regex_filter interceptors.a.regex=^(a++)++$ interceptors.b.type=search_replace interceptors.b.searchPattern=a interceptors.b.replaceString="
            + "b" * 100
        )
        agent = self.start(conf(listening("avro", self.port) + chain), port=self.port)
        self.send([b"a" * 60 + b"!", b"a" * 300_000, b"dropped"])
        self.stop(agent)
        self.assertEqual(self.bodies(), [b"b" * 6000 + b"!", b"a" * 300_000])
        self.assertIn("passes unchanged", agent.log)

    def test_a_java_class_runs_as_lua(self):
        self.write(
            "tag.lua",
            "if body == 'drop' then return end\nif body == 'bad' then error('no') end\nheaders.tag = properties.tag\nemit(headers, body:upper())\n",
        )
        text = conf(
            listening("avro", self.port)
            + 'interceptors=i interceptors.i.type=com.acme.Tag$Builder interceptors.i.tag="x\\\\'
        )
        agent = self.start(text, "--map", "com.acme.Tag$Builder=tag.lua", port=self.port)
        self.send([({"k": "v"}, b"a"), b"drop", b"bad"])
        self.stop(agent)
        self.assertEqual(self.events(), [({"k": "v", "tag": '"x\\'}, b"A"), ({}, b"bad")])
        flags = ["--map", "com.acme.Tag$Builder=tag.lua", "--map", "com.acme.Tag$Buidler=x"]
        self.assertIn(
            "does not name 'com.acme.Tag$Buidler'", self.run_verb("check", "a.conf", *flags).stderr
        )

    def test_a_fault_in_a_lua_file_names_its_line(self):
        self.write("a.conf", conf("type=seq interceptors=i interceptors.i.type=com.acme.Tag"))
        for script, line, remedy in (
            ("x = = 1", 1, "write `==`"),
            ("local x = 1\nx = = 1\nemit(headers, body)\n", 2, "write `==`"),
            ("#!/usr/bin/lua\nemit(headers, body)\n", 1, "write `--`"),
        ):
            self.write("tag.lua", script)
            error = self.run_verb("check", "a.conf", "--map", "com.acme.Tag=tag.lua").stderr
            self.assertIn(f"tag.lua:{line}:", error)
            self.assertIn(remedy, error)
        self.write("tag.lua", "")
        error = self.run_verb("check", "a.conf", "--map", "com.acme.Tag=tag.lua").stderr
        self.assertRegex(error, "tag.lua:.* the script is empty")

    def test_a_java_class_runs_as_a_plug_in(self):
        text = conf("type=com.acme.Source count=2 colour=red", sink="type=logger")
        agent = self.start(
            text, "--plugin", os.environ["AGENT_PLUGIN"], "--map", "com.acme.Source=colours"
        )
        self.until(
            lambda: agent.log.count("Event: { headers:{} body: 72 65 64" + " " * 40 + "red }") == 2
        )


class Reload(Case):
    def rewrite(self, agent, text, expected):
        before = agent.log.count(expected)
        self.write("a.conf", text)
        self.until(lambda: agent.log.count(expected) > before, agent)

    def test_memory_is_kept_and_a_bad_file_changes_nothing(self):
        source = listening("netcat", self.port)
        agent = self.start(conf(source, MEMORY, avro_sink(free_port())), "-i", "1", port=self.port)
        self.assertEqual(talk(self.port, b"1\n"), b"OK\n")
        self.rewrite(agent, conf(source, "type=memroy"), "runs on as it was")
        self.assertEqual(talk(self.port, b"2\n"), b"OK\n")
        taken = self.collector()
        self.rewrite(
            agent,
            conf(listening("netcat", taken.port), MEMORY, avro_sink(free_port())),
            "goes back to the one before",
        )
        self.until(lambda: agent.log.count("listens on") == 2)
        self.assertEqual(talk(self.port, b"3\n"), b"OK\n")
        self.write("p.json.millrace/x", "")
        self.write("p.json", "[]")
        tail = conf(
            "type=taildir positionFile=p.json filegroups=g filegroups.g=x",
            MEMORY,
            avro_sink(free_port()),
        )
        self.rewrite(agent, tail, "listens on")
        self.rewrite(agent, conf(source, "type=memory capacity=2"), "listens on")
        self.assertEqual(talk(self.port, b"4\n"), b"OK\n")
        self.stop(agent)
        self.assertEqual(self.bodies(), [b"1", b"2", b"3", b"4"])

    def test_what_memory_loses_at_a_stop_is_counted(self):
        agent = self.start(
            conf(listening("netcat", self.port)).replace("a1.sinks", "#"), port=self.port
        )
        talk(self.port, b"1\n2\n")
        self.assertEqual(agent.end(), 1)
        self.assertIn("the memory channel 'c1' has lost 2 events", agent.log)


class Kills(Case):
    def test_every_acknowledged_event_is_delivered(self):
        acknowledged, is_over, dice, counter = (
            [],
            threading.Event(),
            random.Random(7),
            itertools.count(),
        )

        def load():
            while not is_over.wait(0.002):
                with contextlib.suppress(OSError), Client(self.port) as client:
                    while not is_over.is_set():
                        batch = [b"%d" % next(counter) for _ in range(50)]
                        if client.append(batch) == OK:
                            acknowledged.extend(batch)

        senders = [threading.Thread(target=load, daemon=True) for _ in range(2)]
        self.addCleanup(is_over.set)
        [sender.start() for sender in senders]
        text = conf(listening("avro", self.port), FILE, RECORDER)
        for _ in range(50):
            before = len(acknowledged)
            agent = self.start(text)
            self.until(lambda before=before: len(acknowledged) > before, agent)
            time.sleep(dice.uniform(0, 0.05))
            agent.kill()
        is_over.set()
        [sender.join() for sender in senders]
        self.assertEqual(self.run_verb("agent", "-f", "a.conf", "--drain").returncode, 0)
        delivered = set(self.bodies())
        self.assertEqual(set(acknowledged) - delivered, set())
        self.assertLess(max(map(int, delivered)), next(counter))


class Running(Case):
    def test_counters_have_flumes_names(self):
        watch, onward = free_port(), free_port()
        self.start(
            conf(
                listening("avro", self.port),
                FILE + " capacity=1000 transactionCapacity=100",
                avro_sink(onward),
            ),
            *monitoring(watch),
            "-Dflume.monitoring.bind=127.0.0.1",
            port=self.port,
        )
        with Client(self.port) as client:
            client.append(numbered(0, 100))
            client.append(numbered(0, 50))

        def shows(expected):
            self.until(
                lambda: all(
                    metrics(watch)[part].items() >= values.items()
                    for part, values in expected.items()
                )
            )

        shows(
            {
                "SOURCE.r1": {
                    "Type": "SOURCE",
                    "EventAcceptedCount": "150",
                    "AppendBatchAcceptedCount": "2",
                    "OpenConnectionCount": "0",
                },
                "CHANNEL.c1": {
                    "ChannelSize": "150",
                    "ChannelFillPercentage": "15.0",
                    "EventPutSuccessCount": "150",
                    "Open": "true",
                },
            }
        )
        self.collector(onward)
        shows(
            {
                "SINK.k1": {
                    "EventDrainSuccessCount": "150",
                    "ConnectionCreatedCount": "1",
                    "BatchCompleteCount": "1",
                },
                "CHANNEL.c1": {"ChannelSize": "0", "EventTakeSuccessCount": "150"},
            }
        )
        self.assertEqual(
            [
                fetch(f"http://127.0.0.1:{watch}/x")[0],
                fetch(f"http://127.0.0.1:{watch}/metrics", method="TRACE")[0],
            ],
            [404, 403],
        )

    def test_flume_ngs_flags_and_environment(self):
        self.write(
            "conf/flume-env.sh",
            f'export PORT={self.port}\nJAVA_OPTS="-Xmx64m -Dtag=blue -XX:+UseG1GC"\n',
        )
        self.write("secret", '#!/bin/sh\necho "$1-word"\n').chmod(0o700)
        self.write("b.conf", keys("sources.r1.interceptors.i.", "value=${sys:tag}+${f['pass']}"))
        text = conf(
            "type=netcat bind=localhost port=${env:PORT} interceptors=i interceptors.i.type=static interceptors.i.value=old"
        )
        text += keys(
            "", "configfilters=f configfilters.f.type=external configfilters.f.command=./secret"
        )
        agent = self.start(
            text,
            "--conf",
            "conf",
            "-f",
            "b.conf",
            "--no-reload-conf",
            "-Dflume.root.logger=INFO,console",
            "-C",
            "x.jar",
            port=self.port,
        )
        talk(self.port, b"a\n")
        self.assertEqual(self.await_events(1), [({"key": "blue pass-word"}, b"a")])
        masks = {
            frozenset(os.sched_getaffinity(int(task.name)))
            for task in (self.home / f"/proc/{agent.popen.pid}/task").iterdir()
        }
        self.assertEqual(masks, {frozenset(os.sched_getaffinity(0))})

    def test_javas_time_zone_is_followed_or_refused(self):
        text = conf("type=seq totalEvents=1", sink=RECORDER + " sink.directory=out/%z")
        self.start(text, "-Duser.timezone=GMT+8")
        self.await_events(1, "out/+0800")
        self.assertIn(
            "cannot be 'Mars'", self.run_verb("check", "a.conf", "-Duser.timezone=Mars").stderr
        )

    def test_the_heap_bounds_a_memory_channel(self):
        text = conf(
            listening("avro", self.port),
            "type=memory capacity=100000 keep-alive=0",
            avro_sink(free_port()),
        )
        self.start(text, "-Xmx10m", port=self.port)
        with Client(self.port) as client:
            taken = len(
                list(
                    itertools.takewhile(lambda _: client.append([bytes(1 << 19)]) == OK, range(99))
                )
            )
        self.assertEqual(taken, 13)

    def test_a_channel_that_flume_holds_is_left_alone(self):
        with self.write("data/in_use.lock", b"").open("wb"):
            self.write("a.conf", conf("type=seq", FILE))
            result = self.run_verb("agent", "-name", "a1", "-f", "a.conf")
            self.assertIn(
                "holds the lock",
                self.run_verb(
                    "run", "/dev/stdin", input=self.run_verb("convert", "a.conf").stdout
                ).stderr,
            )
        self.assertEqual(result.returncode, 2)
        self.assertIn(f"Flume, as process {os.getpid()}, holds the lock", result.stderr)
        self.assertEqual(
            sorted(path.name for path in self.home.rglob("*")), ["a.conf", "data", "in_use.lock"]
        )

    def test_the_converted_topology_does_the_same(self):
        chain = "interceptors=a+b interceptors.a.type=search_replace interceptors.a.searchPattern=(?<n>\\\\d) interceptors.a.replaceString=<${n}:+\"'#> interceptors.b.type=static interceptors.b.value=<${env:SECRET}>"
        self.write("a.conf", conf("type=seq totalEvents=2 " + chain))
        environment = os.environ | {"SECRET": "hush"}
        converted = self.run_verb("convert", "a.conf", env=environment).stdout
        self.assertNotIn("hush", converted)
        self.write("a.yaml", converted)
        result = self.run_verb("run", "a.yaml", env=environment)
        self.assertEqual(result.returncode, 0, result.stderr + converted)
        self.assertEqual(
            self.events(), [({"key": "<hush>"}, b"<%d: \"'#>" % index) for index in range(2)]
        )

    def test_check_names_a_mistyped_key_and_strict_refuses_warnings(self):
        good = conf("type=seq")
        self.write(
            "a.conf",
            good.replace("r1.channels", "rl.channels")
            .replace("r1", "TailFile")
            .replace("rl", "TailTile"),
        )
        result = self.run_verb("check", "a.conf")
        self.assertEqual(result.returncode, 2)
        self.assertRegex(
            result.stderr,
            r"a.conf:4: warning: 'a1.sources.TailTile.channels' is ignored.*did you mean 'a1.sources.TailFile.channels'\?",
        )
        self.write("a.conf", good + keys("channels.c1.", "capacitty=5"))
        self.assertIn("did you mean 'capacity'?", self.run_verb("check", "a.conf").stderr)
        self.assertEqual(
            [self.run_verb("check", "a.conf", *flag).returncode for flag in ([], ["--strict"])],
            [0, 2],
        )
        self.write("a.conf", good)
        self.assertEqual(self.run_verb("check", "a.conf", "--strict", "-n", "a1").returncode, 0)
        self.assertEqual(self.names_in("."), ["a.conf"])
