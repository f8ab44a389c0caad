"""The HDFS sink, with real HDFS, Hadoop's own readers and real Flume."""

import os
import random
import subprocess
import time
from pathlib import Path

from services import Hdfs, Kdc

from flume_rig import FlumeCase
from hdfs_test import GZIP, NEVER, HdfsCase, without_counts
from rig import FILE, avro_sink, conf, free_port, keys, listening, numbered, text_of

CODECS = {
    "gzip": ".gz",
    "bzip2": ".bz2",
    "deflate": ".deflate",
    "snappy": ".snappy",
    "lz4": ".lz4",
    "zstandard": ".zst",
    "lzo": ".lzo_deflate",
    "lzop": ".lzo",
}


def varied_bodies():
    dice = random.Random(7)
    return [*numbered(0, 40_000), b"", dice.randbytes(700_000), b"x" * 300, b"y" * 70_000]


class HadoopCase(HdfsCase, FlumeCase):
    def setUp(self):
        super().setUp()
        self.root = f"/{self._testMethodName}"

    def use(self, hdfs, **variables):
        self.hdfs, self.env = hdfs, os.environ | {"HADOOP_CONF_DIR": str(hdfs.conf_dir)} | variables
        hdfs.mkdir(self.root, mode=0o777)

    def texts(self, folder=""):
        root = self.root + folder
        return {
            name: self.hdfs.text(f"{root}/{name}")
            for name, (size, _) in sorted(self.hdfs.list(root).items())
            if size
        }

    def lines(self, folder=""):
        return b"".join(self.texts(folder).values()).splitlines()


class Article(HadoopCase):
    """A collector that sorts events by their headers into gzip files. COLLECTOR_CONF names another
    file of the agent `flume-hdfs` with these mistakes, to run in its place."""

    def collector_conf(self):
        if "COLLECTOR_CONF" in os.environ:
            return Path(os.environ["COLLECTOR_CONF"]).read_text()
        text = keys(
            "",
            "sources=hdfs-source channels=hdfs-15m-channel+hdfs-60m-channel+hdfs-null-channel sinks=hdfs-15m-sink+hdfs-60m-sink",
        )
        text += keys(
            "sources.hdfs-source.",
            "type=avro bind=0.0.0.0 port=50002 interceptors=h interceptors.h.type=host channels=hdfs-null-channel+hdfs-15m-channel "
            "selector.type=multiplexing selector.header=roll selector.mapping.default=hdfs-null-channel",
        )
        text += keys(
            "",
            "channels.hdfs-null-channel.type=memory sinks.hdfs-null-sink.type=null sinks.hdfs-null-sink.channel=hdfs-null-channel",
        )
        for minutes in (15, 60):
            name = f"hdfs-{minutes}m"
            text += keys("sources.hdfs-source.", f"selector.mapping.{minutes}m={name}-channel")
            text += keys(
                f"channels.{name}-channel.",
                f"type=file dataDirs=/flume/data checkpointDir=/flume/{name}",
            )
            text += keys(
                f"sinks.{name}-sink.",
                f"type=hdfs channel={name}-channel hdfs.path=/logs/%{{dir}} {GZIP} {NEVER} "
                "hdfs.filePrefix=%{src}/%Y-%m-%d/%Y-%m-%d-%H-%M-%S.%{src}.%{host}.log hdfs.fileSuffix=.gz "
                f"hdfs.round=true hdfs.roundUnit=minute hdfs.roundValue={minutes}",
            )
        return text.replace("a1.", "flume-hdfs.")

    def collect(self, who, start, corrections=""):
        text = self.collector_conf().replace("flume-hdfs.", "a1.").replace("0.0.0.0", "127.0.0.1")
        text = text.replace("50002", str(self.port)).replace("/flume/", f"{self.home}/{who}/")
        collector = start(text.replace("/logs/", f"{self.root}/{who}/") + corrections)
        events = [
            (
                {
                    "roll": ("15m", "60m", "none")[index % 3],
                    "dir": f"d{index % 2}",
                    "src": f"app{index % 3}",
                    "timestamp": str(1_709_622_249_000 + 9000 * index),
                },
                line,
            )
            for index, line in enumerate(numbered(0, 900))
        ]
        self.send(events, self.entry)
        self.until(
            lambda: (
                len(self.hdfs.list(f"{self.root}/{who}")) == 26
                and len(self.lines(f"/{who}")) == 600
            ),
            collector,
            90,
        )
        collector.end()
        texts = self.texts(f"/{who}")
        return dict(zip(without_counts(texts), texts.values(), strict=True))

    def test_its_files_are_those_of_flume_on_a_corrected_copy(self):
        self.use(self.serve(Hdfs), HOME=str(self.home))
        self.entry = free_port()
        memory = "type=memory capacity=10000 keep-alive=1"
        self.start_flume(
            conf(listening("avro", self.entry), memory, avro_sink(self.port)),
            ports=[self.entry],
            name="sender.conf",
        )
        ours = self.collect("ours", lambda text: self.start(text, port=self.port, env=self.env))
        corrections = keys(
            "",
            "sinks=hdfs-15m-sink+hdfs-60m-sink+hdfs-null-sink sources.hdfs-source.selector.default=hdfs-null-channel "
            "sources.hdfs-source.channels=hdfs-null-channel+hdfs-15m-channel+hdfs-60m-channel "
            f"channels.hdfs-15m-channel.dataDirs={self.home}/own",
        )
        theirs = self.collect(
            "theirs",
            lambda text: self.start_flume(
                text, "-Xmx512m", ports=[self.port], conf_dir=self.hdfs.conf_dir
            ),
            corrections,
        )
        self.assertEqual(ours, theirs)
        self.assertRegex(
            min(ours), r"^d0/app0/2024-03-0\d/2024-03-0\d-\d\d-\d\d-00\.app0\.[\d.]+\.log\.N\.gz$"
        )


