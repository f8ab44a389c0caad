"""The HDFS sink, on the local disk and on a server that fails."""

import gzip
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import avro_wire
from rig import FILE, MEMORY, MILLRACE, Case, conf, listening, numbered, text_of
from web_hdfs import WebHdfs

NEVER = "hdfs.rollInterval=0 hdfs.rollSize=0 hdfs.rollCount=0 "
PLAIN = "hdfs.fileType=DataStream "
GZIP = "hdfs.fileType=CompressedStream hdfs.codeC=gzip "
AT = {"timestamp": "1709622249123"}  # 2024-03-05 07:04:09.123 UTC


def without_counts(names):
    return sorted(re.sub(r"\.\d{13}", ".N", name) for name in names)


class HdfsCase(Case):
    def text(self, keys, path=None, channel=MEMORY):
        sink = f"type=hdfs hdfs.path={path or f'file://{self.home}/out'} millrace.journal_dir=j "
        return conf(listening("avro", self.port), channel, sink + keys)

    def begin(self, keys, path=None, channel=MEMORY, **options):
        return self.start(self.text(keys, path, channel), port=self.port, **options)

    def written(self, keys, events, path=None):
        agent = self.begin(keys, path)
        self.send(events)
        self.stop(agent)
        return self.contents()

    def contents(self):
        return {name: (self.home / "out" / name).read_bytes() for name in self.names_in("out")}


