"""Makes stores from made-up logs, which is the quickest way to a store whose right answer is known."""

from pathlib import Path

import pytest

HEADER = '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n,%,us,,us,us,us,\n'
FAILURE = "======== Error: Application returned non-zero code 1\n"


def nvprof_summary(activities):
    """Return nvprof's table of some activities, each given as microseconds or as (microseconds, number of calls)."""
    lines = []
    for name, times in activities.items():
        time, calls = times if isinstance(times, tuple) else (times, 1)
        kind = "API calls" if name.startswith(("cuda", "cuLaunch")) else "GPU activities"
        lines.append(f'"{kind}",50.0,{time * calls:.6f},{calls},{time:.6f},{time:.6f},{time:.6f},"{name}"\n')
    return HEADER + "".join(lines)


@pytest.fixture
def imported(cli):
    """Give a function that imports a summary for each value of the parameter `v`, and returns the store.

    A list of summaries are repeats, and None is a failure.
    """

    def make(points, out="o", label=""):
        folder = Path(f"logs-{out}-{label}")
        folder.mkdir()
        for value, summaries in points.items():
            repeats = summaries if isinstance(summaries, list) else [summaries]
            for number, activities in enumerate(repeats):
                banner = f"=={number + 1}== Profiling application: ./app {value}\n"
                body = nvprof_summary(activities) if activities else FAILURE
                (folder / f"{value}-{number}.csv").write_text(banner + body)
        code = 1 if None in points.values() else 0
        cli("import", folder, "--out", out, "--command", "app {v}", "--label", label, code=code)
        return out

    return make
