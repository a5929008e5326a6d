"""A `Store` knows where everything is in a store's folder, and reads and writes the records that are not results."""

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
from sweeper.store import command_files, replacement
from sweeper.store.layout import FORMAT, Layout, Values, how_to_add
from sweeper.store.runs import Json, Node, Run
from sweeper.version import __version__

log = logging.getLogger("sweeper")

RunOrNode = TypeVar("RunOrNode", Run, Node)

TABLE_SUFFIXES = (".csv", ".xlsx", ".parquet")  # of the files that --output writes
_PAGE_SUFFIXES = (".html", ".htm")
_OTHER_FILE_SUFFIXES = (".json", ".xls", ".ods", ".tsv", ".txt", ".md", ".pdf", ".png")

# A run_id is the time in UTC, a dash and a few random digits, so that runs sort by time.
_TIME_IN_RUN_ID = "%Y%m%dT%H%M%S.%f"
_RANDOM_DIGITS_IN_RUN_ID = 6
_EARLIEST_RUN_ID = "19700101T000000.000000-000000"

_MOST_SUGGESTED_STORES = 3  # so that the message stays short


def unique_name() -> str:
    """Return a random name of 16 hex digits."""
    return os.urandom(8).hex()


class Store:
    """A store is the folder that keeps a campaign's results. It need not exist until something is written."""

    def __init__(self, path: str | Path) -> None:
        self.shown = str(path)  # as the user wrote it
        self.path = Path(path).expanduser().absolute()

        # docs/reference/store.md says what each of these holds.
        self.results = self.path / "results"
        self.run_folder = self.path / "runs"
        self.hosts = self.path / ".hosts"
        self.plans = self.path / "plans"
        self.node_folder = self.path / "nodes"
        self.jobs = self.path / "jobs"
        self.command_folder = self.path / "commands"
        self.logs = self.path / "logs"
        self.details = self.path / "details"
        self.dropped = self.path / "dropped"
        self.functions = self.path / ".functions"
        self.builds = self.path / "builds"
        self.shared_files = self.path / ".build-cache" / "files"
        self.compiled_objects = self.path / ".build-cache" / "ccache"
        self.references = self.path / "references"
        self.displaced = self.path / "displaced"
        self.scratch = self.path / "scratch"
        self.temporary = self.path / ".tmp"
        self.unfinished = self.temporary / "unfinished"  # marks the logs that a profiler is still writing
        self.hashes_file = self.builds / "hashes.json"
        self.refusal_file = self.path / "refused.json"
        self.edits_file = self.path / "edits.json"
        self.campaign_file = self.path / "campaign.yaml"
        self.report_file = self.path / "report.html"

        self.written_tables: dict[Path, Any] = {}  # by their files, which a merge then need not read back
        self._warned_of: set[Path] = set()

    # ---- Opening ----

    @classmethod
    def open(cls, path: str | Path) -> "Store":
        """Return a store that exists, or raise an error that says which folder may have been meant."""
        store = cls(path)
        if store.runs:
            return store
        if store.hosts.exists():
            raise SweeperError(f"No results have come from the hosts of {path} yet. `sweeper status` asks them again.")

        with_a_run = {record.parent.parent for record in store.path.glob("*/runs/*.json")}
        nearby_stores = sorted(with_a_run)[:_MOST_SUGGESTED_STORES]
        if store.path.name == "results":
            nearby_stores.append(store.path.parent)
        if nearby_stores:
            hint = f"Did you mean {' or '.join(map(str, nearby_stores))}?"
        else:
            hint = "Give the --out folder of a run or an import."
        problem = "is not a store" if store.path.exists() else "does not exist"
        raise SweeperError(f"{path} {problem}. {hint}")

    @classmethod
    def at_out(cls, out: str | Path) -> "Store":
        """Return the store that --out names. Refuse to make a folder where the user has a file in mind."""
        store = cls(out)
        suffix = store.path.suffix.lower()
        if suffix in (*TABLE_SUFFIXES, *_PAGE_SUFFIXES, *_OTHER_FILE_SUFFIXES) and not store.path.is_dir():
            raise SweeperError(
                f"--out names a folder to keep the results in, and '{out}' is the name of a file. "
                + _how_to_get_file(out, suffix)
            )
        return store

    # ---- The layout ----

    @property
    def layout(self) -> Layout:
        """Return the layout that all the store's runs share."""
        first = self.runs[0].layout
        if any(run.layout.parameters.keys() != first.parameters.keys() for run in self.runs):
            raise SweeperError(
                f"{self.shown} joins stores that have different parameters. "
                "Keep them apart, and join them with `sweeper merge`."
            )
        return first

    def layout_for(self, values: Values, partition_by: Sequence[str] | None = None) -> Layout:
        """Return the layout that points with these values will have here, or refuse them. The store is not made yet."""
        if self.path.exists() and not self.path.is_dir():
            raise SweeperError(f"{self.shown} is a file, not a folder. Choose another --out.")
        replacement.finish(self.path)
        foreign_names = self._names_foreign_to_a_new_store()
        self.refresh()  # after the listing, since another process may be making the store
        if not self.runs:
            if foreign_names:
                raise SweeperError(f"{self.shown} is not a store, and holds {foreign_names[0]}. Choose another --out.")
            return Layout.choose(values, partition_by)

        layout = self.layout
        refusal = layout.refusal(values)
        if not refusal and partition_by is not None and tuple(partition_by) != layout.partition_by:
            refusal = f"is partitioned by [{', '.join(layout.partition_by)}], which is fixed"
        if refusal:
            raise SweeperError(f"The store {self.shown} {refusal}. {self._how_to_take(values)}")
        return layout

    def _names_foreign_to_a_new_store(self) -> list[str]:
        """Return the names in the folder that are someone else's, if it turns out to have no runs."""
        names = [path.name for path in self.path.glob("[!.]*") if path != self.run_folder]
        # The marks are looked for after the listing, since another process may be making the store.
        is_marked_as_store = all(folder.is_dir() for folder in self._marks)
        return [] if is_marked_as_store else names

    @property
    def _marks(self) -> tuple[Path, Path]:
        """Return the folders that are made before any visible file, and so mark a store that has no run yet."""
        return self.run_folder, self.temporary

    def _how_to_take(self, values: Values) -> str:
        """Return advice for points whose parameters are not the store's."""
        stored_names = self.layout.parameters
        new_names = [name for name in values if name not in stored_names]
        gone_names = [name for name in stored_names if name not in values]
        if new_names and not gone_names:
            types = Layout.choose({name: values[name] for name in new_names}).parameters
            return f"Use another --out, or add it. {how_to_add(self.shown, types)}"
        if new_names and len(new_names) == len(gone_names):
            edit = ["sweeper", "edit", self.shown]
            for old, new in zip(gone_names, new_names, strict=True):
                edit += ["--rename", f"{old}={new}"]
            return f"Use another --out or, if it has a new name, run:\n  {shlex.join(edit)}"
        return "Use another --out for this."

    # ---- Reading records ----

    @cached_property
    def runs(self) -> list[Run]:
        """Return the runs, oldest first. If every record is lost, one run stands in with the results' own layout."""
        replacement.finish(self.path)
        runs = self._read_records(self.run_folder, Run.from_json)
        if runs:
            return runs
        any_file = next(self.results.rglob("part-*.parquet"), None)
        if any_file is None:
            return []
        return [Run(_EARLIEST_RUN_ID, Layout.of_file(any_file, self.results), name=self.path.name, format=1)]

    def refresh(self) -> None:
        """Have the runs read anew when they are next asked for."""
        self.__dict__.pop("runs", None)

    @property
    def latest_run(self) -> Run | None:
        """Return the latest run that had a campaign, which an import has not. A host's run has only a copy."""
        return next((run for run in reversed(self.runs) if run.config and not run.host), None)

    def run_named(self, run_id: str) -> Run | None:
        return next((run for run in self.runs if run.run_id == run_id), None)

    def run_file(self, run_id: str) -> Path:
        return self.run_folder / f"{run_id}.json"

    def nodes(self) -> list[Node]:
        """Return the records of all the cluster tasks."""
        return self._read_records(self.node_folder, Node.from_json)

    def commands(self, launch_ids: Collection[str]) -> dict[str, Json]:
        """Return the commands of those of these launches that have one, each with its `run_id`."""
        return command_files.read(self.command_folder, launch_ids)

    @property
    def refused_label(self) -> str | None:
        """Return the label of the latest run, if that could not start."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            refusal = json.loads(self.refusal_file.read_bytes())
            if not any(run.run_id > refusal["after"] and run.decides for run in self.runs):
                return str(refusal["label"])
        return None

    def _read_records(self, folder: Path, from_json: Callable[[Json], RunOrNode]) -> list[RunOrNode]:
        records = []
        for path in sorted(folder.glob("[!.]*.json")):
            try:
                stored = json.loads(path.read_bytes())
                self._refuse_newer_format(int(stored["format"]))
                records.append(from_json(stored))
            except (ValueError, KeyError, TypeError):
                self.warn_of_damage(path)
        return records

    def _refuse_newer_format(self, version: int) -> None:
        if version > FORMAT:
            raise SweeperError(
                f"{self.shown} is from a newer sweeper: its format is {version}, and this release reads up to "
                f"{FORMAT}. Upgrade sweeper."
            )

    def warn_of_damage(self, path: Path) -> None:
        """Warn, once, that a file which holds no results cannot be read."""
        if path not in self._warned_of:
            self._warned_of.add(path)
            log.warning(f"{path} is damaged, and is left out. The results are intact; delete it to end this warning.")

    # ---- Naming runs ----

    def new_run_id(self) -> str:
        """Return an id that sorts after those of all the store's runs."""
        return self.run_id_after(self.runs[-1].run_id if self.runs else _EARLIEST_RUN_ID)

    @classmethod
    def run_id_after(cls, run_id: str) -> str:
        """Return an id that sorts after another, even if this machine's clock is behind."""
        time_text = run_id.partition("-")[0]
        earlier_time = datetime.strptime(time_text, _TIME_IN_RUN_ID).replace(tzinfo=timezone.utc)
        return cls.run_id_at(max(datetime.now(timezone.utc), earlier_time + timedelta(microseconds=1)))

    @staticmethod
    def is_run_id(text: str) -> bool:
        """Return whether a text has the form of a run's id."""
        time_text, _, digits = text.partition("-")
        try:
            datetime.strptime(time_text, _TIME_IN_RUN_ID)
        except ValueError:
            return False
        return digits.isalnum()

    @staticmethod
    def run_id_at(time: datetime) -> str:
        """Return an id for a run that began at some time."""
        return f"{time.astimezone(timezone.utc).strftime(_TIME_IN_RUN_ID)}-{unique_name()[:_RANDOM_DIGITS_IN_RUN_ID]}"

    # ---- Writing ----

    def record_run(self, run: Run) -> None:
        self._write_record(self.run_file(run.run_id), run.to_json())
        self.refresh()

    def forget_run(self, run_id: str) -> None:
        """Remove the record and the jobs of a run that has stored nothing."""
        self.run_file(run_id).unlink()
        shutil.rmtree(self.jobs / run_id, ignore_errors=True)

    def record_node(self, node: Node, name: str) -> None:
        self._write_record(self.node_folder / f"{node.run_id}-{name}.json", node.to_json())

    def record_refusal(self, label: str) -> None:
        """Note that a run with a new label could not start, so that the gate does not judge the one before it."""
        self.write_text(self.refusal_file, json.dumps({"label": label, "after": self.runs[-1].run_id}))

    def record_commands(self, writer: str, lines: str) -> None:
        """Append to one writer's file of commands."""
        try:
            command_files.append(self.command_folder, writer, lines)
        except OSError as error:
            raise self.cannot_write(error) from None

    def share_logs(self, process_id: str, launch_id: str) -> None:
        """Give a launch the logs of the process that it shared with others."""
        with suppress(OSError):
            if (self.logs / process_id).is_dir():
                (self.logs / launch_id).symlink_to(process_id, target_is_directory=True)

    def _write_record(self, path: Path, fields: Mapping[str, Any]) -> None:
        self.write_text(path, json.dumps({"format": FORMAT, "sweeper": __version__, **fields}, indent=1, default=str))

    def write_text(self, path: Path, text: str) -> None:
        """Write a file so that it appears whole or not at all."""
        with self.writing(path) as temporary:
            temporary.write_text(text, encoding="utf-8", errors="surrogateescape")

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path to write, and then put that file in place whole."""
        temporary = self.temporary / f".{unique_name()}.tmp"
        try:
            for folder in self._marks:
                folder.mkdir(parents=True, exist_ok=True)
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
        """Return the error to show when the system has refused a write."""
        cause = os.strerror(error.errno) if error.errno else str(error)
        return SweeperError(
            f"Cannot write to {self.shown}: {cause}. What was stored is intact. "
            "Make room or allow writing, or choose another --out, and run the same command again."
        )


def _how_to_get_file(out: str | Path, suffix: str) -> str:
    """Return the commands that make the kind of file which the user has given as --out."""
    folder = shlex.quote(str(Path(out).with_suffix("")))
    file = shlex.quote(str(out))
    if suffix in _PAGE_SUFFIXES:
        return f"Use --out {folder}, and then: sweeper report {folder} --output {file}"
    if suffix in TABLE_SUFFIXES:
        return (
            f"With `sweeper run`, use --output {file}. Or use --out {folder}, and then: "
            f"sweeper show {folder} --output {file}"
        )
    return (
        f"Use --out {folder}. For a table, `run` and `show` have --output, which writes "
        f"{', '.join(TABLE_SUFFIXES)}, and --format, which prints csv, json or markdown."
    )
