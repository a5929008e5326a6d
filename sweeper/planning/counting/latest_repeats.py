"""A point may have been measured more than once in the same way. This module picks the latest measurement, whole.

A series is all the launches of one point, device, profiler and pass. `--fresh` and a merge begin a new measurement in
a series, with a new first repeat. To mix the older repeats in would give a number that no run measured.
"""

import numpy as np
import pandas as pd

from sweeper.frames import Mask, group_numbers, is_among
from sweeper.store.entries import Stored, places_of, reads_counters
from sweeper.store.record import read_record


def latest_repeats(stored: Stored, launches: pd.DataFrame) -> pd.DataFrame:
    """Return those of the launches that make up the latest measurement of their series, with one for each repeat."""
    series = group_numbers(launches.assign(place=places_of(launches)), ["place", "profiler", "pass_name"])
    if series.is_unique and not launches["repeat"].any():
        return launches

    adds_up = reads_counters(launches)  # each such launch has measured the metrics that were new, so all of them count
    repeats = launches.assign(series=series)[~adds_up].sort_values(["order", "started"], kind="stable")
    repeats = repeats[_belong_with_latest_first_repeat(stored, repeats)]
    repeats = repeats.drop_duplicates(["series", "repeat"], keep="last")
    return pd.concat([launches[adds_up], repeats.drop(columns="series")]).sort_index()


def _belong_with_latest_first_repeat(stored: Stored, launches: pd.DataFrame) -> Mask:
    """Return which launches were made with the latest first repeat of their series, or to add to it.

    The launches are sorted by time. Their column `order` is the number of their run among all runs.
    """
    first_repeats = launches[launches["repeat"] == 0]
    # This has a row for each launch: that of the latest first repeat of its series, or nulls if there is none.
    latest_first = first_repeats.drop_duplicates("series", keep="last").set_index("series").reindex(launches["series"])
    first_order = latest_first["order"].to_numpy(dtype=float)
    order = launches["order"].to_numpy()
    has_one_first_repeat = launches["series"].map(first_repeats["series"].value_counts()).to_numpy() == 1
    belongs = (order == first_order) | (has_one_first_repeat & (order > first_order))

    # Any other repeat is of another run than its first. The two belong together if the later run counted the launch of
    # the earlier one.
    is_doubtful = ~belongs & (launches["repeat"].to_numpy() > 0) & ~np.isnan(first_order)
    later_order = np.fmax(order, first_order)
    earlier_launch_id = np.where(
        order < first_order, launches["launch_id"].astype(object), latest_first["launch_id"].astype(object)
    )
    for number in np.unique(later_order[is_doubtful]):
        in_question = is_doubtful & (later_order == number)
        later_run = stored.run_by_id.get(stored.run_ids[int(number)])
        if later_run and later_run.format > 1:
            listed = read_record(stored.store, later_run).launches
            counted_ids = listed.loc[~listed["stale"], "launch_id"]
            belongs[in_question] = is_among(pd.Series(earlier_launch_id[in_question]), counted_ids)
        elif later_run and later_run.merged:  # format 1 did not record what it counted, but a merge replaced the rest
            belongs[in_question] = (order > first_order)[in_question]
        else:
            belongs[in_question] = True
    return np.asarray(belongs)
