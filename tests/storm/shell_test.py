"""Shell spouts and bolts, with children that speak the protocol by hand."""

import json
import os
import time
from pathlib import Path

from storm_rig import ShellCase


class Bolts(ShellCase):
    def test_the_handshake_describes_the_task_and_its_neighbours(self):
        source = {"component": "in", "grouping": "fields", "fields": ["n"]}
        config = {"my.limit": 5, "my.version": "1.10", "my.flag": True, "tick": "2s"}
        self.finish(
            self.run_bolt(
                "note([greeting, os.getcwd(), os.environ['MINE'], os.environ['PATH']])\nfor one in tuples(): relay(one)",
                top={"name": "greeted", "config": config},
                streams={"pairs": "a, b"},
                conf='{"deep": {"list": [1, "x"]}}',
                env={"MINE": "a b", "PATH": "/opt/mine"},
                **{"from": source},
            )
        )
        ((greeting, directory, mine, path),) = self.notes()
        self.assertEqual(
            (directory, mine, path), (str(self.home), "a b", os.environ["PATH"] + ":/opt/mine")
        )
        self.assertFalse(Path(greeting["pidDir"]).exists())
        wanted = {
            "topology.name": "greeted",
            "topology.tick.tuple.freq.secs": 2,
            "topology.message.timeout.secs": 30,
            "my.limit": 5,
            "my.version": "1.10",
            "my.flag": True,
            "deep": {"list": [1, "x"]},
        }
        self.assertEqual({key: greeting["conf"][key] for key in wanted}, wanted)
        self.assertEqual(
            greeting["context"],
            {
                "taskid": 2,
                "componentid": "work",
                "task->component": {"1": "in", "2": "work", "3": "out"},
                "streams": ["default", "pairs"],
                "stream->outputfields": {"default": ["n"], "pairs": ["a", "b"]},
                "stream->target->grouping": {"default": {"out": {"type": "SHUFFLE"}}},
                "source->stream->grouping": {
                    "in": {"default": {"type": "FIELDS", "fields": ["n"]}}
                },
                "source->stream->fields": {"in": {"default": ["n"]}},
            },
        )

    def test_values_keep_their_types_through_two_children(self):
        values = [
            1.0,
            1e22,
            -(2**63),
            "é\n😀\0",
            "\nend\n",
            None,
            True,
            [],
            {"k": [{"a": 2.5}]},
            "x" * 3_000_000,
        ]
        self.write("values", json.dumps(values))
        run = self.run_spout(
            """
            values = json.load(open("values")) + [2**64 - 1, float("nan")]
            for one in messages():
                if one["command"] == "next" and values:
                    emit([values.pop(0)])
                send("sync")
            """,
            "for one in tuples(): note(repr(one['tuple'][0]))",
        )
        self.assertEqual(
            self.await_notes(12, run), [*map(repr, values), repr(str(2**64 - 1)), "None"]
        )
        self.stop(run)

    def test_task_ids_come_in_order_and_only_when_wanted(self):
        code = """
            for one in tuples():
                quiet = emit([0], need_task_ids=False)
                note([emit([1], anchors=one["id"]), emit([2, 3], stream="unread"), quiet])
                send("ack", id=one["id"])
            """
        self.finish(self.run_bolt(code, 300, streams={"unread": "one"}))
        self.assertEqual(self.notes(), [[[3], [], None]] * 300)
        self.assertEqual(self.output(), [0, 1] * 300)

    def test_a_failed_tuple_is_replayed_with_all_that_share_an_emit(self):
        gather = """
            held = []
            for one in tuples():
                held.append(one)
                if len(held) == 3:
                    emit([[each["tuple"][0] for each in held]], anchors=[each["id"] for each in held])
                    for each in held:
                        send("ack", id=each["id"])
                    held = []
            """
        fussy = "for one in tuples(): note(sorted(one['tuple'][0])); send('fail' if once('failed') else 'ack', id=one['id'])"
        topology = {
            "spouts": {"in": {"type": "generate", "count": 3}},
            "bolts": {
                "gather": {
                    "type": "shell",
                    "command": self.child(gather),
                    "fields": ["all"],
                    "from": "in",
                },
                "fussy": {"type": "shell", "command": self.child(fussy, "fussy"), "from": "gather"},
            },
        }
        self.finish(self.run_topology(json.dumps(topology)))
        self.assertEqual(self.notes(), [[0, 1, 2]] * 2)

    def test_untracked_tuples_that_wait_for_ticks_are_not_lost_at_the_end(self):
        code = """
            held, ticks = [], 0
            for one in tuples():
                if one["stream"] != "__tick":
                    held.append(one)
                    continue
                note([one["comp"], one["task"], one["tuple"]])
                ticks += 1
                while held and ticks % 3 == 0:
                    relay(held.pop(0))
            """
        top = {"guarantee": "at-most-once", "config": {"tick": "250ms"}}
        self.finish(self.run_bolt(code, 500, top=top))
        self.assertEqual(self.output(), list(range(500)))
        self.assertEqual(self.notes()[0], ["__system", -1, [0.25]])

    def test_logs_errors_and_metrics_stop_nothing(self):
        code = r"""
            send("log", msg="plain \x1b[31m")
            send("log", msg="two\nlines", level=3)
            send("log", msg="hidden", level=1)
            send("unheard-of")
            print("on stderr", file=sys.stderr, flush=True)
            for one in tuples():
                send("metrics", name="seen", params=2)
                send("metrics", name="last", params=one["tuple"][0])
                relay(one)
                if one["tuple"] == [3]:
                    send("error", msg="<b>it hurts</b>")
            """
        log = self.finish(self.run_bolt(code, gauges=["last"]))
        for line in (
            "info: work[2]: plain  [31m\n",
            "warning: work[2]: two\nwarning: work[2]: lines\n",
            "info: work[2]: on stderr\n",
            "unheard-of",
        ):
            self.assertIn(line, log)
        self.assertNotIn("hidden", log)
        work = self.figures("work")
        self.assertEqual(
            (work["errors"], work["last_error"], work["metrics"]),
            (1, "<b>it hurts</b>", {"seen": 40, "last": 19}),
        )
        self.assertEqual(len(self.notes("pids")), 1)

    def test_a_slow_reader_downstream_holds_the_child_back_and_kills_nothing(self):
        os.mkfifo(self.home / "out.jsonl")
        code = "for one in tuples(): emit(['x' * 20000], anchors=[one['id']]); send('ack', id=one['id'])"
        run = self.run_bolt(code, 3000, timeout="500ms")
        with (self.home / "out.jsonl").open("rb") as pipe:
            time.sleep(2)
            self.assertEqual(sum(1 for _ in pipe), 3000)
        self.finish(run)
        self.assertEqual(len(self.notes("pids")), 1)

    def test_it_runs_where_io_uring_is_denied(self):
        self.finish(self.run_bolt("for one in tuples(): relay(one)", 1))
        denied = [
            "strace",
            "-f",
            "-qq",
            "--seccomp-bpf",
            "-o/dev/null",
            "-etrace=io_uring_setup",
            "-einject=io_uring_setup:error=EPERM",
        ]
        text = (self.home / "t.yaml").read_text().replace('"count": 1', '"count": 5000')
        self.write("t.yaml", text)
        log = self.finish(
            self.launch(
                [*denied, os.environ["MILLRACE"], "run", "t.yaml"],
                env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"},
            )
        )
        self.assertIn("io_uring is unavailable", log)
        self.assertEqual(self.output(), list(range(5000)))


