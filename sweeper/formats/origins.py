"""This module says where winners were measured, in forms that are safe within any source code."""

import re
from collections.abc import Mapping
from typing import Any

from sweeper.analysis.ranking.winners import Winners
from sweeper.store.host_devices import model_of


def run_ids_for_comment(winners: Winners) -> list[str]:
    """Return the runs that measured the winners, without any character that could end a comment."""
    return sorted({re.sub(r"[^\w.-]", "", record["run_id"]) for record in winners.records})


def arch_number(record: Mapping[str, Any]) -> int:
    """Return 86 for a record of sm_86, or 0 where the architecture is not known."""
    return int(re.sub(r"\D", "", record["arch"] or "") or 0)


def device_model(record: Mapping[str, Any]) -> str:
    """Return a record's device as a program sees it, which is without its host. It is empty if it is not known."""
    return model_of(record["device"] or "")
