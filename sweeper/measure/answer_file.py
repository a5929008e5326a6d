"""This module verifies the answer that a launch has written to a file."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from sweeper.answers.comparison import difference, why_unfit_as_expected
from sweeper.answers.tally import Tolerance
from sweeper.answers.texts import quotable_fields
from sweeper.config.secrets import HIDDEN
from sweeper.errors import SweeperError
from sweeper.measure.command import Launch
from sweeper.measure.observers.base import Observation
from sweeper.measure.station import Station
from sweeper.measure.written_file import WrittenFile
from sweeper.model import Status, Verdict
from sweeper.specs.launch import Verification
from sweeper.store.folder import unique_name

# Stored verdicts are told by the start of their messages, so these two are part of the store's format.
MISMATCH_START = "verify: "  # of a launch with a wrong answer
UNVERIFIABLE_START = "it cannot be verified, since its reference "  # of a point that was therefore not launched
_SHORTEST_HIDDEN_FIELD_CHARACTERS = 4  # of a secret that separators have split; by judgement, less gives nothing away


@dataclass(frozen=True)
class Reference:
    """This is what is known of the point whose answer another's is compared with."""

    point: str  # in words
    answer: Path | None = None  # None until it has been launched
    set_ids: tuple[str, ...] = ()  # what that launch depended on
    failure: Verdict | None = None  # why there will be no answer

    @property
    def is_settled(self) -> bool:
        return bool(self.answer or self.failure)

    @property
    def verdict_on_others(self) -> Verdict:
        """Return the verdict that its failure gives the points that need it. If it is only invalid, so are they."""
        if not self.failure:
            return Verdict()
        status = Status.INVALID if self.failure.status == Status.INVALID else Status.FAILED
        return Verdict(status, f"{UNVERIFIABLE_START}({self.point}) gave no answer: {self.failure.message}")


class AnswerFile(WrittenFile):
    """This is the answer of one launch, which runs within `reserved`. With no `verify`, it does nothing.

    `tolerance` is None for a launch that is not verified, although it may write the file.
    """

    def __init__(
        self,
        station: Station,
        launch: Launch,
        verification: Verification | None,
        tolerance: Tolerance | None,
        reference: Reference | None,
    ) -> None:
        self._station = station
        self._verification = verification
        self._tolerance = tolerance
        self._reference = reference
        self._shown = "the answer"
        path = None
        if launch.answer:
            path = Path(launch.answer)
            self._shown = path.name
        elif tolerance:
            path = station.store.temporary / f".{unique_name()}.tmp"
        super().__init__(station.store, "verify", path)

    @property
    def is_returned(self) -> bool:
        """Return whether the process of a function is to save what that returns at `path`."""
        return bool(self.path and self._verification and not self._verification.file)

    def observation(self) -> Observation:
        """Judge the answer of a launch that has ended well."""
        mismatch = self._mismatch(self.path, self._tolerance) if self.path and self._tolerance else None
        return Observation(verdict=Verdict(Status.WRONG, MISMATCH_START + mismatch)) if mismatch else Observation()

    def _mismatch(self, path: Path, tolerance: Tolerance) -> str | None:
        verification = self._verification
        assert verification
        if not path.is_file():
            return "the function returned no array" if self.is_returned else f"the launch did not write {self._shown}"

        if verification.expected:
            expected = Path(self._station.setup.folders.filled(verification.expected))
            described = f"against {expected.name}"
        elif self._reference and self._reference.answer:
            expected = self._reference.answer
            described = f"against the reference ({self._reference.point})"
        else:  # this is the reference, which has only to be fit for that, and free of NaN
            why_unfit = why_unfit_as_expected(path, verification.dtype)
            if why_unfit:
                return f"{self._shown} {why_unfit}"
            expected = path
            described = "in the reference, where NaN is never right"

        if not expected.is_file():
            raise SweeperError(f"verify: {expected} was removed during the run. Run the same command again.")
        mismatch = difference(path, expected, tolerance, verification.dtype)
        return f"{described}, {self._without_secrets(mismatch)}" if mismatch else None

    def _without_secrets(self, mismatch: str) -> str:
        """Hide each field of a secret in a message that quotes fields, where the whole secret would not be found."""
        for secret in self._station.setup.secrets.values:
            for quoted in quotable_fields(secret):
                if len(quoted) >= _SHORTEST_HIDDEN_FIELD_CHARACTERS:
                    mismatch = mismatch.replace(quoted, HIDDEN)
        return mismatch

    def keep_if_reference(self, launch_id: str) -> Path | None:
        """Move a sound answer into the store if it is the first of a reference, and return where it then is."""
        if not self.path or not self._tolerance or not self._reference or self._reference.answer:
            return None
        store = self._station.store
        kept = store.references / launch_id
        with store.writing(kept) as temporary:
            shutil.move(self.path, temporary)
        return kept
