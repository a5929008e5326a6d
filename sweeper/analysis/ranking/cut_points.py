"""Says how long `cutoff` lets a launch run, and when a point was cut off too early to be out of the running."""

import pandas as pd

from sweeper.model import Status
from sweeper.store.completed_work import launch_seconds
from sweeper.store.entries import is_timed
from sweeper.store.folder import Store

# A busy host can hold up a short launch for many times its length. This allowance for that is a judgement.
_LEAST_LIMIT_SECONDS = 0.25


def limit_of(best_seconds: float, cutoff: float) -> float:
    """Return the seconds after which to end a launch, given what one of the best point takes in the same pass."""
    return max(cutoff * best_seconds, _LEAST_LIMIT_SECONDS)


def was_cut_too_early(cut_seconds: float, best_seconds: float | None, cutoff: float) -> bool:
    """Return whether a launch was ended by the time of a point that has since lost its place as the best.

    A launch stays cut if it came at least halfway from the best's time to the limit, so that noise relaunches nothing.
    """
    return best_seconds is None or cut_seconds < best_seconds * (1 + cutoff) / 2


def timed_launches(store: Store, rows: pd.DataFrame) -> pd.DataFrame:
    """Return one of the long rows for each timed launch that worked or was cut off, with the `seconds` that it took."""
    rows = rows[is_timed(rows) & rows["status"].isin([Status.OK, Status.CUT])]
    launches = rows.drop_duplicates("launch_id")[["launch_id", "point_id", "device", "pass_name", "repeat", "status"]]
    launches = launches.astype(object)
    return launches.assign(seconds=launches["launch_id"].map(launch_seconds(store, rows))).dropna(subset="seconds")
