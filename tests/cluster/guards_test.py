"""What travels with a topology, and what is refused before it can do harm."""

from cluster_rig import COUNTING, ENDLESS, ClusterCase


class Resources(ClusterCase):
    def test_input_that_travels_resumes_after_a_move_and_a_replacement(self):
        cluster = self.begin(hosts=3)
        self.write_words(20_000)
        (self.home / "resources").mkdir()
        (self.home / "in.txt").rename(self.home / "resources/in-1.txt")
        text = COUNTING.replace("in.txt", "'resources/in-*.txt'")
        self.assertNotIn("host", self.submit(text)["components"]["lines"])
        self.await_output()
        cluster.ask("rebalance", "t", "-n", "2")
        self.await_output()
        self.submit(text, "--replace", "--set", "rate=0")
        self.await_status("FINISHED", seconds=120)
        self.assertTrue(sorted(self.rows()) == self.wanted)

    def test_a_word_is_no_path_just_because_a_resource_has_its_name(self):
        self.begin()
        self.write("in.txt", "a\n")
        self.write("X", "")
        self.submit(
            "name: t\nspouts: {in: {type: lines, path: in.txt}}\n"
            "bolts: {cut: {type: static, from: in, value: X}, out: {type: write, from: cut, path: out.tsv}}",
            "--resource",
            "X",
        )
        self.await_status("FINISHED")
        self.assertIn("X", self.rows()[0])
        self.assertNotIn("resources", self.rows()[0])


class Guards(ClusterCase):
    def test_options_that_would_do_nothing_are_refused(self):
        self.begin()
        self.write("t.yaml", ENDLESS)
        self.assertIn(
            "under 'config'", self.refused("submit", "t.yaml", "-c", "topology.debug=true")
        )
        for flags in (["-Dx=1"], ["-Xmx1g"], ["--dead-letters", "dead"]):
            self.assertIn("no Flume file", self.refused("submit", "t.yaml", *flags))
        self.submit(ENDLESS)
        self.assertIn(
            "did you mean 'out'",
            self.refused("submit", "t.yaml", "--replace", "--drop-state", "outt"),
        )

    def test_run_cannot_use_the_state_of_a_running_topology(self):
        self.begin()
        self.write_words(20_000)
        self.submit(COUNTING)
        run = self.millrace("run", "t.yaml", "--set", "workers=1")
        self.assertIn("is in use by another run", run.stderr)
        self.finish_exactly()

    def test_a_daemon_checks_its_file_and_starts_nothing(self):
        self.write("good.yaml", "dir: own\n")
        self.write("bad.yaml", "dir: own\nleese: 5s\n")
        for daemon in ("coordinator", "supervisor"):
            good = self.millrace(daemon, "good.yaml", "--check")
            self.assertEqual((good.returncode, good.stdout), (0, "the settings are valid\n"))
            bad = self.millrace(daemon, "bad.yaml", "--check")
            self.assertEqual(bad.returncode, 2)
            self.assertRegex(bad.stderr, "bad.yaml:2: .*did you mean 'lease'")
        self.assertFalse((self.home / "own").exists())

    def test_a_daemon_takes_no_directory_that_has_other_files(self):
        self.write("mine/letter.txt", "")
        mode = (self.home / "mine").stat().st_mode
        run = self.millrace("cluster", "dev", "--dir", "mine")
        self.assertIn("has other files", run.stderr)
        self.assertEqual((self.home / "mine").stat().st_mode, mode)

    def test_a_host_that_has_left_fails_no_reading(self):
        cluster = self.begin(supervisor={"lease": "2s"})
        text = "name: t\nspouts: {in: {type: seq}}\nbolts: {out: {type: hold, from: in}}"
        lost = self.submit(text)["workers"][0]["host"]
        cluster.lose(lost)
        self.until(lambda: self.show()["workers"][0]["host"] != lost)
        logs = cluster.verb("logs", "t")
        self.assertEqual(logs.returncode, 0)
        self.assertIn(f"host '{lost}', which it once used, has left", logs.stderr)

    def test_a_worker_that_gets_no_folder_is_reported_and_can_be_killed(self):
        cluster = self.begin(hosts=1)
        (self.home / "host-1/workers").rmdir()
        self.write("host-1/workers", "")
        self.write("t.yaml", ENDLESS)
        cluster.verb("submit", "t.yaml")
        self.assertIn("it cannot be started", self.show()["workers"][0]["error"])
        cluster.ask("kill", "t")
        self.assertEqual(cluster.ask("list")["topologies"], [])
