"""This module shows the progress of several hosts as that of one run."""

from collections.abc import Mapping

from sweeper.errors import SweeperError
from sweeper.planning.progress import Counts, Progress


class JointProgress:
    """This shows nothing until a host has sent counts, so the time to install and to send is not taken for its pace."""

    def __init__(self) -> None:
        self._progress: Progress | None = None

    def show(self, counts_by_host: Mapping[str, Counts | None], answers: Mapping[str, object]) -> None:
        """Show the hosts' latest counts. `answers` has the hosts that have ended, each with its answer or its error."""
        done = 0
        total = 0
        failed = 0
        notes = []
        for name, counts in counts_by_host.items():
            if counts is None or isinstance(answers.get(name), SweeperError):
                continue
            total += counts.total
            failed += counts.failed
            if name in answers:
                done += counts.total
                notes.append(f"{name} done")
            else:
                done += counts.done
                remarks = f" ({counts.remarks})" if counts.remarks else ""
                notes.append(f"{name} {counts.done:,}/{counts.total:,}{remarks}")
        if not notes:
            return

        if self._progress is None:
            self._progress = Progress(done=done)
        self._progress.total = total
        self._progress.show(done, failed, ", ".join(notes))

    def close(self) -> None:
        if self._progress:
            self._progress.close()
