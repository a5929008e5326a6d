"""The folder, and the records in it that are not results."""

import json
import logging
import os
import shlex
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from sweeper.errors import SweeperError
from sweeper.store import replacing
from sweeper.store.layout import FORMAT, Layout, Values, how_to_add
from sweeper.store.runs import Json, Node, Run
from sweeper.version import __version__

R = TypeVar("R", Run, Node)
_as_line = json.JSONEncoder(default=str).encode
_RUN_TIME, _LONG_AGO = "%Y%m%dT%H%M%S.%f", "19700101T000000.000000-000000"
log = logging.getLogger("sweeper")

TABLE_SUFFIXES = (".csv", ".xlsx", ".parquet")  # of the files that --output writes
_PAGE_SUFFIXES = (".html", ".htm")
_OTHER_FILE_SUFFIXES = (".json", ".xls", ".ods", ".tsv", ".txt", ".md", ".pdf", ".png")


def unique() -> str:
    return os.urandom(8).hex()


def _whole_lines(path: Path) -> list[str]:
    """Return a file of commands, without a last line that a kill has cut short."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [line for line in lines if line.endswith("}")]


class Store:
    def __init__(self, path: str | Path) -> None:
        self.shown = str(path)  # as the user wrote it
        self.path = Path(path).expanduser().absolute()
        self.results, self.logs, self.builds = self.path / "results", self.path / "logs", self.path / "builds"
        self.scratch, self.jobs, self.temporary = self.path / "scratch", self.path / "jobs", self.path / ".tmp"
        self.plans, self.details, self.dropped = self.path / "plans", self.path / "details", self.path / "dropped"
        self.functions = self.path / ".functions"
        self.unfinished = self.temporary / "unfinished"  # marks the logs that a profiler is still writing
        self.hashes_file = self.builds / "hashes.json"
        self.refusal_file = self.path / "refused.json"
        self._damaged: set[Path] = set()
        self.written: dict[Path, Any] = {}  # tables, by the file that they were written to
        self.campaign_file, self.report_file = self.path / "campaign.yaml", self.path / "report.html"

    @classmethod
    def open(cls, path: str | Path) -> "Store":
        store = cls(path)
        if not store.runs:
            inside = [found.parent for found in store.path.glob("*/runs")][:3]
            if store.path.name == "results":
                inside.append(store.path.parent)
            hint = (
                f"Did you mean {' or '.join(map(str, inside))}?"
                if inside
                else "Give the --out folder of a run or an import."
            )
            raise SweeperError(f"{path} {'is not a store' if store.path.exists() else 'does not exist'}. {hint}")
        return store

    @classmethod
    def at_out(cls, out: str | Path) -> "Store":
        """Return the store that --out names. Refuse to make a folder where the user has a file in mind."""
        store = cls(out)
        suffix = store.path.suffix.lower()
        if suffix not in (*TABLE_SUFFIXES, *_PAGE_SUFFIXES, *_OTHER_FILE_SUFFIXES) or store.path.is_dir():
            return store

        folder = shlex.quote(str(Path(out).with_suffix("")))
        file = shlex.quote(str(out))
        if suffix in _PAGE_SUFFIXES:
            fix = f"Use --out {folder}, and then: sweeper report {folder} --output {file}"
        elif suffix in TABLE_SUFFIXES:
            fix = (
                f"With `sweeper run`, use --output {file}. Or use --out {folder}, and then: "
                f"sweeper show {folder} --output {file}"
            )
        else:
            fix = (
                f"Use --out {folder}. For a table, `run` and `show` have --output, which writes "
                f"{', '.join(TABLE_SUFFIXES)}, and --format, which prints csv, json or markdown."
            )
        raise SweeperError(f"--out names a folder to keep the results in, and '{out}' is the name of a file. {fix}")

    def _records(self, kind: str, read: Callable[[Json], R]) -> list[R]:
        records = []
        for path in sorted((self.path / kind).glob("[!.]*.json")):
            try:
                stored = json.loads(path.read_bytes())
                if (version := int(stored["format"])) > FORMAT:
                    raise SweeperError(
                        f"{self.shown} is from a newer sweeper: its format is {version}, and this release reads up to "
                        f"{FORMAT}. Upgrade sweeper."
                    )
                records.append(read(stored))
            except (ValueError, KeyError, TypeError):
                self.warn_of_damage(path)
        return records

    def warn_of_damage(self, path: Path) -> None:
        """For a file that holds no results."""
        if path not in self._damaged:
            self._damaged.add(path)
            log.warning(f"{path} is damaged, and is left out. The results are intact; delete it to end this warning.")

    @cached_property
    def runs(self) -> list[Run]:
        """Oldest first. Where every record is lost, the results still show their own layout."""
        replacing.finish(self.path)
        runs = self._records("runs", Run.from_json)
        first = None if runs else next(self.results.rglob("part-*.parquet"), None)
        return [Run(_LONG_AGO, Layout.of_file(first, self.results), self.path.name, format=1)] if first else runs

    def nodes(self) -> list[Node]:
        return self._records("nodes", Node.from_json)

    @property
    def latest_run(self) -> Run | None:
        """Return the latest run that had a campaign, which an import has not."""
        return next((run for run in reversed(self.runs) if run.config), None)

    def run_named(self, run_id: str) -> Run | None:
        return next((run for run in self.runs if run.run_id == run_id), None)

    @property
    def layout(self) -> Layout:
        first = self.runs[0].layout
        if any(run.layout.parameters.keys() != first.parameters.keys() for run in self.runs):
            raise SweeperError(
                f"{self.shown} joins stores that have different parameters. "
                "Keep them apart, and join them with `sweeper merge`."
            )
        return first

    def layout_for(self, values: Values, partition_by: Sequence[str] | None = None) -> Layout:
        """The layout that points with these values will have here. Writes nothing."""
        if self.path.exists() and not self.path.is_dir():
            raise SweeperError(f"{self.shown} is a file, not a folder. Choose another --out.")
        replacing.finish(self.path)
        others = [entry.name for entry in self.path.glob("[!.]*") if entry.name != "runs"]
        others = [] if (self.path / "runs").is_dir() and self.temporary.is_dir() else others  # a store with no results
        self.refresh()  # after the listing, since another process may be making the store
        if not self.runs:
            if others:
                raise SweeperError(f"{self.shown} is not a store, and holds {others[0]}. Choose another --out.")
            return Layout.choose(values, partition_by)
        layout = self.layout
        refusal = layout.refusal(values)
        if not refusal and partition_by is not None and tuple(partition_by) != layout.partition_by:
            refusal = f"is partitioned by [{', '.join(layout.partition_by)}], which is fixed"
        if refusal:
            raise SweeperError(f"The store {self.shown} {refusal}. {self._edit_for(values)}")
        return layout

    def _edit_for(self, values: Values) -> str:
        """Return advice for points whose parameters are not the store's."""
        stored = self.layout.parameters
        new = [name for name in values if name not in stored]
        gone = [name for name in stored if name not in values]
        if not new or (gone and len(gone) != len(new)):
            return "Use another --out for this."
        if gone:
            renames = [word for pair in zip(gone, new, strict=True) for word in ("--rename", "=".join(pair))]
            edit = shlex.join(["sweeper", "edit", self.shown, *renames])
            return f"Use another --out or, if it has a new name, run:\n  {edit}"
        types = Layout.choose({name: values[name] for name in new}).parameters
        return f"Use another --out, or add it. {how_to_add(self.shown, types)}"

    def refresh(self) -> None:
        self.__dict__.pop("runs", None)

    def new_run_id(self) -> str:
        return self.run_id_after(self.runs[-1].run_id if self.runs else _LONG_AGO)

    @classmethod
    def run_id_after(cls, run_id: str) -> str:
        """Sorts after that one, even if this machine's clock is behind."""
        then = datetime.strptime(run_id[:22], _RUN_TIME).replace(tzinfo=timezone.utc)
        return cls.run_id_at(max(datetime.now(timezone.utc), then + timedelta(microseconds=1)))

    @staticmethod
    def run_id_at(time: datetime) -> str:
        return f"{time.astimezone(timezone.utc).strftime(_RUN_TIME)}-{unique()[:6]}"

    def record_run(self, run: Run) -> None:
        self._record(self.run_file(run.run_id), run.to_json())
        self.refresh()

    def forget_run(self, run_id: str) -> None:
        """For an invocation that stored nothing."""
        self.run_file(run_id).unlink()
        shutil.rmtree(self.jobs / run_id, ignore_errors=True)

    def share_logs(self, process_id: str, launch_id: str) -> None:
        """Give a launch the logs of the process that it shared with others."""
        with suppress(OSError):
            if (self.logs / process_id).is_dir():
                (self.logs / launch_id).symlink_to(process_id, target_is_directory=True)

    def record_refusal(self, label: str) -> None:
        """Note that a run with a new label could not start, so that the gate does not judge the one before it."""
        self.write_text(self.refusal_file, json.dumps({"label": label, "after": self.runs[-1].run_id}))

    @property
    def refused_label(self) -> str | None:
        """Return the label of the latest run, if that could not start."""
        with suppress(OSError, ValueError, KeyError):
            refusal = json.loads(self.refusal_file.read_bytes())
            if refusal["after"] == self.runs[-1].run_id:
                return str(refusal["label"])
        return None

    def record_node(self, node: Node, name: str) -> None:
        self._record(self.path / "nodes" / f"{node.run_id}-{name}.json", node.to_json())

    def _record(self, path: Path, facts: Mapping[str, Any]) -> None:
        self.write_text(path, json.dumps({"format": FORMAT, "sweeper": __version__, **facts}, indent=1, default=str))

    def write_text(self, path: Path, text: str) -> None:
        with self.writing(path) as temporary:
            temporary.write_text(text, encoding="utf-8", errors="surrogateescape")

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yields a path to write, and then puts the file in place whole."""
        temporary = self.temporary / f".{unique()}.tmp"
        try:
            self.temporary.mkdir(parents=True, exist_ok=True)
            yield temporary
            with temporary.open("ab") as file:
                os.fsync(file.fileno())
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary.replace(path)
        except OSError as error:
            if os.path.lexists(temporary):
                temporary.unlink()
            raise self.cannot_write(error) from None

    def cannot_write(self, error: OSError) -> SweeperError:
        cause = os.strerror(error.errno) if error.errno else str(error)
        return SweeperError(
            f"Cannot write to {self.shown}: {cause}. What was stored is intact. "
            "Make room or allow writing, or choose another --out, and run the same command again."
        )

    @staticmethod
    def command_lines(commands: Sequence[Mapping[str, Any]]) -> list[str]:
        return [_as_line(command) + "\n" for command in commands]

    def record_commands(self, writer: str, lines: Sequence[str]) -> None:
        try:
            (self.path / "commands").mkdir(exist_ok=True)
            with (self.path / "commands" / f"{writer}.jsonl").open("a", encoding="utf-8") as file:
                file.write("".join(lines))
        except OSError as error:
            raise self.cannot_write(error) from None

    def commands(self, launch_ids: Collection[str]) -> dict[str, Json]:
        """Return the commands of those of these launches that have one, each with its `run_id`."""
        commands = {}
        for path in sorted((self.path / "commands").glob("*.jsonl")):
            for line in _whole_lines(path):
                if any(launch_id in line for launch_id in launch_ids):
                    command = json.loads(line)
                    commands[command["launch_id"]] = {**command, "run_id": path.stem.rpartition("-")[0]}
        return commands

    def copy_commands(self, target: "Store", change: Callable[[Json], Json], beside: "Store | None" = None) -> None:
        """Write the commands to another store, each as a function changes it.

        With `beside`, copy only the files which that store lacks, or has fewer lines of.
        """
        for path in (self.path / "commands").glob("*.jsonl"):
            lines = _whole_lines(path)
            name = path.relative_to(self.path)
            if beside and any(len(_whole_lines(store.path / name)) >= len(lines) for store in (target, beside)):
                continue
            commands = [change(json.loads(line)) for line in lines]
            target.write_text(target.path / name, "".join(self.command_lines(commands)))

    def copy_records(self, target: "Store", beside: "Store", launches: Collection[str]) -> None:
        """Copy the plans and nodes that `beside` lacks, or has less of; and these launches' logs."""
        for path in (path for kind in ("plans", "nodes") for path in (self.path / kind).glob("[!.]*")):
            there = [store.path / path.relative_to(self.path) for store in (target, beside)]
            if all(not copy.exists() or copy.stat().st_size < path.stat().st_size for copy in there):
                with target.writing(there[0]) as temporary:
                    shutil.copyfile(path, temporary)
        for launch in launches:
            if (folder := (self.logs / launch).resolve()).is_dir():
                if not (target.logs / folder.name).exists():
                    shutil.copytree(folder, target.logs / folder.name)
                if folder.name != launch:
                    target.share_logs(folder.name, launch)

    def run_file(self, run_id: str) -> Path:
        return self.path / "runs" / f"{run_id}.json"