class LocalFiles(HdfsCase):
    def test_it_rolls_by_count(self):
        files = self.written(PLAIN + "hdfs.rollSize=0", numbered(0, 25))
        self.assertEqual(without_counts(files), ["FlumeData.N"] * 3)
        wanted = [text_of(numbered(first, min(first + 10, 25))) for first in (0, 10, 20)]
        self.assertEqual(list(files.values()), wanted)

    def test_it_rolls_once_the_bodies_reach_the_size(self):
        files = self.written(PLAIN + NEVER + "hdfs.rollSize=13", numbered(0, 7))
        self.assertEqual([data.count(b"\n") for data in files.values()], [3, 3, 1])

    def test_it_rolls_by_time_and_by_idleness(self):
        for key in ("rollInterval", "idleTimeout"):
            shutil.rmtree(self.home / "out", ignore_errors=True)
            agent = self.begin(
                PLAIN + NEVER + f"hdfs.{key}=1 hdfs.inUsePrefix=_ hdfs.inUseSuffix=.x"
            )
            self.send([b"a"])
            self.until(lambda: without_counts(self.names_in("out")) == ["_FlumeData.N.x"])
            self.until(lambda: without_counts(self.names_in("out")) == ["FlumeData.N"])
            self.stop(agent)

    def test_the_file_that_was_used_longest_ago_is_closed(self):
        self.begin(PLAIN + NEVER + "hdfs.maxOpenFiles=2 hdfs.filePrefix=%{h}")
        self.send([({"h": name}, b"x") for name in "abac"])
        self.until(lambda: without_counts(self.names_in("out")) == ["a.N.tmp", "b.N", "c.N.tmp"])

    def fill_fifty_buckets(self, codec, channel=MEMORY):
        keys = NEVER + f"hdfs.fileType=CompressedStream hdfs.codeC={codec} hdfs.filePrefix=%{{h}}/f"
        agent = self.begin(keys, channel=channel)
        self.send([({"h": str(index % 50)}, line) for index, line in enumerate(numbered(0, 500))])
        self.until(lambda: sum(map(bool, self.contents().values())) == 50)
        return agent, keys

    def check_finished(self, unpack):
        self.assertEqual([name for name in self.contents() if name.endswith(".tmp")], [])
        paths = [self.home / "out" / name for name in self.contents()]
        subprocess.run([unpack, "-tq", *paths], check=True)
        lines = subprocess.run([unpack, "-dc", *paths], check=True, capture_output=True).stdout
        self.assertEqual(set(lines.splitlines()), set(numbered(0, 500)))
        self.assertEqual(self.names_in("j"), [])

    def test_a_stop_with_fifty_open_buckets_leaves_no_name_in_use(self):
        self.stop(self.fill_fifty_buckets("gzip")[0])
        self.check_finished("gzip")

    def test_after_a_kill_it_finishes_its_own_files_and_no_others(self):
        for codec in ("gzip", "lzop"):
            shutil.rmtree(self.home / "out", ignore_errors=True)
            agent, keys = self.fill_fifty_buckets(codec, FILE)
            agent.kill()
            foreign = self.write("out/0/f.1700000000000.gz.tmp", b"another's")
            self.drain(self.text(keys, channel=FILE))
            self.assertEqual(foreign.read_bytes(), b"another's")
            foreign.unlink()
            self.check_finished(codec)

    def test_a_write_whose_sync_failed_is_cut_off(self):
        if os.geteuid() != 0:
            self.skipTest("it needs root, to trace a running agent")
        agent = self.begin(PLAIN + NEVER)
        self.send([b"first"])
        self.until(lambda: list(self.contents().values()) == [b"first\n"])
        (name,) = self.contents()
        words = ["strace", "-f", f"-p{agent.popen.pid}", "-P", self.home / "out" / name]
        words += ["-einject=fdatasync:error=EIO", "-o", self.home / "trace"]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as tracer:
            try:
                self.assertIn("attached", tracer.stderr.readline())
                self.send([b"second"])
                self.until(lambda: "Input/output error" in agent.log)
            finally:
                tracer.terminate()
        self.stop(agent)
        self.assertEqual(list(self.contents().values()), [b"first\n", b"second\n"])

    def test_a_running_agent_keeps_its_files(self):
        self.fill_fifty_buckets("gzip")
        idle = conf(
            "type=seq totalEvents=0",
            sink=f"type=hdfs hdfs.path=file://{self.home}/out millrace.journal_dir=j",
        )
        self.stop(self.start(idle, name="b.conf"))
        self.assertEqual(sum(name.endswith(".tmp") for name in self.contents()), 50)

    def test_kills_under_load_lose_nothing_and_tear_no_file(self):
        sender, keys = self.sender(), GZIP + NEVER + "hdfs.rollCount=700"
        for _ in range(15):
            agent = self.begin(keys, channel=FILE)
            self.await_acks(sender)
            agent.kill()
        acked = sender.stop()
        self.drain(self.text(keys, channel=FILE))
        self.assertEqual({Path(name).suffix for name in self.contents()}, {".gz"})
        lines = b"".join(map(gzip.decompress, self.contents().values())).splitlines()
        self.assertEqual(acked - set(lines), set())

    def test_a_limit_on_threads_loses_nothing(self):
        # Root is above such limits.
        user = {"user": 54321, "group": 54321} if os.geteuid() == 0 else {}
        self.home.chmod(0o777)
        program = shutil.copy(MILLRACE, self.home)
        keys = NEVER + "hdfs.filePrefix=%{h} hdfs.rollCount=2 hdfs.writeFormat=Text"
        agent = self.begin(keys, executable=program, **user)
        self.send([({"h": name}, b"first") for name in "ab"])
        self.until(lambda: len(self.names_in("out")) == 2)
        subprocess.run(["prlimit", f"--pid={agent.popen.pid}", "--nproc=1:"], check=True, **user)
        self.send([({"h": name}, b"later") for name in "abcdcd"])
        self.until(lambda: [name[-1].isdigit() for name in self.names_in("out")] == [True] * 4)
        self.assertEqual({data[:3] for data in self.contents().values()}, {b"SEQ"})
        self.assertEqual(b"".join(self.contents().values()).count(b"later"), 6)

    def test_a_journal_of_version_1_is_read(self):
        self.stop(self.begin(GZIP))
        whole = gzip.compress(b"kept\n", mtime=0)
        torn = Path("/proc/self/cwd/out/f.1.gz.tmp")
        self.write(f"out/{torn.name}", whole + whole[:9])
        shutil.copytree(
            Path(__file__).parents[1] / "compat/formats/hdfs_journal_v1",
            self.home / "j",
            dirs_exist_ok=True,
        )
        self.stop(self.begin(GZIP))
        self.assertEqual(self.contents(), {"f.1.gz": whole})

    def test_bodies_that_are_avro_data_keep_their_schema(self):
        self.write("long.avsc", '"long"')
        keys = PLAIN + NEVER + "serializer=org.apache.flume.sink.hdfs.AvroEventSerializer$Builder "
        text = {"flume.avro.schema.literal": '"string"'}
        events = [
            b"\x02",
            (text, b"\x02a"),
            (text, b"\x7f"),
            ({"flume.avro.schema.url": "http://127.0.0.1:1/"}, b""),
        ]
        files = self.written(keys + f"serializer.schemaURL=file://{self.home}/long.avsc", events)
        longs, strings, letters = files.values()
        self.assertRegex(longs, b'(?s)"long".*\x02\x02\x02.{16}$')
        self.assertRegex(strings, b'(?s)"string".*\x02\x04\x02a.{16}$')
        self.assertEqual([body for _, body in avro_wire.read_container(letters)], [b"\x7f", b""])


