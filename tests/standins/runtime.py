"""A stand-in for docker, podman and apptainer, which follows each one's manual and isolates nothing but variables.

It is started as `runtime.py NAME STATE WORD ...`. In the folder STATE, `images.json` gives each tag's id, and
`calls.jsonl` gets each command line. A container has only the image's variables and those that it is given. An engine's
container outlives its client, as a daemon's does. Its start takes `start_seconds`, and its entrypoint prints a banner.
"""

import argparse
import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

NAME = sys.argv[1]
STATE = Path(sys.argv[2])
WORDS = sys.argv[3:]
SETTINGS = json.loads((STATE / "images.json").read_text())
IMAGE_VARIABLES = {"PATH": f"{STATE}/image-bin:/usr/bin:/bin", **SETTINGS["variables"]}
CANNOT_RUN = 125


def fail(message, code=CANNOT_RUN):
    print(message, file=sys.stderr)
    sys.exit(code)


def parse(flags, valued):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in flags.split():
        parser.add_argument(flag, action="store_true")
    for option in valued.split():
        parser.add_argument(option, action="append", default=[])
    parser.add_argument("image")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args(WORDS[1:])
    options.command = WORDS[WORDS.index(options.image) + 1 :]  # argparse takes -- out
    return options


def require_sources(pairs, mounts):
    sources = [pair.split(":")[0] for pair in pairs]
    sources += [dict(field.partition("=")[::2] for field in row)["source"] for row in csv.reader(mounts)]
    for source in sources:
        if source.startswith("/") and not Path(source).exists():
            fail(f"bind source path does not exist: {source}")


def inspect():
    if SETTINGS["is_down"]:
        fail("Cannot connect to the Docker daemon. Is the docker daemon running?", 1)
    if WORDS[-1] not in SETTINGS["ids"]:
        fail(f"Error: No such image: {WORDS[-1]}", 1)
    print(("sha256:" if NAME == "docker" else "") + SETTINGS["ids"][WORDS[-1]])


def run():
    own_options = "--gpus --group-add" if NAME == "docker" else "--device --userns --security-opt"
    options = parse("--rm -i -t", f"--name --user -e -v --mount -w --network --entrypoint --shm-size {own_options}")
    require_sources(options.v, options.mount)
    if getattr(options, "gpus", None) and not SETTINGS["has_toolkit"]:
        fail('docker: Error response from daemon: could not select device driver "" with capabilities: [[gpu]].')
    variables = {**IMAGE_VARIABLES, "IMAGE_ID": options.image.removeprefix("sha256:")}
    for setting in options.e:
        name, sign, value = setting.partition("=")
        if sign or name in os.environ:
            variables[name] = value if sign else os.environ[name]
    time.sleep(SETTINGS["start_seconds"])
    if not options.entrypoint:
        print("== BANNER v=999 ==", flush=True)
    stdin = None if options.i else subprocess.DEVNULL
    container = subprocess.Popen(options.command, env=variables, cwd=options.w[-1], stdin=stdin, start_new_session=True)
    record = STATE / f"running-{options.name[0]}"
    record.write_text(str(container.pid))
    code = container.wait()
    record.unlink(missing_ok=True)
    sys.exit(code if code >= 0 else 128 - code)


def remove():
    record = STATE / f"running-{WORDS[-1]}"
    if not record.exists():
        fail(f"Error: No such container: {WORDS[-1]}", 1)
    pid = int(record.read_text())
    record.unlink()
    os.killpg(pid, signal.SIGKILL)


def execute():
    options = parse("--cleanenv --nv", "--bind --mount --pwd --overlay")
    require_sources([pair for listed in options.bind for pair in listed.split(",")], options.mount)
    variables = {**({} if options.cleanenv else os.environ), **IMAGE_VARIABLES}
    variables["IMAGE_ID"] = Path(options.image).read_text()
    for name, value in os.environ.items():
        if name.startswith("APPTAINERENV_"):
            variables[name.removeprefix("APPTAINERENV_")] = value
    os.chdir(options.pwd[-1])
    os.execve(options.command[0], options.command, variables)


with (STATE / "calls.jsonl").open("a") as calls:
    calls.write(json.dumps([NAME, *WORDS]) + "\n")
ACTIONS = {"image": inspect, "run": run, "kill": remove, "rm": remove, "exec": execute}
ACTIONS.get(WORDS[0], lambda: fail(f"unknown command: {WORDS[0]}", 1))()
