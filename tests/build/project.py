"""These functions write a small C project with a campaign, and say what its files hold."""

import json
from pathlib import Path

import sweeper

PRINTS_N = '#include <stdio.h>\nint main(void) { printf("v=%d\\n", N); }\n'


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def write_campaign(build, **keys):
    """Write c.yaml, which builds `app` in a copy of src/ for n=1 and n=2, and captures what follows `v=`."""
    campaign = {
        "build": {"copy": "src", "run": "make", "output": "app", **build},
        "command": "{binary}",
        "params": {"n": [1, 2]},
        "capture": {"v": "v=(.*)"},
        "repeats": 1,
        **keys,
    }
    Path("c.yaml").write_text(json.dumps(campaign))


def printed_values(*overrides):
    """Run the campaign, and return what the program printed at each point that counts."""
    table = sweeper.run("c.yaml", overrides)
    return [value for value, flags in zip(table["v"], table["flags"], strict=True) if "stale" not in str(flags)]


def state_of(folder):
    """Return the content, time, permissions and number of links of each file under a folder."""
    statuses = {path: path.stat() for path in Path(folder).rglob("*") if path.is_file()}
    return {
        path: (path.read_bytes(), status.st_mtime_ns, status.st_mode, status.st_nlink)
        for path, status in statuses.items()
    }


def count_builds():
    return sum(path.is_dir() for path in Path("outputs/c/builds").iterdir())
