"""This module sets up stand-ins for docker, podman and apptainer, which standins/runtime.py describes."""

import json
import shlex
import sys
from pathlib import Path

STANDIN = Path(__file__).parent / "standins" / "runtime.py"
FIRST_ID = "1" * 64
SECOND_ID = "2" * 64


class Runtimes:
    """This sets the stand-ins up, and tells what they were asked."""

    def __init__(self, state):
        self.state = state
        self.settings = {"variables": {}, "is_down": False, "has_toolkit": True, "start_seconds": 0}
        for folder in ("bin", "image-bin"):
            (state / folder).mkdir(parents=True)
        for name in ("docker", "podman", "apptainer"):
            words = [sys.executable, "-S", str(STANDIN), name, str(state)]
            self._write(state / "bin" / name, f'exec {shlex.join(words)} "$@"')
        self.tag(FIRST_ID)

    def _write(self, path, body):
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def set(self, **settings):
        self.settings |= settings
        (self.state / "images.json").write_text(json.dumps(self.settings))

    def tag(self, image_id):
        """Make `img:1`, and `img.sif` in the current folder, the image that has this id."""
        self.set(ids={"img:1": image_id})
        Path("img.sif").write_text(image_id)

    def install(self, name, body):
        """Put a program on the image's PATH alone."""
        self._write(self.state / "image-bin" / name, body)

    @property
    def calls(self):
        return [json.loads(line) for line in (self.state / "calls.jsonl").read_text().splitlines()]

    @property
    def running(self):
        return list(self.state.glob("running-*"))
