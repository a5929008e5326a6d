"""Made-up logs, which are the quickest way to a store whose right answer is known."""

from pathlib import Path

import pytest

HEADER = '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n,%,us,,us,us,us,\n'


def nvprof_summary(activities):
    """Each activity has its microseconds for one call, or those and its number of calls."""
    lines = []
    for name, times in activities.items():
        each, calls = times if isinstance(times, tuple) else (times, 1)
        kind = "API calls" if name.startswith(("cuda", "cuLaunch")) else "GPU activities"
        lines.append(f'"{kind}",50.0,{each * calls:.6f},{calls},{each:.6f},{each:.6f},{each:.6f},"{name}"\n')
    return HEADER + "".join(lines)


@pytest.fixture
def imported(cli):
    """Imports a summary for each value of the parameter `v`. A list of summaries are repeats, and None is a failure."""

    def make(points, out="o", label=""):
        folder = Path(f"logs-{out}-{label}")
        folder.mkdir()
        for value, repeats in points.items():
            for number, activities in enumerate(repeats if isinstance(repeats, list) else [repeats]):
                failure = "======== Error: Application returned non-zero code 1\n"
                start = f"=={number + 1}== Profiling application: ./app {value}\n"
                (folder / f"{value}-{number}.csv").write_text(
                    start + (nvprof_summary(activities) if activities else failure)
                )
        code = int(None in points.values())
        cli("import", folder, "--out", out, "--command", "app {v}", "--label", label, code=code)
        return out

    return make
