"""taildir, spooldir and file_roll."""

import bz2
import contextlib
import gzip
import json
import lzma
import os
import random
import re
import resource
import subprocess
import time
from pathlib import Path

import avro_wire
from avro_wire import OK, Client
from rig import (
    FILE,
    MEMORY,
    MILLRACE,
    Case,
    avro_sink,
    conf,
    free_port,
    listening,
    numbered,
    text_of,
)

TAIL = "type=taildir positionFile=positions.json filegroups=g filegroups.g=logs/app\\\\.log.* writePosInterval=20 backoffSleepIncrement=5 maxBackoffSleep=10 "
TWO_GROUPS = "filegroups=g+h filegroups.h=other/app.log "
SPOOL = "type=spooldir spoolDir=spool pollDelay=20 "
FORMATS = Path(__file__).parents[1] / "compat/formats"


class Taildir(Case):
    def positions(self):
        return json.loads((self.home / "positions.json").read_text())

    def await_positions(self):
        def is_up_to_date():
            with contextlib.suppress(FileNotFoundError):
                stored = {entry["file"]: entry["pos"] for entry in self.positions()}
                return all(
                    stored.get(str(path)) == path.stat().st_size
                    for path in (self.home / "logs").iterdir()
                )

        self.until(is_up_to_date)

    def rotate(self, suffix=".1"):
        log = self.home / "logs/app.log"
        log.rename(f"{log}{suffix}")

    def check_rotation(self, source, while_stopped):
        self.append("logs/app.log", numbered(0, 1000))
        agent = self.start(conf(source))
        self.await_events(1000)
        if while_stopped:
            self.stop(agent)
        self.rotate()
        self.append("logs/app.log.1", numbered(1000, 1010))
        self.append("logs/app.log", numbered(1010, 2010))
        if while_stopped:
            agent = self.start(conf(source))
        self.await_events(2010)
        self.stop(agent)
        self.assertCountEqual(self.bodies(), numbered(0, 2010))

    def test_a_renamed_file_is_not_sent_again(self):
        self.check_rotation(TAIL, while_stopped=False)

    def test_nor_if_it_is_renamed_while_the_agent_is_stopped(self):
        self.check_rotation(TAIL, while_stopped=True)

    def test_one_that_is_renamed_out_of_the_pattern_is_read_to_its_end(self):
        self.check_rotation(TAIL.replace(".log.*", ".log"), while_stopped=True)

    def test_deleted_files_are_read_and_then_closed(self):
        self.append("logs/app.log", numbered(0, 1))
        agent = self.start(conf(TAIL + "idleTimeout=500"))
        self.await_events(1)
        self.until(lambda: not any("logs/" in name for name in agent.descriptors()))
        before = len(agent.descriptors())
        for index in range(1, 201):
            with self.append("logs/app.log", numbered(2 * index - 1, 2 * index)).open(
                "ab"
            ) as writer:
                self.until(lambda index=index: b"line %d" % (2 * index - 1) in self.bodies())
                self.rotate()
                (self.home / "logs/app.log.1").unlink()
                writer.write(text_of(numbered(2 * index, 2 * index + 1)))
        self.until(lambda: len(agent.descriptors()) == before and not self.positions())
        self.assertEqual([name for name in agent.descriptors() if "deleted" in name], [])
        self.assertCountEqual(self.bodies(), numbered(0, 401))

    def test_positions_survive_kills_with_few_descriptors(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

        dice, text = random.Random(3), conf(TAIL, FILE)
        for index in range(500):
            self.append(f"logs/app.log.{index}", [b"first %d" % index])
        agent = self.start(text, preexec_fn=limit)
        self.await_positions()
        self.await_events(500)
        self.stop(agent)
        later = []
        for turn in range(50):
            for index in dice.sample(range(500), 100):
                later.append(b"later %d %d" % (turn, index))
                self.append(f"logs/app.log.{index}", later[-1:])
            agent = self.start(text, preexec_fn=limit)
            time.sleep(dice.uniform(0, 0.08))
            agent.kill()
            self.assertEqual(len([entry for entry in self.positions() if entry["pos"] > 0]), 500)
        agent = self.start(text, preexec_fn=limit)
        self.until(lambda: set(later) <= set(self.bodies()))
        self.assertEqual(len([body for body in self.bodies() if body.startswith(b"first")]), 500)
        self.assertNotIn("Too many open", "".join(one.log for one in self.processes))

    def test_other_content_under_an_old_inode_is_read_from_its_start(self):
        self.append("logs/app.log", numbered(0, 10))
        for index in (1, 2):
            agent = self.start(conf(TAIL))
            self.await_positions()
            if index == 1:
                self.stop(agent)
            self.write(
                "logs/app.log", text_of(numbered(100 * index, 100 * index + 20 * index)), "r+b"
            )
        self.await_events(70)
        self.assertEqual(self.bodies(), numbered(0, 10) + numbered(100, 120) + numbered(200, 240))

    def test_a_file_that_is_out_of_reach_is_named_and_keeps_its_position(self):
        self.append("disk/app.log", numbered(0, 10))
        (self.home / "logs").mkdir()
        (self.home / "logs/app.log").symlink_to("../disk/app.log")
        agent = self.start(conf(TAIL))
        self.await_positions()
        self.stop(agent)
        (self.home / "disk").rename(self.home / "away")
        (self.home / "disk").symlink_to("disk")
        agent = self.start(conf(TAIL))
        self.until(lambda: "cannot examine" in agent.log)
        for number in (10, 11):  # Each takes another scan.
            self.append("logs/app.log.other", numbered(number, number + 1))
            self.await_events(number + 1)
        (self.home / "disk").unlink()
        (self.home / "away").rename(self.home / "disk")
        self.append("disk/app.log", numbered(12, 13))
        self.await_events(13)
        self.stop(agent)
        self.assertEqual(self.bodies(), numbered(0, 13))

    def test_it_goes_on_from_flumes_positions_and_leaves_its_format(self):
        log = self.write("logs/app.log", b"old\nnew\r\nhalf")
        self.write(
            "positions.json", json.dumps([{"inode": log.stat().st_ino, "pos": 4, "file": str(log)}])
        )
        agent = self.start(conf(TAIL + "byteOffsetHeader=true fileHeader=true headers.g.k=v"))
        self.assertEqual(
            self.await_events(1), [({"k": "v", "file": str(log), "byteoffset": "4"}, b"new")]
        )
        self.stop(agent)
        self.assertEqual(
            (self.home / "positions.json").read_text(),
            f'[{{"inode":{log.stat().st_ino},"pos":9,"file":"{log}"}}]',
        )
        self.start(conf(TAIL + "idleTimeout=50"))
        self.assertEqual(self.await_events(2)[1][1], b"half")

    def test_hashes_of_version_1_are_read(self):
        log = self.write("logs/app.log.renamed", b"old\nnew\n")
        self.append("other/app.log", [b"in a new group"])
        for stored in (FORMATS / "taildir_v1").iterdir():
            # A copy of the log cannot have the inode or the path that were stored.
            text = stored.read_text().replace("INODE", str(log.stat().st_ino))
            self.write(stored.name, text.replace("HOME", str(self.home)))
        agent = self.start_skipping(keys=TWO_GROUPS)
        self.await_events(1)
        self.stop(agent)
        self.assertEqual(self.bodies(), [b"new"])

    def test_skipping_to_the_end_spares_what_came_while_stopped(self):
        self.append("logs/app.log", [b"old"])
        agent = self.start(conf(TAIL + "skipToEnd=true"))
        self.await_positions()
        self.stop(agent)
        time.sleep(0.02)
        self.append("logs/app.log.new", [b"new"])
        self.start(conf(TAIL + "skipToEnd=true"))
        self.assertEqual(self.await_events(1), [({}, b"new")])

    def start_skipping(self, positions=None, keys="filegroups=g "):
        """With a position file that is much newer than the logs."""
        if positions is not None:
            self.write("positions.json", positions)
        os.utime(self.home / "positions.json", (time.time() + 3600,) * 2)
        return self.start(conf(TAIL.replace("filegroups=g ", keys) + "skipToEnd=true"))

    def test_skipping_to_the_end_passes_over_a_new_group_alone(self):
        self.append("staged/app.log", [b"unread"])
        self.append("other/app.log", [b"old"])
        agent = self.start(conf(TAIL + "skipToEnd=true"))
        self.until(lambda: (self.home / "positions.json").exists())
        self.stop(agent)
        (self.home / "staged").rename(self.home / "logs")
        self.start_skipping(keys=TWO_GROUPS)
        self.await_positions()
        self.append("other/app.log", [b"new"])
        self.assertEqual(self.await_events(2), [({}, b"unread"), ({}, b"new")])

    def test_skipping_to_the_end_spares_what_flume_had_not_seen(self):
        self.append("logs/app.log", [b"unseen"])
        self.start_skipping("[]")
        self.assertEqual(self.await_events(1), [({}, b"unseen")])

    def test_nothing_is_skipped_once_positions_are_damaged(self):
        self.append("logs/app.log", [b"unread"])
        for count, text in enumerate(("", '[{"inode":', '[{"inode":1,"pos":-1,"file":"a"}]'), 1):
            (self.home / "positions.json.millrace").unlink(missing_ok=True)
            agent = self.start_skipping(text)
            self.assertEqual(self.await_events(count), [({}, b"unread")] * count)
            self.stop(agent)
            self.assertIn("are damaged", agent.log)

    def test_its_own_positions_stand_in_for_unreadable_ones(self):
        self.append("logs/app.log", [b"read"])
        agent = self.start(conf(TAIL))
        self.await_positions()
        self.stop(agent)
        self.append("logs/app.log", [b"unread"])
        self.start_skipping('[{"inode":')
        self.assertEqual(self.await_events(2), [({}, b"read"), ({}, b"unread")])

    def test_a_position_waits_for_the_channel(self):
        self.append("logs/app.log", numbered(0, 1000))
        agent = self.start(conf(TAIL, "type=memory capacity=100", avro_sink(free_port())))
        self.until(lambda: agent.log.count("refused") > 2)
        agent.kill()
        self.assertLessEqual(self.positions()[0]["pos"], len(text_of(numbered(0, 100))))

    def test_files_and_positions_are_minded_while_the_channel_is_full(self):
        lines, onward = numbered(0, 200_000), free_port()
        self.append("logs/app.log", lines)
        agent = self.start(
            conf(
                TAIL.replace(".log.*", ".log"),
                "type=memory capacity=30000",
                avro_sink(onward) + "batch-size=1000",
            )
        )
        self.until(
            lambda: (self.home / "positions.json").exists() and self.positions()[0]["pos"] > 0
        )
        self.rotate(".2")
        self.append("logs/app.log", [b"middle"])
        self.until(lambda: len([name for name in agent.descriptors() if "logs/" in name]) == 2)
        (self.home / "logs/app.log").unlink()
        collector = self.collector(onward)
        self.until(lambda: len(collector.bodies) > len(lines))
        self.assertTrue(sorted(collector.bodies) == sorted([*lines, b"middle"]))

    def test_a_file_that_was_empty_is_found_under_its_new_name(self):
        self.append("logs/app.log", [])
        text = conf(TAIL.replace(".log.*", ".log"))
        agent = self.start(text)
        self.await_positions()
        self.stop(agent)
        self.append("logs/app.log", [b"late"])
        self.rotate()
        self.start(text)
        self.assertEqual(self.await_events(1), [({}, b"late")])

    def test_a_line_past_the_limit_comes_in_pieces(self):
        self.append("logs/app.log", [b"x" * (20 << 20), b"next"])
        self.start(conf(TAIL))
        self.assertEqual([len(body) for _, body in self.await_events(3)], [15 << 20, 5 << 20, 4])


class Spooldir(Case):
    def put(self, name, data, age=0):
        os.utime(self.write(f"spool/{name}", data), (1e9 - age, 1e9 - age))

    def test_bad_files_stop_nothing_and_stay(self):
        self.put("bad", b"good\n\xff\nunread\n", age=2)
        self.put("again", b"second\n", age=1)
        self.put("again.COMPLETED", b"first\n")
        self.put(".hidden", b"no\n")
        (self.home / "spool/loop").symlink_to("loop")
        agent = self.start(conf(SPOOL))
        self.until(lambda: "spool/loop': Too many levels of symbolic links" in agent.log)
        self.until(lambda: "again.1.COMPLETED" in self.names_in("spool"))
        self.until(lambda: "byte 5 is not of its character set" in agent.log)
        self.put("bad", b"good\nmended\nunread\n")
        self.until(lambda: "bad.COMPLETED" in self.names_in("spool"))
        self.stop(agent)
        self.assertEqual(self.bodies(), [b"good", b"second", b"mended", b"unread"])

    def test_a_file_that_grows_while_it_is_read_is_read_whole(self):
        onward = free_port()
        self.put("a", text_of(numbered(0, 500)))
        agent = self.start(conf(SPOOL + "deletePolicy=immediate", "type=memory", avro_sink(onward)))
        self.until(lambda: "refused" in agent.log)
        self.append("spool/a", numbered(500, 600))
        collector = self.collector(onward)
        self.until(lambda: len(collector.bodies) >= 600 and not self.names_in("spool"))
        self.assertEqual(collector.bodies, numbered(0, 600))

    def test_a_stop_in_mid_file_repeats_nothing(self):
        lines, onward = numbered(0, 400_000), free_port()
        self.put("a", text_of(lines))
        text = conf(SPOOL, FILE + " capacity=20000", avro_sink(onward) + "batch-size=1000")
        agent = self.start(text)
        self.until(lambda: (self.home / "spool/.flumespool/.flumespool-main.meta").exists())
        self.stop(agent)
        self.assertIn("a", self.names_in("spool"))
        collector = self.collector(onward)
        self.start(text)
        self.until(
            lambda: (
                len(collector.bodies) >= len(lines) and self.names_in("spool") == ["a.COMPLETED"]
            )
        )
        self.assertTrue(collector.bodies == lines)

    def test_a_tracker_of_version_1_is_read(self):
        self.put("a", b"old\nnew\n")
        for name, expected in (("same_file", [b"new"]), ("other_file", [b"new", b"old", b"new"])):
            tracker = (FORMATS / f"spooldir_v1/{name}.meta").read_bytes()
            self.write("spool/.flumespool/.flumespool-main.meta", tracker)
            agent = self.start(conf(SPOOL + "deletePolicy=immediate"))
            self.await_events(len(expected))
            self.stop(agent)
            self.assertEqual(self.bodies(), expected)
            self.put("a", b"old\nnew\n")

    def test_a_file_waits_for_its_writer(self):
        with self.write("spool/a", b"one\ntw").open("ab") as writer:
            agent = self.start(conf(SPOOL + "deletePolicy=immediate"))
            self.until(lambda: "waits until its writer" in agent.log)
            writer.write(b"o\n")
        self.assertEqual([body for _, body in self.await_events(2)], [b"one", b"two"])

    def test_a_replacement_with_the_same_end_is_read_whole(self):
        onward, trailer = free_port(), numbered(0, 300)
        self.put("a", text_of([b"old", *trailer]))
        agent = self.start(conf(SPOOL, "type=memory", avro_sink(onward)))
        self.until(lambda: "refused" in agent.log)
        self.write("new", text_of([b"new", *trailer])).rename(self.home / "spool/a")
        collector = self.collector(onward)
        self.until(lambda: len(collector.bodies) >= 602)
        self.assertEqual(collector.bodies, [b"old", *trailer, b"new", *trailer])

    def test_a_new_file_of_a_marked_name_is_read(self):
        self.put("in/a", b"1\n", age=1)
        self.start(conf(SPOOL + "trackingPolicy=tracker_dir recursiveDirectorySearch=true"))
        self.until(lambda: self.names_in("spool") == [".flumespool/in/a.COMPLETED", "in/a"])
        self.put("in/a", b"2\n")
        self.assertEqual([body for _, body in self.await_events(2)], [b"1", b"2"])

    def read_long_names_once(self, keys, folder):
        for age, last in enumerate("ba"):
            self.put("n" + "é" * 125 + last, last.encode() + b"\n", age=age + 1)
        agent = self.start(conf(SPOOL + keys))
        self.until(lambda: len(list((self.home / folder).glob("né*é~*.COMPLETED"))) == 2)
        self.stop(agent)
        self.put("later", b"later\n")
        self.start(conf(SPOOL + keys))
        self.assertEqual([body for _, body in self.await_events(3)], [b"a", b"b", b"later"])

    def test_a_name_too_long_for_the_suffix_is_shortened(self):
        self.read_long_names_once("", "spool")

    def test_a_name_too_long_for_its_marker_is_shortened(self):
        self.read_long_names_once("trackingPolicy=tracker_dir", "spool/.flumespool")

    def test_long_lines_are_cut_alike_across_pieces(self):
        self.put("a", ("é" * 300_001 + "\n").encode())
        self.start(conf(SPOOL + "deserializer.maxLineLength=1000"))
        self.assertEqual(
            [body.decode() for _, body in self.await_events(301)], ["é" * 1000] * 300 + ["é"]
        )

    def test_avro_files_give_their_records(self):
        self.put("bad", b"Obj\x01junk", age=1)
        self.put("a", avro_wire.container('"int"', [[b"\x02", b"\x80\x01"], [b"\x00"]]))
        self.start(conf(SPOOL + "deserializer=AVRO"))
        # The specification's fingerprint of "int" is 0x7275d51a3f395c8f.
        self.assertEqual(
            self.await_events(3),
            [
                ({"flume.avro.schema.hash": "8f5c393f1ad57572"}, body)
                for body in (b"\x02", b"\x80\x01", b"\x00")
            ],
        )


class FullDisk(Case):
    def setUp(self):
        super().setUp()
        (self.home / "disk").mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", self.home / "disk"]
        if subprocess.run(mount, check=False, capture_output=True).returncode != 0:
            self.skipTest("mounting a small file system needs root")
        self.addCleanup(subprocess.run, ["umount", "--lazy", self.home / "disk"], check=True)

    def fill(self):
        with contextlib.suppress(OSError):
            self.write("disk/ballast", bytes(8 << 20))

    def test_spooldir_goes_on_unaided_and_leaves_no_litter(self):
        lines, onward = numbered(0, 400_000), free_port()
        self.write("disk/a", text_of(lines))
        agent = self.start(
            conf(
                "type=spooldir spoolDir=disk ignorePattern=ballast",
                "type=memory capacity=30000",
                avro_sink(onward) + "batch-size=100",
            )
        )
        self.until(lambda: (self.home / "disk/.flumespool/.flumespool-main.meta").exists())
        self.fill()
        collector = self.collector(onward)
        self.until(lambda: "No space left" in agent.log)
        (self.home / "disk/ballast").unlink()
        self.until(
            lambda: len(collector.bodies) >= len(lines) and self.names_in("disk") == ["a.COMPLETED"]
        )
        self.assertTrue(collector.bodies == lines)

    def test_file_roll_leaves_no_torn_line(self):
        agent = self.start(
            conf(listening("avro", self.port), MEMORY, "type=file_roll sink.directory=disk/out"),
            port=self.port,
        )
        with Client(self.port) as client:
            client.append(numbered(0, 10))
            self.until(
                lambda: sum(path.stat().st_size for path in self.home.glob("disk/out/*")) > 0
            )
            self.fill()
            client.append(numbered(10, 1000))
        self.until(lambda: "No space left" in agent.log)
        (self.home / "disk/ballast").unlink()
        self.stop(agent)
        self.assertCountEqual(
            b"".join(path.read_bytes() for path in self.home.glob("disk/out/*")).splitlines(),
            numbered(0, 1000),
        )


class FileRoll(Case):
    def roll(self, options, events):
        agent = self.start(
            conf(listening("avro", self.port), MEMORY, "type=file_roll " + options), port=self.port
        )
        with Client(self.port) as client:
            for at in range(0, len(events), 100):
                self.assertEqual(client.append(events[at : at + 100]), OK)
        self.stop(agent)

    def test_headers_and_times_choose_the_folder(self):
        events = [({"app": app, "timestamp": "1709622249000"}, app.encode()) for app in "aba"]
        self.roll(
            "sink.directory=out/%{app}/%Y-%m-%d sink.pathManager.prefix=%H%M- sink.pathManager.extension=log sink.timeZone=UTC sink.maxOpenFiles=1",
            events,
        )
        self.assertEqual(
            [re.sub(r"\d{13}", "T", name) for name in self.names_in("out")],
            ["a/2024-03-05/0704-T-1.log", "a/2024-03-05/0704-T-3.log", "b/2024-03-05/0704-T-2.log"],
        )

    def test_no_header_leaves_the_folder(self):
        texts = ["..", "../../x", "/etc/x", ".", "", "a\0b", "x" * 5000, "é" * 5000]
        events = [({"h": text, "i": text}, b"x") for text in texts]
        self.roll("sink.directory=jail/out/%{h}/.%{i}./%{h}%{i}%{h}", events)
        self.assertEqual(len(self.names_in("jail/out")), len(texts))
        self.assertEqual(len(self.names_in("jail")), len(texts))

    def test_a_directory_that_exists_has_no_escapes(self):
        (self.home / "100%done").mkdir()
        self.roll("sink.directory=100%done", [b"x"])
        self.assertEqual(len(self.names_in("100%done")), 1)

    def test_nothing_is_taken_from_the_channel_without_a_sync(self):
        self.write("a.conf", conf("type=seq totalEvents=3", FILE, avro_sink(free_port())))
        agent = self.start((self.home / "a.conf").read_text())
        self.until(lambda: "refused" in agent.log)
        self.stop(agent)
        self.write("a.conf", conf("type=seq", FILE))
        failing = ["strace", "-f", "-o", "trace", "-e", "trace=fdatasync"]
        failing += [
            "-e",
            "inject=fdatasync:error=EIO:when=1",
            MILLRACE,
            "agent",
            "-f",
            "a.conf",
            "--drain",
        ]
        result = subprocess.run(
            failing, cwd=self.home, capture_output=True, text=True, timeout=60, check=False
        )
        self.assertIn("Input/output error", result.stderr)
        self.assertEqual(self.bodies(), [b"0", b"1", b"2"])

    def test_limits_of_size_and_count(self):
        self.roll("sink.directory=size sink.rollSize=100", [b"x" * 39] * 5 + [b"y" * 200])
        self.roll("sink.directory=count sink.rollCount=2", [b"x"] * 5)
        sizes = {
            name: [path.stat().st_size for path in sorted((self.home / name).iterdir())]
            for name in ("size", "count")
        }
        self.assertEqual(sizes, {"size": [80, 80, 40, 201], "count": [4, 4, 2]})

    def test_compressed_files_are_whole(self):
        for codec, ending, unpack in (
            ("gzip", ".gz", gzip.decompress),
            ("bzip2", ".bz2", bz2.decompress),
            ("xz", ".xz", lzma.decompress),
        ):
            self.roll(f"sink.directory={codec} sink.compression={codec}", numbered(0, 1000))
            (path,) = (self.home / codec).iterdir()
            self.assertEqual(
                (path.suffix, unpack(path.read_bytes())), (ending, text_of(numbered(0, 1000)))
            )

    def test_an_interval_rolls_and_leaves_no_empty_file(self):
        agent = self.start(
            conf(
                listening("avro", self.port),
                MEMORY,
                "type=file_roll sink.directory=out sink.rollInterval=1",
            ),
            port=self.port,
        )
        with Client(self.port) as client:
            client.append([b"a"])
            self.until(
                lambda: (
                    self.names_in("out")
                    and not any("/out/" in name for name in agent.descriptors())
                )
            )
            client.append([b"b"])
        self.stop(agent)
        self.assertEqual(
            [(self.home / "out" / name).read_bytes() for name in self.names_in("out")],
            [b"a\n", b"b\n"],
        )
