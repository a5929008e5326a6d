"""These fixtures give a test a campaign with a server and a client, which talk over the loopback interface."""

import json
import shutil
import sys
from pathlib import Path

import pytest

PYTHON = [sys.executable, "-S", "-E"]  # quick to start, and deaf to PYTHONUNBUFFERED


@pytest.fixture
def study(here):
    """Return a function that writes study.yaml and gives its name. Its keywords replace keys of the campaign."""
    for script in ("server.py", "client.py"):
        shutil.copy(Path(__file__).with_name(script), here)
    for weights, model in enumerate(["a", "b", "c", "slow", "family", "adapter", "eager", "patient", "sharing"], 1):
        Path(f"{model}.weights").write_text(str(weights))

    def write(model=("a", "b"), request=(1, 2), service=(), **keys):
        campaign = {
            "params": {"request": request, "model": model},
            "service": {"command": [*PYTHON, "server.py", "{port}", "{model}"], "ready": "listening on {port}"},
            "command": [*PYTHON, "client.py", "{port}", "{request}"],
            "capture": {"weights": r"weights=(\d+)"},
            **keys,
        }
        campaign["service"].update(service)
        Path("study.yaml").write_text(json.dumps(campaign))
        return "study.yaml"

    return write


@pytest.fixture
def starts(here):
    """Return a function that gives the model of each start of the server since the function was last used."""

    def take():
        path = here / "starts.txt"
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return [line.split()[0] for line in lines]

    return take


@pytest.fixture
def run(cli):
    """Return a function that runs a campaign. Its result also has the `rows`, by their model and their request."""

    def run_campaign(*words, code=0):
        result = cli("run", *words, "--format", "json", code=code)
        result.rows = {(row["model"], row["request"]): row for row in result.json()}
        return result

    return run_campaign
