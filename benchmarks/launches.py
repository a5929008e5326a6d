"""The cost of 5,000 launches that do nothing, as a user meets it: from an installed package, on a terminal."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import say, say_ratio, side_by_side

POINTS, FEW = 5000, 20  # the slow peers get few
HYDRA_APP = """
import subprocess, hydra
hydra.main(version_base=None)(lambda config: subprocess.run(["/bin/true", str(config.n)]) and None)()
"""
BARE_LOOP = f"""
import subprocess
for n in range({POINTS}):
    subprocess.run(["/bin/true", str(n)], stdout=subprocess.PIPE, start_new_session=True)
"""


def main() -> None:
    Path("app.py").write_text(HYDRA_APP)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "installed"]
    subprocess.run([*install, Path(__file__).parents[1]], check=True, stderr=subprocess.DEVNULL)
    sweeper = ["env", "PYTHONPATH=installed", "installed/bin/sweeper"]

    def on_a_terminal(*words: str) -> list[str]:
        return ["script", "--quiet", "--return", "--command", shlex.join([*sweeper, "run", *words]), "/dev/null"]

    commands = {
        "bash": ["bash", "-c", "for a in {1..50}; do for b in {1..100}; do /bin/true $a $b; done; done"],
        "sweeper, 50 x 100": on_a_terminal(
            *["profiler=none", "params.a=range(50)", "params.b=range(100)", "--", "/bin/true", "{a}", "{b}"]
        ),
        "sweeper, one parameter": on_a_terminal("profiler=none", f"params.n=range({POINTS})", "--", "/bin/true", "{n}"),
        "a bare Python loop": [sys.executable, "-c", BARE_LOOP],
        "importing the libraries": [sys.executable, "-c", "import hydra, pandas, pyarrow.parquet"],
        "hyperfine": ["hyperfine", "-N", "--runs=1", "--style=none", "-P", "n", "1", str(POINTS), "/bin/true {n}"],
        "GNU parallel": ["parallel", "--will-cite", "-j1", "/bin/true", ":::", *map(str, range(FEW))],
        "Hydra's multirun": [sys.executable, "app.py", "-m", f"+n=range({FEW})"],
    }
    for name in [name for name, argv in commands.items() if not shutil.which(argv[0])]:
        print(f"{name} is not installed")
        del commands[name]
    costs = side_by_side(commands, 5, before=lambda: shutil.rmtree("outputs", ignore_errors=True))
    bash = costs.pop("bash")
    for name, cost in costs.items():
        if name in ("GNU parallel", "Hydra's multirun"):
            say(f"{name} / bash, for each job", cost.seconds / FEW / (bash.seconds / POINTS), detail=f"{FEW} jobs")
        else:
            say_ratio(f"{name} / bash", cost, bash, 2 if name.startswith("sweeper") else None)

    costs = side_by_side({"help": [*sweeper, "--help"], "pandas": [sys.executable, "-c", "import pandas"]}, 7)
    say_ratio("--help / import pandas", costs["help"], costs["pandas"], 0.5)