class Names(HdfsCase):
    def names_for(self, keys, *events):
        shutil.rmtree(self.home / "out", ignore_errors=True)
        return without_counts(self.written(PLAIN + keys, [(headers, b"x") for headers in events]))

    def test_times_are_rounded_down_in_their_zone(self):
        for keys, wanted in {
            "hdfs.timeZone=UTC": "07-04-09",
            "hdfs.timeZone=UTC hdfs.round=true hdfs.roundValue=7": "07-04-07",
            "hdfs.timeZone=Asia/Kolkata hdfs.round=true hdfs.roundUnit=minute hdfs.roundValue=7": "12-28-00",
            "hdfs.timeZone=Asia/Kolkata hdfs.round=true hdfs.roundUnit=minute hdfs.roundValue=60": "12-00-00",
            "hdfs.timeZone=America/New_York hdfs.round=true hdfs.roundUnit=hour hdfs.roundValue=24": "00-00-00",
        }.items():
            names = self.names_for("hdfs.filePrefix=%Y%m%d/%H-%M-%S-%t " + keys, AT)
            self.assertEqual(names, [f"20240305/{wanted}-{AT['timestamp']}.N"], keys)

    def test_a_header_stays_one_name(self):
        names = self.names_for("hdfs.filePrefix=%{h}/f", {"h": "../../up"}, {})
        self.assertEqual(names, ["%2E.%2F..%2Fup/f.N", "f.N"])

    def test_an_event_with_no_timestamp_is_a_dead_letter_and_blocks_nothing(self):
        names = self.names_for("hdfs.filePrefix=%Y", {"k": "v"}, {"timestamp": "soon"}, AT)
        self.assertEqual(names, ["2024.N", "_dead_letters/events.N.avro"])
        (first, _), (second, _) = self.events("out/_dead_letters")
        self.assertEqual((first["k"], second["timestamp"]), ("v", "soon"))
        self.assertIn("'timestamp'", first["millrace.error"])
        counts = re.findall(r"(\d+) events? went to", self.processes[-1].log)
        self.assertEqual(sum(map(int, counts)), 2)

    def test_so_is_one_whose_path_cannot_be(self):
        self.write("out/taken", "a file")
        files = self.written(
            PLAIN + "hdfs.filePrefix=%{h}/f", [({"h": name}, b"x") for name in ("taken", "ok")]
        )
        self.assertEqual(without_counts(files), ["_dead_letters/events.N.avro", "ok/f.N", "taken"])
        self.assertEqual([data for name, data in files.items() if name.startswith("ok")], [b"x\n"])

    def test_a_channel_for_dead_letters_takes_it_instead(self):
        agent = self.start(
            self.text(PLAIN + "hdfs.filePrefix=%Y"), "--dead-letters", "letters", port=self.port
        )
        self.send([b"no time", (AT, b"x")])
        self.stop(agent)
        self.assertEqual(without_counts(self.contents()), ["2024.N"])
        (letter,) = self.run_verb("channel", "dump", "letters/dead-letters").stdout.splitlines()
        self.assertIn("no time", json.dumps(json.loads(letter)))


