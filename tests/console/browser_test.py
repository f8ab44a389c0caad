"""The page, in Chromium and by keyboard. SCREENSHOTS names a folder for a picture of each step."""

import functools
import http.server
import os
import shutil
import tempfile
import threading
import unittest

from browser import ENTER, ESCAPE, Browser
from console_rig import MARKUP, PLUGINS, ConsoleCase, chain

# One executor of `enrich` can take under 500 tuples a second.
ORDERS = f"""
name: shop
workers: 2
state: {{dir: state}}
{PLUGINS}
spouts: {{orders: {{type: generate, fields: {{n: sequence}}, rate: 520}}}}
channels: {{journal: {{type: file, from: orders, dir: data, tuple_capacity: 100000}}}}
bolts:
  enrich: {{type: busy, from: journal, time: 2ms, sleeps: true, tasks: 4}}
  audit: {{type: busy, from: journal, time: 30us, parallelism: 2}}
  price: {{type: busy, from: enrich, time: 20us, parallelism: 3}}
  store: {{type: discard, from: [price, audit]}}
"""


@unittest.skipUnless(shutil.which("chromedriver"), "chromedriver is not installed")
class Page(ConsoleCase):
    def setUp(self):
        super().setUp()
        self.page = self.enterContext(
            Browser(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        )

    def see(self, selector, text=""):
        return self.until(lambda: [one for one in self.page.texts(selector) if text in one])

    def choose(self, selector):
        self.see(selector)
        self.page.choose(selector)

    def picture(self, name):
        if "SCREENSHOTS" in os.environ:
            self.page.save_picture(f"{os.environ['SCREENSHOTS']}/{name}.png")

    def shown_capacity(self, name):
        return float(self.see(f".box[data-name={name}] .value")[0])

    def test_a_slow_bolt_is_marked_and_cured_from_the_page(self):
        self.begin()
        self.submit(ORDERS)
        self.page.open(self.url)
        self.see("#topologies td", "enrich is the bottleneck")
        self.picture("cluster")
        self.choose("#topologies tbody a")
        self.see(".box.bottleneck", "enrich")
        self.see(".verdict code", "-e enrich=2")
        self.assertGreater(self.shown_capacity("enrich"), 0.8)
        self.until(lambda: len(self.get("/v1/topologies/shop/chart")["in"]) > 8)
        self.picture("topology")
        self.choose("[data-action=cure]")
        self.see("dialog[open]", "Rebalance shop")
        self.picture("rebalance")
        self.page.press(ENTER)
        self.until(lambda: len(self.page.texts(".box[data-name=enrich] .track")) == 2)
        self.until(
            lambda: 0.3 < self.shown_capacity("enrich") < 0.7 and not self.page.texts(".verdict"),
            90,
        )
        self.until(lambda: self.get("/v1/topologies/shop/components/enrich")["now"]["in"] > 505)
        self.choose("[data-action=theme]")
        self.assertEqual(
            self.page.run("return getComputedStyle(document.body).backgroundColor"),
            "rgb(18, 21, 26)",
        )
        self.picture("cured")
        for link, table in ("workers", "#links td"), ("logs", ".log"), ("hardware", ".thread"):
            self.choose(f"nav a[href$={link}]")
            self.see(table)
            self.picture(link)
        self.page.open(f"{self.url}/#/t/shop")
        self.choose("[data-action=deactivate]")
        self.see(".badge", "INACTIVE")
        self.page.press(ENTER)  # The focus has outlasted the refresh.
        self.see(".badge.active")
        self.assertEqual(self.page.errors(), [])
        self.choose("[data-action=kill]")
        self.see("dialog[open]")
        self.page.press(ESCAPE)
        self.assertEqual(self.show("shop")["status"], "ACTIVE")
        self.choose("[data-action=kill]")
        self.choose("dialog[open] [type=submit]")
        self.see("main", "None is submitted")

    def test_markup_in_a_tuple_and_in_an_error_is_text_and_the_token_is_asked_for(self):
        self.write("in.txt", f"{MARKUP}\n" * 20_000)
        self.write("token", "s" * 32)
        self.run_topology(
            "name: t\nguarantee: at-most-once\nspouts: {in: {type: lines, path: in.txt, rate: 50}}\n"
            "bolts: {bad: {type: filter, from: in, where: 'error(line)'}, out: {type: discard, from: bad}}",
            "--console-token-file",
            "token",
        )
        self.page.open(f"{self.url}/#/t/t")
        self.see("dialog[open]", "token")
        self.page.press("s" * 32 + ENTER)
        for path, selector in (
            ("t/t", "#components .error"),
            ("t/t/c/bad", "#last-error"),
            ("t/t/logs", ".log"),
            ("t/t/c/in", "#samples code"),
        ):
            self.page.open(f"{self.url}/#/{path}")
            if selector.startswith("#samples"):
                self.choose("[data-action=sample]")
            self.see(selector, MARKUP)
            self.assertEqual(self.page.texts("main img, main b"), [])
            self.picture(path.replace("/", "-"))
        self.page.open(f"{self.url}/#/hardware")
        self.see(".cpu.used", "bad")
        self.picture("pinned")

    def test_500_executors_are_drawn_with_no_box_on_another(self):
        bolts = "".join(
            f"  stage{n}: {{type: busy, from: {f'stage{(n - 1) // 2}' if n else 'in'}, time: {'4ms, sleeps: true' if n == 19 else '1us'}, parallelism: {1 if n == 19 else 22}}}\n"
            for n in range(24)
        )
        self.run_topology(
            f"name: t\n{PLUGINS}spouts: {{in: {{type: generate, fields: {{n: sequence}}, rate: 300}}}}\nbolts:\n{bolts}"
        )
        self.page.open(self.url)
        self.see(".box.bottleneck", "stage19")
        self.assertGreaterEqual(len(self.page.texts(".box .track")), 500)
        boxes = self.page.run(
            "return [...document.querySelectorAll('.frame')].map(one => one.getBoundingClientRect().toJSON())"
        )
        for one in boxes:
            self.assertEqual(
                [
                    other
                    for other in boxes
                    if abs(one["x"] - other["x"]) < one["width"]
                    and abs(one["y"] - other["y"]) < one["height"]
                ],
                [one],
            )
        self.picture("large")
        self.choose("#components th a[href*=Capacity]")
        self.see("#components tbody tr:first-child", "stage19")
        self.assertEqual(self.page.errors(), [])

    def test_another_site_s_page_triggers_nothing(self):
        self.run_topology(chain())
        self.write("site/index.html", "<p>Another site</p>")
        handler = functools.partial(
            http.server.SimpleHTTPRequestHandler, directory=self.home / "site"
        )
        site = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=site.serve_forever).start()
        self.addCleanup(site.shutdown)
        self.page.open(f"http://127.0.0.1:{site.server_port}/")
        script = """
          const tries = [{ mode: "no-cors" }, { mode: "no-cors", referrerPolicy: "no-referrer" }, { headers: { "X-XSRF-Header": "1" } }];
          return Promise.allSettled(arguments[0].flatMap(url => tries.map(more => fetch(url, { method: "POST", ...more }))));
        """
        routes = [
            f"{self.url}/v1/topologies/t/deactivate",
            f"{self.url}/api/v1/topology/t/deactivate",
        ]
        self.assertEqual(len(self.page.run(script, routes)), 6)
        self.assertEqual(self.stats()["status"], "ACTIVE")
