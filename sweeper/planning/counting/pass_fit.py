"""This module compares the pass, profiler, device and options of a stored entry with those that a run asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweeper.model import Pass, Status
from sweeper.passes import KINDS, PassKind
from sweeper.planning.counting.format1.options import options_today
from sweeper.planning.invocation import Invocation
from sweeper.planning.setups import passes_elsewhere
from sweeper.specs.passes import READING_SETTINGS, SETTINGS_OF_CALLS, TOLERANCE
from sweeper.store.entries import Stored, requested_settings, settings_in
from sweeper.store.runs import PassSet, Run
from sweeper.text.display import have_changed

NOT_ASKED_FOR = "it is no longer asked for"

# Entries that agree in these columns fit alike, so only one of them need be looked at.
FIT_COLUMNS = ["pass_name", "profiler", "options", "device", "arch", "format1_run", "is_sound", "status"]

# A message names the campaign's key, where a spec calls it something else.
_KEY_OF_SETTING = {
    "function": "static",
    "args": "profiler_args",
    "ranks": "profile_ranks",
    "only_in_range": "profile_from_start",
    "warmup_calls": "calls.warmup",
    TOLERANCE: "verify",
}

Entry = Mapping[str, Any]  # one row of the frame of entries


@dataclass(frozen=True)
class Fit:
    """A fit says how well a stored entry's pass, profiler, device and options match what the run asks for."""

    is_here: bool  # it is of the device that the run measures on
    wanted: Pass | None = None  # the pass that it would count towards
    objection: str | None = None
    is_read_alike: bool = False  # its output and calls need not be read again


def is_of_this_device(invocation: Invocation, entry: Entry) -> bool:
    """Return whether an entry is of the device that an invocation measures on. On a cluster, that may be any."""
    setup = invocation.setup
    if not setup:
        return True
    if not KINDS[entry["pass_name"]].launches:  # the static pass has no device
        return bool(entry["arch"] == setup.arch)
    return setup.device is None or entry["device"] == setup.device


class PassMatcher:
    """This finds the pass of a run that a stored entry belongs to, and compares their settings."""

    def __init__(self, invocation: Invocation, stored: Stored, run: Run) -> None:
        self._invocation = invocation
        self._stored = stored
        self._run = run

    def fit_of(self, entry: Entry) -> Fit:
        """Return how an entry fits. Besides the stored columns, it needs `is_format1`."""
        kind = KINDS[entry["pass_name"]]
        is_here = is_of_this_device(self._invocation, entry)
        if self._is_for_other_arch(entry, kind):
            return Fit(is_here=is_here, objection=have_changed(["arch"]))
        of_same_kind = self._wanted_passes(kind, entry["device"], is_here=is_here)
        candidates = [pass_ for pass_ in of_same_kind if pass_.profiler == entry["profiler"]]
        if not candidates:
            # One timed pass takes the place of another, so a change from one to another is a change of profiler too.
            is_replaced = of_same_kind or (kind.is_timed and self._invocation.campaign.launches)
            objection = "the profiler has changed" if is_replaced else NOT_ASKED_FOR
            return Fit(is_here=is_here, objection=objection)

        settings = self._settings_of(entry, kind)
        wanted = next((pass_ for pass_ in candidates if settings_in(pass_.options) == settings), candidates[0])
        wanted_settings = settings_in(wanted.options)
        changed = _changed_settings(settings, wanted_settings)
        if TOLERANCE in changed and entry["status"] == Status.OK and _is_no_stricter(wanted_settings, settings):
            changed.remove(TOLERANCE)
        is_readable = entry["is_sound"] or entry["is_later"]
        may_be_invalid = "invalid_if" in {*settings, *wanted_settings}  # that reads the output of a failure too
        decisive = [name for name in changed if _needs_new_result(name, kind, is_readable=is_readable)]
        return Fit(
            is_here=is_here,
            wanted=wanted,
            objection=have_changed([_KEY_OF_SETTING.get(name, name) for name in decisive]) if decisive else None,
            is_read_alike=not changed or not (is_readable or may_be_invalid),
        )

    def _is_for_other_arch(self, entry: Entry, kind: PassKind) -> bool:
        """Return whether an entry is one that the static function would give on no machine, as `arch` is another."""
        campaign = self._invocation.campaign
        return bool(campaign.static and campaign.arch) and not kind.launches and entry["arch"] != campaign.arch

    @cached_property
    def _pass_sets_elsewhere(self) -> list[PassSet]:
        return passes_elsewhere(self._invocation.campaign)

    def _wanted_passes(self, kind: PassKind, device: str | None, *, is_here: bool) -> list[Pass]:
        """Return the passes of one kind that the campaign would run on a device."""
        pass_sets: Sequence[PassSet] = self._run.pass_sets if is_here else self._pass_sets_elsewhere
        passes = []
        for pass_set in pass_sets:
            if not kind.launches or pass_set.device in (None, device):
                passes += [pass_ for pass_ in pass_set.passes if pass_.kind is kind]
        return passes

    def _settings_of(self, entry: Entry, kind: PassKind) -> dict[str, object]:
        """Return the settings that an entry was made with, in the form that today's passes have."""
        options = entry["options"]
        if entry["is_format1"]:
            gpus = self._invocation.campaign.gpus
            fixed_gpus = gpus if isinstance(gpus, int) else 1  # one with a placeholder is part of the revision
            run = self._stored.run_by_id.get(entry["run_id"])
            options = options_today(options, kind, entry["profiler"], run, fixed_gpus)
        return requested_settings(options)


def _changed_settings(then: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    return sorted(name for name in {*then, *now} if then.get(name) != now.get(name))


def _is_no_stricter(now: Mapping[str, Any], then: Mapping[str, Any]) -> bool:
    """Return whether an answer that passed within the tolerance of earlier settings passes within today's."""
    if TOLERANCE not in now or TOLERANCE not in then:
        return False
    return all(todays >= earlier for todays, earlier in zip(now[TOLERANCE], then[TOLERANCE], strict=True))


def _needs_new_result(setting: str, kind: PassKind, *, is_readable: bool) -> bool:
    """Return whether a change to a setting needs the pass to be run again, and not just to be read again."""
    if not kind.launches or setting not in READING_SETTINGS:
        return True
    # No reading of a failed launch's output can mend it, but with another warm-up it might not have failed.
    return not is_readable and setting in SETTINGS_OF_CALLS
