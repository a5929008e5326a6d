"""This benchmark times 5,000 launches that do nothing, as a user meets them: once installed, and on a terminal."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.figures import print_figure, print_time_ratio
from benchmarks.measuring import python_command, side_by_side

ROWS = 50
COLUMNS = 100
POINTS = ROWS * COLUMNS

# These are too slow for all the points, so they get a few jobs and are compared job for job.
SLOW_PEERS = ("GNU parallel", "Hydra's multirun")
SLOW_PEER_JOBS = 20

INSTALLED_SWEEPER = ["env", "PYTHONPATH=installed", "installed/bin/sweeper"]
HYDRA_APP = """
import subprocess, hydra

@hydra.main(version_base=None)
def launch(config):
    subprocess.run(["/bin/true", str(config.n)])

launch()
"""
BARE_LOOP = f"""
import subprocess
for n in range({POINTS}):
    subprocess.run(["/bin/true", str(n)], stdout=subprocess.PIPE, start_new_session=True)
"""
BASH_LOOP = f"for a in {{1..{ROWS}}}; do for b in {{1..{COLUMNS}}}; do /bin/true $a $b; done; done"


def main() -> None:
    Path("app.py").write_text(HYDRA_APP)
    _install_sweeper()
    _time_launches()
    _time_help()


def _install_sweeper() -> None:
    checkout = Path(__file__).parents[1]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "installed", str(checkout)]
    subprocess.run(install, check=True, stderr=subprocess.DEVNULL)


def _time_launches() -> None:
    commands = {}
    for name, argv in _ways_to_launch().items():
        if shutil.which(argv[0]):
            commands[name] = argv
        else:
            print(f"{name} is not installed")
    costs = side_by_side(commands, rounds=5, before_each=lambda: shutil.rmtree("outputs", ignore_errors=True))

    bash = costs.pop("bash")
    for name, cost in costs.items():
        if name in SLOW_PEERS:
            ratio = (cost.seconds / SLOW_PEER_JOBS) / (bash.seconds / POINTS)
            print_figure(f"{name} / bash, for each job", ratio, detail=f"{SLOW_PEER_JOBS} jobs")
        else:
            print_time_ratio(f"{name} / bash", cost, bash, target=2 if name.startswith("sweeper") else None)


def _ways_to_launch() -> dict[str, list[str]]:
    """Return the commands to compare, by their titles. One only imports, to show what start-up must cost."""
    grid = [f"params.a=range({ROWS})", f"params.b=range({COLUMNS})", "--", "/bin/true", "{a}", "{b}"]
    one_parameter = [f"params.n=range({POINTS})", "--", "/bin/true", "{n}"]
    return {
        "bash": ["bash", "-c", BASH_LOOP],
        f"sweeper, {ROWS} x {COLUMNS}": _sweep_on_a_terminal(grid),
        "sweeper, one parameter": _sweep_on_a_terminal(one_parameter),
        "a bare Python loop": python_command(BARE_LOOP),
        "importing the libraries": python_command("import hydra, pandas, pyarrow.parquet"),
        "hyperfine": ["hyperfine", "-N", "--runs=1", "--style=none", "-P", "n", "1", str(POINTS), "/bin/true {n}"],
        "GNU parallel": ["parallel", "--will-cite", "-j1", "/bin/true", ":::", *map(str, range(SLOW_PEER_JOBS))],
        "Hydra's multirun": [sys.executable, "app.py", "-m", f"+n=range({SLOW_PEER_JOBS})"],
    }


def _sweep_on_a_terminal(arguments: list[str]) -> list[str]:
    """Return a command that sweeps with no profiler under `script`, so that sweeper draws its progress."""
    sweep = shlex.join([*INSTALLED_SWEEPER, "run", "profiler=none", *arguments])
    return ["script", "--quiet", "--return", "--command", sweep, "/dev/null"]


def _time_help() -> None:
    costs = side_by_side({"help": [*INSTALLED_SWEEPER, "--help"], "pandas": python_command("import pandas")}, rounds=7)
    print_time_ratio("--help / import pandas", costs["help"], costs["pandas"], target=0.5)