class FaultyServer(HdfsCase):
    def setUp(self):
        super().setUp()
        self.server = self.enterContext(WebHdfs())
        self.path = f"webhdfs://{self.server.address}/logs"

    def lines(self, start="/"):
        files = self.server.snapshot()
        whole = [
            data
            for name, data in sorted(files.items())
            if name.startswith(start) and name.endswith(".gz")
        ]
        return b"".join(map(gzip.decompress, whole)).splitlines()

    def begin_with_ten_events(self):
        agent = self.begin(GZIP + NEVER + "hdfs.rollCount=30", self.path, FILE)
        self.send(numbered(0, 10))
        self.until(
            lambda: gzip.decompress(b"".join(self.server.snapshot().values())).count(b"\n") == 10
        )
        return agent

    def test_writes_closes_and_renames_that_fail_three_times_lose_nothing(self):
        agent = self.begin_with_ten_events()
        self.server.faults.update(APPEND=3, CREATE=3, RENAME=3, TRUNCATE=3)
        self.send(numbered(10, 60))
        self.until(lambda: len(self.lines()) >= 40)
        self.stop(agent)
        self.assertCountEqual(self.lines(), numbered(0, 60))
        self.assertEqual(+self.server.faults, {})
        self.assertEqual({Path(name).suffix for name in self.server.snapshot()}, {".gz"})

    def test_an_append_that_gets_no_answer_is_not_sent_again(self):
        agent = self.begin_with_ten_events()
        self.server.hangs_up = True
        self.server.faults.update(APPEND=1)
        self.send(numbered(10, 60))
        self.until(lambda: len(self.lines()) >= 40)
        self.stop(agent)
        self.assertCountEqual(self.lines(), numbered(0, 60))

    def test_a_name_with_a_combining_accent_is_kept(self):
        agent = self.begin(GZIP + "hdfs.filePrefix=%{h}", self.path)
        self.send([({"h": "e\u0301"}, b"x")])
        self.stop(agent)
        self.assertEqual(without_counts(self.server.snapshot()), ["/logs/e\u0301.N.gz"])

    def test_a_write_that_was_torn_before_a_kill_is_cut_off(self):
        agent = self.begin_with_ten_events()
        self.server.faults.update(APPEND=1, TRUNCATE=1000, CREATE=1000)
        self.send(numbered(10, 20))
        self.until(lambda: "not finished" in agent.log)
        agent.kill()
        self.server.faults.clear()
        self.drain(self.text(GZIP + NEVER, self.path, FILE))
        self.assertEqual(set(self.lines()), set(numbered(0, 20)))
        self.assertEqual({Path(name).suffix for name in self.server.snapshot()}, {".gz"})

    def test_a_create_that_is_carried_out_after_a_kill_leaves_no_file_in_use(self):
        for first, overwrite in enumerate(("false", "true")):
            self.server.stalls_create = overwrite
            agent = self.begin(GZIP + NEVER, self.path, FILE)
            self.send(numbered(first, first + 1))
            self.until(lambda: self.server.stalls_create is None)
            agent.kill()
        agent = self.begin(GZIP + NEVER, self.path, FILE)
        self.until(lambda: any(self.server.snapshot().values()))
        time.sleep(0.3)
        self.server.go_on.set()
        self.until(
            lambda: sorted(map(bool, self.server.snapshot().values())) == [False, True, True]
        )
        self.stop(agent)
        self.assertEqual(set(self.lines()), set(numbered(0, 2)))
        self.assertEqual({Path(name).suffix for name in self.server.snapshot()}, {".gz"})

    def test_a_file_is_left_for_the_next_start_after_its_tries(self):
        self.server.faults.update(RENAME=2)
        agent = self.begin(GZIP + "hdfs.closeTries=2", self.path)
        self.send(numbered(0, 10))
        self.until(lambda: "left for the next start" in agent.log)
        self.stop(agent)
        self.assertEqual(self.lines(), [])
        self.stop(self.begin(GZIP, self.path))
        self.assertEqual(self.lines(), numbered(0, 10))

    def test_one_bucket_that_fails_repeats_nothing_in_the_others(self):
        self.server.forbidden = "/logs/b/"
        agent = self.begin(GZIP + "hdfs.filePrefix=%{h}/f", self.path)
        self.send([({"h": name}, name.encode()) for name in "ab"])
        self.until(lambda: agent.log.count("refuses CREATE") >= 3)
        self.server.forbidden = None
        self.stop(agent)
        self.assertEqual(self.lines(), [b"a", b"b"])

    def test_a_final_name_that_is_taken_is_left_alone(self):
        agent = self.begin_with_ten_events()
        (name,) = self.server.snapshot()
        self.server.files[name.removesuffix(".tmp")] = gzip.compress(b"another's\n")
        self.stop(agent)
        self.assertCountEqual(self.lines(), [b"another's", *numbered(0, 10)])

    def test_creations_that_are_refused_leave_nothing_to_finish(self):
        self.server.forbidden = "/logs/"
        agent = self.begin(GZIP, self.path)
        self.send([b"x"])
        self.until(lambda: agent.log.count("refuses CREATE") >= 3)
        self.assertNotIn("not finished", agent.log)

    def test_a_schema_that_a_sender_may_not_name_blocks_nothing(self):
        self.server.forbidden = "/secret"
        local = self.write("s.avsc", '"string"')
        agent = self.begin(
            PLAIN + "serializer=org.apache.flume.sink.hdfs.AvroEventSerializer$Builder", self.path
        )
        self.send(
            [({"flume.avro.schema.url": url}, b"\0") for url in ("/secret", f"file://{local}")]
        )
        self.stop(agent)
        self.assertEqual(
            without_counts(self.server.snapshot()), ["/logs/_dead_letters/events.N.avro"]
        )

    def test_names_and_users_are_text(self):
        agent = self.begin(
            GZIP + "hdfs.filePrefix=%{h} hdfs.proxyUser=a&b",
            self.path,
            env=os.environ | {"HADOOP_USER_NAME": "o=1"},
        )
        self.send([({"h": "a?op=DELETE&#: é"}, b"x")])
        self.stop(agent)
        self.assertEqual(without_counts(self.server.snapshot()), ["/logs/a?op=DELETE&#%3A é.N.gz"])
        self.assertEqual(
            {(one["user.name"], one["doas"]) for one in self.server.queries}, {("o=1", "a&b")}
        )


