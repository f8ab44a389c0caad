"""Children that break the protocol, hang or die, and how their lives end."""

import json
import os
import signal

from storm_rig import PYTHON, ShellCase, is_alive


class Faults(ShellCase):
    def test_each_fault_is_named_and_costs_no_tuple(self):
        faults = {
            "raise ValueError('no such thing')": "exited with status 1, having said: .*ValueError: no such thing",
            "os.kill(os.getpid(), 11)": "was killed by SIGSEGV",
            "send('error', msg='giving up'); sys.exit(0)": "exited with status 0, having said: giving up",
            "os.close(1); time.sleep(600)": "closed its standard output",
            "print('debugging', flush=True); send('sync')": "wrote 'debugging .*', which is not JSON",
            "print('debugging', flush=True); time.sleep(600)": r"hung, .*\(it left 'debugging' with no 'end'\)",
            "print('[1]\\nend', flush=True)": "which is no JSON object",
            "send('emit')": "which has no 'tuple'",
            "emit([1], stream='nowhere')": "an emit on the undeclared stream 'nowhere'",
            "emit([1, 2])": "an emit of 2 values on stream 'default', which has 1 fields",
            "emit([1], task=3)": "task 3, which has no direct subscription",
            "emit([json.loads('[' * 40 + ']' * 40)])": "nests more than 32 deep",
            "emit(['x' * 17_000_000])": "past a limit",
            "sys.stdout.write('x' * 40_000_000)": "which is over 32 MiB",
            "send('ack', id='123456789')": "names no tuple that it was given",
            "send('ack', id=one['id']); note(10); emit([1], anchors=[one['id']])": "whose anchor it had acked or failed",
            "os.fork() or (os.setsid(), time.sleep(4)); os._exit(3)": "exited with status 3",
        }
        for fault, error in faults.items():
            with self.subTest(fault):
                for name in ("faulted", "pids", "notes"):
                    (self.home / name).unlink(missing_ok=True)
                code = f"for one in tuples():\n  if one['tuple'] == [10] and once('faulted'): {fault}; time.sleep(600)\n  relay(one)"
                log = self.finish(self.run_bolt(code, 200, timeout="2s"))
                self.assertRegex(
                    log,
                    f"in 'work': the child '{PYTHON} child.py' of task 2, pid {self.notes('pids')[0]}, .*{error}",
                )
                self.assertEqual(set(self.output() + self.notes()), set(range(200)))
                self.assertEqual([is_alive(pid) for pid in self.notes("pids")], [False, False])

    def test_a_busy_child_is_not_taken_for_dead(self):
        """It takes 100 ms a tuple, never acks or emits, and has 500 waiting."""
        code = "for one in tuples(): time.sleep(0.1); note(one['tuple'][0])"
        run = self.run_bolt(code, 500, timeout="2s", top={"config": {"stop_timeout": "2s"}})
        self.assertEqual(self.await_notes(70, run)[:70], list(range(70)))
        self.stop(run)
        self.assertEqual((len(self.notes("pids")), self.figures("work")["errors"]), (1, 0))

    def test_nor_is_one_that_was_fast_and_turns_slow_and_silent(self):
        code = "for one in tuples():\n  if one['tuple'][0] < 5000: relay(one)\n  else: time.sleep(0.1); note(1)"
        run = self.run_bolt(code, 20_000, timeout="2s", top={"config": {"stop_timeout": "2s"}})
        self.await_notes(50, run)
        self.stop(run)
        self.assertEqual(len(self.notes("pids")), 1)

    def test_many_slow_starts_together_are_no_hang(self):
        self.finish(
            self.run_bolt(
                "time.sleep(3)\nfor one in tuples(): relay(one)",
                200,
                timeout="2s",
                parallelism=4,
                tasks=20,
            )
        )
        self.assertEqual((len(self.notes("pids")), sorted(self.output())), (20, list(range(200))))

    def test_only_the_tuple_that_kills_becomes_a_dead_letter(self):
        top = {
            "config": {"dead_letter": "letters", "max_tries": 2},
            "channels": {"letters": {"type": "file", "dir": "data"}},
        }
        self.finish(
            self.run_bolt(
                "for one in tuples(): assert one['tuple'] != [30]; relay(one)", 100, top=top
            )
        )
        self.assertEqual(set(range(100)) - set(self.output()), {30})
        (letter,) = self.run_verb("channel", "dump", "data").stdout.splitlines()
        self.assertIn("AssertionError", letter)

    def test_so_it_does_if_the_child_acks_in_batches(self):
        code = """
            held = []
            for one in tuples():
                assert one["tuple"] != [700]
                if one["stream"] != "__tick":
                    held.append(one)
                while held and one["stream"] == "__tick":
                    relay(held.pop())
            """
        config = {"dead_letter": "letters", "max_tries": 1, "tick": "200ms"}
        top = {"config": config, "channels": {"letters": {"type": "file", "dir": "data"}}}
        self.finish(self.run_bolt(code, 1000, top=top))
        self.assertEqual(set(range(1000)) - set(self.output()), {700})

    def test_what_goes_wrong_at_the_end_is_told(self):
        for code, said in (
            ("for one in tuples(): time.sleep(0.2); os.kill(os.getpid(), 11)", "killed by SIGSEGV"),
            ("for one in tuples(): time.sleep(600)", "hung"),
            ("for one in tuples(): pass", "neither acked nor failed 3 of its inputs"),
            (
                "try:\n  for one in tuples(): relay(one)\nfinally:\n  time.sleep(600)",
                "did not exit",
            ),
        ):
            run = self.run_bolt(code, 3, top={"guarantee": "at-most-once"}, timeout="1s")
            self.assertIn(said, self.finish(run))

    def test_a_thread_that_reports_does_not_hide_a_hang(self):
        code = """
            for one in tuples():
                while one["tuple"] == [5] and (os.environ.get("HUNG") or once("hung")):
                    os.environ["HUNG"] = "yes"
                    send("metrics", name="alive")
                    time.sleep(0.1)
                relay(one)
            """
        run = self.run_bolt(code, top={"config": {"message_timeout": "1s"}}, timeout="500ms")
        self.assertIn("gave only logs, errors or metrics for 2 s", self.finish(run))
        self.assertEqual(set(self.output()), set(range(20)))

    def test_a_child_that_never_starts_ends_the_run(self):
        self.assertRegex(
            self.finish(self.run_bolt("1 / 0"), 1), "cannot start: .*ZeroDivisionError"
        )
        for command, cause in (
            ([PYTHON, "missing.py"], "can't open file"),
            (["no-such-program"], "No such file"),
        ):
            self.assertRegex(
                self.finish(self.run_bolt("", command=command), 1),
                f"t.yaml:1: 'work' cannot start: .*{cause}",
            )

    def test_bad_options_are_refused(self):
        for options, error in (
            ({"command": "python3 child.py"}, "no shell splits the command"),
            ({"conf": "[1]"}, "'conf' is no JSON object"),
            ({"conf": '{"a":' * 100_000}, "'conf' is no JSON object"),
            ({"direct": ["other"]}, "'other' is not one of its streams"),
            ({"dir": "absent"}, "'absent' is no directory"),
            (
                {"top": {"guarantee": "exactly-once", "state": {"dir": "s"}}},
                "its child is in no checkpoint",
            ),
        ):
            self.assertIn(error, self.finish(self.run_bolt("", **options), 2))


