"""This benchmark measures what builds in a large project save by sharing its files, and by using ccache."""

import os
import shutil
from pathlib import Path

from benchmarks.figures import print_figure, print_time_ratio
from benchmarks.measuring import SWEEPER, side_by_side
from sweeper.gpu.toolkit import find_tool

BUILDS = 4 * min(os.cpu_count() or 1, 16)  # builds that start together share no objects, so this makes four rounds
# Together these are about as large as cuda-samples.
OTHER_SAMPLES = 200
SOURCES_IN_SAMPLE = 8
SOURCE_BYTES = 10_000
DATA_BYTES = 800_000

CAMPAIGN = f"""
build: {{copy: project, within: samples/swept, run: make, output: app, define: {{main.cu: {{TILE: "{{tile}}"}}}}}}
command: "{{binary}}"
params: {{tile: "range({BUILDS})"}}
passes: [static]
arch: sm_80
"""
MAKEFILE = """
app: main.o library.o ; nvcc -arch=sm_80 $^ -o app
%.o: %.cu ; nvcc -arch=sm_80 -I../../common -c $<
"""
MAIN = """
#define TILE 1
__global__ void swept(float* x) { x[0] = TILE; }
int main() {}
"""
LIBRARY = """
#include <sorting.h>
void sort(float* first, float* last) { thrust::sort(thrust::device, first, last); }
"""


def main() -> None:
    if not find_tool("nvcc") or not shutil.which("ccache"):
        print("This needs nvcc and ccache.")
        return
    _write_project()
    Path("c.yaml").write_text(CAMPAIGN)

    run = [*SWEEPER, "run", "c.yaml", "--out"]
    commands = {"with": [*run, "with"], "without": ["env", "CCACHE_DISABLE=1", *run, "without"]}
    costs = side_by_side(commands, rounds=1)
    print_time_ratio(f"{BUILDS} builds: with ccache / without", costs["with"], costs["without"])

    project_bytes = _bytes_on_disk(Path("project"))
    store_bytes = _bytes_on_disk(Path("with"))
    print_figure(
        f"{BUILDS} builds: size of the store / of a copy for each",
        store_bytes / (BUILDS * project_bytes),
        detail=f"{store_bytes / 1e6:.0f} MB, for a project of {project_bytes / 1e6:.0f} MB",
    )


def _write_project() -> None:
    """Write a project in which the swept sample has one source that the parameter changes, and one that it does not."""
    files = {
        "common/sorting.h": b"#include <thrust/execution_policy.h>\n#include <thrust/sort.h>\n",
        "samples/swept/Makefile": MAKEFILE.encode(),
        "samples/swept/main.cu": MAIN.encode(),
        "samples/swept/library.cu": LIBRARY.encode(),
    }
    for sample in range(OTHER_SAMPLES):
        files[f"samples/{sample}/data.bin"] = bytes(DATA_BYTES)
        for source in range(SOURCES_IN_SAMPLE):
            files[f"samples/{sample}/{source}.cu"] = b" " * SOURCE_BYTES
    for name, content in files.items():
        path = Path("project", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _bytes_on_disk(folder: Path) -> int:
    """Return the size of all that is under a folder. A file with several links counts once."""
    statuses = [path.lstat() for path in folder.rglob("*")]
    return sum({status.st_ino: status.st_size for status in statuses}.values())