class Formats(HadoopCase):
    @classmethod
    def setUpClass(cls):
        cls.cluster = cls.serve(Hdfs, httpfs=True)

    def setUp(self):
        super().setUp()
        self.use(self.cluster)

    def store(self, folder, options, events, path=None):
        """In one file, by several writes."""
        channel = "type=memory capacity=100000 byteCapacity=0"
        agent = self.begin(NEVER + options, path or f"{self.root}/{folder}", channel, env=self.env)
        self.send(events[:10])
        self.until(
            lambda: any(size for size, _ in self.hdfs.list(f"{self.root}/{folder}").values()), agent
        )
        self.send(events[10:])
        self.stop(agent)
        (name,) = self.hdfs.list(f"{self.root}/{folder}")
        return f"{self.root}/{folder}/{name}"

    def test_hadoop_reads_a_stream_of_each_codec(self):
        bodies = varied_bodies()
        cases = [
            ("DataStream", ""),
            ("CompressedStream hdfs.codeC=gzip millrace.compression_level=9", ".gz"),
        ]
        cases += [
            (f"CompressedStream hdfs.codeC={codec}", ending) for codec, ending in CODECS.items()
        ]
        for index, (kind, ending) in enumerate(cases):
            with self.subTest(kind):
                path = self.store(index, f"hdfs.fileType={kind}", bodies)
                self.assertRegex(path, rf"FlumeData\.\d{{13}}{ending}$")
                if ending == ".lzo":
                    text = subprocess.run(
                        ["lzop", "-dc"], input=self.hdfs.read(path), capture_output=True, check=True
                    ).stdout
                else:
                    text = self.hdfs.text(path)
                self.assertTrue(text == text_of(bodies))

    def test_hadoop_reads_a_sequence_file_of_each_codec(self):
        events = [
            ({"timestamp": str(index - 5)}, body) for index, body in enumerate(varied_bodies())
        ]
        for codec in ("", *CODECS.keys() - {"lzop"}):
            for kind, value_class in ("Text", "Text"), ("Writable", "BytesWritable"):
                with self.subTest(codec=codec, kind=kind):
                    found = self.hdfs.sequence(
                        self.store(
                            codec + kind, f"hdfs.writeFormat={kind} hdfs.codeC={codec}", events
                        )
                    )
                    self.assertEqual(found.value_class, f"org.apache.hadoop.io.{value_class}")
                    self.assertTrue(
                        found.records
                        == [(int(headers["timestamp"]), body) for headers, body in events]
                    )

    def test_it_writes_through_httpfs(self):
        self.store(
            "f", GZIP, numbered(0, 500), f"webhdfs://{self.hdfs.httpfs_address}{self.root}/f"
        )
        self.assertEqual(self.lines(), numbered(0, 500))

    def test_files_are_the_named_user_s(self):
        self.env["HADOOP_USER_NAME"] = "flume"
        self.store("own", GZIP, numbered(0, 20))
        self.store("proxied", GZIP + "hdfs.proxyUser=alice", numbered(0, 20))
        self.assertEqual(
            [owner for _, (_, owner) in sorted(self.hdfs.list(self.root).items())],
            ["flume", "alice"],
        )

    def test_a_name_that_hdfs_refuses_blocks_nothing(self):
        agent = self.begin(GZIP + "hdfs.filePrefix=%{h}%{h}%{h}/f", self.root, env=self.env)
        self.send([({"h": name}, b"x") for name in ("l" * 99, "a:b?", "", "e\u0301")])
        self.stop(agent)
        self.assertEqual(
            without_counts(self.hdfs.list(self.root)),
            [
                "_dead_letters/events.N.avro",
                "a%3Ab?" * 3 + "/f.N.gz",
                "e\u0301" * 3 + "/f.N.gz",
                "f.N.gz",
            ],
        )


