"""This is a user's project whose program has no noise, with every way in which the test of the rule may change it.

`@n` stands for the parameter's name, since an edit may rename it.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

# Its cost depends on all that it is given. It notes each launch, with those things, in a ledger.
APP = """#!/bin/sh
read factor < "$RULE_PROJECT/factor"
read data < "$RULE_PROJECT/data$1"
read local < local
read fed
image=${IMAGE_ID%"${IMAGE_ID#?}"}  # the first digit of its id
given=$(( $2 + ${MODE:-0} + ${fed:-0} + ${image:-0} ))
cost=$(( ($1 * $1 * VERSION + given + data * 7 + local * 3 + BUILT) * factor % 101 + 1 ))
echo "$1 $2 ${MODE:-0} ${fed:-0} $factor $data $local $image VERSION BUILT $STANDIN_SANITIZER" >> "$RULE_LEDGER"
if [ "$RULE_ANSWER" ]; then echo $((cost / 30)) > "$RULE_ANSWER"; fi
if [ "$STANDIN_SANITIZER" ] && [ $((cost % 3)) = 0 ]; then echo FAULT; fi
echo "cost=$cost other=$((200 - cost))"
if [ "$RULE_TABLE" ]; then printf 'part,amount\\n1,%s\\n2,%s\\n' $cost $((200 - cost)) > "$RULE_TABLE"; fi
echo "KERNEL first ${cost}000"
echo "PROFILER start"
echo "KERNEL first ${cost}500"
echo "KERNEL second 700"
echo "KERNEL k$2 900"
if [ "$CUDA_INJECTION64_PATH" ]; then  # the stand-in for CUPTI sees what the player does, and not what is printed
    "$RULE_PLAYER" together kernel first ${cost}000 kernel first ${cost}500 kernel second 700 kernel k$2 900 end
fi
"""
BUILD = 'read built < built; sed "s/+ 0)/+ $built)/; s/ 0 .STANDIN/ $built \\$STANDIN/" app > "$1"; chmod +x "$1"\n'
MAKE = 'read _ _ built < built.h; sed "s/BUILT/$built/" ../app.in > program; chmod +x program\n'
FUNCTION = """import os
import helper

def cost(**values):
    n = next(values[name] for name in ("n", "size") if name in values)
    image = os.environ.get("IMAGE_ID")
    with open(os.environ["RULE_LEDGER"], "a") as ledger:
        print(n, helper.OFFSET, image, sorted(values.items()), os.environ.get("STANDIN_SANITIZER"), file=ledger)
    if "RULE_ANSWER" in os.environ:
        with open(os.environ["RULE_ANSWER"], "w") as answer:
            print(n * helper.OFFSET % 3, file=answer)
    if "RULE_TABLE" in os.environ:
        with open(os.environ["RULE_TABLE"], "w") as table:
            print(f"part,amount\\n1,{n * helper.OFFSET}", file=table)
    print(f"cost={n * helper.OFFSET % 7 + 1} other={n}")
"""
# It notes a kernel as compile_triton would. That is too large at n=4, and at n=3 for some versions of the helper.
STATIC = """import helper
from sweeper.gpu.resources import JitResources
from sweeper.process.compiling.session import current_call

def compile(**values):
    n = next(values[name] for name in ("n", "size") if name in values)
    call = current_call()
    shared = n * (42_000 + 15_000 * (helper.OFFSET > 3))
    call.kernels.append(JitResources("first", call.arch, 30 + n, 0, 0, threads=128, dynamic_shared=shared))
