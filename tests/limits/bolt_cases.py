"""The limits of scripts and windows."""

import json

from jobs import (
    HUGE,
    ONE,
    OUT,
    About,
    check,
    lua,
    lua_silent,
    names,
    reading,
    start,
)
from limits_rig import GIB, KIB, MIB, Job, Limit


def lua_fields(count):
    spout = {**ONE, "fields": dict.fromkeys(names(count), 1)}
    return start({"type": "filter", "where": "+".join(names(count)) + ">0"}, OUT, spout=spout)


def parsing(pattern, line):
    return reading("lines", line, {"type": "parse", "regex": pattern}, OUT)


def bolt_option(kind, name, unit="", **options):
    return lambda n: check({"type": kind, name: f"{n}{unit}", **options})


COUNTING = {"compute": {"n": "count"}}


def event_time(year):
    seconds = (year - 1970) * 31_556_952 + 86_400 * 180
    window = {"type": "window", "time": "x", "time_unit": "s", "length": "1s", **COUNTING}
    return start(window, OUT, spout={**ONE, "fields": {"x": seconds}})


def joining(count):
    """Each tuple is held as a little over 1 KiB, and matches none."""
    spouts = {
        key: {**ONE, "count": count // 2, "fields": {"k": key, "t": 1, "x": "text(900)"}}
        for key in "ab"
    }
    join = {
        "type": "join",
        "from": ["a", "b"],
        "on": ["k"],
        "time": "t",
        "length": "1h",
        "max_held": "1MiB",
    }
    return Job("run t.yaml", {"t.yaml": json.dumps({"spouts": spouts, "bolts": {"j": join}})})


def median(count):
    """Of the odd numbers from 1,000,001, less what it should be."""
    spout = {**ONE, "count": count, "fields": {"x": "sequence(1000001, 2)"}}
    window = {"type": "window", "length": count, "compute": {"m": "quantile(x, 0.5)"}}
    verdict = f"local off = math.abs(m / {10**6 + count} - 1) emit(off == 0 and 'exact' or off < 0.008 and 'near')"
    return start(window, {"type": "map", "script": verdict, "fields": ["v"]}, OUT, spout=spout)


CASES = {
    "Scripting": {
        "`time_limit`": About(
            lambda n: lua(f"for i = 1, {n} do end emit('ok')"), 10**7, 10**15, "time_limit", 1, "ok"
        ),
        "`memory_limit`": [
            About(
                lambda n: lua(
                    f"local t = {{}} for i = 1, {n} do t[i] = ('x'):rep(2^20 - 9) .. i end emit('ok')"
                ),
                56,
                10**6,
                "memory_limit",
                1,
                "ok",
            ),
            About(
                lambda n: lua(f"local s = ('x'):rep({n}) emit('ok')"),
                24 * MIB,
                2 * GIB - 1000,
                "memory_limit",
                1,
                "ok",
            ),
            About(
                lambda n: lua_silent(f"local s = ('x'):rep(2^20) for i = 1, {n} do emit(s) end"),
                60,
                10**6,
                "memory_limit",
                1,
            ),
        ],
        "One piece of code": [
            Limit(
                lambda n: lua("emit('ok') --".ljust(n, "x")),
                256 * KIB,
                10**6,
                "256 KiB",
                gives="ok",
            ),
            Limit(lua_fields, 150, 1024, "150", gives="1\t1"),
        ],
        "A string pattern": Limit(
            lambda n: lua(f"emit(('a'):rep({n}):find(('.'):rep({n})) and 'ok')"),
            4096,
            10**7,
            "4,?096|too long",
            0,
            "ok",
        ),
        "Callbacks of `gsub` or `sort`": Limit(
            lambda n: lua(
                f"local function f(n) if n > 0 then ('a'):gsub('a', function() f(n - 1) end) end end f({n}) emit('ok')"
            ),
            32,
            10**6,
            "deep|nest",
            0,
            "ok",
        ),
        "Tables in a tuple": [
            About(
                lambda n: lua_silent(
                    f"local t, all = {{}}, {{}} for i = 1, 999 do t[i] = true end for i = 1, {n} do all[i] = t end emit(all)"
                ),
                1999,
                10**6,
                "2,?000,?000|items",
                0,
            ),
            About(
                lambda n: lua_silent(f"local t = 1 for i = 1, {n} do t = {{t, t}} end emit(t)"),
                19,
                32,
                "2,?000,?000|items",
                0,
            ),
        ],
        "The work of `parse` on one text": [
            About(
                lambda n: parsing("^(?<a>(a+)+$|a)", "a" * n + "!"),
                18,
                10**6,
                "steps|backtrack",
                0,
                r"\na\n",
            ),
            About(
                lambda n: parsing("^(?:(a)|b)*(?<z>ok)$", "a" * n + "ok"),
                100_000,
                15 * MIB,
                "steps|backtrack",
                0,
                r"\nok",
            ),
        ],
        "What `log` writes": [
            Limit(
                lambda n: reading("lines", "x" * n, {"type": "log"}),
                256,
                16 * MIB,
                r'"x{256}(?!x|"\n)',
                0,
                'x{256}"',
            ),
            Limit(
                lambda n: start({"type": "log"}, spout={**ONE, "count": n}),
                100,
                10**6,
                "skipped",
                0,
            ),
        ],
    },
    "Windows": {
        "Event times": [
            Limit(event_time, 2238, 10**9, "time.*(range|2238)", 0, r"\t1\n"),
            Limit(lambda n: event_time(2000 - n), 299, 10**9, "time.*(range|1701)", 0, r"\t1\n"),
        ],
        "`length`, `slide`, `gap`, `lag`, `within`": [
            *(
                Limit(bolt_option("window", key, "d", **COUNTING, **more), 3650, HUGE, "3650")
                for key, more in (
                    ("length", {}),
                    ("slide", {"length": "3650d"}),
                    ("gap", {}),
                    ("lag", {"length": "1s", "time": "x"}),
                )
            ),
            Limit(bolt_option("dedupe", "within", "d"), 3650, HUGE, "3650"),
        ],
        "`length` and `slide` by count": Limit(
            lambda n: start({"type": "window", "length": n, **COUNTING}, OUT),
            10**12,
            10**18,
            r"to 10\^12 tuples",
        ),
        "`length`/`slide`": Limit(
            lambda n: check({"type": "window", "length": n, "slide": 1, **COUNTING}),
            10**8,
            10**12,
            r"10\^8|100,?000,?000\b",
        ),
        "`n` of `top`": Limit(
            lambda n: start({"type": "top", "of": "x", "n": n}, OUT), 10**8, HUGE, "to 100000000"
        ),
        "What a task of `join` holds": About(joining, 980, 10**9, "max_held", 1),
        "Distinct values for which a quantile is exact": Limit(
            median, 128, 10**6, "near", 0, "exact"
        ),
        "Keys that a task of `dedupe` remembers": Limit(
            lambda n: start({"type": "dedupe", "max_keys": n}, OUT),
            4 * 10**9,
            HUGE,
            "to 4000000000",
        ),
    },
}
