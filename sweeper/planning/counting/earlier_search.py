"""This module lets a search carry on from the points that the same search chose in an earlier run."""

from collections.abc import Collection

from sweeper.frames import is_among
from sweeper.store import differences
from sweeper.store.counted_rows import current_of
from sweeper.store.entries import Stored
from sweeper.store.runs import Run, RunKind
from sweeper.store.status import own_points

# Under other values of these keys, a search would have chosen the same points. `search` is compared separately.
_KEYS_BESIDE_SEARCH = ("repeats", "metrics", "optional_metrics", "timeout", "sanitize", "better", "search")
_DEFAULT_SEARCH_SETTINGS = {"seed": 0, "strategy": "model"}  # a record lacks those that the campaign did not set


def earlier_choices(stored: Stored, run: Run, reusable_ids: Collection[str]) -> list[str]:
    """Return the point_ids that the same search chose before, in the latest run whose results can all be reused.

    If there is no such run, the search chooses from the start, as it would in an empty folder. A stored point that it
    then meets still costs no launch.
    """
    reusable = set(reusable_ids)
    for earlier in reversed(stored.runs):
        if not _is_same_search(earlier, run):
            continue
        chosen = own_points(current_of(stored, earlier).parts[-1])
        measured = chosen[is_among(chosen, stored.entries["point_id"].cat.categories)]
        if len(measured) and reusable.issuperset(measured):
            return list(measured)
    return []


def _is_same_search(earlier: Run, run: Run) -> bool:
    """Return whether an earlier run was a search that makes the same choices as this one, as far as its budget goes."""
    if not earlier.budget or earlier.kind is not RunKind.CAMPAIGN or earlier.host:
        return False
    if run.is_fresh and earlier.run_id != run.run_id:
        return False
    if differences.changed_keys(earlier, run, besides=_KEYS_BESIDE_SEARCH):
        return False
    return _settings_without_budget(earlier) == _settings_without_budget(run)


def _settings_without_budget(run: Run) -> dict[str, object]:
    config = run.config or {}
    settings = {**_DEFAULT_SEARCH_SETTINGS, **(config.get("search") or {})}
    settings.pop("budget", None)
    return settings