class Lives(ShellCase):
    STUBBORN = """
        import signal, subprocess
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        note(subprocess.Popen(["sleep", "600"]).pid, "pids")
        next(tuples())
        note("deaf")
        time.sleep(600)
        """

    def test_no_child_or_grandchild_outlives_its_worker(self):
        for number, workers in ((signal.SIGKILL, 1), (signal.SIGTERM, 1), (signal.SIGKILL, 2)):
            with self.subTest(signal=number, workers=workers):
                for name in ("pids", "notes"):
                    (self.home / name).unlink(missing_ok=True)
                top = {"workers": workers, "config": {"stop_timeout": "2s"}}
                run = self.run_bolt(self.STUBBORN, top=top, parallelism=2)
                self.await_notes(2, run)
                self.assertEqual([is_alive(pid) for pid in self.notes("pids")], [True] * 4)
                self.assertEqual(
                    run.end(number), 0 if number == signal.SIGTERM else -number, run.log
                )
                self.until(lambda: not any(map(is_alive, self.notes("pids"))), seconds=10)

    def test_a_child_has_time_to_write_its_files_at_the_end(self):
        code = "try:\n  for one in tuples(): relay(one)\nfinally:\n  time.sleep(0.2); note('saved')"
        self.finish(self.run_bolt(code))
        self.assertEqual(self.notes(), ["saved"])

    def test_the_children_of_one_executor_end_side_by_side(self):
        code = "try:\n  for one in tuples(): relay(one)\nfinally:\n  time.sleep(0.5); note(1)"
        run = self.run_bolt(code, source={"type": "generate", "rate": 100}, tasks=24)
        self.until(self.output, run)
        self.stop(run)
        self.assertEqual(len(self.notes()), 24)

    def test_children_keep_off_the_pinned_cores_and_inherit_no_descriptor(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("it needs two CPUs")
        code = "note([sorted(os.sched_getaffinity(0)), sorted(os.listdir('/proc/self/fd'))])\nfor one in tuples(): relay(one)"
        self.finish(self.run_bolt(code, parallelism=3))
        pinned = {
            one["cpu"]
            for one in json.loads(self.run_verb("plan", "t.yaml", "--json").stdout)["executors"]
        }
        for cpus, descriptors in self.notes():
            self.assertTrue(cpus and pinned.isdisjoint(cpus), (cpus, pinned))
            self.assertEqual(descriptors, ["0", "1", "2", "3"])  # The last is the listing's own.