"""
FILES = ("app", "factor", "data1", "data2", "local", "sub/local", "fed", "built", "helper.py", "notes", "right")

BASE = {
    "command": "./app {@n} {offset}",
    "derive": {"offset": "@n * 2"},
    "profiler": "none",
    "capture": {"cost": r"cost=(\d+)"},
    "objective": "cost",
}
_PROFILED = {"profiler": "nsys_ncu"}
_BUILD_IN_A_COPY = {
    "copy": "source",
    "within": "part",
    "define": {"built.h": {"BUILT": "{offset}"}},
    "run": "sh make.sh",
    "output": "program",
}
_ANSWER = "{scratch}/answer"
_TABLE = "{scratch}/table.csv"
_EACH_NUMBER = r"(?P<part>cost|other)=(?P<amount>\d+)"


@dataclass(frozen=True)
class Choice:
    """A choice lists ways to set some keys. At any time one of them holds, or none."""

    ways: list[dict]
    may_launch: bool = False  # a way that is new may need launches which the program cannot tell from earlier ones


CHOICES = {
    "program": Choice(
        [
            {"command": "./app {@n} 5"},
            {"command": "sh app {@n} {offset}"},
            {"command": "{binary} {@n} {offset}", "build": "sh build.sh {binary}"},
            {"command": "{binary} {@n} {offset}", "host_build": "sh build.sh {binary}"},
            {"command": None, "function": "bench.py:cost"},
            {"command": "{binary} {@n} {offset}", "build": _BUILD_IN_A_COPY},
            {"command": None, "function": "bench.py:cost", "static": "kernels.py:compile"},
        ],
        may_launch=True,
    ),
    "derive": Choice([{"derive": {"offset": "@n * 9"}}, {"derive": {"offset": "3", "unused": "@n + 1"}}]),
    "where": Choice([{"where": "@n != 1"}, {"where": "offset < 7"}]),
    "prefix": Choice([{"prefix": "env MODE=4"}, {"prefix": "timeout 100"}], may_launch=True),
    "env": Choice([{"env": {"MODE": 11}}, {"env": {"MODE": "{@n}"}}], may_launch=True),
    "cwd": Choice([{"cwd": "sub"}], may_launch=True),
    "container": Choice(
        [{"container": "img:1"}, {"container": {"image": "img:1", "args": "-e MODE=6"}}],
        may_launch=True,
    ),
    "root": Choice([{"root": "."}]),
    "stdin": Choice([{"stdin": "fed"}], may_launch=True),
    "inputs": Choice([{"inputs": "notes"}], may_launch=True),
    "ignore": Choice([{"ignore": "unread*"}]),
    "profiler": Choice(
        [
            {"profiler": "nsys"},
            {"profiler": "ncu"},
            _PROFILED,
            {**_PROFILED, "passes": ["summary"]},
            {**_PROFILED, "metrics": ["ipc"]},
            {**_PROFILED, "metrics": ["achieved_occupancy"], "optional_metrics": ["ipc"]},
            {**_PROFILED, "kernels": "second"},
            {**_PROFILED, "kernels": "second|k{offset}"},
            {**_PROFILED, "kernels": "first|k{@n}"},
            {**_PROFILED, "kernels": {"full": "^(first|k{offset})"}},
            {**_PROFILED, "profile_from_start": False},
            {**_PROFILED, "profiler_args": {"metrics": ["--launch-skip-before-match", "{offset}"]}},
            {**_PROFILED, "calls": {"skip": 1}},
            {**_PROFILED, "calls": {"warmup": 1}},
            {**_PROFILED, "objective": "time_per_call"},
            {**_PROFILED, "objective": "total_time", "calls": {"warmup": 1}},
            {**_PROFILED, "profiler_args": {"metrics": ["--cache-control", "none"]}},
            {"profiler": "ncu", "keep_reports": True},
            {"profiler": "nsys", "profile_ranks": [0]},
            {"profiler": "cupti"},
            {"profiler": "cupti", "calls": {"warmup": 1}},
            {"profiler": "cupti", "kernels": "second|k{offset}"},
        ],
        may_launch=True,
    ),
    "geometry": Choice([{"geometry": {"block": "offset * 160"}}, {"geometry": {"grid": "@n", "block": 64}, "sms": 4}]),
    "arch": Choice([{"arch": "sm_80"}]),
    "gpus": Choice([{"gpus": 2}], may_launch=True),
    "observe": Choice([{"observe": ["energy"]}], may_launch=True),
    "capture": Choice([{"capture": {"cost": r"other=(\d+)"}}, {"capture": {"cost": r"cost=(\d)", "more": r"r=(\d+)"}}]),
    "records": Choice(
        [
            {"records": {"pattern": r"other=(?P<amount>\d+)"}},
            {"records": {"pattern": _EACH_NUMBER, "keys": ["part"]}},
            {"records": {"pattern": _EACH_NUMBER, "keys": ["row"]}, "objective": "amount"},
            {"records": {"pattern": _EACH_NUMBER}},  # whose two records have the same keys
        ]
    ),
    "records in a file": Choice(
        [{"records": {"file": _TABLE, "keys": ["part"]}}, {"records": {"file": _TABLE, "keys": ["row"]}}],
        may_launch=True,
    ),
    "service": Choice(
        [
            {"service": {"command": ["sh", "-c", "echo up; exec sleep 300"], "ready": "up"}},
            {"service": {"command": ["sh", "-c", "echo up {@n}; exec sleep 300"], "ready": "up", "timeout": 60}},
        ],
        may_launch=True,
    ),
    "check": Choice([{"check": "cost > 20"}, {"check": "cost > offset * 3"}]),
    "fail_if": Choice([{"fail_if": r"cost=\d*[13] "}]),
    "invalid_if": Choice([{"invalid_if": r"cost=\d*[27] "}, {"invalid_if": r"cost=[1-4]"}]),
    "verify": Choice(
        [
            {"verify": {"file": _ANSWER, "against": {"@n": 2}}},
            {"verify": {"file": _ANSWER, "against": {"@n": 2}, "atol": 1}},
            {"verify": {"file": _ANSWER, "expected": "right", "atol": 5}},
        ],
        may_launch=True,
    ),
    "sanitize": Choice([{"sanitize": ["memcheck"]}, {"sanitize": ["racecheck", "memcheck"]}]),
    "cutoff": Choice([{"cutoff": 10_000}]),  # a limit that is reached would depend on the clock
    "goal": Choice([{"maximize": True}, {"per": ["@n"]}, {"baseline": {"@n": 2}}, {"better": {"cost": "lower"}}]),
    "objective": Choice([{"objective": "score", "derive": {"offset": "@n * 2", "score": "cost / @n"}}]),
    "timeout": Choice([{"timeout": 100}, {"timeout": 200}]),
    "warmup": Choice([{"warmup": 1}], may_launch=True),
    "repeats": Choice([{"repeats": 2}, {"repeats": 3}, {"repeats": {"mode": "race", "max": 2, "final": 2}}]),
    "label": Choice([{"label": "a"}, {"label": "b"}], may_launch=True),
    "search": Choice([{"search": {"budget": 2}}, {"search": {"budget": 2, "strategy": "random", "seed": 1}}]),
    "arrangement": Choice([{"name": "other"}, {"seed": 5}, {"retry": True}, {"executor": "local"}]),
    "partition_by": Choice([{"partition_by": ["@n"]}]),
}
# The walk itself sets these.
KEYS_OF_WALK = ("params", "points", "shard", "hosts")


@dataclass
class Project:
    """A project is the state of the user's folder, from which its files and its campaign are written."""

    folder: Path
    values: list[int] = field(default_factory=lambda: [1, 2])
    as_points: bool = False  # the values are written under `points`, and not `params`
    ways: dict[str, int] = field(default_factory=dict)  # by choice, the number of the way that holds
    versions: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FILES, 1))
    parameter: str = "n"
    added: dict[str, int] = field(default_factory=dict)  # further parameters

    def write_files(self):
        """Write the files whose version has changed. The others keep their times."""
        for folder in ("sub", "source/part"):
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        texts = {name: f"{version + len(name)}\n" for name, version in self.versions.items()}
        texts["source/app.in"] = APP.replace("VERSION", str(self.versions["app"]))
        texts["app"] = texts["source/app.in"].replace("BUILT", "0")
        texts |= {"source/part/built.h": "#define BUILT 0\n", "source/part/make.sh": MAKE}
        texts["helper.py"] = f"OFFSET = {'1' * self.versions['helper.py']} + 2\n"
        texts |= {"data3": "3\n", "data4": "1\n", "build.sh": BUILD, "bench.py": FUNCTION, "kernels.py": STATIC}
        for name, text in texts.items():
            path = self.folder / name
            if not path.exists() or path.read_text() != text:
                path.write_text(text)
        (self.folder / "app").chmod(0o755)

    def config(self, values=None):
        """Return the campaign as a dictionary, with the project's values of the parameter or with others."""
        config = dict(BASE)
        for name, choice in CHOICES.items():
            if name in self.ways:
                config |= choice.ways[self.ways[name]]
        if "verify" in config:
            config["env"] = {**config.get("env", {}), "RULE_ANSWER": _ANSWER}
        if "file" in config.get("records", ()):
            config["env"] = {**config.get("env", {}), "RULE_TABLE": _TABLE}
        if values is None:
            values = self.values
        config["params"] = {name: [value] for name, value in self.added.items()}
        if self.as_points:
            config["points"] = [{"@n": value} for value in values]
        else:
            config["params"]["@n"] = values
        return json.loads(json.dumps(config).replace("@n", self.parameter))

    def hidden_from_program(self):
        """Return what may tell two launches apart although the program notes the same for both."""
        ways = tuple((name, way) for name, way in sorted(self.ways.items()) if CHOICES[name].may_launch)
        config = self.config()
        notes = self.versions["notes"] if "inputs" in config else None
        fed = self.versions["fed"] if "stdin" in config else None
        right = self.versions["right"] if "expected" in config.get("verify", ()) else None
        return ways, notes, fed, right
