"""This benchmark measures what hosts add to a second run with nothing changed, through a real sshd on loopback."""

from pathlib import Path

from benchmarks.figures import print_figure
from benchmarks.measuring import SWEEPER, prepare_with, side_by_side
from tests.sshd import hosts_on_path

TARGET_SECONDS = 3.0
POINT_COUNTS = (20, 2000)
FILE_COUNT = 1000  # in the campaign's folder, beside the program


def main() -> None:
    Path("source").mkdir()
    for number in range(FILE_COUNT):
        Path("source", f"file{number}.h").write_text(f"// {number}\n" * 200)
    Path("app").write_text('#!/bin/sh\necho "$1"\n')
    Path("app").chmod(0o755)
    with hosts_on_path("first", "second"):
        for points in POINT_COUNTS:
            _compare_second_runs(points)


def _compare_second_runs(points: int) -> None:
    def command(name: str, *keys: str) -> list[str]:
        out = f"outputs/{name}{points}"
        return [*SWEEPER, "run", f"params.n=range({points})", *keys, "--out", out, "--", "./app", "{n}"]

    commands = {
        "local": command("local"),
        "one host": command("one", "hosts=first"),
        "two hosts": command("two", "hosts=[first,second]"),
    }
    for argv in commands.values():
        prepare_with(argv)
    costs = side_by_side(commands, rounds=5)
    local = costs.pop("local")
    for name, cost in costs.items():
        print_figure(
            f"further seconds for a second run of {points:,} points, on {name}",
            cost.seconds - local.seconds,
            target=TARGET_SECONDS,
            detail=f"{cost.seconds:.2f} s against {local.seconds:.2f} s: {cost.seconds / local.seconds:.2f} times",
        )