IDS = """
    ids = [7, "seven", [1, {"a": None}], 2.5, 2**64 - 1]
    for one in messages():
        if one["command"] != "next":
            note([one["command"], one["id"]])
        if one["command"] == "next" and ids:
            emit([len(ids)], id=ids.pop(0))
        elif one["command"] == "fail":
            emit([0], id=one["id"])
        time.sleep(0.002)
        assert not waiting, waiting
        send("sync")
    """
ALL_IDS = [7, "seven", [1, {"a": None}], 2.5, 2**64 - 1]


class Spouts(ShellCase):
    def test_ids_come_back_as_they_were_in_lock_step(self):
        run = self.run_spout(
            IDS, "for one in tuples(): send('fail' if one['tuple'] == [5] else 'ack', id=one['id'])"
        )
        self.await_notes(7, run)
        self.stop(run)
        notes = self.notes()
        self.assertEqual((notes[0], notes[-1]), (["activate", ""], ["deactivate", ""]))
        self.assertCountEqual(notes[1:-1], [["fail", 7], *(["ack", one] for one in ALL_IDS)])
        self.assertEqual(len(self.notes("pids")), 2)

    def test_without_tracking_each_ack_follows_its_turn(self):
        run = self.run_spout(IDS, top={"guarantee": "at-most-once"})
        self.assertEqual(self.await_notes(6, run)[1:], [["ack", one] for one in ALL_IDS])
        self.stop(run)

    def test_one_turn_may_emit_past_max_pending(self):
        code = """
            for one in messages():
                if one["command"] == "next" and once("burst"):
                    for n in range(2000):
                        emit([n], id=n)
                elif one["command"] == "ack":
                    note(one["id"])
                send("sync")
            """
        run = self.run_spout(code, top={"config": {"max_pending": 50}})
        self.assertCountEqual(self.await_notes(2000, run), range(2000))
        self.stop(run)

    def test_a_stop_settles_all_that_it_emitted(self):
        code = """
            count = 0
            for one in messages():
                if one["command"] == "next":
                    emit([count], id=count, need_task_ids=False)
                    count += 1
                elif one["command"] == "ack":
                    note(one["id"])
                send("sync")
            """
        for window in (1, 64):
            for name in ("notes", "out.jsonl"):
                (self.home / name).unlink(missing_ok=True)
            run = self.run_spout(code, window=window)
            self.await_notes(1000, run)
            self.stop(run)
            self.assertEqual(self.output(), list(range(len(self.output()))))
            self.assertCountEqual(self.notes(), self.output())

    def test_an_emit_that_comes_too_late_for_a_stop_is_failed_once(self):
        code = """
            for one in messages():
                if one["command"] in ("deactivate", "fail"):
                    note([one["command"], one["id"]])
                    emit([1], id="late")
                send("sync")
            """
        run = self.run_spout(code)
        self.await_notes(2, run, "pids")
        time.sleep(0.5)
        self.stop(run)
        self.assertEqual(self.notes(), [["deactivate", ""], ["fail", "late"]])

    def test_a_new_child_hears_nothing_of_the_old_ones_ids(self):
        code = """
            name, count = "old" if once("old") else "new", 0
            for one in messages():
                if one["command"] == "next" and count < 5:
                    emit([name], id=[name, count])
                    count += 1
                elif one["command"] == "next" and name == "old":
                    raise KeyError("lost its place")
                elif one["command"] != "next" and name == "new":
                    note([one["command"], one["id"]])
                send("sync")
            """
        run = self.run_spout(code, "for one in tuples(): time.sleep(0.1); relay(one)")
        notes = self.await_notes(6, run)
        self.stop(run)
        self.assertEqual(notes, [["activate", ""], *(["ack", ["new", n]] for n in range(5))])
        self.assertEqual(self.output(), ["old"] * 5 + ["new"] * 5)
        self.assertRegex(
            run.log,
            "in 'in': the child .* exited with status 1, having said: .*KeyError: 'lost its place'",
        )

    def test_a_turn_that_never_ends_is_a_hang(self):
        code = """
            for one in messages():
                if one["command"] == "next" and once("hung"):
                    time.sleep(600)
                elif one["command"] == "next" and once("emitted"):
                    emit([1])
                send("sync")
            """
        run = self.run_spout(code, timeout="1s")
        self.until(lambda: self.output() == [1], run)
        self.stop(run)
        self.assertIn("hung, and gave no answer for 1 s", run.log)