def site_file(**properties):
    items = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>\n"
        for name, value in properties.items()
    )
    return f'<?xml version="1.0"?>\n<configuration>\n{items}</configuration>\n'


class SiteFiles(HdfsCase):
    def setUp(self):
        super().setUp()
        self.env = os.environ | {
            "HADOOP_CONF_DIR": str(self.home / "etc"),
            "HADOOP_USER_NAME": "ann",
        }
        self.write("etc/core-site.xml", site_file(**{"fs.defaultFS": "hdfs://ns"}))

    def test_a_name_node_that_is_starting_is_passed_over(self):
        self.test_a_bare_path_finds_the_active_name_node("RetriableException")

    def test_a_bare_path_finds_the_active_name_node(self, excuse="StandbyException"):
        standby, active = self.enterContext(WebHdfs()), self.enterContext(WebHdfs())
        standby.is_standby = excuse
        properties = {
            "dfs.ha.namenodes.ns": "a, b",
            "dfs.replication": 2,
            "port": active.server_port,
            "dfs.namenode.http-address.ns.a": standby.address,
            "dfs.namenode.rpc-address.ns.b": "127.0.0.1:8020",
            "dfs.namenode.http-address.ns.b": "0.0.0.0:${port}",
        }
        self.write(
            "etc/hdfs-site.xml", site_file(**properties).replace("\n", "\r\n").encode("utf-16")
        )
        agent = self.begin(PLAIN, "logs", env=self.env)
        self.send([b"x"])
        self.stop(agent)
        self.assertEqual(without_counts(active.snapshot()), ["/user/ann/logs/FlumeData.N"])
        self.assertEqual((len(standby.queries), active.queries[0]["replication"]), (1, "2"))

    def test_an_unknown_http_address_warns_in_check_and_stops_a_run(self):
        self.write("a.conf", self.text("", "hdfs://elsewhere:8020/logs"))
        for words, status in (["check"], 0), (["agent", "-f"], 2):
            result = self.run_verb(*words, "a.conf", env=self.env)
            self.assertEqual(result.returncode, status, result.stderr)
            self.assertRegex(
                result.stderr,
                r"a.conf:\d+: .*HTTP address of 'elsewhere:8020' is unknown.*webhdfs://",
            )

    def test_a_broken_site_file_is_named_with_its_line(self):
        self.write("etc/hdfs-site.xml", "<configuration>\n<property>\n</configuration>")
        self.write("a.conf", self.text("", "/logs"))
        result = self.run_verb("check", "a.conf", env=self.env)
        self.assertEqual(result.returncode, 2)
        self.assertIn("hdfs-site.xml:3: mismatched tag", result.stderr)
