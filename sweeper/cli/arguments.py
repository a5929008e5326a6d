"""Every command's options, and its example."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

from sweeper import bundled
from sweeper.errors import SweeperError, did_you_mean
from sweeper.model import TIME_OBJECTIVES
from sweeper.version import __version__

_POINT = "best (the default), worst, or enough name=value,name=value to pick one"
_COMMANDS = {
    "run": (
        "campaigns:run",
        "Run a campaign, or resume it.",
        "sweeper run",
        "sweeper run reduction profiler=ncu",
        "sweeper run study.yaml executor=slurm 'params.threads=range(32,1025,32)'",
        "sweeper run params.blocks=1024,4096 params.threads=32,64 -- ./pi {blocks} 8192 {threads}",
    ),
    "plan": (
        "plan:plan",
        "List a campaign's points, exclusions and exact commands. Launches nothing.",
        "sweeper plan study.yaml params.n=64,128",
    ),
    "init": ("init:init", "Write a short, commented campaign for your own program.", "sweeper init -- ./app 4096 256"),
    "status": (
        "campaigns:status",
        "Count the points that are done, failed (and why) and pending.",
        "sweeper status outputs/pi",
    ),
    "cancel": ("campaigns:cancel", "End a campaign's Slurm jobs, and no others.", "sweeper cancel outputs/pi"),
    "show": (
        "results:show",
        "Print a row for each point and kernel, and a column for each metric.",
        "sweeper show outputs/pi --sort duration --where 'threads >= 64' --top 10",
        "sweeper show outputs/pi --output pi.xlsx",
    ),
    "output": (
        "results:output_",
        "Print what the program printed at a point.",
        "sweeper output outputs/pi",
        "sweeper output outputs/pi blocks=1024,threads=64 --repeat 2",
    ),
    "calls": (
        "calls:calls",
        "Print every call at some points, or write a trace that Perfetto opens.",
        "sweeper calls outputs/streams",
        "sweeper calls outputs/streams best worst --output trace.json",
    ),
    "explain": (
        "explain:explain",
        "Say what holds each kernel back; with two points, why one is slower.",
        "sweeper explain outputs/transpose",
        "sweeper explain outputs/transpose best way=naive,rows=8 --measure",
    ),
    "best": (
        "best:best",
        "Give the winning parameters, for a build or a program to use.",
        "sweeper best outputs/matmul --format json",
        "sweeper best outputs/matmul --format header > tuned.h",
    ),
    "report": (
        "results:report",
        "Write DIR/report.html: one page of charts that works offline.",
        "sweeper report outputs/pi",
    ),
    "compare": (
        "verdicts:compare",
        "Say whether B is better or worse than A, point by point. Exits 1 on any `worse`.",
        "sweeper compare outputs/before outputs/after --format markdown",
        "sweeper compare outputs/pi@previous outputs/pi",
        "sweeper compare outputs/pi@A100 outputs/pi@H100",
        "sweeper compare outputs/fit@solver=old outputs/fit@solver=new",
    ),
    "history": (
        "verdicts:history",
        "Follow each point over its runs, and find where it changed.",
        "sweeper history outputs/nightly",
        "sweeper history outputs/2025 outputs/nightly --check --format markdown",
    ),
    "merge": (
        "editing:merge",
        "Join stores from other machines, shards or people.",
        "sweeper merge a100/gemm h100/gemm --out outputs/gemm",
    ),
    "edit": (
        "editing:edit",
        "Add or rename a parameter of a store, or drop points or a run.",
        "sweeper edit outputs/pi --add unroll=1",
        "sweeper edit outputs/pi --drop 'threads < 64' --yes",
    ),
    "import": (
        "results:import_",
        "Store what a profiler, NVBench, Google Benchmark or Kernel Tuner has written.",
        "sweeper import logs/ --out outputs/old --command 'pi {blocks} {samples} {threads}'",
        "sweeper import runs/ --out outputs/old --path 'runs/{gpu}/b{blocks}_t{threads}.csv'",
    ),
    "occupancy": (
        "machine:occupancy",
        "Work out theoretical occupancy. Needs no GPU.",
        "sweeper occupancy --arch sm_86 --threads 256 --registers 40 --shared 8192",
    ),
    "metrics": ("machine:metrics", "List the metric names that work on both nvprof and ncu.", "sweeper metrics dram"),
    "doctor": (
        "machine:doctor",
        "Say what this machine can measure, and how to fix what it cannot.",
        "sweeper doctor",
        "srun --gres=gpu:1 sweeper doctor",
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SweeperError(f"{message}. See `{self.prog} --help`.")


def _add_options(name: str, parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    if name in ("run", "plan"):
        add(
            "words",
            nargs="*",
            metavar="CAMPAIGN|KEY=VALUE",
            help=f"a file, or one of {', '.join(bundled.choices('campaign'))}; and overrides",
        )
        add("--out", metavar="DIR", help="the campaign's folder (default: outputs/NAME)")
        add("--cfg", nargs="?", const="job", choices=("job", "all"), help="print the composed campaign, and stop")
        add("-m", "--multirun", "--resolve", action="store_true", help=argparse.SUPPRESS)  # Hydra habits; always so
        add("-cn", "--config-name", help=argparse.SUPPRESS)
        add("-cp", "-cd", "--config-path", "--config-dir", default="", help=argparse.SUPPRESS)
    if name in ("status", "cancel", "show", "output", "calls", "explain", "best", "report", "edit"):
        add("directory", metavar="DIR")
    if name in ("history", "merge"):
        add("directories", nargs="+", metavar="DIR")
    if name in ("show", "explain", "best", "report"):
        add("--objective", choices=TIME_OBJECTIVES, help="which time counts, where points differ in their calls")
    if name == "run":
        add("--fresh", action="store_true", help="build and measure again, whatever is stored")
        add("--output", metavar="FILE", help="also write the table to a .csv, .xlsx or .parquet file")
    elif name == "plan":
        add("--limit", type=int, default=20, metavar="N", help="list this many points; 0 for all (default: 20)")
    elif name == "init":
        add("file", nargs="?", help="where to write it (default: PROGRAM.yaml)")
    elif name == "show":
        add("--metrics", "--metric", action="append", metavar="A,B", help="only these metrics; `all` for every one")
        add("--where", "--filter", action="append", metavar="CONDITION", help="only rows where this arithmetic holds")
        add("--kernel", metavar="REGEX", help="only names that contain this")
        add(
            "--kind",
            action="append",
            metavar="KIND",
            help="kernel, process, memcpy, memset, api, openacc, nvtx, line or all",
        )
        add("--sort", action="append", metavar="COLUMN", help="sort by this column")
        add("--descending", "--reverse", action="store_true", help="largest first")
        add("--top", type=int, metavar="N", help="only the first N rows")
        add("--minmax", "--min-max", action="store_true", help="add each metric's minimum and maximum")
        add("--percentiles", nargs="?", const="50,90,99", metavar="P,Q", help="of the calls' times (default: 50,90,99)")
        add("--warmup", type=int, metavar="N", help="leave out each kernel's first N calls")
        add("--by-range", nargs="?", type=int, const=0, metavar="DEPTH", help="group kernels by their NVTX range")
        add("--by-shape", action="store_true", help="a row for each grid and block of a kernel")
        add("--output", metavar="FILE", help="also write a .csv, .xlsx or .parquet file")
    elif name == "output":
        add("point", nargs="?", default="best", metavar="POINT", help=_POINT)
        add("--repeat", type=int, metavar="N", help="from 0 (default: one that failed, or else the first)")
        add("--pass", dest="pass_name", metavar="NAME", help="plain, summary, trace or metrics")
    elif name == "calls":
        add("points", nargs="*", metavar="POINT", help=_POINT)
        add("--repeat", type=int, metavar="N", help="from 0 (default: all; in a trace, the first)")
        add("--output", metavar="FILE", help="write a .json trace, or a .csv, .xlsx or .parquet table")
    elif name == "explain":
        add("point", nargs="?", metavar="POINT", help=_POINT)
        add("other", nargs="?", metavar="OTHER", help="a second point, to set against the first")
        add("--measure", action="store_true", help="first collect metrics=explain at just these points")
        add("--parameters", action="store_true", help="only say what each parameter does")
    elif name == "best":
        add("--where", action="append", metavar="CONDITION", help="the best of the points where this holds")
        add("--name", help="the header's namespace (default: CAMPAIGN_best), or the variables' prefix (default: BEST)")
        add("--format", choices=("table", "csv", "json", "markdown", "header", "env"), default="table")
    elif name == "report":
        add("--output", metavar="FILE", help="write it here instead")
    elif name == "compare":
        add(
            "a",
            metavar="A",
            help="DIR, or DIR@ and then previous, a label, a device, a profiler, a run_id, a revision or name=value",
        )
        add("b", metavar="B", nargs="?", help="the same; without it, A's two devices or its last two revisions")
    elif name == "history":
        add(
            "--check",
            action="store_true",
            help="exit 1 if the latest run is worse than its history allows, or incomplete",
        )
        add("--label", help="with --check, also exit 1 unless the latest run has this label")
        add("--where", action="append", metavar="CONDITION", help="only the points where this holds")
        add("--kernel", metavar="REGEX", help="only names that contain this")
    elif name == "merge":
        add("--out", required=True, metavar="DIR", help="a new folder, or a store to add to")
    elif name == "edit":
        add("--add", action="append", default=[], metavar="NAME=VALUE", help="with the value that its points had")
        add("--rename", action="append", default=[], metavar="OLD=NEW")
        add("--drop", action="append", default=[], metavar="CONDITION", help="the points where this holds")
        add("--drop-run", action="append", default=[], metavar="RUN_ID", help="the start of a run_id, or a label")
        add("--restore", nargs="?", const="last", metavar="NAME", help="put back what was dropped (default: the last)")
        add("--yes", "-y", action="store_true", help="do not ask")
    elif name == "import":
        add("logs", nargs="+", metavar="LOG", help="files, or folders of them")
        add("--out", default="outputs/imported", metavar="DIR", help="default: outputs/imported")
        add("--command", metavar="PATTERN", help="take parameters from the logged command line")
        add("--path", metavar="PATTERN", help="take parameters from the file's path; {rank} is the MPI rank")
        add("--label", default="", help="names this import in `history`")
        add("--set", action="append", default=[], metavar="KEY=VALUE", help="give every log this parameter")
        add("--better", choices=("higher", "lower"), help="the direction of a tuner's objective, if it is not known")
        add(
            "--decimal", choices=("point", "comma", ".", ","), metavar="point|comma", help="where a file leaves it open"
        )
    elif name == "occupancy":
        add("--arch", help="such as sm_86 or 8.6 (default: the local GPU's, else sm_80)")
        add("--threads", type=int, help="for each block; without it, the curve over block sizes")
        add("--registers", type=int, default=0, help="for each thread")
        add("--shared", type=int, default=0, metavar="BYTES", help="static plus dynamic shared memory for each block")
    elif name == "metrics":
        add("containing", nargs="?", default="", metavar="TEXT", help="only those that mention this")
    if name in ("compare", "history"):
        add("--metric", help=f"default: the objective. Also {' or '.join(TIME_OBJECTIVES)}")
        add("--better", choices=("higher", "lower"), help="the metric's direction, where the campaign has not said")
        add("--threshold", default="2%", help="the smallest change that matters: 5%% or 0.05 (default: 2%%)")
        add("--format", choices=("table", "csv", "json", "markdown", "junit"), default="table")
    elif name not in ("init", "cancel", "output", "best", "report", "import", "merge", "edit"):
        add("--format", choices=("table", "csv", "json", "markdown"), default="table")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    top = _Parser(
        prog="sweeper",
        usage="sweeper COMMAND ...",
        description="Sweep the launch parameters of unmodified CUDA programs under nvprof, ncu or nsys.\n\ncommands:\n"
        + "\n".join(f"  {name:<11}{about}" for name, (_, about, *_) in _COMMANDS.items()),
        epilog=f"example:\n  {_COMMANDS['run'][-1]}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"sweeper {__version__}")
    name, *words = argv or ["--help"]
    if name in ("-h", "--help", "--version", "help"):
        top.parse_args(["--help" if name == "help" else name])
    if name not in _COMMANDS:
        like_run = (
            "=" in name
            or name in ("-m", "--multirun", "--cfg", "--", *bundled.choices("campaign"))
            or name.endswith(".yaml")
        )
        fix = f" Type: sweeper run {name} ..." if like_run else did_you_mean(name, _COMMANDS)
        raise SweeperError(f"'{name}' is not a command.{fix}")
    handler, about, *examples = _COMMANDS[name]
    parser = _Parser(
        prog=f"sweeper {name}",
        description=about
        + ("\nA program to run, with {placeholders}, may follow --." if name in ("run", "plan") else ""),
        epilog="\n  ".join(["example:", *examples]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    _add_options(name, parser)
    cut = words.index("--") if "--" in words and name in ("run", "plan", "init") else len(words)
    arguments = parser.parse_intermixed_args(words[:cut])
    if cut == len(words) - 1:
        raise SweeperError("Nothing follows --. Put the program and its arguments there.")
    arguments.handler, arguments.program = handler, words[cut + 1 :]
    return arguments