class Outages(HadoopCase):
    def check(self, hdfs, disturb):
        self.use(hdfs)
        hdfs.set_lease(2000, 10_000)
        sender, options = self.sender(), GZIP + NEVER + "hdfs.retryInterval=1"
        for _ in range(2):
            agent = self.begin(options, self.root, FILE, env=self.env)
            self.await_acks(sender, 3000)
            disturb()
            self.await_acks(sender, 3000)
            agent.kill()
        for _ in range(5):
            agent = self.begin(options, self.root, FILE, env=self.env)
            self.await_acks(sender, 2000)
            agent.kill()
        acked = sender.stop()
        self.begin(options + " hdfs.idleTimeout=1", self.root, FILE, env=self.env)
        self.send([b"last"])

        def is_finished():
            time.sleep(0.5)
            return (
                all(name.endswith(".gz") for name in hdfs.list(self.root))
                and b"last" in self.lines()
            )

        self.until(is_finished, seconds=120)
        self.assertEqual(acked - set(self.lines()), set())

    def test_stopping_the_name_node_and_killing_the_agent_lose_nothing(self):
        hdfs = self.serve(Hdfs)
        self.check(hdfs, lambda: (hdfs.stop_namenode(), time.sleep(1), hdfs.start_namenode()))

    def test_nor_does_a_failover(self):
        hdfs = self.serve(Hdfs, ha=True)
        self.check(hdfs, hdfs.failover)


class Kerberos(HadoopCase):
    def test_it_logs_in_with_a_key_tab_and_acts_for_a_user(self):
        kdc = self.serve(Kdc)
        self.use(self.serve(Hdfs, ha=True, kdc=kdc, httpfs=True), **kdc.env)
        login = (
            f"hdfs.kerberosPrincipal=flume@{kdc.realm} hdfs.kerberosKeytab={kdc.keytab('flume')} "
        )
        through_httpfs = f"webhdfs://{self.hdfs.httpfs_address}{self.root}/c"
        for path, proxy in (
            (f"{self.root}/a", ""),
            (f"{self.root}/b", "alice"),
            (through_httpfs, "alice"),
        ):
            agent = self.begin(GZIP + NEVER + login + f"hdfs.proxyUser={proxy}", path, env=self.env)
            self.send(numbered(0, 10))
            self.until(lambda path=path: self.lines(path[-2:]), agent)
            self.hdfs.failover()
            self.send(numbered(10, 20))
            self.until(lambda path=path: len(self.lines(path[-2:])) == 20, agent, 90)
            self.stop(agent)
        self.assertEqual(
            {(name[0], owner) for name, (_, owner) in self.hdfs.list(self.root).items()},
            {("a", "flume"), ("b", "alice"), ("c", "alice")},
        )
        stranger = self.begin(GZIP, self.root, env=self.env)
        self.send([b"x"])
        self.until(lambda: "Kerberos cannot get a ticket" in stranger.log)
