"""Readers tell results apart by their device. This module makes that tell the hosts of a store apart too.

The files keep each GPU's model. Where several hosts have one model, it is read as "MODEL at HOST".
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sweeper.frames import Mask, first_of_each, group_numbers, positions_in
from sweeper.model import CPU
from sweeper.store.runs import Run

_BEFORE_HOST = " at "
_UNKNOWN_MODEL = "unknown"  # of a host whose cluster has yet to launch anything


def on_host(model: str, host: str) -> str:
    """Return what a host's device is called where another host has the same model."""
    return f"{model}{_BEFORE_HOST}{host}"


def model_of(device: str) -> str:
    """Return a device without the name of its host, which has no spaces."""
    model, separator, host = device.rpartition(_BEFORE_HOST)
    return model if separator and " " not in host else device


def is_cpu(devices: pd.Series) -> Mask:
    """Return which devices stand for a machine with no GPU."""
    names = [device for device in devices.dropna().unique() if model_of(device) == CPU]
    return np.asarray(devices.isin(names))


def hosts_of(rows: pd.DataFrame, runs: Sequence[Run]) -> pd.Series:
    """Return the host that each row or entry came from, or empty text if it came from none."""
    hosts = np.array([*(run.host for run in runs), ""], dtype=object)  # an unknown run's position, -1, picks the last
    return pd.Series(hosts[positions_in(rows["run_id"], [run.run_id for run in runs])], rows.index, dtype=object)


def has_several_hosts(runs: Sequence[Run]) -> bool:
    return len({run.host for run in runs if run.host}) > 1


def with_hosts_apart(rows: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """Return the rows host by host, with devices of which no two hosts share one.

    A host's rows with no device, such as those of the static pass, get one. They would else stand for any host's.
    """
    if not has_several_hosts(runs) or rows.empty:
        return rows
    # Only on a cluster may the points of one run be on several models. Going by points is slower.
    has_cluster = any(run.host and not run.machine.get("device") for run in runs)
    group_of_row = group_numbers(rows, ["run_id", "device", *(["point_id"] if has_cluster else [])]).to_numpy()
    groups = (
        rows[["run_id", "point_id", "device"]].iloc[first_of_each(group_of_row)].astype(object).reset_index(drop=True)
    )
    groups["host"] = hosts_of(groups, runs)

    of_hosts = groups[groups["host"] != ""]
    models = _models_of(of_hosts, runs)
    is_ambiguous = (of_hosts["host"].groupby(models).transform("nunique") > 1) | (models == _UNKNOWN_MODEL)
    names = zip(models, of_hosts["host"], is_ambiguous, strict=True)
    groups.loc[of_hosts.index, "device"] = [on_host(model, host) if adds else model for model, host, adds in names]

    codes, devices = pd.factorize(groups["device"])
    rows = rows.assign(device=pd.Categorical.from_codes(codes[group_of_row], pd.Index(devices, dtype=str)))

    turn_of_group = positions_in(groups["host"], _in_order_of_asking(runs))
    return rows.iloc[np.argsort(turn_of_group[group_of_row], kind="stable")].reset_index(drop=True)


def _in_order_of_asking(runs: Sequence[Run]) -> list[str]:
    """Return the hosts as the user first listed them. Outputs have them in that order, whichever has answered first."""
    asked = [host for run in runs for host in run.asked_hosts]
    return list(dict.fromkeys([*asked, *(run.host for run in runs if run.host)]))


def _models_of(groups: pd.DataFrame, runs: Sequence[Run]) -> pd.Series:
    """Return the model of each group of hosts' rows. One that has none takes its run's, or that of its nearest kin."""
    model_by_run = {run.run_id: run.machine.get("device") for run in runs}
    models = groups["device"].where(groups["device"].notna(), groups["run_id"].map(model_by_run))
    for kin in (["run_id", "point_id"], ["host", "point_id"], ["host"]):
        if models.isna().any():
            models = models.where(models.notna(), models.groupby(group_numbers(groups, kin)).transform("last"))
    return models.astype(object).where(models.notna(), _UNKNOWN_MODEL)
